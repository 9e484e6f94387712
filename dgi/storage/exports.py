"""Writing vectors with their ids, a chunk at a time, in the format that a name asks for."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from numpy.lib.format import write_array_header_1_0

from dgi.errors import DGIError
from dgi.storage.atomic import atomic_write, syncing
from dgi.storage.origin import Origin
from dgi.storage.spreadsheet import escape
from dgi.typing import PathLike, Vectors

type Chunks = Iterable[Vectors]

PROJECTOR = ".projector.tsv"
WORD2VEC = (".txt", ".vec", ".w2v", ".emb")
_ORIGIN_KEY = "dgi"
_LONGEST_COMMENT = 65_535  # that a zip file holds
_IDS_AT_ONCE = 1 << 18
_VALUES_AT_ONCE = 1 << 22


def write_embeddings(
    path: PathLike, ids: Sequence[str], dim: int, chunks: Chunks, origin: Origin | None = None
) -> None:
    """Write the ids with their vectors, in chunks of [rows, dim]. A failure harms no older file."""
    check_ids(path, ids)
    with ExitStack() as stack:
        files = [stack.enter_context(atomic_write(target)) for target in export_paths(path)]
        sync = stack.enter_context(syncing(files[0]))
        _WRITERS[format_of(path)](files[0], ids, dim, _cut(chunks, sync), origin)
        for metadata in files[1:]:  # the projector takes one column with no header
            for names in _id_chunks(ids):
                _write_lines(metadata, escape(names))
        # So that a full disk shows before either file of a pair is replaced.
        for file in files:
            file.flush()


def read_origin(path: PathLike) -> Origin | None:
    """Return what a readable export says of its model. Only Parquet and .npz have room for it."""
    text = None
    if format_of(path) == ".parquet" and Path(path).is_file():
        text = (pyarrow.parquet.read_schema(path).metadata or {}).get(_ORIGIN_KEY.encode())
    elif format_of(path) == ".npz":
        with zipfile.ZipFile(path) as archive:
            text = archive.comment if archive.comment.startswith(b'{"model"') else None
    return None if text is None else Origin.from_json(text)


def format_of(path: PathLike) -> str:
    """Return the known suffix that the file's name ends in, such as ".parquet"."""
    for suffix in _WRITERS:
        if Path(path).name.lower().endswith(suffix):
            return suffix
    raise DGIError(f"{path}: the name of an embeddings file must end in {', '.join(_WRITERS)}")


def export_paths(path: PathLike) -> list[Path]:
    """Return the files that an export to `path` writes."""
    if format_of(path) != PROJECTOR:
        return [Path(path)]
    return [Path(path), Path(path).with_name(f"{Path(path).name[: -len(PROJECTOR)]}.metadata.tsv")]


def check_ids(path: PathLike, ids: Sequence[str]) -> None:
    """Refuse ids that the format cannot hold. Call it before long work."""
    pattern = _UNWRITABLE.get(format_of(path))
    if pattern:
        for names in _id_chunks(ids):
            unfit = names.filter(pc.match_substring_regex(names, pattern))
            if len(unfit):
                raise DGIError(
                    f"{path} cannot hold the id {unfit[0].as_py()!r}, because of its white space; "
                    "write .parquet instead"
                )


def _id_chunks(ids: Sequence[str]) -> Iterator[pa.Array]:
    for start in range(0, len(ids), _IDS_AT_ONCE):
        yield pa.array(ids[start : start + _IDS_AT_ONCE], pa.string())


def _with_ids(ids: Sequence[str], chunks: Chunks) -> Iterator[tuple[pa.Array, Vectors]]:
    start = 0
    for chunk in chunks:
        yield pa.array(ids[start : start + len(chunk)], pa.string()), np.asarray(chunk, np.float32)
        start += len(chunk)


def _write_parquet(
    file: BinaryIO, ids: Sequence[str], dim: int, chunks: Chunks, origin: Origin | None
) -> None:
    schema = pa.schema({"id": pa.string(), "embedding": pa.list_(pa.float32(), dim)})
    if origin is not None:
        schema = schema.with_metadata({_ORIGIN_KEY: origin.to_json()})
    # Learned floats neither repeat nor compress, and trying takes most of the time.
    options = {"use_dictionary": False, "compression": "none", "write_statistics": False}
    with pyarrow.parquet.ParquetWriter(file, schema, write_batch_size=1 << 16, **options) as writer:
        for names, chunk in _with_ids(ids, chunks):
            vectors = pa.FixedSizeListArray.from_arrays(pa.array(chunk.ravel()), dim)
            writer.write_table(pa.table([names, vectors], schema=schema))


def _write_npz(
    file: BinaryIO, ids: Sequence[str], dim: int, chunks: Chunks, origin: Origin | None
) -> None:
    text = f"<U{max(map(len, ids), default=0) or 1}"
    names = (ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE))
    members = {"ids": (text, (len(ids),), names), "embeddings": ("<f4", (len(ids), dim), chunks)}
    with zipfile.ZipFile(file, "w") as archive:
        # As a comment, it adds no third array to the two that programs expect.
        comment = b"" if origin is None else origin.to_json().encode()
        archive.comment = comment if len(comment) <= _LONGEST_COMMENT else b""
        for name, (dtype, shape, pieces) in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": dtype, "fortran_order": False, "shape": shape}
                write_array_header_1_0(member, header)
                for piece in pieces:
                    member.write(np.ascontiguousarray(piece, dtype).ravel().view(np.uint8).data)


def _write_table(
    delimiter: str, file: BinaryIO, ids: Sequence[str], dim: int, chunks: Chunks, _: object
) -> None:
    file.write(delimiter.join(["id", *(f"dim_{j}" for j in range(dim))]).encode() + b"\n")
    for names, numbers in _as_text(ids, chunks, delimiter):
        names = escape(names)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(names, '"', '""'), '"', "")
        # Other delimiters too, as a spreadsheet may split at them and run what follows.
        names = pc.if_else(pc.match_substring_regex(names, r'^$|[\s",;]'), quoted, names)
        _write_lines(file, pc.binary_join_element_wise(names, numbers, delimiter))


def _write_word2vec(
    file: BinaryIO, ids: Sequence[str], dim: int, chunks: Chunks, _: object
) -> None:
    file.write(f"{len(ids)} {dim}\n".encode())
    for names, numbers in _as_text(ids, chunks, " "):
        _write_lines(file, pc.binary_join_element_wise(names, numbers, " "))


def _write_projector(
    file: BinaryIO, ids: Sequence[str], dim: int, chunks: Chunks, _: object
) -> None:
    for _, numbers in _as_text(ids, chunks, "\t"):
        _write_lines(file, numbers)


def _as_text(ids: Sequence[str], chunks: Chunks, delimiter: str) -> Iterator[tuple[pa.Array, ...]]:
    """Yield ids, and each one's numbers as text. Formatting takes the time, so threads share it."""

    def joined(rows: Vectors) -> pa.Array:
        offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
        numbers = pa.array(rows.ravel()).cast(pa.string())
        return pc.binary_join(pa.ListArray.from_arrays(offsets, numbers), delimiter)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for names, chunk in _with_ids(ids, chunks):
            if len(chunk):
                pieces = np.array_split(chunk, 4 * pa.cpu_count())
                yield names, pa.concat_arrays([*pool.map(joined, pieces)])


def _cut(chunks: Chunks, after_each: Callable[[], None]) -> Chunks:
    for chunk in chunks:
        for piece in np.array_split(chunk, chunk.size // _VALUES_AT_ONCE + 1):
            yield piece
            after_each()


def _write_lines(file: BinaryIO, lines: pa.Array) -> None:
    _, offsets, text = pc.binary_join_element_wise(lines, "", "\n").buffers()
    file.write(text[: np.frombuffer(offsets, np.int32)[len(lines)]])


_WRITERS: dict[str, Callable[[BinaryIO, Sequence[str], int, Chunks, Origin | None], None]] = {
    ".parquet": _write_parquet,
    ".npz": _write_npz,
    ".csv": partial(_write_table, ","),
    PROJECTOR: _write_projector,
    ".tsv": partial(_write_table, "\t"),
    **dict.fromkeys(WORD2VEC, _write_word2vec),
}
_UNWRITABLE = {PROJECTOR: r"^\s*$|[\t\r\n]", **dict.fromkeys(WORD2VEC, r"^$|[\s\pZ]")}
