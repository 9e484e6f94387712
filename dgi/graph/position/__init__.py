"""Where each node lies in its graph: computed at `fit`, and kept in the model by id."""

from dgi.graph.position.fitting import Check, check_positions
from dgi.graph.position.hashing import hash_ids
from dgi.graph.position.stored import Placement, Positions
from dgi.graph.position.walks import Walker
