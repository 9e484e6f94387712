"""The data sets of CPC and DeViSE."""

import io
import tarfile
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from dgi.datasets.dataset import Split
from dgi.datasets.files import fetch_one, is_given, packaged, places
from dgi.datasets.planetoid import load_planetoid
from dgi.errors import DGIError, require_extra
from dgi.graph import Graph
from dgi.io.images import Images, folders_of
from dgi.io.media import read_audio
from dgi.sequences import Sequences
from dgi.typing import Integers

FSDD_URL = "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/refs/tags"
CIFAR_URL = "https://www.cs.toronto.edu/~kriz"
_TAKE_CUTS = (5, 10)  # takes 0 to 4 are the test, 5 to 9 validate, and the rest train
_CIFAR_SAMPLE = "cifar100-train60-png.tar.gz"
_CIFAR_PER_CLASS = 60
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
    """Audio with a class for each recording. `protocol` says where the split comes from."""

    sequences: Sequences
    labels: Integers
    split: Split
    protocol: str


def load_fsdd() -> Recordings:
    """Return the Free Spoken Digit Dataset, whose files are named digit_speaker_take.wav."""
    archive = "fsdd.tar.gz" if is_given("speech", "fsdd.tar.gz") else "v1.0.10.tar.gz"
    clips = _members(fetch_one("speech", FSDD_URL, {archive: ""}), ".wav")
    ids = sorted(clips, key=lambda path: PurePosixPath(path).name)
    arrays, rates = zip(*(read_audio(io.BytesIO(clips[path]), path) for path in ids), strict=True)
    paths = [PurePosixPath(path) for path in ids]
    digits, takes = np.array([path.stem.split("_")[::2] for path in paths], np.int64).T
    roles = np.digitize(takes, _TAKE_CUTS)
    split = Split(*(np.flatnonzero(roles == role) for role in (2, 1, 0)))
    sequences = Sequences(arrays, [path.name for path in paths], rate=rates)
    return Recordings(sequences, digits, split, "takes 0 to 4")


def _members(content: io.BytesIO, suffix: str | tuple[str, ...]) -> dict[str, bytes]:
    """Return the content of each file of a tar archive whose name ends in `suffix`."""
    try:
        with tarfile.open(fileobj=content) as archive:
            wanted = (entry for entry in archive if entry.isfile() and entry.name.endswith(suffix))
            files = ((entry.name, archive.extractfile(entry)) for entry in wanted)
            return {name: file.read() for name, file in files if file}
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
    """Return 60 training images of each class. Every fifth class, alphabetically, is unseen."""
    if is_given("images", _CIFAR_SAMPLE):
        files = _members(fetch_one("images", CIFAR_URL, {_CIFAR_SAMPLE: ""}), ".png")
        images = Images(sorted(files), [files[path] for path in sorted(files)])
    else:
        images = _cifar_from_archive()
    labels = np.array([*folders_of(images.ids).values()])
    described = packaged("descriptions", "cifar100")
    seen = [name for place, name in enumerate(sorted(described), 1) if place % 5]
    return ZeroShot(images, labels, seen, described, "20 unseen classes")


def load_cora_classes() -> ZeroShot:
    """Return Cora as Wang et al. (KDD 2021) split it: three classes are seen, and four are not."""
    data = load_planetoid("Cora")
    described = packaged("descriptions", "cora")
    sizes = np.bincount(data.labels).tolist()
    labels = np.array([_CORA_CLASSES[size] for size in sizes])[data.labels]
    return ZeroShot(data.graph, labels, [*described][:3], described, "4 unseen classes")


def _cifar_from_archive() -> Images:
    archive = fetch_one("images", CIFAR_URL, {"cifar-100-binary.tar.gz": ""})
    members = _members(archive, ("train.bin", "fine_label_names.txt"))
    names, records = (members[path] for path in sorted(members))
    # Each record is two label bytes, of which the second is the class, and three colour planes.
    table = np.frombuffer(records, np.uint8).reshape(-1, 2 + 3 * 32 * 32)
    images = {}
    library = require_extra("PIL.Image", "images", "reading images")
    for number, name in enumerate(names.decode().split()):
        for row in np.flatnonzero(table[:, 1] == number)[:_CIFAR_PER_CLASS]:
            pixels = table[row, 2:].reshape(3, 32, 32).transpose(1, 2, 0)
            images[f"{name}/{row}"] = library.fromarray(pixels)
    return Images([*images], [*images.values()])
