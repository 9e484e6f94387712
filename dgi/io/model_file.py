"""The model file: safetensors with one JSON record as metadata. Nothing in it is pickled."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.io.atomic import PathLike, atomic_write

FORMAT = 1


def write_model(path: PathLike, record: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    metadata = {"dgi": json.dumps({"format": FORMAT, **record})}
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with atomic_write(path) as file:
        file.write(safetensors.torch.save(copies, metadata))


def read_model(path: PathLike) -> tuple[dict[str, Any], dict[str, Tensor]]:
    Path(path).open("rb").close()  # safetensors' own errors do not name the file
    try:
        with safetensors.safe_open(Path(path), "pt") as file:
            record = json.loads((file.metadata() or {})["dgi"])
            # Copies, so that the file is not left mapped: Windows could not replace it.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        newer = record["format"] > FORMAT
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DGIError(f"{path} is not a dgi model file, or it is cut off") from error
    if newer:
        raise DGIError(f"{path} has model format {record['format']}; upgrade dgi to read it")
    return record, tensors


def packed(names: Sequence[str]) -> Tensor:
    """As the bytes of a JSON list. safetensors refuses metadata of over 100 MB."""
    return torch.frombuffer(bytearray(json.dumps([*names]).encode()), dtype=torch.uint8)


def unpacked(tensor: Tensor) -> list[str]:
    return [*json.loads(tensor.numpy().tobytes())]
