"""Finding the git checkout that a directory belongs to."""

import os
from pathlib import Path
from typing import NamedTuple

from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import one_line, path_name

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class NotACheckout(Problem):
    """The directory is in no git checkout."""


class Checkout(NamedTuple):
    """A git working tree, and where its repository is."""

    root: Path
    git_dir: Path
    common_dir: Path
    """Shared by all the linked worktrees of one repository."""
    object_format: str

    def branch(self) -> str:
        """Name the branch that is checked out. As in git, a detached one is `HEAD`."""
        head = (self.git_dir / "HEAD").read_bytes().strip().removeprefix(b"ref: ")
        if head == b"refs/heads/.invalid":  # the refs are in a reftable
            head = Git(self.root).attempt("symbolic-ref", "-q", "HEAD").stdout.strip()
        return path_name(head.removeprefix(b"refs/heads/")) if head.startswith(b"refs/") else "HEAD"

    def require_no_operation(self) -> None:
        """Refuse if a merge, a rebase or the like is in progress."""
        for marker, operation in _OPERATIONS.items():
            if (self.git_dir / marker).exists():
                raise Problem(
                    f"a git {operation} is in progress in {self.root}",
                    f"Finish it with `git {operation} --continue`, or drop it with `--abort`.",
                )


def find_checkout(directory: Path) -> Checkout:
    """Return the checkout that a directory is in, or raise a `Problem`."""
    if not directory.is_dir():
        raise Problem(f"{directory} is not a directory", "Give `--repo` the path of a git checkout.")
    asked = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format")
    found = Git(directory, {"LC_ALL": "C"}).attempt("rev-parse", "--path-format=absolute", *asked)
    complaint = found.stderr.decode(errors="replace")
    if "not a git repository" in complaint or "must be run in a work tree" in complaint:
        raise NotACheckout(
            f"{directory.resolve()} is not in a git checkout", "Run `git init` there, or name a checkout with `--repo`."
        )
    lines = os.fsdecode(found.stdout).split("\n")[:-1]
    is_answered = found.returncode == 0 and len(lines) == len(asked)
    is_usable = is_answered and path_name(lines[0]) == lines[0]  # the root's name is valid UTF-8
    if not is_usable:
        raise Problem(
            f"git cannot open {directory.resolve()}: {one_line(complaint) or 'unusable path'}",
            "syncmill needs git 2.38 or later, a working `git status`, and a UTF-8 path with no line break.",
        )
    root, git_dir, common_dir = (Path(line).resolve() for line in lines[:3])
    return Checkout(root, git_dir, common_dir, lines[3])
