"""Makes any Python in a workspace import the workspace's code, whatever is installed as editable.

This directory is on PYTHONPATH there, so it runs in interpreters of any age and imports nothing of ours.
"""

import importlib.machinery
import importlib.util
import os
import sys


def _moved(value: object, workspace: str, checkouts: "list[str]") -> object:
    """Return a path in a checkout as the same path in the workspace, and likewise a list. The rest is unchanged."""
    if isinstance(value, list):
        return [_moved(item, workspace, checkouts) for item in value]
    if not isinstance(value, str) or not os.path.isabs(value):
        return value
    real = os.path.realpath(value) + os.sep
    # An interpreter and its packages may live in the checkout too, and so may the workspace.
    stay = (workspace, os.path.realpath(sys.prefix), os.path.realpath(sys.base_prefix))
    for checkout in checkouts:
        inside = tuple(path + os.sep for path in stay if path.startswith(checkout + os.sep))
        if real.startswith(checkout + os.sep) and not real.startswith(inside) and "site-packages" not in real:
            return workspace + real[len(checkout) : -1]
    return value


def _redirect(workspace: str, checkouts: "list[str]") -> None:
    """Point everything that Python imports from a checkout to the workspace."""
    sys.path[:] = [str(_moved(entry, workspace, checkouts)) for entry in sys.path]
    # setuptools and `editables` import through finders that keep tables of paths.
    for name, module in list(sys.modules.items()):
        if name.startswith(("__editable__", "editables.")):
            finder = getattr(module, "RedirectingFinder", None)
            tables = [
                getattr(module, "MAPPING", {}),
                getattr(module, "NAMESPACES", {}),
                getattr(finder, "_redirections", {}),
            ]
            for table in tables:
                table.update({key: _moved(value, workspace, checkouts) for key, value in table.items()})


def _run_the_one_this_hides() -> None:
    """Run the `sitecustomize` that Python would have found without this one."""
    after = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", after)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "SYNCMILL_WORKSPACE_DIR" in os.environ:
    _redirect(os.environ["SYNCMILL_WORKSPACE_DIR"], os.environ["SYNCMILL_CHECKOUT_DIRS"].split("\n"))
_run_the_one_this_hides()
