"""Loads the reporting hooks under `python -S`, which runs no `sitecustomize`, and then gives way to the real unittest.

In any other Python, `sitecustomize` has taken this folder off the import path.
"""

import contextlib
import os
import sys

_folder = os.path.dirname(os.path.dirname(__file__))
sys.path[:] = [entry for entry in sys.path if entry != _folder]
# Python returns whatever stands under this name when the import ends.
_this_module = sys.modules.pop("unittest")
with contextlib.suppress(ImportError):
    __import__("syncmill_reports")
__import__("unittest")
