"""What every estimator promises about its arguments."""

import inspect
import pickle
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

import dgi
from dgi import CPC, DGI, NCE, DeViSE, DGIError, SkipGram, mi, nn
from dgi.nn import multiscale
from dgi.sequences import audio
from dgi.settings import PRESETS

ARGUMENTS = st.fixed_dictionaries(
    {},
    optional={
        "preset": st.sampled_from([*PRESETS]),
        "encoder": st.sampled_from(["gcn", "multiscale"]),
        "layers": st.sampled_from([1, 2]),
        "dim": st.sampled_from([8, 512]),
        "readout": st.sampled_from(["mean", "max"]),
        "steps": st.sampled_from([0, 3]),
    },
)
SERIES = [np.sin(np.arange(60.0) / k).reshape(-1, 2) for k in (1, 2, 3)]
ROWS = np.random.default_rng(0).normal(size=(30, 3))


def outcome(make):
    try:
        return make().settings
    except DGIError as error:
        return str(error)


@given(ARGUMENTS, ARGUMENTS)
def test_a_clone_with_changes_is_the_same_call_to_the_constructor(first, changes):
    if not isinstance(outcome(lambda: DGI(**first)), str):
        expected = outcome(lambda: DGI(**first | changes))
        assert outcome(lambda: DGI(**first).clone(**changes)) == expected
        assert outcome(lambda: DGI(**first).set_params(**changes)) == expected


@pytest.mark.parametrize("changes", [{"preset": "transductive"}, {"encoder": "gcn"}, {"layers": 2}])
def test_also_for_a_fitted_or_a_loaded_default(changes, graph, tmp_path):
    fitted = DGI(dim=8, steps=1).fit(graph)
    fitted.save(tmp_path / "model")
    for model in (fitted, dgi.load(tmp_path / "model")):
        copy = model.clone(**changes)
        assert copy.settings == DGI(dim=8, steps=1, **changes).settings
        assert isinstance(copy.fit(graph).model_.encoder, nn.GCN)


def test_a_multiscale_of_ones_own_is_the_default_model(graph):
    own = DGI(encoder=nn.MultiScale(12, 32), steps=30).fit(graph)
    untrained = own.clone(steps=0).fit(graph)
    assert (own.model_.encoder.weight - untrained.model_.encoder.weight).abs().max() > 0.01
    assert own.settings.bound == DGI().settings.bound
    with pytest.raises(DGIError, match="reads 5 features; the graph has 12"):
        DGI(encoder=nn.MultiScale(5, 32)).fit(graph)


def test_no_other_objective_can_pretend_to_train_it(graph):
    infomax = mi.Infomax(mi.Dot(), mi.JensenShannon())
    parts = nn.MultiScale(12, 8), nn.Shuffle(), nn.MeanReadout(), infomax
    with pytest.raises(DGIError, match="its own objective"):
        dgi.methods.DeepGraphInfomax(*parts)(dgi.graph.View.of(graph))


def test_parts_that_are_registered_late_are_found(graph):
    class Mine(mi.InfoNCE):
        pass

    with (
        patch.dict(nn.ENCODERS, mine=nn.Sage, hidden=lambda n, dim, _: nn.MultiScale(n, dim)),
        patch.dict(nn.STEP_ENCODERS, linear=torch.nn.Linear),
        patch.dict(mi.BOUNDS, mine=Mine),
    ):
        small = {"bound": "mine", "steps": 2}
        models = [
            DGI(encoder="mine", dim=8, **small).fit(graph),
            DGI(encoder="hidden", dim=8, **small).fit(graph),
            CPC(encoder="mine", latent_dim=8, **small).fit(graph),
            CPC(encoder="linear", horizon=2, **small).fit(SERIES),
            DeViSE(**small).fit(ROWS, [*"ab"] * 15, label_vectors="learned"),
        ]
    assert all(isinstance(model.model_.infomax.bound, Mine) for model in models)
    assert isinstance(models[0].model_.encoder, nn.Sage)
    assert isinstance(models[1].model_, dgi.methods.NeighbourhoodInfomax)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: DGI(fanout=2), "fanout"),
        (lambda: DGI(last_fanout=2), "last_fanout"),
        (lambda: DGI("transductive", fanout=2), "fanout"),
        (lambda: DGI("transductive", dropout_rate=0.1), "dropout_rate"),
        (lambda: DGI("multigraph", flip_rate=0.1), "flip_rate"),
        (lambda: DGI("infograph", corruption="dropout"), "corruption"),
        (lambda: DGI(critic=mi.Dot(), temperature=3), "temperature"),
        (lambda: CPC(critic=mi.Dot(), temperature=3), "temperature"),
        (lambda: DeViSE(temperature=3), "temperature"),
        (lambda: DeViSE(bound="l2", margin=3), "margin"),
    ],
)
def test_a_setting_that_the_model_never_reads_is_refused(make, name):
    with pytest.raises(DGIError, match=f"{name}=.* would have no effect"):
        make()


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: DGI("transductive", dim=4, steps=1, last_fanout=2), "fanout"),
        (lambda: DGI(dim=4, steps=1, patience=2), "patience"),
        (lambda: DGI(encoder=nn.GCN(12, 8), dim=4, steps=1), "dim"),
        (lambda: SkipGram(dim=4, steps=1, min_count=2), "min_count"),
    ],
)
def test_a_setting_that_this_fit_does_not_read_is_named(make, name, graph, caplog):
    make().fit(graph)
    assert [name in text and "no effect" in text for text in caplog.messages] == [True]


@pytest.mark.parametrize(
    "model",
    [DGI("sampled", dim=8), CPC(dim=8), SkipGram(dim=8), DeViSE(DGI()), NCE(torch.nn.Linear(3, 1))],
    ids=lambda model: model.kind,
)
def test_parameters_make_the_round_trip(model):
    for copy in (clone(model), type(model)(**model.get_params())):
        assert copy.get_params() == model.get_params()
        assert copy.settings == model.settings
    changed = clone(model).set_params(seed=7)
    assert (changed.get_params()["seed"], changed.settings.seed, model.settings.seed) == (7, 7, 0)
    with pytest.raises(DGIError, match="did you mean 'seed'"):
        changed.set_params(sead=1)
    assert "sead" not in changed.get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def test_new_parameters_leave_a_fitted_model_as_it_is_until_the_next_fit(graph, tmp_path):
    model = DGI(dim=8, steps=1).fit(graph)
    before = model.transform(graph)
    model.set_params(dim=4, preset="transductive").save(tmp_path / "model")
    for same in (model, dgi.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_allclose(same.transform(graph), before, atol=1e-6)
    assert model.fit_transform(graph).shape == (60, 4)


@pytest.mark.parametrize("kind", [DGI, CPC, SkipGram])
def test_a_place_in_a_pipeline_where_y_has_no_effect(kind):
    data = dgi.datasets.planted_graph(120, 900, 12)
    step = kind(steps=3, device="cpu")
    pipeline = clone(make_pipeline(step, LogisticRegression()))
    pipeline.set_params(**{f"{kind.kind.lower()}__dim": 16}).fit(data.graph, data.labels)
    vectors = step.clone(dim=16).fit_transform(data.graph)
    assert_array_equal(pipeline[:1].transform(data.graph), vectors)
    expected = LogisticRegression().fit(vectors, data.labels).predict(vectors)
    assert_array_equal(pipeline.predict(data.graph), expected)


def test_a_saved_model_does_not_depend_on_todays_constants(graph, tmp_path, monkeypatch):
    sound = dgi.Sequences([np.sin(np.arange(4000.0) ** 1.1)], rate=8000)
    with pytest.MonkeyPatch.context() as earlier:
        other = {"hops": 2, "restart": 0.5, "softness": 1, "log_floor": 1, "max_role_width": 1}
        constants = multiscale.Constants
        earlier.setattr(multiscale, "Constants", lambda **given: constants(**other | given))
        earlier.setattr(audio, "SPECTRUM", audio.SPECTRUM | {"bands": 7, "hop_seconds": 0.02})
        earlier.setattr("dgi.estimators.cpc._CONTEXT_WALKS", 3)
        fits = [
            (DGI(dim=64, steps=1).fit(graph), graph, None),
            (CPC(latent_dim=64, steps=1).fit(graph), graph, "c"),
            (CPC(steps=1).fit(sound), sound, "c"),
        ]
    for model, data, representation in fits:
        model.save(tmp_path / "model")
        vectors, loaded, refitted = (
            one.transform(data, representation=representation)
            for one in (model, dgi.load(tmp_path / "model"), model.clone().fit(data))
        )
        assert_allclose(loaded, vectors, atol=1e-5)
        assert not np.allclose(refitted, vectors, atol=1e-2)


def test_a_prepared_graph_belongs_to_one_fit(graph):
    model = DGI(dim=8, steps=1)
    source = model.fit_graph(graph)
    assert_allclose(model.transform(source), model.transform(graph), atol=1e-6)
    with pytest.raises(DGIError, match="another fit"):
        model.fit(graph).transform(source)


def test_every_public_signature_can_be_inspected():
    """Editors and scikit-learn do so, which evaluates the annotations."""
    public = [getattr(dgi, name) for name in dgi.__all__]
    classes = [value for value in public if inspect.isclass(value)]
    methods = [f for owner in classes for _, f in inspect.getmembers(owner, inspect.isfunction)]
    functions = [*filter(inspect.isfunction, public), *methods]
    assert dgi.DGI.fit in functions
    assert all(isinstance(inspect.signature(f), inspect.Signature) for f in functions)
