"""What an export says of where its vectors came from."""

import json
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Origin:
    """`model` is a fingerprint of the model's tensors, and `features` the columns that it read."""

    model: str
    features: tuple[str, ...] = ()

    def to_json(self) -> str:
        """Return the text that a file holds."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> Origin:
        """Undo `to_json`. Keys that a later release adds are ignored."""
        record = json.loads(text)
        return cls(record["model"], tuple(record["features"]))
