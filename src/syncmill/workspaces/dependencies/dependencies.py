"""Keeping a workspace's dependencies current: what it needs to work that git does not hold."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.system import commandline, debug, files
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies import cargo_target
from syncmill.workspaces.dependencies.installs import Change
from syncmill.workspaces.dependencies.inventory import SITE_PACKAGES, take_inventory
from syncmill.workspaces.dependencies.listing import (
    Listing,
    differences,
    is_cache,
    list_files,
    put_back,
    remove_bytecode,
    save_caches,
)
from syncmill.workspaces.dependencies.relocate import Moves, copy_relocated, signature
from syncmill.workspaces.dependencies.saved_installs import lay_installs
from syncmill.workspaces.dependencies.setup_sources import OtherInputs, ReadWatch, SetupSources
from syncmill.workspaces.dependencies.sharing import share_blocks
from syncmill.workspaces.dependencies.toolchains.fitting import fit_toolchains
from syncmill.workspaces.environment.environment import workspace_environment
from syncmill.workspaces.included.included import Included
from syncmill.workspaces.included.inclusions import read_text
from syncmill.workspaces.sandbox.caches import project_caches
from syncmill.workspaces.secrets import project_secrets
from syncmill.workspaces.surroundings import strays
from syncmill.workspaces.workspace import Workspace

_STAMP_FILE = "dependencies.json"
_SPARE_CACHES = "caches"
_OUTSIDE = "/"
"""Begins the name of a copied environment that lies in the workspace's state, and not among its files."""
_BESIDE = "../"
"""Begins the name of something that the set-up made beside the workspace."""
# Variables that differ from one terminal to the next, and change no verdict.
_VOLATILE = regex(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|(SSH|TERM|TMUX|ITERM|XDG_SESSION).*" r"|SYNCMILL_PORT(_LAST)?"
)


class Stamp(msgspec.Struct):
    """What a workspace's dependencies were made from, and what they held then."""

    key: str = ""
    made: dict[str, Listing] = {}
    """Each dependency by its name, which is its path in the workspace."""
    sources: SetupSources | None = None
    targets: list[str] = []
    """Cargo's folders, which outlast the rest."""
    displaced: list[str] = []
    """The user's dependencies that were not copied, since tracked files are in their place."""


class Wanted(NamedTuple):
    """What a workspace's dependencies are to be right for."""

    trees: Trees
    commit: str
    history: str
    """Stands for git's branches and tags."""


def read_stamp(workspace: Workspace) -> Stamp:
    """Return a workspace's stamp, or an empty one if it has none that can be read."""
    with suppress(FileNotFoundError, ValueError, msgspec.ValidationError):
        return msgspec.convert(json.loads((workspace.state / _STAMP_FILE).read_bytes()), Stamp)
    return Stamp()


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _variables() -> dict[str, str]:
    environment = debug.without_variable(os.environ)
    return {name: value for name, value in sorted(environment.items()) if not _VOLATILE.fullmatch(name)}


class Dependencies:
    """Gives workspaces the project's dependencies and included files.

    The dependencies are copies of the user's, or else whatever the set-up commands make.
    """

    def __init__(self, project: Project, gate: Sequence[str], strangers_run: str | None = None) -> None:
        self.setup = project.settings.workspace.setup
        self._project = project
        self._root = project.checkout.root
        self._inventory = take_inventory(project, gate)
        self.caches = project_caches(project, self._inventory.folders, strangers_run)
        self._moved_store = self.caches.moved_store() if self.caches else {}
        self.included = Included(project, self._inventory.dependencies)
        self._originals = {} if self.setup else {name: self._root / name for name in self._inventory.dependencies}
        for number, path in enumerate(self._inventory.outside):
            self._originals[f"{_OUTSIDE}environment-{number}"] = path
        signatures = [(path.resolve(), signature(path.resolve())) for path in self._originals.values()]
        uses_cargo = (self._root / "Cargo.toml").exists()
        scripts = [signature(path) for path in self._scripts]
        self._sources = _digest(
            self.setup, scripts, self._inventory.checkouts, signatures, uses_cargo, self._moved_store
        )

    @cached_property
    def _scripts(self) -> list[Path]:
        """The programs and scripts outside the checkout that the set-up commands start by their path."""
        paths = [Path(word) for command in self.setup for word in commandline.split(command)[1][:2]]
        outside = [path for path in paths if path.is_absolute() and not path.is_relative_to(self._root)]
        return [path.resolve() for path in outside if os.path.isfile(path)]

    @cached_property
    def _setup_texts(self) -> list[str]:
        return [*self.setup, *filter(None, map(read_text, self._scripts))]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything but the files that can change a gate's verdict, as far as that can be known."""
        installed = [(path, path.stat().st_mtime_ns) for path in self._inventory.packages]
        return _digest(self._sources, _variables(), self.included.signatures(), installed)

    @property
    def site_packages(self) -> Sequence[Path]:
        """The site-packages directories of every Python that the gate may use."""
        return self._inventory.packages

    @cached_property
    def secrets(self) -> set[str]:
        """The project's secrets."""
        return project_secrets(self._project, self.included)

    def locate(self, workspace: Workspace, name: str) -> Path:
        """Return where a workspace has the dependency of this name."""
        if name.startswith(_OUTSIDE):
            return workspace.state / name.removeprefix(_OUTSIDE)
        return Path(os.path.normpath(workspace.directory / name))

    def _is_reachable(self, workspace: Workspace, name: str) -> bool:
        if name.startswith(_BESIDE):
            parent = self.locate(workspace, name).parent
            return parent.resolve() == parent
        return name.startswith(_OUTSIDE) or workspace.holds(workspace.directory / name)

    def _copies(self, workspace: Workspace) -> dict[Path, Path]:
        """Map each of the user's dependencies to where a workspace has its copy."""
        copies = {}
        for name, original in self._originals.items():
            copies[original if name.startswith(_OUTSIDE) else original.resolve()] = self.locate(workspace, name)
        return copies

    def moves(self, workspace: Workspace) -> Moves:
        """Return what rewrites a path in the checkout, or in a copied environment, to its place in a workspace."""
        checkouts = dict.fromkeys(self._inventory.checkouts, workspace.directory)
        # The state home may lie inside the checkout.
        return Moves(
            checkouts | self._moved_store | self._copies(workspace) | {folder: folder for folder in workspace.folders}
        )

    def environment(self, workspace: Workspace, variables: dict[str, str]) -> dict[str, str]:
        """Return the user's variables and a command's own, with the workspace in place of the checkout."""
        installed_into = list(self._copies(workspace).values()) if self.setup else None
        return workspace_environment(workspace, variables, self._inventory, self.moves(workspace), installed_into)

    def fit_toolchains(self, workspace: Workspace) -> None:
        """Bring what the package managers will find in a workspace in line with its files. Call it after a reset."""
        fit_toolchains(self._inventory, workspace.directory, self.moves(workspace))

    def copy_included(self, workspace: Workspace) -> None:
        """Copy in the ignored files that the user includes, which each reset removes."""
        self.included.copy(workspace, self.moves(workspace))

    def stamp(self, workspace: Workspace) -> Stamp:
        return read_stamp(workspace)

    def _write(self, workspace: Workspace, stamp: Stamp) -> None:
        # Only the standard library's JSON takes a file name that is not UTF-8.
        files.replace(workspace.state / _STAMP_FILE, json.dumps(msgspec.to_builtins(stamp)).encode())

    def _key(self, workspace: Workspace) -> str:
        return _digest(self._sources, workspace.directory)

    def _other_inputs(self, wanted: Wanted) -> OtherInputs:
        variables = {name: _digest(value) for name, value in _variables().items()}
        return OtherInputs(dict(self.included.signatures()), variables, wanted.history)

    def restore(self, workspace: Workspace, stamp: Stamp, wanted: Wanted) -> bool:
        """Take out of the dependencies whatever was left in them. Return False if they have to be made again.

        Call it before a reset, which then brings back any tracked file that lies among them.
        """
        if stamp.key != self._key(workspace):
            return False
        if stamp.sources:
            other_inputs = self._other_inputs(wanted)
            if stamp.sources.have_changed(wanted.trees, wanted.commit, other_inputs, self._setup_texts):
                return False
        try:
            if not all(self._restore_one(workspace, stamp, name) for name in stamp.made):
                return False
        except OSError:  # such as a folder that an agent made unreadable
            return False
        self._mark(workspace, [*stamp.made, *stamp.targets])
        return True

    def _restore_one(self, workspace: Workspace, stamp: Stamp, name: str) -> bool:
        if not self._is_reachable(workspace, name):
            return False
        root = self.locate(workspace, name)
        changed = differences(stamp.made[name], self._list(workspace, name))
        if put_back(root, stamp.made[name], changed, _spare_folder(workspace, name)):
            return True
        if self.setup:
            return False
        copy_relocated(self._originals[name].resolve(), root, self.moves(workspace))
        stamp.made[name] = self._list_and_save_caches(workspace, name)
        self._write(workspace, stamp)
        return True

    def _list(self, workspace: Workspace, name: str) -> Listing:
        """List a dependency without the included files in it, which are copied anew each time."""
        listing = list_files(self.locate(workspace, name))
        for included in self.included.names:
            if included.startswith(f"{name}/"):
                listing.pop(included.removeprefix(f"{name}/"), None)
        return listing

    def _list_and_save_caches(self, workspace: Workspace, name: str) -> Listing:
        listing = self._list(workspace, name)
        files.remove(_spare_folder(workspace, name))
        save_caches(self.locate(workspace, name), listing, _spare_folder(workspace, name))
        return listing

    def survived_reset(self, workspace: Workspace, stamp: Stamp) -> bool:
        """False if a reset took a dependency away, or has made room for one."""
        names = [*(name for name, listing in stamp.made.items() if listing), *stamp.displaced]
        paths = [workspace.state / _STAMP_FILE, *(self.locate(workspace, name) for name in names)]
        return all(map(os.path.lexists, paths))

    def strip(self, workspace: Workspace, stamp: Stamp) -> None:
        """Have the next reset remove the dependencies, but for Cargo's folders."""
        if workspace.state.is_dir():
            self._write(workspace, Stamp(targets=stamp.targets))
            self._mark(workspace, stamp.targets)
            files.remove(workspace.setup_git)

    def _mark(self, workspace: Workspace, names: Iterable[str]) -> None:
        names = dict.fromkeys(names)
        workspace.mark("dependencies", [name for name in names if not name.startswith((_OUTSIDE, _BESIDE))])
        workspace.mark("siblings", [name for name in names if name.startswith(_BESIDE)])

    def clear_cargo_targets(self, workspace: Workspace, stamp: Stamp) -> None:
        """Leave in Cargo's folders only third-party crates, and what the set-up has built."""
        for path in self._cargo_files(workspace, stamp.targets):
            if not any(f"{name}/".startswith(f"{path}/") for name in stamp.made):
                files.remove(workspace.directory / path)

    def _cargo_files(self, workspace: Workspace, targets: Iterable[str]) -> Iterator[str]:
        for target in targets:
            if self._is_reachable(workspace, target):
                for path in cargo_target.own_files(workspace.directory / target, workspace.directory):
                    yield str(path.relative_to(workspace.directory))

    def copy_dependencies(self, workspace: Workspace) -> list[str]:
        """Copy the user's dependencies into a stripped workspace. Name those whose place has tracked files."""
        moves = self.moves(workspace)
        inside = [name for name in self._originals if not name.startswith(_OUTSIDE)]
        displaced = [name for name in inside if _is_taken(workspace, workspace.directory / name)]
        for name, original in self._originals.items():
            if name not in displaced:
                copy_relocated(original.resolve(), self.locate(workspace, name), moves)
        return displaced

    def watch_setup(self, workspace: Workspace, wanted: Wanted) -> ReadWatch:
        """Begin to watch what the set-up commands read."""
        return ReadWatch(workspace, wanted.trees.files(wanted.commit), self._other_inputs(wanted), self._setup_texts)

    def record(
        self, workspace: Workspace, wanted: Wanted, displaced: list[str], watch: ReadWatch | None, *, is_whole: bool
    ) -> None:
        """Stamp the copies, and all that the set-up made. What is not whole is only kept out of a candidate."""
        sources = watch.sources() if watch else None
        targets = cargo_target.target_folders(wanted.trees.files(wanted.commit))
        names = [name for name in self._originals if name not in displaced]
        if watch:
            names += [name for name in self._made(workspace, workspace.untracked()) if name not in targets]
            names += [name for name in workspace.empty_submodules() if any((workspace.directory / name).glob("*"))]
            beside = strays(workspace.place, workspace.directory)
            names += [os.path.relpath(path, workspace.directory) for path in beside]
            built = self._cargo_files(workspace, targets)
            names += [name for name in built if os.path.basename(name) not in cargo_target.BOOKKEEPING]
        self._mark(workspace, [*names, *targets])
        if not is_whole:
            self._write(workspace, Stamp(targets=targets))
            return
        files.remove(workspace.state / _SPARE_CACHES)
        made = {name: self._list_and_save_caches(workspace, name) for name in names}
        inside = {name: listing for name, listing in made.items() if not name.startswith((_OUTSIDE, _BESIDE))}
        share_blocks(workspace, self._root, inside)
        if watch and sources:
            watch.git.save(workspace.setup_git)
            sources.read |= watch.cloned(sources, {self.locate(workspace, name): made[name] for name in made})
        self._write(workspace, Stamp(self._key(workspace), made, sources, targets, displaced))

    def _made(self, workspace: Workspace, untracked: Iterable[str]) -> Iterator[str]:
        """Yield the untracked paths that the set-up made.

        A directory that holds an included file is not one of them, though other things in it may be.
        """
        for name in untracked:
            path = workspace.directory / name
            holds_included = any(f"{included}/".startswith(f"{name}/") for included in self.included.names)
            if holds_included and path.is_dir() and not path.is_symlink():
                inside = (f"{name}/{child}" for child in os.listdir(path))
                yield from self._made(workspace, inside)
            elif name not in self.included.names:
                yield name

    def lay(self, workspace: Workspace, saved: Sequence[Path]) -> None:
        """Lay a candidate's installs over restored dependencies. A set-up installs what is declared by itself."""
        marked = workspace.marked("dependencies")

        def locate(name: str) -> Path | None:
            path = self.locate(workspace, name)
            if name in marked or (name.startswith(_OUTSIDE) and name in self._originals):
                return path
            is_the_first_install = path.name == "node_modules" and not _is_taken(workspace, path)
            return path if is_the_first_install else None

        for folder in () if self.setup else saved:
            marked += lay_installs(folder, locate, workspace.directory)
        self._mark(workspace, marked)

    def begin_work(self, workspace: Workspace) -> None:
        """Note the time, after which whatever is written is a command's and not ours."""
        (workspace.state / _STAMP_FILE).touch()

    def changes(self, workspace: Workspace, stamp: Stamp, new_folders: Iterable[str]) -> dict[str, Change]:
        """Return the installed dependencies that an agent has changed, and these that it may have made.

        The bytecode that it wrote is removed, since no listing shows it.
        """
        changes = {}
        for name in dict.fromkeys([*stamp.made, *new_folders]):
            before = stamp.made.get(name, {})
            root = self.locate(workspace, name)
            if root.is_symlink() or not self._is_reachable(workspace, name):
                continue
            if root.name != "node_modules" and root.is_dir():
                remove_bytecode(root, (workspace.state / _STAMP_FILE).stat().st_mtime_ns)
            if not (root.name == "node_modules" or any(root.glob(SITE_PACKAGES)) or name in self._originals):
                continue
            after = self._list(workspace, name)
            if after and not all(map(is_cache, differences(before, after))):
                original = None if self.setup or name not in self._originals else self._originals[name]
                changes[name] = Change(root, before, after, original)
        return changes


def _spare_folder(workspace: Workspace, name: str) -> Path:
    """Return where a workspace keeps the caches of one dependency as they were made."""
    return workspace.state / _SPARE_CACHES / _digest(name)[:16]


def _is_taken(workspace: Workspace, path: Path) -> bool:
    """True if something is at a path, or a file or a link is in the place of one of its folders."""
    if os.path.lexists(path) or not workspace.holds(path):
        return True
    return any(parent.is_file() for parent in path.parents)
