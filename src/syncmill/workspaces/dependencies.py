"""Keeping a workspace's dependencies current: what it needs to work that git does not hold."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from syncmill.state.project import Project
from syncmill.system import debug, files
from syncmill.workspaces.environment import workspace_environment
from syncmill.workspaces.included import Included
from syncmill.workspaces.inventory import LOCK_FILES, is_virtual_environment, take_inventory
from syncmill.workspaces.relocate import Moves, copy_relocated, signature
from syncmill.workspaces.workspace import Workspace

_LOCK_FILES = [f":(glob)**/{name}" for name in LOCK_FILES]
_STAMP_FILE = "furnished"
# Variables that differ from one terminal to the next, and change no verdict.
_VOLATILE = re.compile(r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|(SSH|TERM|TMUX|ITERM|XDG_SESSION).*")


class DependencyStamp(msgspec.Struct):
    """What a workspace's dependencies were made from, and the signature that each had then."""

    sources: str = ""
    lock_files: str = ""
    made: dict[str, str] = {}


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class Dependencies:
    """Gives workspaces the project's dependencies and included files.

    The dependencies are copies of the user's, or else whatever the set-up commands make.
    """

    def __init__(self, project: Project, gate: Sequence[str]) -> None:
        self.setup = project.settings.workspace.setup
        self._root = project.checkout.root
        self._inventory = take_inventory(project, gate)
        self.included = Included(project, self._inventory.dependencies)
        self._copied = [] if self.setup else self._inventory.dependencies
        sources = [(self._root / name).resolve() for name in self._copied]
        sources += self._inventory.outside
        signatures = [(path, signature(path)) for path in sources]
        self._sources = _digest(self.setup, self._inventory.checkouts, signatures)
        self._is_bare = not (sources or self.setup)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything but the files that can change a gate's verdict, as far as that can be known."""
        environment = debug.without_variable(os.environ)
        variables = sorted((name, value) for name, value in environment.items() if not _VOLATILE.fullmatch(name))
        installed = [(path, path.stat().st_mtime_ns) for path in self._inventory.packages]
        return _digest(self._sources, variables, self.included.signatures(), installed)

    @property
    def secrets(self) -> set[str]:
        """The secret values in the included files."""
        return self.included.secrets

    def _copies(self, workspace: Workspace) -> dict[Path, Path]:
        """Map each of the user's dependency directories to where a workspace has its copy."""
        copies = {(self._root / name).resolve(): workspace.directory / name for name in self._copied}
        for number, path in enumerate(self._inventory.outside):
            copies[path] = workspace.state / f"environment-{number}"
        return copies

    def moves(self, workspace: Workspace) -> Moves:
        """Return what rewrites a path in the checkout, or in a copied environment, to its place in a workspace."""
        checkouts = dict.fromkeys(self._inventory.checkouts, workspace.directory)
        # The state home may lie inside the checkout.
        return Moves(checkouts | self._copies(workspace) | {folder: folder for folder in workspace.folders})

    def _stamp(self, workspace: Workspace) -> DependencyStamp:
        path = workspace.state / _STAMP_FILE
        if not path.exists():
            return DependencyStamp()
        return msgspec.json.decode(path.read_bytes(), type=DependencyStamp)

    def is_current(self, workspace: Workspace, *, own_installs: bool = False) -> bool:
        """True if a workspace's dependencies are what the user has, and are still as they were made.

        An agent may patch a dependency, which no apply would carry over. With `own_installs`, it has
        declared new dependencies, which stay unless a set-up command can install them again.
        """
        stamp = self._stamp(workspace)
        if stamp.sources != self._sources:
            return False
        if self._is_bare:
            return True
        if self.setup and stamp.lock_files != _digest(workspace.describe(_LOCK_FILES)):
            return False
        if own_installs and not self.setup:
            return True
        return all(signature(Path(path)) == made for path, made in stamp.made.items())

    def strip(self, workspace: Workspace) -> bool:
        """Have the next reset remove the dependencies, and say whether there were any."""
        had_some = bool(workspace.marked("dependencies"))
        (workspace.state / _STAMP_FILE).unlink(missing_ok=True)
        workspace.mark("dependencies", [])
        return had_some

    def copy_dependencies(self, workspace: Workspace) -> None:
        """Copy the user's dependency directories for a workspace, in place of any that it has."""
        moves = self.moves(workspace)
        for source, destination in self._copies(workspace).items():
            if destination.parent == workspace.state or workspace.holds(destination):
                copy_relocated(source.resolve(), destination, moves)

    def record(self, workspace: Workspace) -> None:
        """Take every untracked path as a dependency. Call it after a reset and the copies or the set-up."""
        names = list(self._made(workspace, workspace.untracked())) if self.setup else []
        names = list(dict.fromkeys([*names, *self._copied]))
        paths = [workspace.directory / name for name in names]
        paths += self._copies(workspace).values()
        fixed = [path for path in paths if not _is_build_directory(path)]
        # Cargo notices changed files by their times, and a cold build for each gate would be slow.
        if (workspace.directory / "Cargo.toml").exists():
            names.append("target")
        workspace.mark("dependencies", names)
        lock_files = _digest(workspace.describe(_LOCK_FILES)) if self.setup else ""
        stamp = DependencyStamp(self._sources, lock_files, {str(path): signature(path) for path in fixed})
        files.replace(workspace.state / _STAMP_FILE, msgspec.json.encode(stamp))

    def _made(self, workspace: Workspace, untracked: Iterable[str]) -> Iterator[str]:
        """Yield the untracked paths that the set-up made.

        A directory that holds an included file is not one of them, though other things in it may be.
        """
        for name in untracked:
            if any(included.startswith(f"{name}/") for included in self.included.names):
                inside = (f"{name}/{child}" for child in os.listdir(workspace.directory / name))
                yield from self._made(workspace, inside)
            elif name not in self.included.names:
                yield name

    def copy_included(self, workspace: Workspace) -> None:
        """Copy in the ignored files that the user includes, which each reset removes."""
        self.included.copy(workspace, self.moves(workspace))

    def environment(self, workspace: Workspace, variables: dict[str, str]) -> dict[str, str]:
        """Return the user's variables and a command's own, with the workspace in place of the checkout."""
        installed_into = list(self._copies(workspace).values()) if self.setup else None
        return workspace_environment(workspace, variables, self._inventory, self.moves(workspace), installed_into)


def _is_build_directory(path: Path) -> bool:
    """True for a directory that holds no installed packages, and so is meant to change."""
    return path.is_dir() and path.name != "node_modules" and not is_virtual_environment(path)
