"""Handing out workspaces that are ready to work in, and running the project's commands in them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from syncmill.jobs import Job
from syncmill.model import Check
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.system import commandline, files, process
from syncmill.system.problem import Problem
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.system.tasks import in_thread
from syncmill.system.text import one_line, without_colors
from syncmill.workspaces.dependencies import Dependencies
from syncmill.workspaces.pool import Pool
from syncmill.workspaces.sandbox_policy import project_policy, workspace_policy
from syncmill.workspaces.template import Template
from syncmill.workspaces.workspace import Workspace

_TOOL_IS_MISSING = re.compile(
    r"python[\d.]*: No module named (?:pytest|ruff|mypy|tox|nox|coverage|flake8|pylint|black|nose2?)$"
    r"|^make(?:\[\d+\])?: \*\*\* (?:.* Error 127$|No rule to make target '[\w-]+'\. )|^error: Failed to spawn: "
    r"|^npm (?:error|ERR!) Missing script",
    re.MULTILINE,
)
_SHELL_COULD_NOT_RUN = (126, 127)


class Instrument(Protocol):
    """Something that observes a command through its environment, and has it write to a folder."""

    @property
    def folder(self) -> Path: ...

    def environment(self, environment: Mapping[str, str]) -> dict[str, str]: ...


class SetupFailed(Problem):
    """A set-up command failed, so the workspace is not ready to work in."""

    def __init__(self, check: Check, logs: Path) -> None:
        super().__init__(
            f"the set-up command `{check.command}` failed ({check.summary})", f"Its output is in {logs / check.log}"
        )
        self.check = check


class WorkspaceProvider:
    """Gives one run its workspaces, each at a commit and with the project's dependencies."""

    def __init__(
        self, project: Project, store: Store, run_id: str, head: str | None, gate: Sequence[str], job: Job
    ) -> None:
        self.project = project
        self.store = store
        self.trees = Trees(store)
        self.logs = files.private_directory(project.logs(run_id))
        self.dependencies = Dependencies(project, gate)
        self._pool = Pool(project, store)
        self.template = Template(store, head)
        self._job = job
        self._setups = 0

    @cached_property
    def sandbox(self) -> SandboxPolicy:
        """The part of the sandbox policy that all workspaces share."""
        return project_policy(self.project)

    def sandbox_for(self, workspace: Workspace, agent: str = "") -> SandboxPolicy:
        """Return the sandbox policy for an agent in a workspace, or for the project's commands there."""
        return workspace_policy(self.sandbox, self.project.settings.sandbox, workspace, agent)

    @contextmanager
    def lease(self, preferred: int | None = None, directory: Path | None = None) -> Iterator[Workspace]:
        """Hold a workspace of the pool while the context lasts: the preferred one, if it is free.

        That one lies at `directory`, if a conversation that began there is to go on.
        """
        workspace = self._pool.lease(preferred, directory)
        with workspace.lock:
            yield workspace

    async def prepare(
        self, workspace: Workspace, commit: str, *, own_installs: bool = False, committed: str | None = None
    ) -> None:
        """Reset a workspace to a commit, and bring its dependencies up to date.

        Git there shows the files as uncommitted work on the user's branch, or else on top of those of `committed`.
        """
        if await in_thread(self._reset, workspace, commit, own_installs, committed):
            return
        for command in self.dependencies.setup:
            self._setups += 1
            timeout = self.project.settings.workspace.setup_timeout_seconds
            check = await self.execute(command, workspace, f"setup-{self._setups}.log", timeout)
            if not check.passed:
                raise SetupFailed(check, self.logs)
        await in_thread(self.dependencies.record, workspace)
        if self.dependencies.setup:  # it may have rewritten a tracked file, which is no part of anyone's work
            await in_thread(workspace.reset, commit, self.template, committed)
            await in_thread(self.dependencies.copy_included, workspace)

    def _reset(self, workspace: Workspace, commit: str, own_installs: bool, committed: str | None) -> bool:
        """Reset a workspace, and say whether its dependencies are current.

        If they are not, they are left to be set up and recorded.
        """
        workspace.reset(commit, self.template, committed)
        current = self.dependencies.is_current(workspace, own_installs=own_installs)
        if not current:
            if self.dependencies.strip(workspace):
                workspace.reset(commit, self.template, committed)
            self.dependencies.copy_dependencies(workspace)
        self.dependencies.copy_included(workspace)
        return current

    def locks(self, workspace: Workspace) -> list[int]:
        """Return the descriptors of the locks that a command in this workspace must keep held."""
        return [self._job.lock.descriptor, workspace.lock.descriptor]

    def environment(self, workspace: Workspace, variables: dict[str, str] | None = None) -> dict[str, str]:
        """Return the environment for a command in a workspace, given the command's own variables."""
        environment = self.dependencies.environment(workspace, variables or {})
        return self.sandbox.variables | environment | {self._job.mark: "1"}

    async def execute(
        self,
        command: str,
        workspace: Workspace,
        log_name: str,
        timeout: float,
        instrument: Instrument | None = None,
    ) -> Check:
        """Run one of the project's commands in a workspace, with its output in a log file."""
        variables, argv = commandline.split(command)
        environment = self.environment(workspace, variables)
        sandbox = self.sandbox_for(workspace)
        if instrument:
            environment = instrument.environment(environment)
            sandbox = sandbox.widened(instrument.folder, homes=())
        moves = self.dependencies.moves(workspace)
        limits = process.Limits(timeout)
        log = self.logs / log_name
        log.write_bytes(b"")
        outcome = await sandbox.run(
            process.Command([*map(moves, argv)], workspace.directory, environment, locks=self.locks(workspace)),
            limits,
            log,
        )
        output = without_colors(files.tail(log, limits.output_bytes))
        summary = _summary(outcome, limits, output)
        if outcome.exit_code and self.sandbox.refused_a_write(output):
            summary = f"the sandbox refused a write, see `--writable`; {summary}"
        passed = outcome.ending == "exited" and outcome.exit_code == 0
        check = partial(Check, command, passed, summary, outcome.seconds, log_name, exit_code=outcome.exit_code)
        if outcome.ending == "unstartable" or _could_not_start(outcome.exit_code, output):
            return check("unstartable")
        if outcome.ending != "exited":
            return check("cut_short", timed_out=outcome.ending == "timeout")
        return check(failing=() if passed else None)


def _summary(outcome: process.Outcome, limits: process.Limits, output: str) -> str:
    """Say in one line how a command ended."""
    match outcome.ending:
        case "unstartable":
            return outcome.error
        case "timeout":
            return f"timed out after {limits.total_seconds:g} s"
        case "overflow":
            return f"printed more than {limits.output_bytes:,} bytes"
    last_line = output.rstrip().rpartition("\n")[2]
    last_words = one_line(last_line.strip("= "), 120)
    return f"exit {outcome.exit_code}: {last_words}".removesuffix(": ")


def _could_not_start(exit_code: int | None, output: str) -> bool:
    """True if the command itself started, but the tool that it wraps did not."""
    if exit_code in _SHELL_COULD_NOT_RUN:
        return True
    return bool(exit_code and len(output) < 2000 and _TOOL_IS_MISSING.search(output))
