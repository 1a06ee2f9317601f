"""No module of the source imports itself in a circle, not even from inside a function."""

import ast
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src/syncmill"


def import_statements(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Find the imports at any depth, except those that only a type checker reads."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
        children = list(node.orelse)
    for child in children:
        yield from import_statements(child)


def imported_modules(path: Path, package: str, modules: Collection[str]) -> Iterator[str]:
    for statement in import_statements(ast.parse(path.read_bytes())):
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
            continue
        origin = resolve_name("." * statement.level + (statement.module or ""), package)
        for alias in statement.names:
            submodule = f"{origin}.{alias.name}"
            yield submodule if submodule in modules else origin


def import_graph(root: Path) -> dict[str, set[str]]:
    """Map each module of a package to the others of that package that it imports."""
    paths = {}
    for path in sorted(root.rglob("*.py")):
        parts = path.relative_to(root.parent).with_suffix("").parts
        paths[".".join(parts).removesuffix(".__init__")] = path
    graph = {}
    for module, path in paths.items():
        package = ".".join(path.parent.relative_to(root.parent).parts)
        imported = set(imported_modules(path, package, paths))
        graph[module] = imported.intersection(paths) - {module}
    return graph


def find_cycle(graph: dict[str, set[str]]) -> list[str]:
    """List the modules of one cycle, each before the one that it imports. The list is empty if there is none."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def test_the_source_has_no_import_cycle() -> None:
    graph = import_graph(SOURCE)
    assert "syncmill.system.problem" in graph["syncmill.state.database"]
    cycle = find_cycle(graph)
    assert not cycle, " imports ".join(cycle)


@pytest.mark.parametrize(
    ("source", "is_a_cycle"),
    [
        ("import toy.first", True),
        ("from toy import first", True),
        ("from . import first", True),
        ("def later():\n    from toy.first import name", True),
        ("if TYPE_CHECKING:\n    import toy.first", False),
        ("if TYPE_CHECKING:\n    pass\nelse:\n    import toy.first", True),
        ("from toy import version", False),
    ],
)
def test_a_cycle_is_found_however_it_is_written(tmp_path: Path, source: str, is_a_cycle: bool) -> None:
    package = tmp_path / "toy"
    package.mkdir()
    (package / "__init__.py").write_text("version = 1")
    (package / "first.py").write_text("import toy.second")
    (package / "second.py").write_text(source)
    assert bool(find_cycle(import_graph(package))) == is_a_cycle
