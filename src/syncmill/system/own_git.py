"""Calling git as the user would: with their hooks, their signing program and their terminal.

`Git` shuts all of that out. This is only for a commit or a push that the user has asked for.
"""

import os
import subprocess
from pathlib import Path

from syncmill.system import debug
from syncmill.system.git import GitFailed, unrouted_environment


class OwnGit:
    """The user's git in their checkout, perhaps with more variables."""

    def __init__(self, root: Path, **variables: str) -> None:
        self._root = root
        # As under `git commit -m`, this tells a hook that no editor will open.
        self._environment = unrouted_environment() | {"GIT_EDITOR": ":"} | variables

    def attempt(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Run git, and return its result even if it fails."""
        argv = ["git", *arguments]
        debug.log_command("git", argv, self._root, self._environment)
        return subprocess.run(argv, input=stdin, capture_output=True, cwd=self._root, env=self._environment)

    def __call__(self, *arguments: str, stdin: bytes = b"") -> str:
        """Run git and return its output without the last newline, or raise `GitFailed`."""
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode:
            raise GitFailed(arguments[0], done.stderr.decode(errors="replace"))
        return os.fsdecode(done.stdout).removesuffix("\n")
