"""The estimator layer: a `Contrast` says what to compare, and `Infomax` turns it into a loss."""

from dgi.mi.bounds import (
    BOUNDS,
    NCE,
    NWJ,
    SMILE,
    Attraction,
    Bound,
    DonskerVaradhan,
    HingeRank,
    InfoNCE,
    JensenShannon,
)
from dgi.mi.critics import CRITICS, Bilinear, Cosine, Critic, Distance, Dot, Separable
from dgi.mi.infomax import Contrast, Infomax
from dgi.mi.pairings import Groups, Noise, Pairing, Pairs, Targets

__all__ = [
    "BOUNDS",
    "CRITICS",
    "NCE",
    "NWJ",
    "SMILE",
    "Attraction",
    "Bilinear",
    "Bound",
    "Contrast",
    "Cosine",
    "Critic",
    "Distance",
    "DonskerVaradhan",
    "Dot",
    "Groups",
    "HingeRank",
    "InfoNCE",
    "Infomax",
    "JensenShannon",
    "Noise",
    "Pairing",
    "Pairs",
    "Separable",
    "Targets",
]
