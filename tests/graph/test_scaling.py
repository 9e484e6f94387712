import numpy as np
import pytest
import scipy.sparse as sp

from dgi import DGIError, Graph
from dgi.graph.scaling import Scaling
from dgi.matrices import as_array

either_container = pytest.mark.parametrize("container", [np.array, sp.csr_array])


def nodes(features, **options):
    return Graph(sp.eye_array(np.shape(features)[0]), features, **options).nodes


def scaled(graph, kind):
    return as_array(Scaling.fit(graph, kind).apply(graph))


@either_container
def test_columns(container):
    stamps = 1_700_000_000_000 + np.array([0, 0, 2, 2])
    features = np.c_[stamps, [0, -8, 0, 2], [7, 7, 7, 7], [0, 0, 0, 0]]
    rarity = np.sqrt(1 + np.log(4 / 2))
    expected = [[-1, 0, 0, 0], [-1, -rarity, 0, 0], [1, 0, 0, 0], [1, rarity / 4, 0, 0]]
    length = np.sqrt(np.square(expected).sum(1).mean())
    np.testing.assert_allclose(
        scaled(nodes(container(features)), "columns"), expected / length, 1e-6
    )


@either_container
def test_rows(container):
    features = container([[1, 3], [0, 0], [-2, 2]])
    assert scaled(nodes(features), "rows").tolist() == [[0.25, 0.75], [0, 0], [-0.5, 0.5]]


@either_container
def test_a_placeholder_row_counts_for_nothing(container):
    graph = nodes(container([[10], [12], [0]]), featureless=np.array([False, False, True]))
    assert scaled(graph, "columns").tolist() == [[-1], [1], [0]]


def test_statistics_are_frozen_and_columns_match_by_name():
    scaling = Scaling.fit(nodes([[1, 10], [3, 30]], feature_names="ab"), "columns")
    later = scaling.apply(nodes([[50, 9, 0]], feature_names="bca"))
    np.testing.assert_allclose(later, np.array([[-2, 3]]) / 2**0.5, 1e-6)
    with pytest.raises(DGIError, match=r"lacks .* 'a'"):
        scaling.apply(nodes([[1, 2]], feature_names="bc"))
    with pytest.raises(DGIError, match="reads 2 features; the graph has 3"):
        scaling.apply(nodes([[1, 2, 3]]))


@pytest.mark.parametrize(
    ("features", "message"), [(np.ones((3, 2)), "same features"), (np.ones((3, 0)), "no node feat")]
)
def test_features_that_say_nothing(features, message):
    with pytest.raises(DGIError, match=message):
        Scaling.fit(nodes(features), "columns")
