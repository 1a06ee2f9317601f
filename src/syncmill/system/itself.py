"""Running a syncmill command that needs the terminal itself."""

import subprocess
from collections.abc import Sequence

from syncmill.system.detach import OWN_COMMAND


def call_in_terminal(arguments: Sequence[str]) -> str | None:
    """Give a command the terminal until it ends. If it fails, return all that it printed on stderr."""
    done = subprocess.run([*OWN_COMMAND, *arguments], stderr=subprocess.PIPE, text=True, errors="replace")
    if done.returncode == 0:
        return None
    return done.stderr.strip() or f"The command failed with exit code {done.returncode}."
