"""Finding or downloading a data set's files, and checking them against their hashes."""

import hashlib
import io
import logging
import os
import shutil
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import platformdirs

from dgi.errors import DGIError
from dgi.storage.atomic import atomic_write

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30


def places(folder: str) -> tuple[Path | None, Path]:
    """Return `folder` under `DGI_DATA`, or None if that is not set, and under the user's cache."""
    root = os.environ.get("DGI_DATA")
    given = Path(root, folder) if root else None
    return given, platformdirs.user_cache_path("dgi", appauthor=False) / folder


def is_given(folder: str, name: str) -> bool:
    """Tell whether the user has put a file in `folder` under `DGI_DATA`."""
    given, _ = places(folder)
    return given is not None and (given / name).exists()


def unpacked(folder: str, url: str, names: Sequence[str], download: bool = True) -> Path:
    """Return a folder that has the files `names`, which come from the zip archive at `url`."""
    given, cache = places(folder)
    for place in filter(None, (given, cache)):
        if all((place / name).is_file() for name in names):
            return place
    advice = f"get {', '.join(names)} from {url} and put them in {given or cache}"
    if not download:
        raise DGIError(f"{folder} is too large to download unasked; {advice}")
    archive = cache / "download.zip"
    try:
        _download(url, "", archive)
    except OSError as error:
        raise DGIError(f"cannot download {folder} ({type(error).__name__}); {advice}") from error
    try:
        with zipfile.ZipFile(archive) as packed:
            for name in names:
                (member,) = (path for path in packed.namelist() if f"/{path}".endswith(f"/{name}"))
                (cache / name).parent.mkdir(parents=True, exist_ok=True)
                with packed.open(member) as source, atomic_write(cache / name) as target:
                    shutil.copyfileobj(source, target)
    except (ValueError, zipfile.BadZipFile) as error:
        raise DGIError(f"{url} is not the expected archive; {advice}") from error
    finally:
        archive.unlink()
    return cache


def fetch(folder: str, url: str, hashes: Mapping[str, str]) -> dict[str, bytes]:
    """Return the content of each file, by name. `hashes` maps paths under `url` to their SHA-256.

    It returns the very bytes that it checked, so no file can change between check and use. An empty
    hash accepts any content, so it is only for formats that hold no code.
    """
    given, cache = places(folder)
    contents = {}
    for remote, expected in hashes.items():
        name = Path(remote).name
        path = given / name if given and (given / name).exists() else cache / name
        content = _verified(path, expected)
        if content is None and path.parent == cache:
            try:
                _download(f"{url}/{remote}", expected, path)
            except OSError as error:  # which includes all of requests' errors
                raise DGIError(
                    f"cannot download {name} ({type(error).__name__}); get "
                    f"{', '.join(hashes)} from {url} and put them in {given or cache}"
                ) from error
            content = _verified(path, expected)
        if content is None:
            raise DGIError(
                f"{path} does not have the published file's SHA-256; replace or remove it"
            )
        contents[name] = content
    return contents


def fetch_one(folder: str, url: str, hashes: Mapping[str, str]) -> io.BytesIO:
    """Do as `fetch` does for a single file, and return it open for reading."""
    (content,) = fetch(folder, url, hashes).values()
    return io.BytesIO(content)


def _verified(path: Path, expected: str) -> bytes | None:
    if not path.exists():
        return None
    content = path.read_bytes()
    return content if expected in ("", hashlib.sha256(content).hexdigest()) else None


def _download(url: str, expected: str, path: Path) -> None:
    import pooch

    log.info("downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    known_hash = f"sha256:{expected}" if expected else None
    try:
        pooch.retrieve(url, known_hash, path.name, path.parent, downloader=downloader)
    except ValueError as error:
        if isinstance(error, OSError):
            raise
        raise DGIError(f"{url} does not have the expected SHA-256, so it was discarded") from error


def packaged(table: str, dataset: str) -> dict[str, str]:
    """Return a data set's entries in the package's "hashes" or "descriptions"."""
    text = files("dgi.datasets").joinpath(f"{table}.toml").read_text("utf-8")
    return dict(tomllib.loads(text)[dataset])
