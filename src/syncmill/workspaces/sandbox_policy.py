"""What the settings and this machine mean for the commands of a run."""

import os
import sys
from pathlib import Path

import syncmill
from syncmill.config.schema import SandboxSettings
from syncmill.state.project import Project
from syncmill.system.places import config_file, state_directory
from syncmill.system.problem import Problem
from syncmill.system.sandbox.bounds import Bounds, outermost, package_caches
from syncmill.system.sandbox.sandbox import Confinement, Sandbox, find_sandbox
from syncmill.workspaces.pool import pool_root
from syncmill.workspaces.workspace import Workspace

_REFUSED_WRITE = "Operation not permitted" if sys.platform == "darwin" else "ead-only file system"


def usable_sandbox(settings: SandboxSettings) -> Sandbox | None:
    found = None if settings.mode == "off" else find_sandbox()
    if isinstance(found, Problem) and settings.mode == "require":
        raise Problem(f"`sandbox.mode` is `require`, and {found.cause}", found.hint)
    return found if isinstance(found, Sandbox) else None


def sandbox_notice(settings: SandboxSettings) -> str | None:
    """If the run has to do without the sandbox that it would have."""
    if usable_sandbox(settings) or settings.mode == "off" or not isinstance(lack := find_sandbox(), Problem):
        return None
    return (
        f"no sandbox, since {lack.cause}. Agents other than Codex get no shell; set-up commands, the gate and your "
        f"own agents can write anywhere. {lack.hint}"
    )


def describe_sandbox(settings: SandboxSettings) -> str:
    sandbox = usable_sandbox(settings)
    return sandbox.program if sandbox else "off" if settings.mode == "off" else "none"


class Confiner:
    def __init__(self, project: Project) -> None:
        self._settings, checkout = project.settings.sandbox, project.checkout
        self.sandbox = usable_sandbox(self._settings)
        self.is_lacking = not self.sandbox and self._settings.mode != "off"
        # From our own environment: a command's variables may come from the repository.
        self._caches, variables = ([], {}) if self._settings.mode == "off" else package_caches(os.environ)
        self.variables = variables if self.sandbox else {}
        ours = (state_directory(), os.path.dirname(config_file()), sys.prefix, sys.base_prefix, syncmill.__path__[0])
        self._spared = [
            checkout.root,
            checkout.common_dir,
            pool_root(project),
            *(Path(path).resolve() for path in ours),
        ]

    def of(self, workspace: Workspace, agent: str = "") -> Confinement:
        if self._settings.mode == "off":
            return Confinement()
        allowed = (*self._settings.writable, *self._settings.agents.get(agent, ()))
        own = [
            *outermost(path for name in allowed if (path := Path(name).expanduser()).exists()),
            *workspace.state.glob("environment-*"),
            workspace.directory,
        ]
        return Confinement(self.sandbox, Bounds(own, self._caches, self._spared, workspace.state / "sandbox"))

    def refused_a_write(self, output: str) -> bool:
        return self.sandbox is not None and _REFUSED_WRITE in output
