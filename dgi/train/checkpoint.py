"""The whole state of a training run, in one file that is replaced as the run goes on."""

import logging
import time
from pathlib import Path

from torch import Tensor

from dgi.errors import DGIError, few
from dgi.storage.atomic import check_outputs
from dgi.storage.model_file import read_model, write_model
from dgi.train.distributed import ProcessGroup
from dgi.typing import PathLike, Record

log = logging.getLogger(__name__)

SECONDS = 30.0


class Checkpoint:
    """A run's file. With `resume`, `record` and `state` hold what it had, if it exists.

    `record["checkpoint"]` describes the run's settings and data. The other keys are for whatever
    else the model must be rebuilt with.
    """

    def __init__(self, path: PathLike, resume: bool, workers: ProcessGroup) -> None:
        self.path = Path(path)
        self.record, self.state = workers.from_leader(lambda: self._read(resume))
        self._saved_at = time.monotonic()

    @property
    def due(self) -> bool:
        """Whether it is time to save."""
        return time.monotonic() - self._saved_at >= SECONDS

    def describe(
        self, run: Record, constants: dict[str, Tensor] | None = None, **other_keys: object
    ) -> None:
        """Say which run this is, and what else to keep. A file from another run is refused."""
        stored_run = self.record.get("checkpoint", {})
        changed = [name for name, value in stored_run.items() if run.get(name) != value]
        if changed:
            raise DGIError(f"{self.path} is from a run that differs in {few(changed)}")
        if self.state:
            log.info("resuming from step %d of %s", len(self.state["losses"]), self.path)
        self.record = {"checkpoint": run, **other_keys}
        self._constants = constants or {}

    def save(self, state: dict[str, Tensor]) -> None:
        """Replace the file with one that holds `record` and these tensors."""
        write_model(self.path, self.record, state | self._constants)
        self._saved_at = time.monotonic()

    def _read(self, resume: bool) -> tuple[Record, dict[str, Tensor]]:
        check_outputs([self.path])
        if not self.path.exists():
            if resume:
                log.info("%s does not exist yet, so training starts from the first step", self.path)
            return {}, {}
        if not resume:
            raise DGIError(f"{self.path} exists; add --resume to go on from it, or remove it")
        record, state = read_model(self.path)
        if not isinstance(record.get("checkpoint"), dict):
            raise DGIError(f"{self.path} is a model, not a checkpoint")
        return record, state
