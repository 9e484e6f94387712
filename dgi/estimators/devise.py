"""The DeViSE estimator."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from dgi import evaluate
from dgi.errors import DGIError, few, require_unchanged, rows_named
from dgi.estimators.backbones import (
    Backbone,
    Nodes,
    backbone_for,
    restored_backbone,
)
from dgi.estimators.base import Embedder, Record, Request, Stream
from dgi.estimators.batching import in_steps
from dgi.estimators.dgi import DGI
from dgi.estimators.inference import checked
from dgi.estimators.items import Items, as_items
from dgi.estimators.label_space import as_labels, chosen_vectors, labels_of, unit_vectors
from dgi.estimators.parts import Builder, check_parts
from dgi.estimators.seen_bias import seen_penalty
from dgi.features.sentences import text_mark
from dgi.graph import Indices, Schema
from dgi.io import Embeddings, Ranking
from dgi.io.model_file import packed, unpacked
from dgi.methods import LabelEmbedding
from dgi.mi import BOUNDS, Attraction, Distance, Dot, HingeRank, Infomax
from dgi.ops import top_k
from dgi.settings import DeViSESettings
from dgi.train import Team, seeded, train

log = logging.getLogger(__name__)

_BOUNDS: dict[str, Any] = {name: lambda _, own=bound: own() for name, bound in BOUNDS.items()} | {
    "hinge": HingeRank,
    "first-violator": partial(HingeRank, first_violator=True),
    "l2": lambda _: Attraction(),
}
_EPOCHS, _LEAST_STEPS = 10, 200
_LEARNED_WIDTH, _FINE_TUNING_BATCH = 128, 16


class DeViSE(Embedder[DeViSESettings, LabelEmbedding], kind="DeViSE"):
    """Maps inputs into a fixed space of label vectors, so it can name labels that it never saw.

    Inputs are arrays, images or a graph's nodes. Their `backbone` is your own module, the name of
    a Hugging Face image model, or a `DGI`. Any field of `dgi.settings.DeViSESettings` may be set.

    After `fit`, `labels_` has the training labels, `label_vectors_` all that were given, and
    `seen_penalty_` what the former lose when they compete with others.
    """

    backbone_: Backbone
    labels_: list[str]
    label_vectors_: Embeddings
    seen_penalty_: float

    def __init__(self, backbone: str | nn.Module | DGI | None = None, **settings: Any) -> None:
        self.backbone = backbone
        stated: Record = {} if isinstance(backbone, DGI | None) else {"backbone": backbone}
        super().__init__(**stated, **settings)

    @property
    def schema_(self) -> Schema:
        if not isinstance(self.backbone_, Nodes):
            raise DGIError(f"the model was fitted to {self.backbone_.kind}, not to a graph")
        return self.backbone_.model.schema_

    def fit(self, inputs: Any, labels: Any = None, *, label_vectors: Any = "names") -> Self:
        """`labels` has a name or None for each input, or maps ids to names, or is a file of both.

        `label_vectors` is a file of vectors, `Embeddings`, a `SkipGram`, or a mapping from names to
        vectors or to descriptions. "names" encodes the labels' own names, and "learned" trains
        vectors for the seen labels alone.
        """
        items, settings = as_items(inputs), self.settings
        named = labels_of(items, labels)
        seen, numbers = np.unique([*named.values()], return_inverse=True)
        if len(seen := seen.tolist()) < 2:
            raise DGIError(f"training needs two labels or more, not {few(seen)}")
        word = label_vectors if isinstance(label_vectors, str) else None
        source = seen if word == "names" else label_vectors
        with seeded(settings.seed, self.device):
            if learn := word == "learned":
                source = Embeddings(seen, torch.randn(len(seen), _LEARNED_WIDTH).numpy())
            known = unit_vectors(source := as_labels(source), settings.text_model)
            table = torch.from_numpy(chosen_vectors(known, seen).vectors).to(self.device)
            backbone = backbone_for(items, self.backbone, settings.seed, self._running())
            rows, targets = torch.tensor([*named]), torch.from_numpy(numbers).to(self.device)
            vectors = backbone.vectors(items.data, rows).to(self.device)
            model, losses = self._mapped(vectors, targets, table, learn, self.team, self._train)
            penalty = 0.0
            if settings.steps != 0 and not learn:
                rehearsal = partial(seen_penalty, vectors, targets, table, self._rehearse)
                penalty = self.team.from_leader(rehearsal)
            if settings.fine_tune:
                losses += self._fine_tune(model, backbone, items, rows, targets)
        if learn:
            known = Embeddings(seen, checked(normalize(model.labels.detach())))
        self.model_, self.losses_, self.backbone_, self.labels_ = model, losses, backbone, seen
        self.label_vectors_, self.seen_penalty_ = known, penalty
        self._text_mark = text_mark(settings.text_model) if isinstance(source, dict) else None
        return self

    def predict(self, inputs: Any, candidates: Any = None, k: int = 1, **more: Any) -> NDArray[Any]:
        """The names of each input's `k` best labels, [inputs, k]. See `rank`."""
        return self.rank(inputs, candidates, k, **more).labels

    def rank(
        self, inputs: Any, candidates: Any = None, k: int = 1, *, seen_penalty: float | None = None
    ) -> Ranking:
        """Each input's `k` best `candidates`, by their cosine less the penalty on seen labels.

        `candidates` is a list of names, or new vectors as `fit` takes them. The default is the
        training labels.
        """
        items, labels = as_items(inputs), self._candidates(candidates)
        return Ranking(items.ids, *self._ranked(items, None, labels, k, seen_penalty), labels.ids)

    def score(
        self,
        inputs: Any,
        labels: Any = None,
        candidates: Any = None,
        k: int = 5,
        *,
        hierarchy: Iterable[tuple[object, object]] | None = None,
        seen_penalty: float | None = None,
    ) -> dict[str, float]:
        """In percent, on the labelled inputs. `hierarchy` has pairs of a parent and a child."""
        items, among = as_items(inputs), self._candidates(candidates)
        named = labels_of(items, labels)
        best, _ = self._ranked(items, torch.tensor([*named]), among, k, seen_penalty)
        return evaluate.ranking_scores(best, [*named.values()], among.ids, self.labels_, hierarchy)

    def clone(self, **changes: Any) -> Self:
        return super().clone(**{"backbone": self.backbone} | changes)

    def _resolve(self, given: Record) -> DeViSESettings:
        settings = DeViSESettings.of(given)
        own: Record = {"backbone": {}} if "backbone" in self.parts else {}
        check_parts({"bound": _BOUNDS, **own}, settings, self.parts)
        return settings

    def _running(self) -> Record:
        return {"device": self.device, "progress": self.progress}

    def _assemble(self, centre: Tensor, table: Tensor, learn: bool) -> LabelEmbedding:
        own = self.settings
        bound = Builder({"bound": _BOUNDS}, own, self.parts)("bound", own.margin)
        # The hinge has a margin in place of a temperature.
        scaled = Dot(1 if isinstance(bound, HingeRank) else own.temperature)
        infomax = Infomax(Distance() if own.bound == "l2" else scaled, bound)
        return LabelEmbedding(centre, table, infomax, learn)

    def _mapped(
        self, inputs: Tensor, targets: Tensor, table: Tensor, learn: bool, team: Team, run: Any
    ) -> tuple[LabelEmbedding, list[float]]:
        model, own = self._assemble(inputs.mean(0), table, learn), self.settings
        order = Indices(len(inputs), own.batch_size or len(inputs), own.seed)
        steps = in_steps(own, order, team, (_EPOCHS, _LEAST_STEPS))
        return model, run(model, lambda n: (inputs[rows := order(n)], targets[rows]), steps)

    def _rehearse(self, inputs: Tensor, targets: Tensor, table: Tensor) -> LabelEmbedding:
        return self._mapped(inputs, targets, table, False, Team(), train)[0]

    def _fine_tune(
        self, model: LabelEmbedding, backbone: Backbone, items: Items, rows: Tensor, targets: Tensor
    ) -> list[float]:
        if not any(weights.requires_grad for weights in backbone.module.parameters()):
            raise DGIError("fine_tune needs a backbone with weights to train")
        own, encode = self.settings, backbone.encoder(items.data)
        size = len(rows) if isinstance(backbone, Nodes) else _FINE_TUNING_BATCH
        order = Indices(len(rows), size, own.seed)

        def batch(number: int) -> tuple[Tensor, Tensor]:
            # Small batches would spoil batch norm's statistics. cuDNN's recurrent layers have
            # no gradient outside training.
            for layer in backbone.module.modules():
                layer.training = isinstance(layer, nn.RNNBase)
            return encode(rows[chosen := order(number)]), targets[chosen]

        steps = replace(own, steps=own.fine_tune, learning_rate=own.fine_tune_rate)
        return self._train(_Together(model, backbone.module), batch, steps)

    def _candidates(self, candidates: Any) -> Embeddings:
        self._require_fitted()
        if isinstance(candidates, str):
            raise DGIError(f"candidates must be a list, such as [{candidates!r}]")
        given, known = (
            as_labels(self.labels_ if candidates is None else candidates),
            self.label_vectors_,
        )
        text_model, width = self.settings.text_model, known.vectors.shape[1]
        if isinstance(given, Embeddings):
            if (theirs := given.vectors.shape[1]) != width:
                raise DGIError(
                    f"the candidates' vectors have {theirs} numbers, and the model's {width}"
                )
            return chosen_vectors(unit_vectors(given, text_model), given.ids)
        if self._text_mark is None and any(given.values()):
            raise DGIError("the model's label vectors are not a text model's; pass vectors")
        rows = known.find(given)
        new = {
            k: text for (k, text), row in zip(given.items(), rows, strict=True) if text or row < 0
        }
        if self._text_mark is not None and new:
            require_unchanged(text_model, self._text_mark, text_mark(text_model))
            log.info("encoding the labels %s", few(new))
            vectors = np.vstack([known.vectors, unit_vectors(new, text_model).vectors])
            known = Embeddings([*known.ids, *new], vectors)  # of equal names, the last counts
        return chosen_vectors(known, [*given])

    def _ranked(
        self, items: Items, rows: Tensor | None, labels: Embeddings, k: int, penalty: float | None
    ) -> tuple[NDArray[Any], NDArray[np.float32]]:
        if not isinstance(k, Integral) or k < 1:
            raise DGIError(f"k must be a whole number from 1, not {k!r}")
        names, known = np.array(labels.ids, object), {*self.labels_}
        seen = torch.tensor([name in known for name in names])
        penalties = seen * (0 if seen.all() else self.seen_penalty_ if penalty is None else penalty)
        # One more column takes the penalty off within the product.
        keys = torch.cat([torch.from_numpy(labels.vectors), -penalties[:, None].float()], 1)
        queries = pad(self._projected(items, rows), (0, 1), value=1)
        scores, best = top_k(queries, keys.to(self.device), min(k, len(names)))
        return names[best.cpu().numpy()], checked(scores)

    @torch.no_grad()
    def _projected(self, items: Items, rows: Tensor | None) -> Tensor:
        self.backbone_.require_own(items)
        rows = torch.arange(len(items.ids)) if rows is None else rows
        vectors = self.backbone_.vectors(items.data, rows)
        return normalize(self.model_.project(vectors.to(self.device)))

    def _stream(self, data: Any, request: Request) -> Stream:
        items = as_items(data)
        rows = rows_named(items.ids, request.ids)
        vectors = checked(self._projected(items, torch.tensor(rows)))
        return Stream([items.ids[row] for row in rows], vectors.shape[1], iter([vectors]))

    def _measured(self) -> tuple[Record, dict[str, Tensor]]:
        own, weights = self.backbone_.state(tuned=bool(self.settings.fine_tune))
        record = {
            "inputs": self.backbone_.kind,
            "backbone": own,
            "labels": self.labels_,
            "text_mark": self._text_mark,
            "seen_penalty": self.seen_penalty_,
        }
        known = self.label_vectors_
        tensors = {
            "known.names": packed(known.ids),
            "known.vectors": torch.from_numpy(known.vectors),
        }
        return record, tensors | {f"backbone.{name}": one for name, one in weights.items()}

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> LabelEmbedding:
        names = [name for name in tensors if name.startswith("backbone.")]
        weights = {name.removeprefix("backbone."): tensors.pop(name) for name in names}
        parts = record["inner parts"] if record["inputs"] == Nodes.kind else self.parts
        saved = record["inputs"], record["backbone"], weights
        self.backbone_ = restored_backbone(*saved, parts, self._running())
        if isinstance(self.backbone_, Nodes):
            self.backbone = self.backbone_.model.clone()
        known = unpacked(tensors.pop("known.names")), tensors.pop("known.vectors").numpy()
        self.label_vectors_, self.labels_ = Embeddings(*known), record["labels"]
        self.seen_penalty_, self._text_mark = record["seen_penalty"], record["text_mark"]
        return self._assemble(tensors["centre"], tensors["labels"], False)


class _Together(nn.Module):
    """Lets the loop train `backbone`, whose output is already in the batch."""

    def __init__(self, model: LabelEmbedding, backbone: nn.Module) -> None:
        super().__init__()
        self.model, self.backbone = model, backbone

    def forward(self, batch: tuple[Tensor, Tensor]) -> Any:
        return self.model(batch)
