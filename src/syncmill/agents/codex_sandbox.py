"""Fitting Codex's own sandbox to ours: it runs inside ours, or one of the two runs alone."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from syncmill.agents.codex_loopback import LOOPBACK_SETTINGS, can_limit_to_loopback, without_proxy
from syncmill.agents.driver import CallRequest
from syncmill.system.files import private_directory
from syncmill.system.sandbox.detect import can_nest, why_agents_cannot_confine
from syncmill.system.sandbox.policy import SandboxPolicy, temporary_variables

_READ_ONLY = "read-only"
_WORKSPACE_WRITE = "workspace-write"
_NO_SANDBOX = "danger-full-access"


@dataclass
class SandboxFit:
    """How one call of Codex is confined."""

    policy: SandboxPolicy
    """Our sandbox."""
    mode: str
    """Its own, as the value of `--sandbox`."""
    settings: list[str] = field(default_factory=list)
    """Values of `--config`."""
    folders: list[Path] = field(default_factory=list)
    """Values of `--add-dir`."""
    environment: dict[str, str] = field(default_factory=dict)
    obstacle: str | None = None
    """Why Codex could do nothing here, so that it must not be called."""


async def fit_sandboxes(
    program: Sequence[str], request: CallRequest, users_settings: Mapping[str, object], databases: Path
) -> SandboxFit:
    """Decide which sandboxes confine a call. `databases` is the folder in which a confined Codex keeps them."""
    policy = request.sandbox
    mode = _READ_ONLY if request.read_only else _WORKSPACE_WRITE
    if policy.backend is None:
        return _without_ours(request, mode)

    if can_nest(policy.backend):
        fit = SandboxFit(policy, mode)
    else:
        # Ours is the one to keep, since only it hides the user's credentials.
        fit = SandboxFit(_ours_alone(request), _NO_SANDBOX)
    # A database cannot be lent without its journal, which comes and goes beside it. Given new ones,
    # Codex would pay to work out its memories again.
    fit.settings += [f"sqlite_home={json.dumps(str(databases), ensure_ascii=False)}", "features.memories=false"]
    if fit.mode == _WORKSPACE_WRITE:
        fit.folders += _writable_folders(policy)
        await _allow_commits_and_loopback(fit, program, request, users_settings)
    return fit


def _ours_alone(request: CallRequest) -> SandboxPolicy:
    """Return our policy for a Codex whose own is off. For a call that only reads, ours then guards the workspace."""
    policy = request.sandbox
    if not request.read_only:
        return policy
    return replace(
        policy,
        writable=[path for path in policy.writable if path != request.directory],
        read_only=[*policy.read_only, request.directory],
        visible=[*policy.visible, request.directory],
    )


def _without_ours(request: CallRequest, mode: str) -> SandboxFit:
    """Leave Codex to its own sandbox, if that can start here."""
    policy = request.sandbox
    reason = why_agents_cannot_confine()
    if not policy.enabled:
        return SandboxFit(policy, _NO_SANDBOX if reason else mode)
    if reason:
        obstacle = (
            f"Codex can neither edit nor run anything here, since its own sandbox cannot start ({reason}). "
            'Set `sandbox.mode = "off"` to run it with none'
        )
        return SandboxFit(policy, mode, obstacle=obstacle)

    fit = SandboxFit(policy, mode, ["sandbox_workspace_write.exclude_slash_tmp=true"])
    fit.environment = temporary_variables(private_directory(request.scratch / "tmp"))
    if mode == _WORKSPACE_WRITE:
        fit.folders += _writable_folders(policy)
    return fit


async def _allow_commits_and_loopback(
    fit: SandboxFit, program: Sequence[str], request: CallRequest, users_settings: Mapping[str, object]
) -> None:
    """Let Codex commit and listen on a port, as the other agents can. Its own sandbox runs inside ours.

    Without ours it must not write to `.git`: it runs git outside its own, and git obeys the settings there.
    """
    repository = request.directory / ".git"
    if repository.is_dir():
        fit.folders.append(repository)
    if await can_limit_to_loopback(program, request, users_settings):
        fit.settings += LOOPBACK_SETTINGS
        fit.environment |= without_proxy(request)


def _writable_folders(policy: SandboxPolicy) -> list[Path]:
    """The folders for Codex's own sandbox to allow. A cache that holds something read-only is left out."""
    folders = list(policy.writable)
    for cache in policy.caches:
        if not any(path.is_relative_to(cache) for path in policy.read_only):
            folders.append(cache)
    return [folder for folder in folders if folder.is_dir()]
