"""Imports point down the table in docs/architecture.md, those inside functions too."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "hf_tiktoken"


def documented_layers():
    table = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("## Layers")[1].split("\n## ")[0]
    rows = [line.split("|")[1] for line in table.splitlines() if line.startswith("| `")]
    return {name: depth for depth, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}


def imports():
    """Each module's path within the package, and the parts of each name that it imports."""
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((home, f"{prefix}{alias.name}".split(".")) for alias in node.names)


def test_imports_point_down():
    depth = documented_layers()
    edges = {
        (home[0], name[1]) for home, name in imports() if name[0] == "hf_tiktoken" and home[0][:2] != "__"
    }
    assert {name for edge in edges for name in edge} == set(depth)
    assert {(source, target) for source, target in edges if depth[source] > depth[target]} == set()


def test_heavy_libraries_stay_in_their_layers():
    depth = documented_layers()
    users = {
        library: {home for home, name in imports() if name[0] == library}
        for library in ("transformers", "numba", "llvmlite")
    }
    assert {home[0] for home in users["transformers"] if depth[home[0]] > depth["transformers"]} == set()
    assert {home[:2] for home in users["numba"] | users["llvmlite"]} == {("engine", "kernels")}


def test_only_three_parts_import_tokenizers():
    """Its next major release has another interface, so little may depend on this one."""
    users = {home for home, name in imports() if name[0] == "tokenizers"}
    assert {home for home in users if home[0] not in ("convert", "transformers")} <= {("engine", "fallback")}


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py"))
    names = Counter(n.name.lstrip("_") for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_adapter_has_no_import_circle():
    modules = {".".join(home) for home, _ in imports() if home[0] == "transformers"}
    graph = {module: set() for module in modules}
    for home, name in imports():
        if home[0] == "transformers" and name[0] == "hf_tiktoken":
            graph[".".join(home)] |= modules & {".".join(name[1:]), ".".join(name[1:-1])}
    assert set(TopologicalSorter(graph).static_order()) == modules
