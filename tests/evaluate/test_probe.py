import numpy as np
import scipy.sparse as sp

from dgi.evaluate import linear_probe


def test_the_probe_learns_from_training_labels_only():
    labels, train, test = np.arange(40) % 4 * 10, np.arange(20), np.arange(20, 40)
    vectors = 5 * np.eye(4, dtype=np.float32)[labels // 10]
    assert linear_probe(vectors, labels, train, test) == 100
    labels[35:] = 7
    assert linear_probe(sp.csr_array(vectors), labels, train, test) == 75
