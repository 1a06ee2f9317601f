"""The variables for a command in a workspace: the user's own, leading there wherever they led to the checkout."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.system.git import unrouted_environment
from syncmill.workspaces.inventory import SITE_PACKAGES, Inventory, frozen_sources, is_virtual_environment
from syncmill.workspaces.relocate import Moves
from syncmill.workspaces.workspace import Workspace

_PYTHONPATH = str(Path(__file__).with_name("pythonpath"))
_DROPPED = ("OLDPWD", "SYNCMILL_REPO_ROOT", "CARGO_TARGET_DIR")
_HOLD_PATHS = ("PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "MYPYPATH", "GOWORK")


def workspace_environment(
    workspace: Workspace,
    variables: dict[str, str],
    inventory: Inventory,
    moves: Moves,
    installed_into: Sequence[Path] | None,
) -> dict[str, str]:
    """Return the whole environment for a command that has these `variables` of its own.

    `installed_into` is None if the project has no set-up commands. Otherwise it lists the environments that those
    may have installed into, besides the workspace's own.
    """
    directory = workspace.directory
    environment = unrouted_environment() | variables
    for name in _DROPPED:
        environment.pop(name, None)
    for name in (*_HOLD_PATHS, *variables):
        if name in environment:
            environment[name] = moves(environment[name])

    environment = inventory.with_toolchain_variables(environment, directory, moves)

    own = _own_virtual_environment(directory)
    if own:
        environment["VIRTUAL_ENV"] = str(own)

    sources = [moves(str(path)) for path in inventory.frozen]
    if installed_into is not None:
        prefixes = [own, *installed_into] if own else installed_into
        sources += _frozen_by_setup(prefixes, directory)

    return environment | {
        "PATH": _search_path(directory, own, environment.get("PATH", os.defpath), moves),
        "PYTHONPATH": _prepended([_PYTHONPATH, *sources], environment, "PYTHONPATH"),
        "SYNCMILL_WORKSPACE_DIR": str(directory),
        "SYNCMILL_CHECKOUT_DIRS": "\n".join(map(str, inventory.checkouts)),
        # If `.git` is deleted, git must not find a repository further up, such as one of dotfiles.
        "GIT_CEILING_DIRECTORIES": _prepended([str(directory.parent)], environment, "GIT_CEILING_DIRECTORIES"),
    }


def _own_virtual_environment(directory: Path) -> Path | None:
    for name in (".venv", "venv"):
        if is_virtual_environment(directory / name):
            return directory / name
    return None


def _search_path(directory: Path, own: Path | None, users_path: str, moves: Moves) -> str:
    """Return a PATH with the workspace's own tools first."""
    tools = [directory / "node_modules/.bin"]
    if own:
        tools.insert(0, own / "bin")
    entries = [str(folder) for folder in tools if folder.is_dir()]
    for entry in users_path.split(os.pathsep):
        entries.append(moves(entry))
        # The original stays as a fallback for ignored tools, but an install must never reach the user's packages.
        installs_there = is_virtual_environment(Path(entry).parent) or "node_modules" in entry
        if not installs_there:
            entries.append(entry)
    return os.pathsep.join(dict.fromkeys(entries))


def _frozen_by_setup(prefixes: Sequence[Path], directory: Path) -> list[str]:
    """List the workspace's source directories that the set-up installed as a copy, which would hide changes."""
    sources = []
    for prefix in prefixes:
        for packages in prefix.glob(SITE_PACKAGES):
            sources += [str(path) for path in frozen_sources(packages, directory)]
    return sources


def _prepended(first: Sequence[str], environment: Mapping[str, str], name: str) -> str:
    """Return a variable's list of paths with some more in front."""
    entries = list(first)
    if environment.get(name):
        entries.append(environment[name])
    return os.pathsep.join(entries)
