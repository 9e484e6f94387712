import pytest

from dgi import DGIError
from dgi.recipes import read_recipe, run


# One seed, so the margin is over three of the deviations that the paper reports.
@pytest.mark.parametrize("name", ["cora", "citeseer", "pubmed"])
def test_the_paper_is_reproduced(name, real_data):
    result = run(read_recipe(name))
    assert result.mean > result.published - 2.5
    assert result.mean > max(result.baselines.values()) + 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('datset = "cora"', "did you mean 'dataset'"),
        ("dataset = 3", "dataset cannot be 3"),
        ("published = 80", "names no dataset"),
        ('dataset = "cora"\nmethod = "SkipGram"\ninductive = true', "cannot be inductive"),
        ("dataset = ", "not valid TOML"),
        ('dataset = "planted"\n[model]\nlayer = 2', "did you mean 'layers'"),
    ],
)
def test_a_bad_recipe(text, message, write):
    with pytest.raises(DGIError, match=message):
        run(read_recipe(str(write("mine.toml", text))))
