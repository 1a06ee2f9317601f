"""The variables for a command in a workspace: the user's own, leading there wherever they led to the checkout."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.agents.catalogue import agent_variables
from syncmill.system.git import unrouted_environment
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.inventory import SITE_PACKAGES, Inventory, frozen_sources, is_virtual_environment
from syncmill.workspaces.dependencies.relocate import Moves
from syncmill.workspaces.environment.ports import port_range
from syncmill.workspaces.environment.redirect import Redirect
from syncmill.workspaces.environment.tool_managers import is_hook_state, trust_variables
from syncmill.workspaces.workspace import Workspace

_PYTHONPATH = str(Path(__file__).with_name("pythonpath"))
_DROPPED = ("_", "OLDPWD", "SYNCMILL_REPO_ROOT", "CARGO_TARGET_DIR")
# These say where the user's settings, logins and records are, wherever the command runs.
_STEERING = regex(r"HOME|(SYNCMILL|AGENT_SYNC|XDG)_\w+|GIT_CONFIG_(GLOBAL|SYSTEM)")
# Places that are written to, and so are never the user's.
_WRITTEN = regex(
    r"VIRTUAL_ENV|UV_PROJECT_ENVIRONMENT|GOWORK|GOBIN|COVERAGE_FILE"
    r"|(\w+_)?(OUT|OUTPUT|BUILD|DIST|TARGET|TMP|TEMP|LOGS?|REPORTS?)(_?(DIR|PATH|FILE|ROOT|FOLDER))?"
)
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "MYPYPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "CLASSPATH")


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
    redirect = Redirect(moves)
    environment = _redirected(unrouted_environment(), redirect) | trust_variables(workspace)
    environment |= _redirected(variables, redirect)
    environment = inventory.with_toolchain_variables(environment, moves)

    own = _own_virtual_environment(directory)
    if own:
        environment["VIRTUAL_ENV"] = str(own)

    sources = [moves(str(path)) for path in inventory.frozen]
    if installed_into is not None:
        prefixes = [own, *installed_into] if own else installed_into
        sources += _frozen_by_setup(prefixes, directory)

    ports = port_range(directory)
    return environment | {
        "PATH": _with_own_tools_first(directory, own, environment.get("PATH", os.defpath)),
        "PWD": str(directory),
        "SYNCMILL_PORT": str(ports[0]),
        "SYNCMILL_PORT_LAST": str(ports[-1]),
        "PYTHONPATH": _prepended([_PYTHONPATH, *sources], environment, "PYTHONPATH"),
        "SYNCMILL_WORKSPACE_DIR": str(directory),
        "SYNCMILL_CHECKOUT_DIRS": "\n".join(map(str, inventory.checkouts)),
        # If `.git` is deleted, git must not find a repository further up, such as one of dotfiles.
        "GIT_CEILING_DIRECTORIES": _prepended([str(directory.parent)], environment, "GIT_CEILING_DIRECTORIES"),
    }


def _redirected(variables: Mapping[str, str], redirect: Redirect) -> dict[str, str]:
    """Return the variables that a workspace gets, leading there."""
    for_agents = agent_variables(variables)
    environment = {}
    for name, value in variables.items():
        if name in _DROPPED or is_hook_state(name):
            continue
        if _STEERING.fullmatch(name) or name in for_agents:
            environment[name] = value
        elif name in _SEARCH_PATHS:
            environment[name] = _redirected_search_path(value, redirect, for_programs=name == "PATH")
        else:
            environment[name] = redirect(value, always=bool(_WRITTEN.fullmatch(name)))
    return environment


def _redirected_search_path(value: str, redirect: Redirect, *, for_programs: bool) -> str:
    """Return a list of folders with the workspace's in front of each of the user's that is still needed."""
    entries = []
    for entry in value.split(os.pathsep):
        located = redirect.locate(entry) if os.path.isabs(entry) else None
        if located is None:
            entries.append(entry)
            continue
        entries.append(str(redirect.moved(located)))
        if redirect.lacks(located) or (for_programs and redirect.lacks_a_program_in(located)):
            entries.append(entry)
    return os.pathsep.join(dict.fromkeys(entries))


def _own_virtual_environment(directory: Path) -> Path | None:
    for name in (".venv", "venv"):
        if is_virtual_environment(directory / name):
            return directory / name
    return None


def _with_own_tools_first(directory: Path, own: Path | None, search_path: str) -> str:
    """Return a PATH with the workspace's own tools first."""
    tools = [directory / "node_modules/.bin"]
    if own:
        tools.insert(0, own / "bin")
    entries = [str(folder) for folder in tools if folder.is_dir()]
    return os.pathsep.join(dict.fromkeys([*entries, *search_path.split(os.pathsep)]))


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
