"""Finding or downloading a data set's files, and checking them against their hashes."""

import hashlib
import logging
import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import platformdirs

from dgi.errors import DGIError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30


def fetch(dataset: str, url: str, hashes: Mapping[str, str]) -> dict[str, bytes]:
    """The content of each file in `hashes`, which maps names to SHA-256.

    It returns the very bytes that it checked, so no file can change between check and use.
    """
    cache = platformdirs.user_cache_path("dgi", appauthor=False) / dataset / "raw"
    given = Path(root, dataset, "raw") if (root := os.environ.get("DGI_DATA")) else None
    contents = {}
    for name, expected in hashes.items():
        path = given / name if given and (given / name).exists() else cache / name
        content = _verified(path, expected)
        if content is None and path.parent == cache:
            try:
                _download(f"{url}/{name}", expected, path)
            except OSError as error:  # which includes all of requests' errors
                raise DGIError(
                    f"cannot download {dataset} ({type(error).__name__}); get "
                    f"{', '.join(hashes)} from {url} and put them in {given or cache}"
                ) from error
            content = _verified(path, expected)
        if content is None:
            raise DGIError(
                f"{path} does not have the published file's SHA-256; replace or remove it"
            )
        contents[name] = content
    return contents


def _verified(path: Path, expected: str) -> bytes | None:
    if not path.exists():
        return None
    content = path.read_bytes()
    return content if hashlib.sha256(content).hexdigest() == expected else None


def _download(url: str, expected: str, path: Path) -> None:
    import pooch

    log.info("downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        pooch.retrieve(url, f"sha256:{expected}", path.name, path.parent, downloader=downloader)
    except ValueError as error:
        if isinstance(error, OSError):
            raise
        raise DGIError(f"{url} does not have the expected SHA-256, so it was discarded") from error


def published_hashes(dataset: str) -> dict[str, str]:
    text = files("dgi.datasets").joinpath("hashes.toml").read_text("utf-8")
    hashes: dict[str, str] = tomllib.loads(text)[dataset]
    return hashes
