"""Imports between the parts of the package run one way."""

import ast
import graphlib

from tests.support.harness import ROOT

PACKAGE = ROOT / "iris_batch"
# A part may import from those below it. Every part that is not named here is at the bottom.
LEVELS = {
    "__main__": 7,
    "cli": 6,
    "output": 5,
    "foreach": 4,
    "changes": 3,
    "cycle": 3,
    "github": 2,
    "readers": 2,
    "snapshot": 2,
    "git": 1,
    "settings": 1,
}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if hasattr(node, "module") else alias.name
                if name.startswith("iris_batch."):
                    yield name.split(".")[1]


def imports():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        graph.setdefault(part, set()).update(set(imported_parts(path)) - {part})
    return graph


def test_a_folder_imports_only_from_below():
    graph = imports()
    assert "cycle" in graph["cli"]
    upward = [
        (part, other)
        for part, others in graph.items()
        for other in others
        if other in LEVELS and LEVELS[other] >= LEVELS.get(part, 0)
    ]
    assert upward == []


def test_the_parts_form_no_circle():
    assert list(graphlib.TopologicalSorter(imports()).static_order())[-1] == "__main__"


def test_foreach_reaches_neither_into_the_cycle_nor_into_its_readers():
    graph = imports()
    assert "git" in graph["foreach"] and not graph["foreach"] & {"cycle", "readers"}
