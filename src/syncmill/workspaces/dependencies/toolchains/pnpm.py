"""Keeping pnpm on the store that the user's packages came from, or on the sandbox's mirror of it."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from syncmill.system.manifests import read_text
from syncmill.system.regex import regex

RECORD = "node_modules/.modules.yaml"
# The record is YAML in old versions, and JSON in new ones.
_STORE = regex(r"""^\s*"?storeDir"?: ["']?(/.+?)(?:/v\d+)?["']?,?$""", re.MULTILINE)
_MAJOR_VERSION = regex(r"""packageManager"?: ["']?pnpm@(\d+)""")
_FIRST_WITH_OWN_VARIABLES = 11


def variables(project: Path, moves: Callable[[str], str]) -> dict[str, str]:
    """Return pnpm's variables for a workspace of a project that it has installed.

    It would leave a store that it cannot hard-link from, as in the sandbox, and install everything again.
    Where it can, an edit to a linked file would change the user's own packages.
    """
    record = read_text(project / RECORD)
    version = _MAJOR_VERSION.search(record)
    is_old = version is not None and int(version[1]) < _FIRST_WITH_OWN_VARIABLES
    prefix = "npm_config_" if is_old else "pnpm_config_"
    found = {f"{prefix}package_import_method": "clone-or-copy"}
    store = recorded_store(project)
    if store and f"{prefix}store_dir".upper() not in os.environ:
        found[f"{prefix}store_dir"] = moves(store)
    return found


def recorded_store(project: Path) -> str | None:
    """Return the store that a project's packages came from."""
    store = _STORE.search(read_text(project / RECORD))
    return store[1] if store else None
