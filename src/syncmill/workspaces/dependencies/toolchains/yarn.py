"""Moving the table of packages that Yarn's Plug'n'Play keeps in place of `node_modules`."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from syncmill.system.regex import regex

TABLES = (".pnp.cjs", ".pnp.js", ".pnp.data.json")
INSTALLED = (
    *TABLES,
    ".pnp.loader.mjs",
    ".pnp",
    ".yarn/cache",
    ".yarn/unplugged",
    ".yarn/install-state.gz",
)
"""What an install makes in a project, besides any `node_modules`."""

_LOCATION = regex(r'(packageLocation"?: ")([^"]+)(")')
# A package with peers has a path of its own for each set of them. The number stands for so many `../`.
_VIRTUAL = regex(r"(.*?)/__virtual__/([^/]+)/(\d+)/(.*)")


def relocated_table(table: str, old: Path, new: Path, moves: Callable[[str], str]) -> str:
    """Rewrite a table from the folder `old` for the folder `new`. Its paths are relative, even those to the cache."""

    def seen_from(base: str, path: str) -> str:
        target = os.path.normpath(old / base / path)
        return os.path.relpath(moves(target), os.path.normpath(new / base))

    def relocated(found: re.Match[str]) -> str:
        location = found[2]
        if virtual := _VIRTUAL.fullmatch(location):
            base, name, depth, rest = virtual.groups()
            parts = seen_from(base, "../" * int(depth) + rest).split("/")
            steps_up = parts.count("..")
            location = "/".join([base, "__virtual__", name, str(steps_up), *parts[steps_up:], ""])
        elif location.startswith("../"):
            location = seen_from(".", location) + "/"
        return found[1] + location + found[3]

    return _LOCATION.sub(relocated, table)
