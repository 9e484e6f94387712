"""Series and recordings, the frames that encoders read of them, and their batches."""

from dgi.sequences.frames import Framing
from dgi.sequences.sequences import Sequences, as_sequences
from dgi.sequences.tokens import Corpus, TextPairs, WalkPairs
from dgi.sequences.windows import Windows
