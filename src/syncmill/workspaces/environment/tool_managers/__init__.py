"""Letting mise and direnv load in a workspace what the user lets them load in the checkout.

Both keep their trust by path. The user's own records are only read.
"""

import os
from pathlib import Path

import msgspec

from syncmill.state.project import Project
from syncmill.system import files
from syncmill.workspaces.environment.redirect import Redirect
from syncmill.workspaces.environment.tool_managers import direnv, mise
from syncmill.workspaces.environment.tool_managers.counterparts import Counterparts
from syncmill.workspaces.workspace import Workspace

_VARIABLES_FILE = "tool-variables"
_DIRENV_STATE = ("DIRENV_DIR", "DIRENV_FILE", "DIRENV_DIFF", "DIRENV_WATCHES", "DIRENV_REQUIRED")


def lend_trust(project: Project, workspace: Workspace, redirect: Redirect) -> None:
    """Work out what is trusted in a workspace that was just reset, and forget what was trusted there before."""
    counterparts = Counterparts(project.checkout.root, workspace.directory, workspace.place, redirect)
    variables = direnv.lend(counterparts, workspace.state / "direnv")
    # mise writes there, and the sandbox lets it write to a folder of this name.
    variables |= mise.lend(counterparts, workspace.state / "environment-mise", project.settings.workspace.setup)
    saved = workspace.state / _VARIABLES_FILE
    if variables:
        files.replace(saved, msgspec.json.encode({name: os.fsencode(value) for name, value in variables.items()}))
    else:
        saved.unlink(missing_ok=True)


def trust_variables(workspace: Workspace) -> dict[str, str]:
    """Return the variables that lead the tool managers to the trust that was lent."""
    saved = workspace.state / _VARIABLES_FILE
    if not saved.exists():
        return {}
    variables = msgspec.json.decode(saved.read_bytes(), type=dict[str, bytes])
    return {name: os.fsdecode(value) for name, value in variables.items()}


def trust_signature(root: Path) -> str:
    """Return a text that changes with the user's records for a checkout and the folders above it."""
    names = []
    for folder, name in (*direnv.recorded_folders(), *mise.recorded_folders()):
        real = Path(os.path.realpath(folder))
        if real.is_relative_to(root) or root.is_relative_to(real):
            names.append(name)
    return ascii(sorted(names)) if names else ""


def is_hook_state(name: str) -> bool:
    """True for a variable in which a shell's hook notes what it has loaded.

    A hook that found one in a workspace would go back to the PATH of before the checkout, without the workspace's.
    """
    return name in _DIRENV_STATE or name.startswith("__MISE_")
