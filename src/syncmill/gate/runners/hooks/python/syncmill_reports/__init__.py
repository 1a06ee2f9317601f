"""Hooks that make pytest and unittest report each test's result.

This package runs in the project's own Python, from 3.6 on, so it imports nothing of syncmill and quotes its newer
annotations. Every Python process of the command imports it. A runner's hook is loaded only when the runner is.
"""

import sys

TYPE_CHECKING = False  # Importing `typing` would slow every process.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# coverage.py leaves out a module whose file starts with "<". The hooks must not count against a project's threshold.
_NO_FOLDER = "<syncmill>/"
__file__ = _NO_FOLDER + "__init__.py"

_HOOKS = {
    "_pytest.config": "pytest_hook",
    "unittest": "unittest_hook",
    "django.test.runner": "django_hook",
    "tox.tox_env.api": "tox_hook",
}


def _install_hook(name: str, module: "ModuleType") -> None:
    """Hook a module that has just been imported."""
    try:
        __import__(__name__ + "." + _HOOKS[name], fromlist=["install"]).install(module)
    except Exception:
        # The runner or Python is of a version that the hook does not fit. The command must work all the same.
        return


def _find_own_module(name: str, path: "Any") -> "ModuleSpec | None":
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec(name, path)
    if spec:
        spec.origin = _NO_FOLDER + name.rpartition(".")[2] + ".py"
    return spec


class _Loader:
    """Stands in for a module's loader, to hook the module once it has run."""

    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._loader = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        assert self._loader
        self._spec.loader = self._loader
        module.__loader__ = self._loader
        self._loader.exec_module(module)
        _install_hook(self._spec.name, module)


class _Finder:
    """Notices the import of a module that has a hook, and leaves finding it to the other finders."""

    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name.startswith(__name__ + "."):
            return _find_own_module(name, path)
        if name not in _HOOKS or self._is_searching:
            return None
        from importlib.util import find_spec

        self._is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self._is_searching = False
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


sys.meta_path.insert(0, _Finder())
for _name in _HOOKS:
    if _name in sys.modules:
        _install_hook(_name, sys.modules[_name])
