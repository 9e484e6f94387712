"""Reading users' files: graphs, labels and vectors. Only the reader of sequences imports torch."""

from dgi.io.graphs.converting import convert
from dgi.io.graphs.reading import inspect, read_graph, read_labelled
from dgi.io.labels import Labels, read_descriptions, read_ids, read_labels, read_split
from dgi.io.vectors import read_embeddings
