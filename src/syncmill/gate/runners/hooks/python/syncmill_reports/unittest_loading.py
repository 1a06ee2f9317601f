"""Noting which file unittest loads each test from, and leaving out the files that are not asked for."""

import functools
import os
import re
import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from .report import from_root, is_wanted

_GATHERS_TESTS = re.compile(rb"load_tests|TestSuite|TestLoader")
_FILE = "_syncmill_file"
_ASKED_NAME = "_syncmill_asked_name"

_is_loading = False
_only: "set[str] | None" = None


def begin(only: "list[str] | None") -> None:
    """Treat what is loaded from now on as the reporting run's own tests."""
    global _is_loading, _only
    _is_loading = True
    _only = None if only is None else set(only)


def end() -> None:
    """Leave the loader as it is from now on, since a test may use it."""
    global _is_loading, _only
    _is_loading = False
    _only = None


def install(loader: Any) -> None:
    """Wrap the three ways in which `TestLoader` reaches a file."""
    loader.loadTestsFromModule = _wrapped(loader.loadTestsFromModule, _load_module)
    loader.loadTestsFromName = _wrapped(loader.loadTestsFromName, _load_name)
    loader._find_test_path = _wrapped(loader._find_test_path, _load_path)


def tests_in(suite: Any) -> "Iterator[Any]":
    """Yield the test cases of a suite and of the suites in it."""
    if isinstance(suite, unittest.TestCase):
        yield suite
    for member in _members(suite):
        yield from tests_in(member)


def file_of(test: Any) -> str:
    """Return the file that a test was loaded from, which need not be the one that defines its class."""
    return str(getattr(test, _FILE, "")) or _module_file(sys.modules.get(type(test).__module__))


def asked_name(test: Any) -> str:
    """Return the name in the command that a test stands for, if nothing of that name exists."""
    return str(getattr(test, _ASKED_NAME, ""))


def is_stand_in(test: Any) -> bool:
    """True if the loader made this test up, for something that it could not load or that skipped itself."""
    return type(test).__module__ == "unittest.loader"


def narrow(suite: Any) -> None:
    """Remove the tests whose files are not asked for."""
    if _only is None:
        return
    members = _members(suite)
    members[:] = [test for test in members if not isinstance(test, unittest.TestCase) or file_of(test) in _only]
    for member in members:
        narrow(member)


def _members(suite: Any) -> "list[Any]":
    """Return a suite's own list. Iterating over the suite could use up one that is lazy."""
    if isinstance(suite, unittest.BaseTestSuite):
        # Django's parallel suite keeps its members apart.
        for name in ("subsuites", "_tests"):
            members = getattr(suite, name, None)
            if isinstance(members, list):
                return members
    return []


def _wrapped(original: "Callable[..., Any]", replacement: "Callable[..., Any]") -> "Callable[..., Any]":
    @functools.wraps(original)
    def load(*arguments: Any, **options: Any) -> Any:
        # A script may load its tests before it starts a runner.
        if _is_loading or is_wanted():
            return replacement(original, *arguments, **options)
        return original(*arguments, **options)

    return load


def _load_module(original: "Callable[..., Any]", loader: Any, module: Any, *arguments: Any, **options: Any) -> Any:
    suite = original(loader, module, *arguments, **options)
    _mark(suite, _module_file(module))
    return suite


def _load_path(original: "Callable[..., Any]", loader: Any, path: str, *arguments: Any, **options: Any) -> Any:
    if path.endswith(".py") and _is_left_out(path):
        return None, False
    suite, should_recurse = original(loader, path, *arguments, **options)
    if suite is not None:
        file = os.path.join(path, "__init__.py") if os.path.isdir(path) else path
        _mark(suite, from_root(file))
    return suite, should_recurse


def _load_name(original: "Callable[..., Any]", loader: Any, name: str, module: Any = None) -> Any:
    path = _find_file(name) if module is None else ""
    if path and _is_left_out(path):
        return loader.suiteClass()
    try:
        suite = original(loader, name, module)
    except Exception as error:
        if not path or not _is_loading or isinstance(error, unittest.SkipTest):
            raise
        # unittest survives only an ImportError here. One broken file must not hide the others' results.
        suite, _ = unittest.loader._make_failed_import_test(name, loader.suiteClass)  # type: ignore[attr-defined]
    for test in tests_in(suite):
        if is_stand_in(test) and not hasattr(test, _FILE):
            is_missing = not path or isinstance(getattr(test, "_exception", None), AttributeError)
            if is_missing:
                setattr(test, _ASKED_NAME, name)
    if path:
        _mark(suite, from_root(path))
    return suite


def _mark(suite: Any, file: str) -> None:
    """Note the file on the tests that have none yet, so that the innermost loading counts."""
    for test in tests_in(suite):
        with suppress(AttributeError):
            if not hasattr(test, _FILE):
                setattr(test, _FILE, file)


def _module_file(module: Any) -> str:
    path = getattr(module, "__file__", None)
    if not path or module is unittest.loader:
        return ""
    return from_root(path)


def _find_file(name: str) -> str:
    """Return the file that a dotted name leads into, without importing anything, or nothing if there is none."""
    parts = name.split(".")
    endings = [os.path.join(*parts, "__init__.py")]
    endings += [os.path.join(*parts[:length]) + ".py" for length in range(len(parts), 0, -1)]
    paths = (os.path.join(str(folder), ending) for folder in sys.path for ending in endings)
    return next((path for path in paths if os.path.isfile(path)), "")


def _is_left_out(path: str) -> bool:
    """True if a file need not be imported. One that gathers tests from other files may lead to those asked for."""
    if _only is None or from_root(path) in _only or os.path.basename(path) == "__init__.py":
        return False
    try:
        with open(path, "rb") as source:
            return not _GATHERS_TESTS.search(source.read())
    except OSError:
        return False
