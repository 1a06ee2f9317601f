"""Keeping a project's private files out of git."""

import os
from pathlib import Path

from syncmill.sync.disk import Disk
from syncmill.sync.targets import BUILT_IN
from syncmill.system.checkout import Checkout
from syncmill.system.git import Git

EXCLUDE = "git"
"""Stands for a target in the record of a repository's `info/exclude`."""

_INSIDE = {
    each.project_file[len("{root}/") :] for each in BUILT_IN if each.project_file and "{root}" in each.project_file
}


def exclusion(checkout: Checkout, path: str) -> tuple[str, str] | None:
    """The file and the pattern that hide a path from git, if it is one of ours in the checkout."""
    relative = os.path.relpath(path, checkout.root)
    return (os.path.realpath(checkout.common_dir / "info/exclude"), f"/{relative}") if relative in _INSIDE else None


def why_unsafe(disk: Disk, checkout: Checkout, path: str) -> str | None:
    relative, git = os.path.relpath(path, checkout.root), Git(checkout.root)
    for watched in (checkout.git_dir / "index", checkout.root / ".gitignore", Path(path).with_name(".gitignore")):
        disk.exists(str(watched))
    if os.path.realpath(path) != path:
        return "a link leads elsewhere"
    if git("ls-files", "--", relative):
        return "git tracks it"
    # A repository's own rules win over `info/exclude`.
    if b":!" in git.attempt("check-ignore", "-v", "--no-index", "--", relative).stdout:
        return "a .gitignore has git pick it up"
    return None


def is_ignored(checkout: Checkout, path: str) -> bool:
    return Git(checkout.root).attempt("check-ignore", "-q", "--", path).returncode == 0
