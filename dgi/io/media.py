"""Folders of recordings and of images."""

import logging
import re
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

from dgi.errors import DGIError, few, require_extra
from dgi.typing import Floats

log = logging.getLogger(__name__)

# Some of these cannot be decoded. They are listed so that they fail, and are not passed over.
AUDIO = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".m4a", ".aac", ".wma")
IMAGES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp"),
    *(".gif", ".tif", ".tiff", ".avif", ".heic"),
)
# libsndfile reads what there is of a short file, and only logs what its header promised.
_PROMISED = re.compile(r"(?:data|SSND|Data Size|Riff size) +: (\d+) \(should be (\d+)\)")
# Programs that write to a pipe cannot know the size, and state one near this or above.
_UNKNOWN_SIZE = 0x7FFF0000


def files_in(folder: Path) -> dict[str, Path]:
    """Return the files that are not hidden, at any depth, sorted by their paths in `folder`.

    A file in place of the folder comes back alone, under its name.
    """
    if not folder.is_dir():
        return {folder.name: folder}
    found = {}
    seen = {folder.resolve()}
    waiting = [folder]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            if path.name.startswith(".") or path.name in ("__MACOSX", "Thumbs.db", "desktop.ini"):
                continue
            if not path.is_dir():
                found[path.relative_to(folder).as_posix()] = path
            elif path.resolve() not in seen:  # a link may lead in a circle
                seen.add(path.resolve())
                waiting.append(path)
    return dict(sorted(found.items()))


def of_kind(files: dict[str, Path], suffixes: Collection[str], kind: str) -> dict[str, Path]:
    """Return the files with one of `suffixes`. If there are any, warn of those left out."""
    kept = {name: path for name, path in files.items() if path.suffix.lower() in suffixes}
    others = [name for name in files if name not in kept]
    if kept and others:
        log.warning("files that are not %s are left out: %s", kind, few(others))
    return kept


def read_audio(source: Path | BinaryIO, name: object) -> tuple[Floats, int]:
    """Return a recording, [samples, channels], and its rate. Errors call it `name`."""
    soundfile = require_extra("soundfile", "audio", "reading audio")
    try:
        with soundfile.SoundFile(source) as file:
            promised = _PROMISED.search(file.extra_info)
            if promised and int(promised[2]) < int(promised[1]) < _UNKNOWN_SIZE:
                raise DGIError(f"{name} is cut off: it has {promised[2]} of {promised[1]} bytes")
            samples = file.read(dtype="float32", always_2d=True)
            if len(samples) < 0.9 * file.frames:  # an MP3's stated length may be an estimate
                raise DGIError(f"{name} is cut off: it has {len(samples)} of {file.frames} samples")
            return samples, file.samplerate
    except soundfile.SoundFileError as error:
        raise DGIError(
            f"{name} is damaged, or not WAV, FLAC, Ogg, MP3 or AIFF; replace, convert or remove it"
        ) from error
