"""graph.toml: a `ReadPlan` as text, which a user can edit and give to any command."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

import tomli_w

from dgi.errors import DGIError, few, require_known
from dgi.features import Encoding, Field
from dgi.io.graphs.options import (
    EdgeOptions,
    EdgeSources,
    FileOptions,
    NodeSource,
    NodeSources,
    ReadKeywords,
    ReadOptions,
    as_list,
    given_keywords,
    kept_values,
    lone_path,
)
from dgi.io.graphs.plan import EdgeTable, NodeTable, ReadPlan
from dgi.io.tables import Dialects, Table
from dgi.io.tables.files import path_of
from dgi.typing import Record

FORMAT = 1

# The keys of each part of the file, with the types of their values. A list is of names.
_NAME = str | int
_TOP_KEYS: Record = {"format": int, "edges": list, "nodes": list, "text_model": str}
_TOP_KEYS |= dict.fromkeys(("directed", "bipartite", "typed", "exact_ids"), bool)
_FILE_KEYS: Record = {"file": str, "columns": list, "skip_rows": int}
_FILE_KEYS |= dict.fromkeys(("header", "quotes", "comments"), bool)
_FILE_KEYS |= dict.fromkeys(("delimiter", "decimal", "encoding", "sheet"), str)
_END_KEYS = ("source", "target", "weight")
_EDGE_KEYS: Record = dict.fromkeys((*_END_KEYS, "relation_column", "time_column"), _NAME)
_EDGE_KEYS |= dict.fromkeys(("source_type", "target_type", "relation", "values"), str)
_EDGE_KEYS |= {"exclude": list, "types": dict, "where": dict}
_NODE_KEYS: Record = {"id": _NAME, "side": str, "labels": list, "exclude": list, "types": dict}
_NODE_KEYS |= {"node_type": str, "type_column": _NAME}
# These choose among the features, and so may differ from run to run.
_KEYWORDS_BESIDE_A_PLAN = ("label_column", "exclude", "types", "where", "like")


def is_plan_file(source: object) -> bool:
    """Tell whether `source` is the path of a plan."""
    path = path_of(source)
    return path is not None and path.suffix.lower() == ".toml"


def options_for(edges: EdgeSources, nodes: NodeSources, keywords: ReadKeywords) -> ReadOptions:
    """Take the arguments of `read_graph`, of which `edges` may be a plan."""
    path = lone_path(edges)
    if path is None or not is_plan_file(path):
        return ReadOptions.of(edges, nodes, keywords)
    given = given_keywords(keywords)
    beside = {name: given.pop(name) for name in _KEYWORDS_BESIDE_A_PLAN if name in given}
    refused = [name for name, value in given.items() if value is not False]
    if as_list(nodes):
        refused.append("nodes")
    if refused:
        raise DGIError(f"{path} says how its files are read; put {few(refused)} in it")
    return replace(read_plan_file(path), **beside)


def input_files(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield a command's input files, with those that any plan among them names."""
    for path in paths:
        yield path
        if is_plan_file(path):
            yield from read_plan_file(path).paths


def read_plan_file(path: Path) -> ReadOptions:
    """Return what a graph.toml says. Its paths start from its own folder."""
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise DGIError(f"{path} is not valid TOML: {error}") from error
    version = content.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise DGIError(f"{path} has format {version}; upgrade dgi to read it")
    _check_keys(path, content, _TOP_KEYS)
    content.pop("format", None)
    edges = [_edge_entry(path, entry) for entry in content.pop("edges", [])]
    if not edges:
        raise DGIError(f"{path} must have one [[edges]] table or more")
    node_entries = (_file_entry(path, entry, _NODE_KEYS) for entry in content.pop("nodes", []))
    return ReadOptions(edges, [replace(file, **roles) for file, roles in node_entries], **content)


def _edge_entry(path: Path, entry: object) -> EdgeOptions:
    file, roles = _file_entry(path, entry, _EDGE_KEYS)
    ends = {f"{key}_column": roles.pop(key, None) for key in _END_KEYS}
    require_known(f"values in {path}:", roles.get("values", "both"), ["both", "target", "none"])
    roles["where"] = kept_values(roles.get("where", {}))
    unweighted = ends["weight_column"] is None
    return EdgeOptions(file.source, file.dialect, unweighted=unweighted, **ends, **roles)


def _file_entry(path: Path, entry: object, role_keys: Record) -> tuple[FileOptions, Record]:
    """Return an entry's file with its dialect, and the roles that it gives to columns."""
    if not isinstance(entry, dict) or "file" not in entry:
        raise DGIError(f'{path}: each [[edges]] and [[nodes]] table needs a line file = "NAME"')
    _check_keys(path, entry, _FILE_KEYS | role_keys)
    file = path.parent / entry["file"]
    dialect = Dialects({key: entry[key] for key in Dialects.NAMES if key in entry}, []).of(file)
    if "columns" in entry:
        if dialect.header is None:
            raise DGIError(f"{path}: beside columns, say whether {file.name} has a header")
        columns = tuple(map(str, entry["columns"]))
        dialect = replace(dialect, columns=columns, skip_rows=dialect.skip_rows or 0)
    return FileOptions(file, dialect), {key: entry[key] for key in role_keys if key in entry}


def _check_keys(path: Path, entry: Record, types: Record) -> None:
    for key, value in entry.items():
        if not isinstance(value, types[require_known(f"key in {path}:", key, types)]):
            raise DGIError(f"{path}: {key} cannot be {value!r}")


def plan_as_text(plan: ReadPlan, summary: list[str], encoding: Encoding, folder: Path) -> str:
    """Return the graph.toml to keep in `folder`. `summary` and the columns' types are comments."""
    lines = [_comment(line) for line in summary]
    top = {
        "format": FORMAT,
        "directed": plan.directed,
        "bipartite": plan.columns.bipartite,
        "typed": plan.typed or None,
        "exact_ids": plan.exact_ids,
        "text_model": plan.text_model,
    }
    lines += ["", *_assignments(top)]
    for edges in plan.edges:
        lines += ["", "[[edges]]", *_assignments(_file_keys(edges.table, folder))]
        lines += _edge_lines(edges, plan)
    for node_table in plan.nodes:
        node_roles = {
            "id": node_table.named_by or node_table.id,
            "side": node_table.side,
            "node_type": node_table.node_type,
            "type_column": node_table.type_column,
            "labels": list(node_table.labels),
            "exclude": list(node_table.exclude),
        }
        lines += ["", "[[nodes]]", *_assignments(_file_keys(node_table.table, folder) | node_roles)]
        lines += _type_lines(node_table, encoding)
    for matrix in plan.matrices:
        lines += ["", "[[nodes]]", *_assignments({"file": _relative(matrix, folder)})]
    return "\n".join([*lines, ""])


def _edge_lines(edges: EdgeTable, plan: ReadPlan) -> list[str]:
    source_type, target_type = edges.sides if edges.sides and plan.typed else (None, None)
    roles = {
        "source": edges.source,
        "target": edges.target,
        "weight": edges.weight,
        "source_type": source_type,
        "target_type": target_type,
        "relation": edges.relation if len(plan.edges) > 1 else None,
        "relation_column": edges.relation_column,
        "time_column": edges.time,
        "exclude": list(edges.exclude) or None,
        "values": None if edges.values == "both" else edges.values,
    }
    lines = _assignments(roles)
    if edges.columns:
        lines.append(_comment(f"Features of the ends: {', '.join(edges.columns)}"))
    for key, values in (("types", edges.types), ("where", edges.where)):
        if values:
            lines += ["", f"[edges.{key}]", *_assignments(values)]
    return lines


def _file_keys(table: Table, folder: Path) -> Record:
    dialect = asdict(table.dialect)
    if dialect["quotes"]:  # the default
        del dialect["quotes"]
    if dialect["encoding"] in ("utf-8", "utf-8-sig"):
        del dialect["encoding"]
    return {"file": _relative(table.path, folder)} | dialect


def _relative(source: NodeSource, folder: Path) -> str:
    path = path_of(source)
    if path is None or not path.exists():
        raise DGIError("a plan can name only files; save the tables that are in memory")
    if path.is_absolute():
        return path.as_posix()
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()


def _type_lines(node_table: NodeTable, encoding: Encoding) -> list[str]:
    """Return a line for each feature. It is a comment, unless the user chose that type."""
    own_type = node_table.side or node_table.node_type
    fields = {f.name: f for f in encoding.fields if own_type is None or f.node_type == own_type}
    lines = ["", "[nodes.types]"] if node_table.features else []
    for name, column in node_table.features.items():
        field = fields.get(name, Field(name, "unused"))
        (line,) = _assignments({column: node_table.types.get(column, field.kind)})
        if field.description != field.kind:
            line += f"  {_comment(field.description)}"
        lines.append(line if column in node_table.types else _comment(line))
    return lines


def _assignments(values: Mapping[str, object]) -> list[str]:
    given = {key: value for key, value in values.items() if value is not None}
    return [tomli_w.dumps({key: value}).rstrip("\n") for key, value in given.items()]


def _comment(text: str) -> str:
    # Users' text must not end the comment, and TOML allows no control character in one.
    return "# " + "".join(char if char.isprintable() else " " for char in text)
