"""DeViSE, with its inputs, backbones and labels."""

from dgi.estimators.devise.backbones import image_vectors
from dgi.estimators.devise.estimator import DeViSE
