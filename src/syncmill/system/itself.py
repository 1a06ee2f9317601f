"""How syncmill starts itself."""

import subprocess
import sys
from collections.abc import Sequence

OWN_COMMAND = (sys.executable, "-P", "-m", "syncmill")
"""It needs no `syncmill` on PATH, and takes no module from the directory that it runs in."""


def call_in_terminal(arguments: Sequence[str]) -> str | None:
    """Give a command the terminal until it ends. If it fails, return all that it printed on stderr."""
    done = subprocess.run([*OWN_COMMAND, *arguments], stderr=subprocess.PIPE, text=True, errors="replace")
    if done.returncode == 0:
        return None
    return done.stderr.strip() or f"The command failed with exit code {done.returncode}."
