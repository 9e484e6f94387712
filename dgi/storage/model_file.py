"""The model file: safetensors with one JSON record as metadata. Nothing in it is pickled."""

import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.storage import checksums
from dgi.storage.atomic import atomic_write
from dgi.storage.checksums import record_checksum
from dgi.storage.migrations import from_format_1
from dgi.typing import PathLike, Record

FORMAT = 2
# Large positions stay in the file, and `Positions` checks the blocks that it reads.
_CHECKED_AS_READ = "positions.codes"


def write_model(path: PathLike, record: Record, tensors: Mapping[str, Tensor]) -> None:
    """Write a model or a checkpoint. A failure harms no existing file."""
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    copies = {
        name: _own(name, tensor.detach().cpu().contiguous()) for name, tensor in tensors.items()
    }
    record = {**record, "format": FORMAT, "fingerprint": fingerprint(copies)}
    record = json.loads(json.dumps(record))  # as it will be read
    metadata = {"dgi": json.dumps(record | {"checksum": record_checksum(record)})}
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
        if record["format"] == 1 and "checksum" not in record:
            return from_format_1(record), tensors
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DGIError(f"{path} is not a dgi model file, or it is damaged or cut off") from error
    if is_newer:
        raise DGIError(f"{path} has model format {record['format']}; upgrade dgi to read it")
    stated = (record.get("checksum"), record.get("fingerprint"))
    if stated != (record_checksum(record), fingerprint(tensors)):
        raise DGIError(f"{path} is damaged: its checksum does not match; restore it from a copy")
    return record, tensors


def fingerprint(tensors: Mapping[str, Tensor]) -> str:
    """Return a checksum of the tensors, in hexadecimal. Positions count by their own checksums."""
    total = 0
    for name, tensor in sorted(tensors.items()):
        total = zlib.crc32(f"{name} {list(tensor.shape)}".encode(), total)
        if not name.endswith(_CHECKED_AS_READ):
            content = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
            total = zlib.crc32(content.numpy().data, total)
    return f"{total:08x}"


def _own(name: str, tensor: Tensor) -> Tensor:
    stays_mapped = name.endswith(_CHECKED_AS_READ) and tensor.nbytes > checksums.SMALL_BYTES
    return tensor if stays_mapped else tensor.clone()


def packed(names: Sequence[str]) -> Tensor:
    """Return names as the bytes of a JSON list, as safetensors refuses metadata of over 100 MB."""
    return torch.frombuffer(bytearray(json.dumps([*names]).encode()), dtype=torch.uint8)


def unpacked(tensor: Tensor) -> list[str]:
    """Undo `packed`."""
    return [*json.loads(tensor.numpy().tobytes())]
