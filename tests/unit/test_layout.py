"""Imports between the folders of the package run one way, and no folder is crowded."""

import ast
import graphlib

from tests.support.harness import ROOT

PACKAGE = ROOT / "iris_batch"
# A folder may import from those below it, and from the files at the top of the package.
LEVELS = {
    "actions": 13,
    "cli": 12,
    "foreach.report": 11,
    "foreach": 10,
    "foreach.clone": 9,
    "foreach.storage": 8,
    "views": 7,
    "changes": 6,
    "baseline": 5,
    "cycle": 5,
    "github": 4,
    "readers": 4,
    "snapshot": 4,
    "git": 3,
    "settings": 3,
    "network": 2,
    "process": 2,
    "output": 1,
}


def part_of(module):
    """Returns the module's folder, or else its own name."""
    words = module.split(".")[1:]
    return ".".join(words[:2]) if ".".join(words[:2]) in LEVELS else words[0]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if hasattr(node, "module") else alias.name
                if name.startswith("iris_batch."):
                    yield part_of(name)


def imports():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        part = part_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
        graph.setdefault(part, set()).update(set(imported_parts(path)) - {part})
    return graph


def folders():
    return [path.parent for path in PACKAGE.glob("*/**/__init__.py")]


def test_a_folder_imports_only_from_below():
    graph = imports()
    assert graph.pop("__main__") == {"cli"} and "foreach.clone" in graph["foreach"]
    assert {".".join(path.relative_to(PACKAGE).parts) for path in folders()} == LEVELS.keys()
    upward = [
        (part, other)
        for part, others in graph.items()
        for other in others
        if other in LEVELS and LEVELS[other] >= LEVELS.get(part, 0)
    ]
    assert upward == []


def test_the_parts_form_no_circle():
    order = list(graphlib.TopologicalSorter(imports()).static_order())
    assert set(order[-2:]) == {"__main__", "actions"}


def test_foreach_reaches_neither_into_the_cycle_nor_into_its_readers():
    graph = imports()
    reached = graph["foreach"] | graph["foreach.clone"] | graph["foreach.report"]
    assert "git" in reached and not reached & {"cycle", "readers"}


def test_no_folder_has_more_than_twenty_files():
    assert [path for path in [PACKAGE, *folders()] if len(list(path.glob("*.*"))) > 20] == []
