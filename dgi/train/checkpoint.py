"""The whole state of a training run, in one file that is replaced as the run goes on."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from dgi.errors import DGIError, few
from dgi.io import check_outputs, read_model, write_model
from dgi.io.atomic import PathLike

log = logging.getLogger(__name__)

SECONDS = 30.0


class Checkpoint:
    """`run` describes the settings and the data. Only a run that it describes alike may resume."""

    def __init__(self, path: PathLike, resume: bool, run: Mapping[str, Any]) -> None:
        self.path, self.resume, self.run = Path(path), resume, dict(run)
        self._saved_at = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= SECONDS

    def load(self) -> dict[str, Tensor] | None:
        """The state to go on from, if there is one."""
        check_outputs([self.path])
        if not self.path.exists():
            if self.resume:
                log.info("%s does not exist yet, so training starts from the first step", self.path)
            return None
        if not self.resume:
            raise DGIError(f"{self.path} exists; add --resume to go on from it, or remove it")
        record, state = read_model(self.path)
        if not isinstance(then := record.get("checkpoint"), dict):
            raise DGIError(f"{self.path} is a model, not a checkpoint")
        if changed := [name for name, value in then.items() if self.run.get(name) != value]:
            raise DGIError(f"{self.path} is from a run that differs in {few(changed)}")
        log.info("resuming from step %d of %s", len(state["losses"]), self.path)
        return state

    def save(self, state: Mapping[str, Tensor]) -> None:
        write_model(self.path, {"checkpoint": self.run}, state)
        self._saved_at = time.monotonic()
