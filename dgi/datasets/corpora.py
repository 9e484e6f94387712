"""The data sets of CPC and DeViSE."""

import io
import tarfile
import tomllib
from dataclasses import dataclass
from importlib import resources
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from dgi.datasets.dataset import Split
from dgi.datasets.files import fetch, places
from dgi.datasets.planetoid import load_planetoid
from dgi.errors import DGIError, require_extra
from dgi.graph import Graph
from dgi.io.images import Images, folders_of
from dgi.io.media import read_audio
from dgi.sequences import Sequences

FSDD_URL = "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/refs/tags"
CIFAR_URL = "https://www.cs.toronto.edu/~kriz"
_TEST_TAKES, _VALIDATION_TAKES = 5, 5
_CIFAR_SAMPLE, _CIFAR_PER_CLASS = "cifar100-train60-png.tar.gz", 60
# Planetoid's files number the classes, and their sizes tell which is which.
_CORA_CLASSES = {
    818: "Neural Networks",
    180: "Rule Learning",
    217: "Reinforcement Learning",
    426: "Probabilistic Methods",
    351: "Theory",
    418: "Genetic Algorithms",
    298: "Case Based",
}


@dataclass(frozen=True, eq=False)
class Recordings:
    sequences: Sequences
    labels: NDArray[np.int64]
    split: Split
    protocol: str


def load_fsdd() -> Recordings:
    """The Free Spoken Digit Dataset, whose files are named digit_speaker_take.wav."""
    given, _ = places("speech")
    name = "fsdd.tar.gz" if given and (given / "fsdd.tar.gz").exists() else "v1.0.10.tar.gz"
    (content,) = fetch("speech", FSDD_URL, {name: ""}).values()
    clips = _members(content, ".wav")
    ids = sorted(clips, key=lambda path: PurePosixPath(path).name)
    arrays, rates = zip(*(read_audio(io.BytesIO(clips[path]), path) for path in ids), strict=True)
    names = [PurePosixPath(path) for path in ids]
    digits, takes = np.array([name.stem.split("_")[::2] for name in names], np.int64).T
    parts = np.digitize(takes, [_TEST_TAKES, _TEST_TAKES + _VALIDATION_TAKES])
    split = Split(*(np.flatnonzero(parts == part) for part in (2, 1, 0)))
    sequences = Sequences(arrays, [name.name for name in names], rate=rates)
    return Recordings(sequences, digits, split, "takes 0 to 4")


def _members(content: bytes, suffix: str | tuple[str, ...]) -> dict[str, bytes]:
    """The files of a tar archive, read in memory."""
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            wanted = (one for one in archive if one.isfile() and one.name.endswith(suffix))
            return {one.name: file.read() for one in wanted if (file := archive.extractfile(one))}
    except (tarfile.TarError, EOFError) as error:
        where = " or ".join(str(place) for place in places("") if place)
        raise DGIError(f"the data set's archive is damaged; remove it from {where}") from error


@dataclass(frozen=True, eq=False)
class ZeroShot:
    """`labels` has each input's class. Training sees the `seen` ones, and the rest are the test."""

    inputs: Graph | Images
    labels: NDArray[np.str_]
    seen: list[str]
    descriptions: dict[str, str]
    protocol: str


def load_cifar100() -> ZeroShot:
    """60 training images of each class. Every fifth class in alphabetical order is unseen."""
    given, _ = places("images")
    if given and (given / _CIFAR_SAMPLE).exists():
        files = dict(sorted(_members((given / _CIFAR_SAMPLE).read_bytes(), ".png").items()))
        images = Images([*files], [*files.values()])
    else:
        images = _cifar_from_archive()
    labels, described = np.array([*folders_of(images.ids).values()]), _descriptions("cifar100")
    seen = [name for place, name in enumerate(sorted(described), 1) if place % 5]
    return ZeroShot(images, labels, seen, described, "20 unseen classes")


def load_cora_classes() -> ZeroShot:
    """The split of Wang et al. (KDD 2021): three classes are seen, and four are not."""
    data, described = load_planetoid("Cora"), _descriptions("cora")
    labels = np.array([_CORA_CLASSES[size] for size in np.bincount(data.labels)])[data.labels]
    return ZeroShot(data.graph, labels, [*described][:3], described, "4 unseen classes")


def _cifar_from_archive() -> Images:
    """Each record is two label bytes, of which the second is the class, and three colour planes."""
    (content,) = fetch("images", CIFAR_URL, {"cifar-100-binary.tar.gz": ""}).values()
    members = _members(content, ("train.bin", "fine_label_names.txt"))
    names, records = (members[key] for key in sorted(members))
    table, images = np.frombuffer(records, np.uint8).reshape(-1, 2 + 3 * 32 * 32), {}
    library = require_extra("PIL.Image", "images", "reading images")
    for number, name in enumerate(names.decode().split()):
        for row in np.flatnonzero(table[:, 1] == number)[:_CIFAR_PER_CLASS]:
            pixels = table[row, 2:].reshape(3, 32, 32).transpose(1, 2, 0)
            images[f"{name}/{row}"] = library.fromarray(pixels)
    return Images([*images], [*images.values()])


def _descriptions(dataset: str) -> dict[str, str]:
    text = resources.files("dgi.datasets").joinpath("descriptions.toml").read_text("utf-8")
    return dict(tomllib.loads(text)[dataset])
