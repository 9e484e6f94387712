"""Images by name, decoded only when they are wanted."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dgi.errors import DGIError, require_extra
from dgi.io.media import IMAGES, files_in, of_kind
from dgi.typing import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image


class Images:
    """Images under their `ids`. Each source is a path, a file's bytes, or a PIL image."""

    def __init__(self, ids: Sequence[str], sources: Sequence[PathLike | bytes | Image]) -> None:
        self.ids = ids
        self.sources = sources

    @classmethod
    def at(cls, path: Path) -> Images:
        """Return the image in a file, or all those in a folder, with their paths in it as ids."""
        found = of_kind(files_in(path), IMAGES, "images")
        if not found:
            raise DGIError(f"{path} has no images")
        return cls([*found], [*found.values()])

    def open(self, row: int) -> Image:
        """Return an image in RGB, upright as a viewer shows it, and on white if transparent."""
        library = require_extra("PIL.Image", "images", "reading images")
        from PIL import ImageOps

        source = self.sources[row]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", library.DecompressionBombWarning)
                if isinstance(source, library.Image):
                    image = ImageOps.exif_transpose(source)
                else:
                    file = io.BytesIO(source) if isinstance(source, bytes) else source
                    with library.open(file) as opened:
                        image = ImageOps.exif_transpose(opened)
        except (library.DecompressionBombError, library.DecompressionBombWarning) as error:
            limit = f"{library.MAX_IMAGE_PIXELS:,} pixels"
            raise DGIError(f"the image {self.ids[row]} has over {limit}; shrink it") from error
        except FileNotFoundError as error:
            raise DGIError(f"there is no image {self.ids[row]!r}") from error
        except (OSError, SyntaxError, ValueError) as error:
            problem = "is damaged, or of a kind that Pillow cannot read"
            raise DGIError(f"the image {self.ids[row]} {problem}; replace or remove it") from error
        if image.mode.startswith("I;16"):  # Pillow would clip it to white
            image = library.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        elif image.mode in ("I", "F"):
            raise DGIError(f"the image {self.ids[row]} has 32-bit values; save it with 8 or 16")
        if image.has_transparency_data:
            white = library.new("RGBA", image.size, "white")
            image = library.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")


def folders_of(paths: Sequence[str]) -> dict[str, str]:
    """Map each path that lies in a folder to that folder's name."""
    folders = {path: Path(path).parent.name for path in paths}
    return {path: folder for path, folder in folders.items() if folder}
