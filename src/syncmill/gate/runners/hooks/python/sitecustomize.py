"""Loads the reporting hooks when Python starts, and then the `sitecustomize` that this one hides."""

import importlib.machinery
import importlib.util
import os
import sys

importlib.import_module("syncmill_reports")
sys.path[:] = [entry for entry in sys.path if entry != os.path.join(os.path.dirname(__file__), "without_site")]

_after = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _after)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
