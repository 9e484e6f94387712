"""The model file: safetensors with one JSON record as metadata. Nothing in it is pickled."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.storage.atomic import atomic_write
from dgi.storage.migrations import from_format_1
from dgi.typing import PathLike, Record

FORMAT = 2
# Stored positions of more bytes than this stay in the file, and are read as they are needed.
_MAPPED_ABOVE = 1 << 24


def write_model(path: PathLike, record: Record, tensors: Mapping[str, Tensor]) -> None:
    """Write a model or a checkpoint. A failure harms no existing file."""
    metadata = {"dgi": json.dumps({**record, "format": FORMAT})}
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    copies = {
        name: _own(name, tensor.detach().cpu().contiguous()) for name, tensor in tensors.items()
    }
    with atomic_write(path) as file:
        file.write(safetensors.torch.save(copies, metadata))


def read_model(path: PathLike) -> tuple[Record, dict[str, Tensor]]:
    """Return the record, in today's format, and the tensors of a file of any format so far."""
    Path(path).open("rb").close()  # safetensors' own errors do not name the file
    try:
        with safetensors.safe_open(Path(path), "pt") as file:
            record = json.loads((file.metadata() or {})["dgi"])
            # Copies, so that a small file is not left mapped: Windows could not replace it.
            tensors = {name: _own(name, file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
        is_newer = record["format"] > FORMAT
        if record["format"] == 1:
            record = from_format_1(record)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DGIError(f"{path} is not a dgi model file, or it is cut off") from error
    if is_newer:
        raise DGIError(f"{path} has model format {record['format']}; upgrade dgi to read it")
    return record, tensors


def _own(name: str, tensor: Tensor) -> Tensor:
    return tensor if "positions." in name and tensor.nbytes > _MAPPED_ABOVE else tensor.clone()


def packed(names: Sequence[str]) -> Tensor:
    """Return names as the bytes of a JSON list, as safetensors refuses metadata of over 100 MB."""
    return torch.frombuffer(bytearray(json.dumps([*names]).encode()), dtype=torch.uint8)


def unpacked(tensor: Tensor) -> list[str]:
    """Undo `packed`."""
    return [*json.loads(tensor.numpy().tobytes())]
