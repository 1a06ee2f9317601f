"""Making the sandbox policy for a project's commands, from the settings and from what this machine has."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import syncmill
from syncmill.config.schema import SandboxSettings
from syncmill.state.project import Project
from syncmill.system.places import config_file, state_directory
from syncmill.system.problem import Problem
from syncmill.system.sandbox.caches import package_caches
from syncmill.system.sandbox.detect import find_backend
from syncmill.system.sandbox.paths import outermost
from syncmill.system.sandbox.policy import SandboxBackend, SandboxPolicy
from syncmill.workspaces.pool import pool_root
from syncmill.workspaces.workspace import Workspace


def usable_backend(settings: SandboxSettings) -> SandboxBackend | None:
    """Return the backend that a run would use. Refuse if the settings require one and there is none."""
    if settings.mode == "off":
        return None
    found = find_backend()
    if not isinstance(found, Problem):
        return found
    if settings.mode == "require":
        raise Problem(f"`sandbox.mode` is `require`, and {found.cause}", found.hint)
    return None


def sandbox_notice(settings: SandboxSettings) -> str | None:
    """Return a notice for the user if a run has to do without the sandbox that it would have."""
    if settings.mode == "off" or usable_backend(settings):
        return None
    reason = find_backend()
    assert isinstance(reason, Problem)
    return (
        f"no sandbox, since {reason.cause}. Agents other than Codex get no shell; set-up commands, the gate and your "
        f"own agents can write anywhere. {reason.hint}"
    )


def describe_sandbox(settings: SandboxSettings) -> str:
    """Return the path of the sandbox's program, or else `off` or `none`."""
    if settings.mode == "off":
        return "off"
    backend = usable_backend(settings)
    return backend.program if backend else "none"


def project_policy(project: Project) -> SandboxPolicy:
    """Make the part of the policy that all of a project's workspaces share."""
    settings = project.settings.sandbox
    if settings.mode == "off":
        return SandboxPolicy()
    backend = usable_backend(settings)
    # From our own environment: a command's variables may come from the repository.
    caches, variables = package_caches(os.environ)
    our_folders = (state_directory(), os.path.dirname(config_file()), sys.prefix, sys.base_prefix, syncmill.__path__[0])
    read_only = [project.checkout.root, project.checkout.common_dir, pool_root(project)]
    read_only += [Path(folder).resolve() for folder in our_folders]
    return SandboxPolicy(
        enabled=True, backend=backend, caches=caches, read_only=read_only, variables=variables if backend else {}
    )


def workspace_policy(
    shared: SandboxPolicy, settings: SandboxSettings, workspace: Workspace, agent: str = ""
) -> SandboxPolicy:
    """Complete a project's policy for one workspace, and for the agent that works there, if any."""
    if not shared.enabled:
        return shared
    allowed = [Path(name).expanduser() for name in (*settings.writable, *settings.agents.get(agent, ()))]
    writable = [
        *outermost(path for path in allowed if path.exists()),
        *workspace.state.glob("environment-*"),
        workspace.directory,
    ]
    return replace(shared, writable=writable, scratch=workspace.state / "sandbox")
