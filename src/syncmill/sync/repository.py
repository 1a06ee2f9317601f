"""Keeping a project's private files out of git."""

import os
from pathlib import Path
from typing import NamedTuple

from syncmill.sync.disk import Disk
from syncmill.sync.targets import BUILT_IN, Target
from syncmill.system.checkout import Checkout
from syncmill.system.git import Git

EXCLUDE = "git"
"""Stands for a target in the record of a repository's `info/exclude`."""


def writes_in_checkout(target: Target) -> bool:
    """True if the target's file for a project's facts lies in the project itself."""
    return "{root}" in (target.project_file or "")


_OUR_FILES = {(target.project_file or "").removeprefix("{root}/") for target in BUILT_IN if writes_in_checkout(target)}


class Exclusion(NamedTuple):
    """A line of a repository's `info/exclude`."""

    file: str
    pattern: str


def exclusion(checkout: Checkout, path: str) -> Exclusion | None:
    """Return the line that hides a path from git, if it is one of ours in the checkout."""
    relative = os.path.relpath(path, checkout.root)
    if relative not in _OUR_FILES:
        return None
    return Exclusion(os.path.realpath(checkout.common_dir / "info/exclude"), f"/{relative}")


def why_unsafe(disk: Disk, checkout: Checkout, path: str) -> str | None:
    """Say why private facts in this file could be committed, or return None if they could not."""
    for watched in (checkout.git_dir / "index", checkout.root / ".gitignore", Path(path).with_name(".gitignore")):
        disk.exists(str(watched))
    if os.path.realpath(path) != path:
        return "a link leads elsewhere"
    git = Git(checkout.root)
    relative = os.path.relpath(path, checkout.root)
    if git("ls-files", "--", relative):
        return "git tracks it"
    # A repository's own rules win over `info/exclude`.
    if b":!" in git.attempt("check-ignore", "-v", "--no-index", "--", relative).stdout:
        return "a .gitignore has git pick it up"
    return None


def is_ignored(checkout: Checkout, path: str) -> bool:
    return Git(checkout.root).attempt("check-ignore", "-q", "--", path).returncode == 0
