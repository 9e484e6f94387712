import json
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import dgi
from dgi import DGIError
from dgi.features import Attributes, Column, Encoding, encoding, sentences
from dgi.matrices import as_array

MARCH_2 = datetime(2024, 3, 2, tzinfo=UTC).timestamp()
DAY = 86_400


def table(cells, kind=None, name="c", decimal=None):
    return Attributes({name: Column(pa.array(cells), kind, decimal)}, len(cells))


def fitted(*arguments, **options):
    found, features = Encoding.fit(table(*arguments, **options))
    return found, dict(zip(found.feature_names, as_array(features).T.tolist(), strict=True))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2.5", "-3e2"], [1, 2.5, -300]),
        (["1.234,5", "7", "\N{MINUS SIGN}0,25"], [1234.5, 7, -0.25]),
        (["1,234.5", "2,000", "1'000"], [1234.5, 2000, 1000]),
        (["5%", "12.5 %"], [0.05, 0.125]),
        (["-$5", "$1,200.50"], [-5, 1200.5]),
        (["1 year", "2 years", "3 years", "4"], [1, 2, 3, 4]),
        (["2024-03-02 00:00:00 CET", "2024-03-03 00:00:00 CET"], [MARCH_2, MARCH_2 + DAY]),
        (["01", "12"], [1, 12]),
        ([Decimal("1.5"), Decimal("2.0")], [1.5, 2]),
        ([timedelta(hours=1), timedelta(seconds=2)], [3600, 2]),
        (["Yes", "no", "TRUE"], [1, 0, 1]),
        ([True, False], [1, 0]),
        (["2024-03-02", "2024-03-03T12:00:00"], [MARCH_2, MARCH_2 + 1.5 * DAY]),
        (["2024-03-02T02:00:00+02:00", "2024-03-03T00:00Z"], [MARCH_2, MARCH_2 + DAY]),
        (["2/3/2024", "13/3/24 12:00 PM"], [MARCH_2, MARCH_2 + 11.5 * DAY]),
        (["3/2/2024", "3/13/2024"], [MARCH_2, MARCH_2 + 11 * DAY]),
        (["02.03.2024", "03.03.2024"], [MARCH_2, MARCH_2 + DAY]),
        (["2 Mar 2024", "March 3rd, 2024"], [MARCH_2, MARCH_2 + DAY]),
        ([date(2024, 3, 2), date(2024, 3, 3)], [MARCH_2, MARCH_2 + DAY]),
    ],
)
def test_one_number_for_a_cell(cells, expected):
    assert fitted(cells)[1] == {"c": pytest.approx(expected, abs=1e-9)}


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_grouping_reads_back(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert fitted(cells)[1]["c"] == pytest.approx([n / 100 for n in cents])


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a", "NaN", "#DIV/0!", None])
def test_a_blank_gets_the_mean_and_a_flag(blank):
    assert fitted(["1", blank, "5"])[1] == {"c": [1, 3, 5], "c is blank": [0, 1, 0]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Paris", "paris.", "NA", ""], {"c=paris": [1, 1, 0, 0], "c=NA": [0, 0, 1, 0]}),
        (["AA", "Aa", "AA"], {"c=AA": [1, 0, 1], "c=Aa": [0, 1, 0]}),
        (["02134", "02134", "10001", "10001"], {"c=02134": [1, 1, 0, 0], "c=10001": [0, 0, 1, 1]}),
        (
            ["1", "2", "3+"] * 3,
            {f"c={v}": [v == w for w in ["1", "2", "3+"] * 3] for v in ["1", "2", "3+"]},
        ),
        (["a|b", "b | b", ""], {"c=b": [1, 1, 0], "c=a": [1, 0, 0]}),
        (["['a', 'b']", '["b"]', "[]"], {"c=b": [1, 1, 0], "c=a": [1, 0, 0]}),
        (["1,2,3", "2,3", "1"], {"c=1": [1, 0, 1], "c=2": [1, 1, 0], "c=3": [1, 1, 0]}),
        ([[1, 2], [2], None], {"c=2": [1, 1, 0], "c=1": [1, 0, 0]}),
        (["[0.5, 1]", "[2 3]"], {"c[0]": [0.5, 2], "c[1]": [1, 3]}),
        (["40.5, -70", "41, -71.5"], {"c[0]": [40.5, 41], "c[1]": [-70, -71.5]}),
        ([[1, 0, 0], [0, 1, 0]], {"c[0]": [1, 0], "c[1]": [0, 1], "c[2]": [0, 0]}),
        ([[0.5, 1], None], {"c[0]": [0.5, 0], "c[1]": [1, 0]}),
        (
            ["The cat sat on 東京 mats.", "A dog, the CAT and 京都 too"],
            {"c=cat": [1, 1], "c=the": [1, 1], "c=京": [1, 1]},
        ),
        (["", None], {}),
    ],
)
def test_several_features_for_a_cell(cells, expected):
    assert fitted(cells)[1] == expected


def test_numbers_that_name_things():
    assert fitted([10, 11, 12], name="user_id")[1] == {}
    assert fitted([7, 7, 9, 9], name="teamId")[0].fields[0].kind == "category"
    assert fitted([10, 11, 12], name="paid")[1] == {"paid": [10, 11, 12]}
    assert fitted([10, 11, 12], "number", name="user_id")[1] == {"user_id": [10, 11, 12]}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "about 3"], "'about 3' in column 'c' is not a number; .*'c=category'"),
        (["$1.99", "$2.99", "Free"], "'Free' .* not a number"),
        (["3 GB", "4 GB", "512 MB"], "'512 MB' .* not a number"),
        (["5%", "6%", "0.07"], "'0.07' .* lacks the %"),
        (["1.5", "2.5", "3,5"], "'3,5' .* another decimal mark"),
        (["1/2/2024", "3/4/2024"], "'c=date-dmy' or --type 'c=date-mdy'"),
        (["13/2/2024", "2/13/2024"], "'2/13/2024' .* does not start with the day"),
        (["2024-02-01", "2024-02-30"], "'2024-02-30' .* not a date"),
        ([[1.0, 2], [3.0]], "does not have 2 numbers"),
        ([[1.0], [np.nan]], "not finite"),
    ],
)
def test_a_cell_that_cannot_be_read(cells, message):
    with pytest.raises(DGIError, match=message):
        fitted(cells)


def test_limits(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_CATEGORIES", 2)
    monkeypatch.setattr(encoding, "MAX_WORDS", 2)
    with pytest.raises(DGIError, match="3 different values, over the limit of 2; --type 'c=text'"):
        fitted(["a|b", "b|c"])
    assert [*fitted(["x y z", "x y z", "z y"], "text")[1]] == ["c=y", "c=z"]


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (["x", "1", "x"], ["1", "2"], [[0, 1], [0, 0]]),
        (["x", "1", "x"], ["1.0"], [[0, 1]]),
        (["1,005.00", "2"], ["1,000"], [[1000]]),
        (["1", "5"], ["", "7"], [[3], [7]]),
        (["13/3/2024", "14/3/2024"], ["2/3/2024"], [[MARCH_2]]),
    ],
)
def test_later_cells_are_read_as_the_first_were(first, later, expected):
    stored = Encoding.from_json(json.loads(json.dumps(fitted(first)[0].to_json())))
    assert as_array(stored.apply(table(later, name="C"))).tolist() == expected
    with pytest.raises(DGIError, match="lack columns that the model reads: 'c'"):
        stored.apply(table(later, name="d"))


@pytest.mark.parametrize(("first", "later"), [("5%", "5"), ("3 kg", "3000 g")])
def test_a_later_unit_must_be_the_same(first, later):
    with pytest.raises(DGIError, match="and the model's had"):
        fitted([first])[0].apply(table([later]))


def test_unknown_categories_are_counted(caplog):
    fitted(["x", "y"])[0].apply(table(["x", "z", ""]))
    assert "does not know in 1 of 2 rows" in caplog.text


def test_a_sentence_encoder(text_model, tmp_path):
    from sentence_transformers import SentenceTransformer

    edges = {"source": ["a", "b"], "target": ["b", "c"]}
    nodes = pd.DataFrame({"id": [*"abc"], "bio": ["red fox", "dog", "red fox"]})
    graph = dgi.read_graph(edges, nodes, types={"bio": "text"}, text_model=text_model)
    expected = SentenceTransformer(text_model).encode([*nodes.bio], normalize_embeddings=True)
    assert_allclose(graph.features, expected, atol=1e-5)
    (model := dgi.DGI(dim=8, steps=2)).fit(graph).save(tmp_path / "model")
    plainly_read = dgi.read_graph(edges, nodes)
    assert_allclose(
        dgi.load(tmp_path / "model").transform(plainly_read), model.transform(graph), atol=1e-5
    )


def test_a_sentence_encoder_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(DGIError, match=r"pip install '\.\[text\]'"):
        sentences.sentence_vectors(pa.array(["a"]), "any")
