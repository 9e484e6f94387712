"""Hashes of ids, by which a model knows its nodes in any order of the rows."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dgi.compiled import compiled
from dgi.graph.graph import Graph
from dgi.ids import ArrowIds

type Hashes = NDArray[np.int64]


def hash_ids(graph: Graph) -> Hashes:
    """Return 64 bits for each node's id, [nodes]. Stored models depend on the result."""
    if graph.given_ids is None:
        ids = pa.array(np.arange(graph.num_nodes)).cast(pa.large_string())
    elif isinstance(graph.given_ids, ArrowIds):
        ids = graph.given_ids.array
    else:
        encoded = [name.encode(errors="surrogatepass") for name in graph.given_ids]
        ids = pa.array(encoded, pa.large_binary())
    _, offsets, content = ids.buffers()
    ends = np.frombuffer(offsets, np.int64, len(ids) + 1)
    text = np.frombuffer(content or b"", np.uint8)
    ends.flags.writeable = text.flags.writeable = False  # one compilation serves every source
    return mixed(_fnv(ends, text)).view(np.int64)


def mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble the bits of each value, as the last step of SplitMix64 does."""
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ values >> 31, np.uint64)


def random_signs(hashes: Hashes, width: int, seed: int) -> NDArray[np.int8]:
    """Return a row of -1 and 1 for each hash, [hashes, width]. `width` is a multiple of 64."""
    salts = np.random.default_rng(seed).integers(2**64, size=width // 64, dtype=np.uint64)
    bits = np.unpackbits(mixed(hashes.view(np.uint64)[:, None] ^ salts).view(np.uint8), axis=1)
    return 2 * bits.view(np.int8) - np.int8(1)


@compiled
def _fnv(ends: NDArray[np.int64], text: NDArray[np.uint8]) -> NDArray[np.uint64]:
    hashes = np.empty(len(ends) - 1, np.uint64)
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for place in range(ends[row], ends[row + 1]):
            value = (value ^ text[place]) * np.uint64(0x100000001B3)
        hashes[row] = value
    return hashes
