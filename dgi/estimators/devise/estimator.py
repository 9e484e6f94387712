"""The DeViSE estimator."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from dgi import evaluate
from dgi.batches import RowBatches
from dgi.devices import seeded
from dgi.embeddings import Embeddings
from dgi.errors import DGIError, few, require_unchanged
from dgi.estimators.devise.backbones import Backbone, Nodes, backbone_for, restored_backbone
from dgi.estimators.devise.calibration import seen_penalty
from dgi.estimators.devise.items import Items, as_items
from dgi.estimators.devise.labels import as_labels, chosen_vectors, labels_of, unit_vectors
from dgi.estimators.dgi import DGI
from dgi.estimators.embedder import Embedder, VectorChunks, as_vectors
from dgi.estimators.parts import Parts, Registries
from dgi.features.sentences import text_fingerprint
from dgi.graph import Preprocessor
from dgi.ids import rows_named
from dgi.logs import quietly
from dgi.methods import LabelEmbedding
from dgi.mi import BOUNDS, Attraction, Distance, Dot, HingeRank, Infomax
from dgi.ops import top_k
from dgi.settings import DeViSESettings
from dgi.storage.model_file import packed, unpacked
from dgi.storage.rankings import Ranking
from dgi.typing import Ids, Record

log = logging.getLogger(__name__)

_EPOCHS, _LEAST_STEPS = 10, 200
_LEARNED_WIDTH, _FINE_TUNING_BATCH = 128, 16


class DeViSE(Embedder[DeViSESettings, LabelEmbedding, Any], kind="DeViSE"):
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

    def __init__(self, backbone: str | nn.Module | DGI | None = None, **settings: object) -> None:
        super().__init__(backbone=backbone, **settings)

    @property
    def backbone(self) -> str | nn.Module | DGI | None:
        """The backbone as it was given."""
        given: str | nn.Module | DGI | None = self.get_params().get("backbone")
        return given

    @property
    def preprocessor_(self) -> Preprocessor:
        """How the backbone prepares a graph."""
        if not isinstance(self.backbone_, Nodes):
            raise DGIError(f"the model was fitted to {self.backbone_.kind}, not to a graph")
        return self.backbone_.model.preprocessor_

    def fit(self, inputs: Any, labels: Any = None, *, label_vectors: Any = "names") -> Self:
        """`labels` has a name or None for each input, or maps ids to names, or is a file of both.

        `label_vectors` is a file of vectors, `Embeddings`, a `SkipGram`, or a mapping from names to
        vectors or to descriptions. "names" encodes the labels' own names, and "learned" trains
        vectors for the seen labels alone.
        """
        items, settings = as_items(inputs), self.settings
        if not settings.fine_tune and "fine_tune_rate" in self.given:
            log.warning("fine_tune_rate has no effect, as fine_tune is 0")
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
            model, losses = self._fit_map(vectors, targets, table, learn)
            penalty = 0.0
            if settings.steps != 0 and not learn:
                calibrate = partial(self._seen_penalty, vectors, targets, table)
                penalty = self.workers.from_leader(calibrate)
            if settings.fine_tune:
                losses += self._fine_tune(model, backbone, items, rows, targets)
        if learn:
            known = Embeddings(seen, as_vectors(normalize(model.labels.detach())))
        self.backbone_ = backbone
        self.labels_ = seen
        self.label_vectors_, self.seen_penalty_ = known, penalty
        self._text_fingerprint = (
            text_fingerprint(settings.text_model) if isinstance(source, dict) else None
        )
        self._keep(model, losses, settings)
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

    def _is_part(self, name: str, value: object) -> bool:
        is_estimator = name == "backbone" and isinstance(value, DGI | None)
        return super()._is_part(name, value) and not is_estimator

    def _resolve(self, given: Record, parts: Record) -> DeViSESettings:
        if isinstance(given.get("backbone"), DGI):  # it is saved whole, with its own settings
            given = given | {"backbone": None}
        settings = DeViSESettings.of(given)
        backbones: Registries = {"backbone": {}} if "backbone" in parts else {}
        Parts({**_bounds(settings.margin), **backbones}, settings, parts).check()
        return settings

    def _unread(self, settings: DeViSESettings, parts: Record) -> dict[str, str]:
        unread = {}
        if settings.bound in ("hinge", "first-violator", "l2"):
            unread["temperature"] = f"the bound is {settings.bound!r}"
        if settings.bound not in ("hinge", "first-violator"):
            unread["margin"] = f"the bound is {settings.bound!r}"
        return unread

    def _move_to_device(self) -> None:
        super()._move_to_device()
        self.backbone_.move_to(self.device)

    def _running(self) -> Record:
        return {"device": self.device, "progress": self.progress}

    def _assemble(self, centre: Tensor, table: Tensor, learn: bool) -> LabelEmbedding:
        own = self.settings
        bound = Parts(_bounds(own.margin), own, self.parts).build("bound")
        # The hinge has a margin in place of a temperature.
        scaled = Dot(1 if isinstance(bound, HingeRank) else own.temperature)
        infomax = Infomax(Distance() if own.bound == "l2" else scaled, bound)
        return LabelEmbedding(centre, table, infomax, learn)

    def _fit_map(
        self, inputs: Tensor, targets: Tensor, table: Tensor, learn: bool = False
    ) -> tuple[LabelEmbedding, list[float]]:
        model = self._assemble(inputs.mean(0), table, learn)
        order = RowBatches(len(inputs), self.settings.batch_size or len(inputs), self.settings.seed)

        def batch(number: int) -> tuple[Tensor, Tensor]:
            rows = order(number)
            return inputs[rows], targets[rows]

        settings = self._in_steps(self.settings, order, _EPOCHS, _LEAST_STEPS)
        return model, self._train(model, batch, settings)

    def _seen_penalty(self, inputs: Tensor, targets: Tensor, table: Tensor) -> float:
        """Cross-validate over the labels, in this process alone and with no messages."""
        alone = self.clone(distributed=False, progress=False, device=self.device)
        with quietly():
            return seen_penalty(inputs, targets, table, lambda *fold: alone._fit_map(*fold)[0])

    def _fine_tune(
        self, model: LabelEmbedding, backbone: Backbone, items: Items, rows: Tensor, targets: Tensor
    ) -> list[float]:
        if not any(weights.requires_grad for weights in backbone.module.parameters()):
            raise DGIError("fine_tune needs a backbone with weights to train")
        own, encode = self.settings, backbone.encoder(items.data)
        size = len(rows) if isinstance(backbone, Nodes) else _FINE_TUNING_BATCH
        order = RowBatches(len(rows), size, own.seed)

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
        text_model, width = self.settings_.text_model, known.vectors.shape[1]
        if isinstance(given, Embeddings):
            if (theirs := given.vectors.shape[1]) != width:
                raise DGIError(
                    f"the candidates' vectors have {theirs} numbers, and the model's {width}"
                )
            return chosen_vectors(unit_vectors(given, text_model), given.ids)
        if self._text_fingerprint is None and any(given.values()):
            raise DGIError("the model's label vectors are not a text model's; pass vectors")
        rows = known.find(given)
        new = {
            k: text for (k, text), row in zip(given.items(), rows, strict=True) if text or row < 0
        }
        if self._text_fingerprint is not None and new:
            require_unchanged(text_model, self._text_fingerprint, text_fingerprint(text_model))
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
        return names[best.cpu().numpy()], as_vectors(scores)

    @torch.no_grad()
    def _projected(self, items: Items, rows: Tensor | None) -> Tensor:
        self.backbone_.require_own(items)
        rows = torch.arange(len(items.ids)) if rows is None else rows
        vectors = self.backbone_.vectors(items.data, rows)
        return normalize(self.model_.project(vectors.to(self.device)))

    def _chunks(
        self,
        data: Any,
        ids: Ids,
        level: str | None,
        representation: str | None,
        scratch: Path | None,
    ) -> VectorChunks:
        self._choose("level", level)
        self._choose("representation", representation)
        items = as_items(data)
        rows = rows_named(items.ids, ids, "there is no input")
        vectors = as_vectors(self._projected(items, torch.tensor(rows)))
        return VectorChunks([items.ids[row] for row in rows], vectors.shape[1], iter([vectors]))

    def _statistics(self) -> tuple[Record, dict[str, Tensor]]:
        own, weights = self.backbone_.state(tuned=bool(self.settings_.fine_tune))
        record = {
            "inputs": self.backbone_.kind,
            "backbone": own,
            "labels": self.labels_,
            "text_mark": self._text_fingerprint,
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
            self._arguments["backbone"] = self.backbone_.model.clone()
        known = unpacked(tensors.pop("known.names")), tensors.pop("known.vectors").numpy()
        self.label_vectors_, self.labels_ = Embeddings(*known), record["labels"]
        self.seen_penalty_, self._text_fingerprint = record["seen_penalty"], record["text_mark"]
        return self._assemble(tensors["centre"], tensors["labels"], False)


def _bounds(margin: float) -> Registries:
    """Return the registered bounds, with DeViSE's own on top."""
    own: Record = {
        "hinge": partial(HingeRank, margin),
        "first-violator": partial(HingeRank, margin, first_violator=True),
        "l2": Attraction,
    }
    return {"bound": BOUNDS | own}


class _Together(nn.Module):
    """Lets the loop train `backbone`, whose output is already in the batch."""

    def __init__(self, model: LabelEmbedding, backbone: nn.Module) -> None:
        super().__init__()
        self.model, self.backbone = model, backbone

    def forward(self, batch: tuple[Tensor, Tensor]) -> Any:
        return self.model(batch)
