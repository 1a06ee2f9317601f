"""Making the sandbox policy for a project's commands, from the settings and from what this machine has."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import syncmill
from syncmill.config.schema import SandboxSettings, Settings
from syncmill.state.project import Project
from syncmill.system.places import config_file, state_directory
from syncmill.system.problem import Problem
from syncmill.system.sandbox.caches.project import ProjectCaches
from syncmill.system.sandbox.detect import backend_name, find_backend
from syncmill.system.sandbox.paths import outermost, within
from syncmill.system.sandbox.policy import SandboxBackend, SandboxPolicy
from syncmill.workspaces.included.included import included_leads_to_checkout
from syncmill.workspaces.location import places_root, pool_root
from syncmill.workspaces.sandbox.unconfined import require_sandbox_or_consent
from syncmill.workspaces.workspace import Workspace

_TMP_SIBLINGS_MAX = 200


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
        f"no sandbox, since {reason.cause}. Agents get no shell, but for Codex where its own sandbox works; "
        f"set-up commands, the gate and your own agents can write anywhere. {reason.hint}"
    )


def describe_sandbox(settings: SandboxSettings) -> str:
    """Return the path of the sandbox's program, or else `landlock`, `off` or `none`."""
    if settings.mode == "off":
        return "off"
    backend = usable_backend(settings)
    return backend_name(backend) if backend else "none"


def require_enforceable(settings: Settings) -> None:
    """Refuse to run a gate that is to have no network where nothing can take that away."""
    if settings.gate.network or usable_backend(settings.sandbox):
        return
    if settings.sandbox.mode == "off":
        raise Problem("`gate.network` is `false`, which needs the sandbox, and that is off", "Change one of the two.")
    reason = find_backend()
    assert isinstance(reason, Problem)
    raise Problem(f"`gate.network` is `false`, which needs the sandbox, and {reason.cause}", reason.hint)


def project_policy(project: Project, caches: ProjectCaches | None = None) -> SandboxPolicy:
    """Make the part of the policy that all of a project's workspaces share. With no `caches`, none is writable."""
    settings = project.settings.sandbox
    if settings.mode == "off":
        return SandboxPolicy()
    require_sandbox_or_consent(settings)
    backend = usable_backend(settings)
    our_folders = (state_directory(), os.path.dirname(config_file()), sys.prefix, sys.base_prefix, syncmill.__path__[0])
    our_paths = [pool_root(project), places_root(project), *(Path(folder).resolve() for folder in our_folders)]
    read_only = [project.checkout.root, project.checkout.common_dir, *our_paths]
    read_only += _siblings_in_tmp(project.checkout.root)
    policy = SandboxPolicy(enabled=True, backend=backend, read_only=read_only)
    if caches is None:
        return policy
    return replace(
        policy,
        caches=caches.writable,
        cache_covers=caches.covers,
        visible=[caches.root],
        covered=project.checkout.root if _can_cover(project, [*our_paths, *caches.originals]) else None,
    )


def _siblings_in_tmp(checkout: Path) -> list[Path]:
    """List the folders beside a checkout that lies directly in /tmp, which a private /tmp would hide.

    One that only its owner may enter is taken for a program's own, such as the one with ssh-agent's socket.
    """
    if checkout.parent != Path("/tmp"):
        return []
    with os.scandir(checkout.parent) as entries:
        folders = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
    shared = [Path(entry) for entry in folders if _is_open_folder_of_ours(entry)]
    return sorted(shared)[:_TMP_SIBLINGS_MAX]


def _is_open_folder_of_ours(entry: os.DirEntry[str]) -> bool:
    with suppress(FileNotFoundError):
        status = entry.stat(follow_symlinks=False)
        return status.st_uid == os.getuid() and bool(status.st_mode & 0o055)
    return False


def _can_cover(project: Project, needed: Sequence[Path]) -> bool:
    """True if a workspace can be mounted over the checkout without hiding anything that a command needs.

    That way a path that nothing could rewrite, such as one in a script or a sibling's link, leads to the candidate too.
    """
    root = project.checkout.root
    borrows_objects = (project.directory / "store.git/objects/info/alternates").exists()
    return not (borrows_objects or any(path.is_relative_to(root) for path in (*needed, Path.home().resolve())))


def _has_interpreter_in(folder: Path, workspace: Workspace) -> bool:
    """True if one of a workspace's virtual environments was made from a Python that is installed in a folder."""
    environments = [workspace.directory / ".venv", workspace.directory / "venv", *workspace.state.glob("environment-*")]
    return any((environment / "bin/python").resolve().is_relative_to(folder) for environment in environments)


def workspace_policy(
    shared: SandboxPolicy, settings: SandboxSettings, workspace: Workspace, agent: str | None = None
) -> SandboxPolicy:
    """Complete a project's policy for one workspace, and for the agent that works there, if any.

    An `agent` with an empty name is one to which the user has allowed nothing of its own.
    """
    if not shared.enabled:
        return shared
    allowed = [Path(name).expanduser() for name in (*settings.writable, *settings.agents.get(agent or "", ()))]
    writable = [
        *outermost(path for path in allowed if path.exists()),
        *workspace.state.glob("environment-*"),
        workspace.directory,
    ]
    covered = shared.covered
    # An agent's own settings or login may be links into the checkout, as with dotfiles.
    if covered and (
        agent is not None
        or _has_interpreter_in(covered, workspace)
        or any(within(path, [covered]) for path in writable)
    ):
        covered = None
    if covered and included_leads_to_checkout(workspace):
        covered = None
    visible = [*shared.visible, *workspace.folders]
    return replace(shared, writable=writable, visible=visible, scratch=workspace.state / "sandbox", covered=covered)
