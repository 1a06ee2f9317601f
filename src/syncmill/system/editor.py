"""Opening a file in the editor that git would use."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from syncmill.system.git import Git
from syncmill.system.problem import Problem

_HINT = "Choose one with `git config --global core.editor NAME`."


def edit(path: Path, repository: Path) -> None:
    """Let the user edit a file, and wait until they have. Refuse if the editor fails, as Vim does on `:cq`."""
    editor = os.fsdecode(Git(repository).attempt("var", "GIT_EDITOR").stdout).strip()
    if not editor:
        raise Problem("no editor is set", _HINT)
    # Ctrl-C belongs to the editor. A handler, unlike ignoring the signal, is not passed on to it.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        # The setting is a shell command. Stdout may be meant for JSON, so the editor draws on stderr.
        done = subprocess.run(["/bin/sh", "-c", f'{editor} "$@"', editor, path], stdout=sys.stderr)
    finally:
        signal.signal(signal.SIGINT, handler)
    if done.returncode:
        raise Problem(f"the editor `{editor}` ended with exit code {done.returncode}", f"Nothing was started. {_HINT}")
