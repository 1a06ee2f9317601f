"""Carries the hooks into the environments of tox 4, which passes on only the variables that a project lists."""

import os
from typing import Any

from . import __path__ as package_folders
from .report import is_wanted

_HOOKS = os.path.dirname(package_folders[0])
_VARIABLES = ("SYNCMILL_REPORTS", "SYNCMILL_WORKSPACE_DIR", "SYNCMILL_CHECKOUT_DIRS", "SYNCMILL_ONLY")


def install(module: Any) -> None:
    """Add to the variables of every environment that `tox.tox_env.api` makes."""
    if not is_wanted():
        return
    original = module.ToxEnv.environment_variables.fget

    def environment_variables(environment: Any) -> "dict[str, str]":
        # Changed in place, since tox keeps this dictionary and adds to it.
        variables: dict[str, str] = original(environment)
        variables.update((name, os.environ[name]) for name in _VARIABLES if name in os.environ)
        python_path = variables.get("PYTHONPATH")
        if not python_path:
            variables["PYTHONPATH"] = _HOOKS
        elif _HOOKS not in python_path.split(os.pathsep):
            variables["PYTHONPATH"] = _HOOKS + os.pathsep + python_path
        return variables

    module.ToxEnv.environment_variables = property(environment_variables)
