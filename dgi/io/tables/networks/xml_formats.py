"""GraphML and GEXF. networkx's readers lose nested graphs and refuse much that Gephi writes.

Values stay text, since a column's cells decide its type as in any table. Namespaces are ignored.
"""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from dgi.errors import DGIError
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import read_bytes
from dgi.io.tables.networks.network import GROWTH, Edge, ParsedGraph
from dgi.typing import Record

MAX_NESTING = 100
_TRUE = ("true", "1")


def parse_graphml(path: Path, _: Dialect) -> ParsedGraph:
    """Return a GraphML file's graph, with the nodes and edges of all graphs nested in it."""
    root = _tree(path)
    names = {}
    defaults: dict[str, Record] = {"node": {}, "edge": {}}
    for key in root.findall("key"):
        if "yfiles.type" not in key.attrib:
            name = names[key.attrib["id"]] = key.get("attr.name", key.attrib["id"])
            for kind, values in defaults.items():
                if key.get("for", "all") in (kind, "all") and key.findtext("default"):
                    values[name] = key.findtext("default")
    parsed = ParsedGraph()

    def attributes(element: Element) -> Record:
        record = dict(defaults[element.tag])
        for data in element.findall("data"):
            if len(data) and element.tag == "node":
                record = _drawn_by_yed(data, parsed) | record
            elif data.get("key") in names and not len(data):
                record[names[data.attrib["key"]]] = data.text
        return record

    def add(graph: Element) -> None:
        is_directed = graph.get("edgedefault") == "directed"
        for element in graph:
            if element.tag == "node":
                parsed.nodes.setdefault(_named(path, element, "id"), {}).update(attributes(element))
            elif element.tag == "edge":
                stated = element.get("directed")
                directed = is_directed if stated is None else stated.lower() in _TRUE
                parsed.edges.append(Edge(*_ends(path, element), directed, attributes(element)))
            elif element.tag == "hyperedge":
                raise DGIError(f"{path} has hyperedges; make each a node, linked to its members")
            for nested in element.findall("graph"):
                add(nested)

    add(_only_graph(path, root))
    return parsed


def parse_gexf(path: Path, _: Dialect) -> ParsedGraph:
    """Return a GEXF file's graph. Of an attribute that changes with time, the last value counts."""
    graph = _only_graph(path, _tree(path))
    titles: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    defaults: dict[str, Record] = {"node": {}, "edge": {}}
    for group in graph.findall("attributes"):
        kind = group.get("class", "node")
        for attribute in group.findall("attribute"):
            key = _named(path, attribute, "id")
            title = titles[kind][key] = attribute.get("title", key)
            if attribute.findtext("default"):
                defaults[kind][title] = attribute.findtext("default")

    def attributes(element: Element) -> Record:
        record = dict(defaults[element.tag])
        record |= {
            name: text for name, text in element.items() if name in ("label", "weight", "kind")
        }
        for value in element.findall("attvalues/attvalue"):
            key = value.get("for") or _named(path, value, "id")  # as version 1.0 has it
            record[titles[element.tag].get(key, key)] = value.get("value")
        return record

    nodes: dict[object, Record] = {
        _named(path, node, "id"): attributes(node) for node in graph.iter("node")
    }
    usual = graph.get("defaultedgetype", "undirected")
    edges = [
        Edge(*_ends(path, edge), edge.get("type", usual).lower() == "directed", attributes(edge))
        for edge in graph.iter("edge")
    ]
    return ParsedGraph(nodes, edges)


def _drawn_by_yed(data: Element, parsed: ParsedGraph) -> Record:
    """Return the label and the place that yEd shows a node with."""
    record: Record = {}
    label = data.findtext(".//NodeLabel", "").strip()
    if label:
        record["label"] = label
    geometry = data.find(".//Geometry")
    if geometry is not None:
        parsed.drawing = ("x", "y")
        record |= {axis: geometry.get(axis) for axis in parsed.drawing}
    return record


def _only_graph(path: Path, root: Element) -> Element:
    graphs = root.findall("graph")
    if len(graphs) != 1:
        raise DGIError(f"{path} must hold one graph, but has {len(graphs)}")
    return graphs[0]


def _ends(path: Path, edge: Element) -> tuple[str, str]:
    return _named(path, edge, "source"), _named(path, edge, "target")


def _named(path: Path, element: Element, attribute: str) -> str:
    if attribute not in element.attrib:
        raise DGIError(f"{path} has a <{element.tag}> with no {attribute}")
    return element.attrib[attribute]


def _tree(path: Path) -> Element:
    """Parse XML into elements with no namespace prefix. Entities and deep nesting are refused."""
    parser = expat.ParserCreate()
    builder = TreeBuilder()
    open_tags: list[str] = []

    def refuse(problem: str) -> None:
        raise DGIError(f"{path}, line {parser.CurrentLineNumber}: {problem}")

    def start(name: str, attributes: dict[str, str]) -> None:
        open_tags.append(name.rpartition(":")[2])
        if len(open_tags) > MAX_NESTING:
            refuse(f"elements are nested over the limit of {MAX_NESTING} deep; flatten the graph")
        builder.start(open_tags[-1], attributes)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: builder.end(open_tags.pop())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = lambda *_: refuse("XML entities are not read; write them out")
    parser.buffer_text = True
    parser.Parse(read_bytes(path, GROWTH), True)
    return builder.close()
