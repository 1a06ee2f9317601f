"""Telling from a Python file's text that a change to it does nothing until the changed tests run."""

import ast
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from syncmill.gate.imports import parse_python

_TEST_CASE = ("unittest.TestCase", "TestCase")

Function = ast.FunctionDef | ast.AsyncFunctionDef


class PlainChange(NamedTuple):
    """The test functions that a change adds and takes away, by name. One that it edits is in both."""

    added: frozenset[str]
    removed: frozenset[str]


class _Import(NamedTuple):
    """What an import binds one name to."""

    module: str
    member: str
    position: int
    """How many other statements run before it."""


class _Parts(NamedTuple):
    """A test file, taken apart."""

    tests: list[tuple[str, str]]
    """Each test's name, with its class and its code."""
    imports: dict[str, _Import]
    classes: set[str]
    rest: list[str]
    """All else that runs when the file is loaded, in order."""


def plain_change(
    before: str, after: str, known_modules: Collection[str], submodules: Collection[str] = ()
) -> PlainChange | None:
    """Return how two versions differ, or None unless that is only in tests and in imports of `known_modules`.

    `submodules` are the names that `from package import name` may load a module by.
    """
    old = _take_apart(before)
    new = _take_apart(after)
    if old is None or new is None or old.rest != new.rest:
        return None
    for name in old.imports.keys() | new.imports.keys():
        if name in old.imports and old.imports[name] != new.imports.get(name):
            return None
        module, member, _ = new.imports[name]
        loaded = f"{module}.{member}" if member in submodules else module
        is_known = loaded in known_modules or module.partition(".")[0] in {"pytest", *sys.stdlib_module_names}
        # A new name could take the place of one that the old tests use.
        if name not in old.imports and (name == "*" or not is_known or _uses(before, name)):
            return None
    if any(_uses(before, name) for name in new.classes - old.classes):
        return None
    kept_before = [test for test in old.tests if test in new.tests]
    kept_after = [test for test in new.tests if test in old.tests]
    if kept_before != kept_after:
        return None
    added = frozenset(name for name, code in new.tests if (name, code) not in old.tests)
    removed = frozenset(name for name, code in old.tests if (name, code) not in new.tests)
    # Of two tests with one name, the later may take the place of the earlier.
    if added & {name for name, _ in kept_after}:
        return None
    return PlainChange(added, removed)


def imported_modules(text: str) -> set[str]:
    """Name the modules that a file imports when it is loaded. Whatever it takes from one may be a module too."""
    parts = _take_apart(text)
    imports = parts.imports.values() if parts else ()
    return {name for module, member, _ in imports for name in (module, f"{module}.{member}")}


def _uses(text: str, name: str) -> bool:
    module = parse_python(text)
    return module is None or any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(module))


def _take_apart(text: str) -> _Parts | None:
    module = parse_python(text)
    if module is None:
        return None
    parts = _Parts([], {}, set(), [])
    for statement in module.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            parts.imports.update(_bindings(statement, len(parts.rest)))
        elif isinstance(statement, ast.ClassDef):
            _add_class(statement, parts)
        else:
            _add_statements([statement], "", parts)
    return parts


def _bindings(statement: ast.Import | ast.ImportFrom, position: int) -> Iterator[tuple[str, _Import]]:
    for alias in statement.names:
        if isinstance(statement, ast.Import):
            yield alias.asname or alias.name, _Import(alias.name, "", position)
        else:
            module = "." * statement.level + (statement.module or "")
            yield alias.asname or alias.name, _Import(module, alias.name, position)


def _add_class(node: ast.ClassDef, parts: _Parts) -> None:
    """Add a class. One that is nothing but a holder of tests may come and go with them."""
    parts.classes.add(node.name)
    bases = [ast.unparse(base) for base in node.bases]
    is_plain = not (node.decorator_list or node.keywords) and all(base in _TEST_CASE for base in bases)
    if not is_plain:
        parts.rest.append(ascii([node.name, bases, *map(ast.dump, (*node.decorator_list, *node.keywords))]))
    _add_statements(node.body, f"{node.name}{bases}", parts)


def _add_statements(statements: Sequence[ast.stmt], owner: str, parts: _Parts) -> None:
    for statement in statements:
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if isinstance(statement, Function) and _is_plain_test(statement):
            parts.tests.append((statement.name, owner + ast.dump(statement)))
        elif not is_docstring:
            parts.rest.append(owner + ast.dump(statement))


def _is_plain_test(function: Function) -> bool:
    """True for a test whose definition runs nothing but pytest's marks."""
    if not function.name.startswith("test"):
        return False
    if not all(ast.unparse(decorator).startswith("pytest.mark.") for decorator in function.decorator_list):
        return False
    evaluated = [*function.decorator_list, function.args, *filter(None, [function.returns])]
    calls = [node for part in evaluated for node in ast.walk(part) if isinstance(node, ast.Call)]
    return all(ast.unparse(call.func).startswith(("pytest.mark.", "pytest.param")) for call in calls)
