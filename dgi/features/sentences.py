"""Text through a Hugging Face sentence encoder, which the extra `text` installs."""

import logging
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from dgi.errors import DGIError, require_extra
from dgi.features.cells import as_text
from dgi.text_device import TEXT_DEVICE
from dgi.typing import Vectors

log = logging.getLogger(__name__)


def sentence_vectors(cells: pa.Array, model: str) -> Vectors:
    """Return unit vectors, [cells, dim]. Each distinct text, a blank too, is encoded once."""
    coded = as_text(cells).fill_null("").dictionary_encode()
    options = {"normalize_embeddings": True, "show_progress_bar": False}
    vectors = _encoder(model, TEXT_DEVICE.get()).encode(coded.dictionary.to_pylist(), **options)
    return np.asarray(vectors[coded.indices.to_numpy()], np.float32)


def text_fingerprint(model: str) -> tuple[float, ...]:
    """Return a few numbers that tell whether a name still means the same model."""
    return tuple(sentence_vectors(pa.array(["a red fox"]), model)[0, :32].tolist())


@lru_cache(maxsize=1)
def _encoder(model: str, device: str) -> Any:
    from dgi.devices import pick_device

    library = require_extra("sentence_transformers", "text", f"the text model {model!r}")
    log.info("loading the text model %r", model)
    device = str(pick_device(device))
    try:
        return library.SentenceTransformer(model, device=device, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise DGIError(f"cannot load the text model {model!r}: {cause}") from error
