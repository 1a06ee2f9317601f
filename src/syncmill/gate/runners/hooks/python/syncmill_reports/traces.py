"""Seeing whether a test leaves the process as it found it, so that it cannot have swayed the tests after it.

The file `watched` in the reports' folder lists the names of test functions. For each run of one, the file `traces` gets
a line that begins with `ran`, and another that begins with `tidy` if it left no trace.
"""

import collections
import functools
import gc
import os
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from .report import from_root

_ENTRIES_MAX = 500000
# Python and the runners keep their own records under these names, and in objects of these packages.
_BOOKKEEPING_NAMES = (
    "__builtins__",
    "__warningregistry__",
    "__loader__",
    "__spec__",
    "__slotnames__",
    "tearDown_exceptions",
)
_BOOKKEEPING_PACKAGES = ("logging", "_pytest", "pluggy", "unittest.result", "unittest.runner", "typing")
_SEQUENCES = (list, set, collections.deque)
_CACHE = type(functools.lru_cache()(len))


class Tracer:
    """Watches the tests that the folder names, one at a time."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._name = ""
        self._snapshot: _Snapshot | None = None
        try:
            with open(os.path.join(folder, "watched"), encoding="utf-8") as listing:
                self._watched = set(listing.read().split())
        except OSError:
            self._watched = set()

    def begin(self, name: str) -> None:
        """Note the state of the process, if the test of this name is watched."""
        self._snapshot = None
        if name in self._watched:
            self._name = name
            self._write("ran")
            try:
                self._snapshot = _Snapshot()
            except Exception:  # It is too large, or an object will not be looked at. The test then counts as untidy.
                return

    def include(self, shared: object) -> None:
        """Also watch an object that the test shares with later ones."""
        try:
            if self._snapshot:
                self._snapshot.include([shared])
        except Exception:
            self._snapshot = None

    def end(self) -> None:
        """Say so if the test that began has left no trace."""
        snapshot = self._snapshot
        self._snapshot = None
        try:
            if snapshot and snapshot.still_holds():
                self._write("tidy")
        except Exception:
            return

    def _write(self, word: str) -> None:
        with open(os.path.join(self._folder, "traces"), "a", encoding="utf-8") as traces:
            traces.write(f"{word} {self._name}\n")


class _Snapshot:
    """All that the project's modules hold, the functions and methods of all other modules, and the surroundings."""

    def __init__(self) -> None:
        self._surroundings = _surroundings()
        self._modules = dict(sys.modules)
        self._functions: list[tuple[Any, str, object]] = []
        self._contents: list[tuple[Any, list[object]]] = []
        self._seen: set[int] = set()
        self._classes: set[int] = set()
        self._entries = 0
        self._own = {name for name, module in self._modules.items() if _is_the_projects(module)}
        for name, module in self._modules.items():
            namespace = _namespace(module)
            if name in self._own:
                self.include([namespace])
            else:
                self._note_functions(namespace)

    def _note_functions(self, namespace: Any) -> None:
        for key, value in list(namespace.items()):
            if callable(value):
                self._functions.append((namespace, key, value))
            if issubclass(type(value), type) and id(value) not in self._classes and not _keeps_books(value):
                self._classes.add(id(value))
                self._note_functions(vars(value))

    def include(self, objects: "Iterable[object]") -> None:
        waiting = list(objects)
        while waiting:
            value = waiting.pop()
            if id(value) in self._seen:
                continue
            self._seen.add(id(value))
            for holder in self._holders(value):
                contents = _contents(holder)
                self._contents.append((holder, contents))
                self._entries += len(contents)
                waiting += contents
            if self._entries > _ENTRIES_MAX:
                raise OverflowError

    def _holders(self, value: object) -> "list[Any]":
        """List the collections through which an object holds others."""
        kind = type(value)
        if issubclass(kind, ModuleType) or _keeps_books(kind):
            return []
        if issubclass(kind, type):
            return [vars(value)] if str(value.__module__) in self._own else []
        if isinstance(value, FunctionType) and kind is FunctionType:
            return [vars(value), value.__defaults__ or (), _Cells(value.__closure__ or ())]
        holders = [_namespace(value)]
        if issubclass(kind, (dict, tuple, frozenset, *_SEQUENCES)):
            holders.append(value)
        is_own_cache = kind is _CACHE and _namespace(value).get("__module__") in self._own
        if is_own_cache or (str(kind.__module__) in self._own and hasattr(kind, "__slots__")):
            holders.append(_Referents([value]))
        return holders

    def still_holds(self) -> bool:
        if _surroundings() != self._surroundings:
            return False
        for name, module in list(sys.modules.items()):
            if self._modules.get(name) is not module and (name in self._modules or _is_the_projects(module)):
                return False
        if not self._own <= sys.modules.keys():
            return False
        if any(namespace.get(key) is not value for namespace, key, value in self._functions):
            return False
        return all(_are_the_same(_contents(holder), contents) for holder, contents in self._contents)


class _Cells(tuple):  # type: ignore[type-arg]
    """A function's closure."""


class _Referents(tuple):  # type: ignore[type-arg]
    """An object that holds others out of sight, in slots or in the table of `lru_cache`."""


def _keeps_books(kind: type) -> bool:
    return str(getattr(kind, "__module__", "")).startswith(_BOOKKEEPING_PACKAGES)


def _contents(holder: Any) -> "list[object]":
    if isinstance(holder, _Referents):
        return gc.get_referents(*holder)
    if isinstance(holder, _Cells):
        return [cell.cell_contents for cell in holder if "empty" not in repr(cell)]
    if hasattr(holder, "items"):
        pairs = [pair for pair in holder.items() if not (isinstance(pair[0], str) and pair[0] in _BOOKKEEPING_NAMES)]
        return [part for pair in pairs for part in pair]
    return list(holder)


def _are_the_same(now: "list[object]", before: "list[object]") -> bool:
    return list(map(id, now)) == list(map(id, before))


def _namespace(value: object) -> Any:
    """Return an object's attributes without running its code, which might load a lazy module."""
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _is_the_projects(module: object) -> bool:
    file = _namespace(module).get("__file__")
    if not isinstance(file, str) or file.startswith("<") or "site-packages" in file:
        return False
    return not os.path.isabs(from_root(file))


def _surroundings() -> object:
    variables = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    return variables, os.getcwd(), list(sys.path), sys.getrecursionlimit(), _decimal_settings()


def _decimal_settings() -> object:
    """Return the precision and the rounding of decimals, or None while they are as Python starts with them."""
    decimal = sys.modules.get("decimal")
    if not hasattr(decimal, "getcontext"):
        return None
    context = decimal.getcontext()  # type: ignore[union-attr]
    settings = (context.prec, context.rounding)
    return None if settings == (28, "ROUND_HALF_EVEN") else settings
