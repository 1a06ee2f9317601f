"""The user's ignored files that each workspace gets a copy of."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import cached_property

from syncmill.state.project import Project
from syncmill.system.git import Git, joined
from syncmill.system.secrets import dotenv_values, settings_values
from syncmill.workspaces.relocate import Moves, signature
from syncmill.workspaces.workspace import Workspace

_SETTINGS_MAX_BYTES = 64 << 10
_DOTENV_NAME = re.compile(r"(^|[/.])env(rc)?($|\.)")


class Included:
    """The ignored files of a checkout that are copied into its workspaces, and never reach a patch."""

    def __init__(self, project: Project, dependencies: Sequence[str]) -> None:
        self._root = project.checkout.root
        self.names = _included(project, dependencies)

    def signatures(self) -> list[tuple[str, str]]:
        """Return a listing that changes whenever one of the files does."""
        return [(name, signature((self._root / name).resolve())) for name in self.names]

    @cached_property
    def secrets(self) -> set[str]:
        """The values in the included .env files, and those that look secret in the other included files."""
        found = set()
        for name in self.names:
            path = self._root / name
            if not path.is_file():
                continue
            if _DOTENV_NAME.search(name):
                found |= dotenv_values(path.read_text("utf-8-sig", errors="replace"))
            elif path.stat().st_size <= _SETTINGS_MAX_BYTES:
                found |= settings_values(path.name, path.read_text("utf-8-sig", errors="replace"))
        return found

    def copy(self, workspace: Workspace, moves: Moves) -> None:
        """Copy in the ignored files that the user includes, which each reset removes.

        A link is copied as its content, so that nothing writes through it.
        """
        workspace.mark("included", self.names)
        for name in self.names:
            destination = workspace.directory / name
            if workspace.holds(destination) and not os.path.lexists(destination):
                destination.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._root / name, destination)


def _inclusion_patterns(project: Project) -> list[str]:
    """Return the patterns of `workspace.include` and of the file `.worktreeinclude`."""
    lines = list(project.settings.workspace.include)
    listing = project.checkout.root / ".worktreeinclude"
    if listing.is_file():
        lines += listing.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    return [line.rstrip().removeprefix("./") for line in lines if line.strip() and not line.startswith("#")]


def _named_for_inclusion(project: Project) -> tuple[list[str], set[str]]:
    """Return the untracked files that a pattern matches, and those of them that git ignores."""
    patterns = _inclusion_patterns(project)
    if not patterns:
        return [], set()
    git = Git(project.checkout.root)
    named = git.records("ls-files", "-z", "-o", "-i", *(f"--exclude={pattern}" for pattern in patterns))
    listed = git.attempt("check-ignore", "-z", "--stdin", stdin=joined(b"./" + path for path in named)).stdout
    ignored = {os.fsdecode(path).removeprefix("./") for path in listed.split(b"\0")}
    return [os.fsdecode(path) for path in named], ignored


def _included(project: Project, dependencies: Sequence[str]) -> list[str]:
    """List the ignored files to copy into a workspace. One that git does not ignore is in the snapshot already."""
    named, ignored = _named_for_inclusion(project)
    copied = tuple(f"{name}/" for name in dependencies)
    paths = [path for path in named if path in ignored and not path.startswith(copied)]
    return [path for path in paths if (project.checkout.root / path).is_file()]


def included_but_not_ignored(project: Project) -> list[str]:
    """List the files that the user includes and git does not ignore, so that every snapshot holds them."""
    named, ignored = _named_for_inclusion(project)
    return [path for path in named if path not in ignored]
