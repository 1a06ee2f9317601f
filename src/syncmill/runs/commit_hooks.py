"""Running the user's commit hooks on a tree, in their checkout but with an index of its own."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from syncmill.engine.progress import Progress
from syncmill.journal.plan import Content, look
from syncmill.system.checkout import Checkout
from syncmill.system.git import joined
from syncmill.system.own_git import OwnGit
from syncmill.system.problem import Problem
from syncmill.system.text import without_colors


class HookRefused(Problem):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"your {name} hook refused the commit",
            "Your files, your index and your branch are as they were. "
            + (
                '`syncmill continue "what to fix"` has the agent put it right, or apply without `--commit`.'
                if name == "pre-commit"
                else "Give another message with `-m`."
            ),
        )


class Hooks:
    """The hooks of one commit. Git finds them, so `core.hooksPath` counts."""

    def __init__(self, checkout: Checkout, scratch: Path, progress: Progress) -> None:
        self._checkout = checkout
        self._scratch = scratch
        self._progress = progress
        self._git = OwnGit(checkout.root, GIT_INDEX_FILE=str(scratch / "index"))

    def check_files(self, tree: str, paths: Collection[bytes]) -> str:
        """Run pre-commit, and return the tree as the hook leaves it. On disk, these paths must be as in the tree."""
        with suppress(FileNotFoundError):
            # What it knows of the files on disk saves git from reading them all.
            shutil.copy2(self._checkout.git_dir / "index", self._scratch / "index")
        self._git("read-tree", "--reset", tree)
        self._git.attempt("update-index", "-q", "--refresh")
        # Many formatters fail once they have changed a file, and pass on the second try.
        for _ in range(2):
            before = self._look(paths)
            has_passed = run_hook(self._git, "pre-commit", self._progress)
            rewritten = [path for path, content in self._look(paths).items() if content != before[path]]
            self._git("update-index", "--add", "--remove", "-z", "--stdin", stdin=joined(rewritten))
            if has_passed:
                return self._git("write-tree")
            if not rewritten:
                break
        raise HookRefused("pre-commit")

    def _look(self, paths: Collection[bytes]) -> dict[bytes, Content | None]:
        return {path: look(self._checkout.root, path) for path in paths}

    def check_message(self, message: str) -> bytes:
        """Run the hooks that see the message, and return it as they leave it."""
        file = self._scratch / "COMMIT_EDITMSG"
        file.write_bytes(os.fsencode(message))
        for name, arguments in (("prepare-commit-msg", [str(file), "message"]), ("commit-msg", [str(file)])):
            if not run_hook(self._git, name, self._progress, *arguments):
                raise HookRefused(name)
        cleaned = self._git("stripspace", stdin=file.read_bytes())
        if not cleaned:
            raise HookRefused("commit-msg")
        return os.fsencode(cleaned + "\n")


def run_hook(git: OwnGit, name: str, progress: Progress, *arguments: str) -> bool:
    """Run a hook, if there is one, and pass on what it prints. True if it has no objection."""
    done = git.attempt("hook", "run", "--ignore-missing", name, "--", *arguments)
    for line in without_colors((done.stdout + done.stderr).decode(errors="replace")).splitlines():
        if line.strip():
            progress.say(f"{name}: {line}")
    return done.returncode == 0
