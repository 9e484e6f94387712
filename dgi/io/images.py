"""Images by name, decoded only when they are wanted."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dgi.errors import DGIError, require_extra
from dgi.io.media import IMAGES, files_in, of_kind


class Images:
    """Each source is a path, a file's bytes, or a PIL image."""

    def __init__(self, ids: Sequence[str], sources: Sequence[Any]) -> None:
        self.ids, self.sources = ids, sources

    @classmethod
    def at(cls, path: Path) -> Images:
        """One file, or all in a folder, with their paths in it as ids."""
        found = of_kind(files_in(path) if path.is_dir() else {path.name: path}, IMAGES, "images")
        if not found:
            raise DGIError(f"{path} has no images")
        return cls([*found], [*found.values()])

    def open(self, row: int) -> Any:
        """In RGB, upright as a viewer shows it, and on white where it is transparent."""
        library, source = require_extra("PIL.Image", "images", "reading images"), self.sources[row]
        from PIL import ImageOps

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
    """The name of the folder that each lies in, if it lies in one."""
    return {path: folder for path in paths if (folder := Path(path).parent.name)}
