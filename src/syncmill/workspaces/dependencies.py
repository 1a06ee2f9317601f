"""Keeping a workspace's furnishings current, and the environment in which they are used."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.git import unrouted_environment
from syncmill.system.secrets import dotenv_values, settings_values
from syncmill.workspaces.inventory import LOCK_FILES, frozen_sources, is_virtual_environment, take_inventory
from syncmill.workspaces.relocate import Moves, copy_relocated, signature
from syncmill.workspaces.workspace import Workspace

_LOCK_FILES = [f":(glob)**/{name}" for name in LOCK_FILES]
_SETTINGS_MAX_BYTES = 64 << 10
_PYTHONPATH = str(Path(__file__).with_name("pythonpath"))
_VOLATILE = re.compile(r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|(SSH|TERM|TMUX|ITERM|XDG_SESSION).*")


class Stamp(msgspec.Struct):
    """What a workspace was furnished from, and how each furnishing looked then."""

    sources: str = ""
    lock_files: str = ""
    made: dict[str, str] = {}


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class Dependencies:
    def __init__(self, project: Project, gate: Sequence[str]) -> None:
        self.setup = project.settings.workspace.setup
        self._root = project.checkout.root
        self._inventory = take_inventory(project, gate)
        self._copied = [] if self.setup else self._inventory.dependencies
        sources = [*((self._root / name).resolve() for name in self._copied), *self._inventory.outside]
        self._sources = _digest(self.setup, self._inventory.checkouts, [(path, signature(path)) for path in sources])
        self._is_bare = not (sources or self.setup)

    @cached_property
    def fingerprint(self) -> str:
        """Everything but the files that can change a gate's verdict, as far as it can be known."""
        variables = sorted(item for item in os.environ.items() if not _VOLATILE.fullmatch(item[0]))
        included = [(name, signature((self._root / name).resolve())) for name in self._inventory.included]
        installed = [(path, path.stat().st_mtime_ns) for path in self._inventory.packages]
        return _digest(self._sources, variables, included, installed)

    @cached_property
    def secrets(self) -> set[str]:
        """The values in the included .env files, and those that look secret in the other included files."""
        found = set()
        for name in self._inventory.included:
            path, is_dotenv = self._root / name, re.search(r"(^|[/.])env(rc)?($|\.)", name)
            if path.is_file() and (is_dotenv or path.stat().st_size <= _SETTINGS_MAX_BYTES):
                text = path.read_text("utf-8-sig", errors="replace")
                found |= dotenv_values(text) if is_dotenv else settings_values(path.name, text)
        return found

    def _copies(self, workspace: Workspace) -> dict[Path, Path]:
        inside = {(self._root / name).resolve(): workspace.directory / name for name in self._copied}
        outside = {path: workspace.state / f"environment-{n}" for n, path in enumerate(self._inventory.outside)}
        return inside | outside

    def moves(self, workspace: Workspace) -> Moves:
        checkouts = dict.fromkeys(self._inventory.checkouts, workspace.directory)
        # The state home may lie inside the checkout.
        return Moves(checkouts | self._copies(workspace) | {workspace.state.parent: workspace.state.parent})

    def _stamp(self, workspace: Workspace) -> Stamp:
        path = workspace.state / "furnished"
        return msgspec.json.decode(path.read_bytes(), type=Stamp) if path.exists() else Stamp()

    def is_current(self, workspace: Workspace, *, own_installs: bool = False) -> bool:
        """Whether the furnishings are what the user has, and as they were made.

        An agent may patch a dependency, which no apply would carry over. With `own_installs`, it has
        declared new dependencies, which stay unless a set-up command can install them again.
        """
        stamp = self._stamp(workspace)
        if self._is_bare or stamp.sources != self._sources:
            return stamp.sources == self._sources
        if self.setup and stamp.lock_files != _digest(workspace.describe(_LOCK_FILES)):
            return False
        if own_installs and not self.setup:
            return True
        return all(signature(Path(path)) == made for path, made in stamp.made.items())

    def strip(self, workspace: Workspace) -> bool:
        """Have the next reset remove the furnishings, and say whether there were any."""
        had_some = bool(workspace.marked("furnishings"))
        (workspace.state / "furnished").unlink(missing_ok=True)
        workspace.mark("furnishings", [])
        return had_some

    def copy_dependencies(self, workspace: Workspace) -> None:
        moves = self.moves(workspace)
        for source, destination in self._copies(workspace).items():
            if destination.parent == workspace.state or _stays_inside(destination, workspace.directory):
                copy_relocated(source.resolve(), destination, moves)

    def record(self, workspace: Workspace) -> None:
        """Take every untracked path as a furnishing. Call it after a reset and the copies or the set-up."""
        names = list(self._made(workspace, workspace.untracked())) if self.setup else []
        names = list(dict.fromkeys([*names, *self._copied]))
        paths = [*(workspace.directory / name for name in names), *self._copies(workspace).values()]
        # A build directory is meant to change.
        fixed = [
            path for path in paths if not path.is_dir() or path.name == "node_modules" or is_virtual_environment(path)
        ]
        # Cargo notices changed files by their times, and a cold build for each gate would be slow.
        workspace.mark("furnishings", [*names, *(["target"] if (workspace.directory / "Cargo.toml").exists() else [])])
        lock_files = _digest(workspace.describe(_LOCK_FILES)) if self.setup else ""
        stamp = Stamp(self._sources, lock_files, {str(path): signature(path) for path in fixed})
        files.replace(workspace.state / "furnished", msgspec.json.encode(stamp))

    def _made(self, workspace: Workspace, untracked: Iterable[str]) -> Iterator[str]:
        """A directory that holds an included file is no furnishing, though other things in it may be."""
        for name in untracked:
            if any(included.startswith(f"{name}/") for included in self._inventory.included):
                inside = (f"{name}/{child}" for child in os.listdir(workspace.directory / name))
                yield from self._made(workspace, inside)
            elif name not in self._inventory.included:
                yield name

    def copy_included(self, workspace: Workspace) -> None:
        """Afresh after each reset. A link is copied as its content, so that nothing writes through it."""
        workspace.mark("included", self._inventory.included)
        for name in self._inventory.included:
            destination = workspace.directory / name
            if _stays_inside(destination, workspace.directory) and not os.path.lexists(destination):
                destination.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._root / name, destination)

    def environment(self, workspace: Workspace, variables: dict[str, str]) -> dict[str, str]:
        """The user's variables and a command's own, leading to the workspace wherever they led to the checkout."""
        here, moves = workspace.directory, self.moves(workspace)
        environment = unrouted_environment() | variables
        for name in ("OLDPWD", "SYNCMILL_REPO_ROOT", "CARGO_TARGET_DIR"):
            environment.pop(name, None)
        for name in (
            "PYTHONPATH",
            "NODE_PATH",
            "VIRTUAL_ENV",
            "UV_PROJECT_ENVIRONMENT",
            "MYPYPATH",
            "GOWORK",
            *variables,
        ):
            if name in environment:
                environment[name] = moves(environment[name])

        own = [path for name in (".venv", "venv") if is_virtual_environment(path := here / name)][:1]
        if own:
            environment["VIRTUAL_ENV"] = str(own[0])
        entries = [str(path) for path in (*(path / "bin" for path in own), here / "node_modules/.bin") if path.is_dir()]
        for entry in environment.get("PATH", os.defpath).split(os.pathsep):
            # The original stays as a fallback for ignored tools, but an install must never reach the user's packages.
            installs_there = is_virtual_environment(Path(entry).parent) or "node_modules" in entry
            entries += [moves(entry)] if installs_there else [moves(entry), entry]

        frozen = [moves(str(path)) for path in self._inventory.frozen]
        for prefix in (*own, *self._copies(workspace).values()) if self.setup else ():
            frozen += (
                str(path)
                for packages in prefix.glob("lib/python*/site-packages")
                for path in frozen_sources(packages, here)
            )

        def before(name: str, *first: str) -> str:
            return os.pathsep.join([*first, *filter(None, [environment.get(name)])])

        return environment | {
            "PATH": os.pathsep.join(dict.fromkeys(entries)),
            "PYTHONPATH": before("PYTHONPATH", _PYTHONPATH, *frozen),
            "SYNCMILL_WORKSPACE_DIR": str(here),
            "SYNCMILL_CHECKOUT_DIRS": "\n".join(map(str, self._inventory.checkouts)),
            # If `.git` is deleted, git must not find a repository further up, such as one of dotfiles.
            "GIT_CEILING_DIRECTORIES": before("GIT_CEILING_DIRECTORIES", str(here.parent)),
        }


def _stays_inside(path: Path, directory: Path) -> bool:
    """A candidate may have made a link of one of its parents."""
    return path.parent.resolve().is_relative_to(directory)
