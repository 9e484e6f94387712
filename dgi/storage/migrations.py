"""Bringing the record of an older model file or checkpoint up to today's format."""

from dgi.typing import Record

# Format 1 left these numbers in the code. They must never change.
_MULTISCALE_CONSTANTS = {
    "hops": 5,
    "restart": 0.12,
    "softness": 0.1,
    "context_softness": 0.02,
    "log_floor": 0.01,
    "least_context_ratio": 0.3,
    "most_context_ratio": 4.0,
    "columns_per_role_column": 16,
    "max_role_width": 32,
    "mixed_units_per_column": 3,
    "max_mixed_units": 4096,
    "centre_each_type": False,
    "hops_if_dense": 5,
}
_SPECTRUM = {"bands": 40, "window_seconds": 0.025, "hop_seconds": 0.01, "silence": 1e-8}
_CONTEXT_WALKS = 16
_DEFAULTS = {"temperature": 0.2, "learning_rate": 0.001, "max_steps": 50, "patience": 20}


def from_format_1(record: Record) -> Record:
    """Return a record of format 1 as format 2 would have written it."""
    if "checkpoint" in record:
        run = dict(record["checkpoint"])
        if run["preset"] == "walks":
            run["graph"] = run.pop("data")
        is_default = run["preset"] == "auto" and run["encoder"] == "multiscale"
        return record | {
            "checkpoint": run,
            "encoder_constants": _MULTISCALE_CONSTANTS,
            "defaults": _DEFAULTS if is_default else {},
            "preprocessor": None,
            "validates": False,
        }
    # A model that has no use for these ignores them, so it does not matter which one this is.
    record = record | {
        "encoder_constants": _MULTISCALE_CONSTANTS,
        "context_walks": _CONTEXT_WALKS,
        "scaling": record.get("settings", {}).get("scaling", "columns"),
        "ranges": None,
        "useful_features": 0,
        "positions": None,
        "position_length": 0,
        "position_forced": False,
        "feature_owners": None,
        "summaries": None,
        "node_types": [],
        "relations": [],
        "relation_say": None,
    }
    if "framing" in record:
        record["framing"] = record["framing"] | {"spectrum": _SPECTRUM}
    if "settings" in record.get("backbone", ()):
        record["backbone"] = from_format_1(record["backbone"])
    return record
