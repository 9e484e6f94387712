import pytest

from dgi import DGIError, read_labels
from dgi.io import read_descriptions, read_split

FLAGS = [[True, False], [True, True], [False, True]]


@pytest.mark.parametrize(
    ("text", "column", "values"),
    [
        ("a cat\nb dog\nc Cat\n", None, [0, 1, 0]),
        ("id,x,label\na,1,5\nb,2,7\nd,3,\nc,4,5\n", None, [0, 1, 0]),
        ("id,y\na,0\nb,1\nd,NA\nc,0\n", None, [0, 1, 0]),
        ('id,y\na,"Austin, TX"\nb,"Waco, TX"\nc,"Austin, TX"\n', None, [0, 1, 0]),
        ("id,topics\na,cat\nb,cat|dog\nc,dog\n", None, FLAGS),
        ("id,topic\na,cat\nb,cat\nb,dog\nc,dog\n", None, FLAGS),
        ("id,cat,dog\na,1,no\nb,1,yes\nc,0,yes\nd,,\n", ["cat", "dog"], FLAGS),
    ],
)
def test_layouts(text, column, values, write):
    labels = read_labels(write("y.csv", text), column, ids=["a", "b", "c"])
    assert (labels.ids, labels.values.tolist()) == (["a", "b", "c"], values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,b\nx,1,2\n", "--label-column"),
        ("id,y\n" + "".join(f"n{n},{n / 7}\n" for n in range(1001)), "bin or group"),
    ],
    ids=["several", "continuous"],
)
def test_unusable_labels(text, message, write):
    with pytest.raises(DGIError, match=message):
        read_labels(write("y.csv", text))


def test_one_side_of_a_bipartite_graph(write):
    labels = read_labels(write("y.csv", "movieId,y\n1,p\n2,q\n"), ids=["user:1", "movieId:1"])
    assert labels.ids == ["movieId:1", "movieId:2"]


def test_a_split_column_of_another_name_must_be_the_only_one(write):
    parts = read_split(write("s.csv", "id,fold,team\na,train,red\nb,test,blue\n"))
    assert parts == {"train": ["a"], "validation": [], "test": ["b"]}
    with pytest.raises(DGIError, match="several splits, in 'split_0', 'split_1'"):
        read_split(write("s.csv", "id,split_0,split_1\na,train,test\nb,test,train\n"))


def test_a_split(write):
    parts = read_split(write("s.csv", "id,split\na,Train\nb,val\nc,test\nd,\n"))
    assert parts == {"train": ["a"], "validation": ["b"], "test": ["c"]}
    for rows, message in (("a,train\na,test", "line 3: .* twice"), ("a,tset", "line 2: 'tset'")):
        with pytest.raises(DGIError, match=message):
            read_split(write("s.csv", f"id,split\n{rows}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "label,description,remarks\nFox,small and red,x\n",
        "description;class\nsmall and red;Fox\n",
        "label,about,\nFox,small and red,\n",
    ],
)
def test_descriptions_are_found_by_name(write, text):
    assert read_descriptions(write("about.csv", text)) == {"Fox": "small and red"}


def test_blank_labels_and_a_misspelt_keyword_are_named():
    with pytest.raises(DGIError, match="'label' is blank"):
        read_labels({"id": ["a", "b"], "label": ["", ""]}, exact=True)
    with pytest.raises(DGIError, match="did you mean 'delimiter'"):
        read_labels({"id": ["a", "b"], "label": ["x", "y"]}, delimeter=",")
