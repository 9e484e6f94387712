"""A pretrained Hugging Face image model as an encoder."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from dgi.errors import DGIError, few, require_extra

log = logging.getLogger(__name__)


class Vision(nn.Module):
    """Maps PIL images to vectors, [images, dim]. It loads only safetensors weights, and no code."""

    def __init__(self, name: str) -> None:
        super().__init__()
        library = require_extra("transformers", "images", f"the image model {name!r}")
        log.info("loading the image model %r", name)
        try:
            self.processor = library.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
            model, report = library.AutoModel.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).strip().splitlines()[0]
            raise DGIError(f"cannot load the image model {name!r}: {cause}") from error
        # A classifier's checkpoint has no pooler, and transformers fills it with random weights.
        missing = [key for key in report["missing_keys"] if "num_batches_tracked" not in key]
        self.pools = not any("pooler" in key for key in missing)
        needed = sorted(key for key in missing if "pooler" not in key)
        if needed:
            raise DGIError(f"the image model {name!r} lacks the weights {few(needed, 2)}")
        if hasattr(model.config, "mask_ratio"):  # a masked autoencoder hides patches at random
            model.config.mask_ratio = 0
        self.model = getattr(model, "vision_model", model).float().eval()

    def forward(self, images: Sequence[object]) -> Tensor:
        pixels = self.processor(images=[*images], return_tensors="pt")["pixel_values"]
        output = self.model(pixel_values=pixels.to(next(self.parameters()).device))
        pooled = getattr(output, "pooler_output", None) if self.pools else None
        states = output.last_hidden_state
        if pooled is None:  # the mean of a map of features, or the class token
            pooled = states.mean((2, 3)) if states.ndim == 4 else states[:, 0]
        vectors: Tensor = pooled.flatten(1)
        return vectors

    @torch.no_grad()
    def fingerprint(self) -> list[float]:
        """Return part of a fixed image's vector, to tell if a name still means the same model."""
        from PIL import Image

        return normalize(self([Image.radial_gradient("L").convert("RGB")]))[0, :32].tolist()
