"""Files: graphs in, embeddings out, and models both ways."""

from dgi.io.atomic import atomic_write, check_outputs
from dgi.io.embeddings import Embeddings, write_embeddings, writer_for
from dgi.io.folder import MappedGraph
from dgi.io.folder_writer import write_folder
from dgi.io.model_file import read_model, write_model
from dgi.io.read import convert, read_graph, read_ids

__all__ = [
    "Embeddings",
    "MappedGraph",
    "atomic_write",
    "check_outputs",
    "convert",
    "read_graph",
    "read_ids",
    "read_model",
    "write_embeddings",
    "write_folder",
    "write_model",
    "writer_for",
]
