"""Files: graphs in, embeddings out, and models both ways."""

from dgi.io.atomic import atomic_write, check_outputs
from dgi.io.embeddings import Embeddings, writer_for
from dgi.io.model_file import read_model, write_model
from dgi.io.read import read_graph

__all__ = [
    "Embeddings",
    "atomic_write",
    "check_outputs",
    "read_graph",
    "read_model",
    "write_model",
    "writer_for",
]
