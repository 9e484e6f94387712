"""Files: graphs and labels in, and embeddings and models both ways."""

from dgi.io.atomic import atomic_write, check_outputs
from dgi.io.converting import convert
from dgi.io.embeddings import Embeddings, read_embeddings
from dgi.io.exports import check_ids, export_paths, write_embeddings
from dgi.io.folder import MappedGraph
from dgi.io.folder_writer import write_folder
from dgi.io.images import Images
from dgi.io.labels import Labels, read_descriptions, read_ids, read_labels, read_split
from dgi.io.model_file import read_model, write_model
from dgi.io.rankings import Ranking, is_parquet
from dgi.io.read import read_graph, read_labelled
from dgi.io.sequence_files import holds_graph, read_sequences, read_ts, sequences_from

__all__ = [
    "Embeddings",
    "Images",
    "Labels",
    "MappedGraph",
    "Ranking",
    "atomic_write",
    "check_ids",
    "check_outputs",
    "convert",
    "export_paths",
    "holds_graph",
    "is_parquet",
    "read_descriptions",
    "read_embeddings",
    "read_graph",
    "read_ids",
    "read_labelled",
    "read_labels",
    "read_model",
    "read_sequences",
    "read_split",
    "read_ts",
    "sequences_from",
    "write_embeddings",
    "write_folder",
    "write_model",
]
