"""Handing out workspaces that are ready to work in, and running the project's commands in them."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.jobs import Job
from syncmill.model import Candidate, Check
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.system import commandline, debug, files, process
from syncmill.system.problem import Problem
from syncmill.system.regex import regex
from syncmill.system.sandbox.clues import find_clues
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.system.secrets import mask
from syncmill.system.tasks import in_thread
from syncmill.system.text import one_line, path_name, without_colors
from syncmill.trust.approval import keys_for_workspaces, require_approval
from syncmill.workspaces.dependencies.dependencies import Dependencies, Stamp, Wanted
from syncmill.workspaces.dependencies.installs import InstallSorter
from syncmill.workspaces.dependencies.lineage import Lineage
from syncmill.workspaces.dependencies.saved_installs import save_installs
from syncmill.workspaces.git.template import Template
from syncmill.workspaces.pool import Pool
from syncmill.workspaces.sandbox.hiding import Hiding
from syncmill.workspaces.sandbox.policy import project_policy, workspace_policy
from syncmill.workspaces.strangers import hand_over
from syncmill.workspaces.workspace import Workspace

_TOOL_IS_MISSING = regex(
    r"python[\d.]*: No module named (?:pytest|ruff|mypy|tox|nox|coverage|flake8|pylint|black|nose2?)$"
    r"|^make(?:\[\d+\])?: \*\*\* (?:.* Error 127$|No rule to make target '[\w-]+'\. )|^error: Failed to spawn: "
    r"|^npm (?:error|ERR!) Missing script"
    # Poetry; Yarn 1 and pnpm; pnpm; later Yarns.
    r"|^Command not found: \S+$|^(?:error|\W*ERR_PNPM_\w+\W*) Command \"[^\"]+\" not found"
    r"|^\W*ERR_PNPM_NO_SCRIPT\b|^Usage Error: Couldn't find (?:a script named|the node_modules state file)",
    re.MULTILINE,
)
_SHELL_COULD_NOT_RUN = (126, 127)
_PUT_BACK_MAX = 100
_LAST_LINE_MAX = 10_000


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
        require_approval(project, keys_for_workspaces(project, gate))
        run = project.run_store.get(run_id)
        self._strangers_run = run_id if run and run.review and run.review.change.is_strangers else None
        if self._strangers_run:
            project = copy(project)
            project.lends_ignored_files = False
        self.project = project
        self.store = store
        self.trees = Trees(store)
        self.logs = files.private_directory(project.logs(run_id))
        self.lineage = Lineage(project, self.trees, run_id)
        self._pool = Pool(project, store)
        # The user's staged work is no part of a commit that they named as the base.
        is_on_named_base = run is not None and head is not None and head == run.request.base_commit
        # Both mostly wait for git.
        with ThreadPoolExecutor(1) as thread:
            template = thread.submit(Template, store, head, with_staged=not is_on_named_base)
            self.dependencies = Dependencies(project, gate, self._strangers_run)
        self.template = template.result()
        self._job = job
        self._setups = 0
        self.notify: Callable[[str], None] | None = None
        """Tells the user what was hidden from a command that failed. Without it, each failure's summary does."""
        self._told: set[tuple[str, ...]] = set()

    @cached_property
    def sandbox(self) -> SandboxPolicy:
        """The part of the sandbox policy that all workspaces share."""
        policy = project_policy(self.project, self.dependencies.caches)
        policy = self._hiding.for_all(policy) if policy.enabled else self._hiding.with_sandbox_off()
        return dataclasses.replace(policy, runs_strangers_code=True) if self._strangers_run else policy

    @cached_property
    def _hiding(self) -> Hiding:
        return Hiding(self.project)

    def sandbox_for(self, workspace: Workspace, agent: Agent) -> SandboxPolicy:
        """Return the sandbox policy for an agent in a workspace."""
        if not (self.sandbox.enabled or self.sandbox.withheld):
            return self.sandbox
        name = agent.name if self._hiding.has_allowances(agent) else ""
        return workspace_policy(
            self._hiding.for_agent(self.sandbox, agent), self.project.settings.sandbox, workspace, name
        )

    def sandbox_for_commands(self, workspace: Workspace, *, is_setup: bool = False) -> SandboxPolicy:
        """Return the sandbox policy for the gate in a workspace, or for the set-up."""
        if not self.sandbox.enabled:
            return self._hiding.for_setup(self.sandbox) if is_setup and self.sandbox.withheld else self.sandbox
        policy = self._hiding.for_setup(self.sandbox) if is_setup else self._hiding.for_gate(self.sandbox)
        return workspace_policy(policy, self.project.settings.sandbox, workspace)

    @contextmanager
    def lease(self, preferred: int | None = None) -> Iterator[Workspace]:
        """Hold a workspace of the pool while the context lasts: the preferred one, if it is free."""
        workspace = self._pool.lease(preferred)
        with workspace.lock:
            yield workspace

    async def prepare(
        self, workspace: Workspace, commit: str, *, installs: Sequence[str] | None = None, committed: str | None = None
    ) -> None:
        """Reset a workspace to a commit, and bring its dependencies up to date.

        Git there shows the files as uncommitted work on the user's branch, or else on top of those of `committed`.
        The dependencies get these saved `installs`, or else those of the candidate that the commit is.
        """
        if installs is None:
            installs = self.lineage.installs(commit)
        if caches := self.dependencies.caches:
            await in_thread(caches.refresh, self.sandbox.hidden, self.sandbox.read_only, workspace.directory)
        hand_over(workspace, self._strangers_run)
        wanted = Wanted(self.trees, commit, self.template.fingerprint)
        if not await in_thread(self._reset, workspace, wanted, committed):
            await self._make_dependencies(workspace, wanted, committed)
        if installs:
            await in_thread(self.dependencies.lay, workspace, [self.logs.parent / name for name in installs])
        await in_thread(self.dependencies.fit_toolchains, workspace)
        self.dependencies.begin_work(workspace)

    def _reset(self, workspace: Workspace, wanted: Wanted, committed: str | None) -> bool:
        """Reset a workspace, and say whether its dependencies are current. If they are not, they are gone."""
        dependencies = self.dependencies
        stamp = dependencies.stamp(workspace)
        is_current = dependencies.restore(workspace, stamp, wanted)
        if is_current:
            workspace.reset(wanted.commit, self.template, committed)
            is_current = dependencies.survived_reset(workspace, stamp)
        if is_current:
            dependencies.copy_included(workspace)
        else:
            dependencies.strip(workspace, stamp)
            workspace.reset(wanted.commit, self.template, committed)
        dependencies.clear_cargo_targets(workspace, stamp if is_current else Stamp(targets=stamp.targets))
        return is_current

    async def _make_dependencies(self, workspace: Workspace, wanted: Wanted, committed: str | None) -> None:
        """Copy the dependencies into a workspace that has none, or run the set-up there."""
        dependencies = self.dependencies
        displaced = await in_thread(dependencies.copy_dependencies, workspace)
        await in_thread(dependencies.copy_included, workspace)
        watch = await in_thread(dependencies.watch_setup, workspace, wanted) if dependencies.setup else None
        if watch:
            await in_thread(dependencies.fit_toolchains, workspace)
        failed = await self._run_setup(workspace)
        await in_thread(partial(dependencies.record, workspace, wanted, displaced, watch, is_whole=not failed))
        if watch:
            await in_thread(self._reset_after_setup, workspace, wanted.commit, committed)
        if failed:
            raise SetupFailed(failed, self.logs)

    async def _run_setup(self, workspace: Workspace) -> Check | None:
        """Run the set-up commands, and return the first that fails."""
        for command in self.dependencies.setup:
            self._setups += 1
            timeout = self.project.settings.workspace.setup_timeout_seconds
            check = await self.execute(command, workspace, f"setup-{self._setups}.log", timeout, is_setup=True)
            if not check.passed:
                return check
        return None

    def _reset_after_setup(self, workspace: Workspace, commit: str, committed: str | None) -> None:
        """Undo what the set-up did to tracked files, which is no part of anyone's work."""
        # To git, a file whose access time was set looks changed. Written anew, it would be newer than its build.
        workspace.git(workspace.index).attempt("update-index", "-q", "--refresh")
        workspace.reset(commit, self.template, committed)
        self.dependencies.copy_included(workspace)

    def keep_installs(self, workspace: Workspace, candidate: Candidate) -> Candidate:
        """Return a candidate that was just captured, with what its agent did to the dependencies.

        What the candidate declares or has regenerated is saved among the run's logs. The next reset undoes the rest.
        """
        stamp = self.dependencies.stamp(workspace)
        rebuilds = bool(stamp.sources and stamp.sources.builds_from(candidate.files))
        candidate = replace(candidate, installs=(), generated=(), put_back=(), changes_build=rebuilds)
        if start := self.lineage.start:
            with debug.ignoring("reading what an agent installed", OSError):
                candidate = self._with_installs(workspace, stamp, candidate, start.installed_for)
        return candidate

    def _with_installs(self, workspace: Workspace, stamp: Stamp, candidate: Candidate, base: str) -> Candidate:
        # A project's first dependency comes with a folder that the user does not have.
        manifests = [path for path in candidate.files if os.path.basename(path) == "package.json"]
        new_folders = [os.path.join(os.path.dirname(path), "node_modules") for path in manifests]
        new_folders += [name for name in workspace.marked("dependencies") if name.endswith("node_modules")]
        changes = self.dependencies.changes(workspace, stamp, new_folders) if stamp.key else {}
        if not changes:
            return candidate
        installs = InstallSorter(self.store, self.trees, base, candidate.commit, changes).sort()
        put_back = tuple(map(path_name, sorted(installs.put_back)[:_PUT_BACK_MAX]))
        candidate = replace(candidate, generated=tuple(installs.generated), put_back=put_back)
        if self.dependencies.setup or not installs.kept:
            return candidate
        saved = self.logs / "installs" / f"{candidate.number}-{os.urandom(4).hex()}"
        save_installs(installs.kept, partial(self.dependencies.locate, workspace), workspace.directory, saved)
        return replace(candidate, installs=(str(saved.relative_to(self.logs.parent)),))

    def locks(self, workspace: Workspace) -> list[int]:
        """Return the descriptors of the locks that a command in this workspace must keep held."""
        return [self._job.lock.descriptor, workspace.lock.descriptor]

    def environment(self, workspace: Workspace, variables: dict[str, str] | None = None) -> dict[str, str]:
        """Return the environment for a command in a workspace, given the command's own variables."""
        environment = self.dependencies.environment(workspace, variables or {})
        if caches := self.dependencies.caches:
            environment = caches.lead_here(environment, own=variables or ())
        return self.sandbox.variables | environment | {self._job.mark: "1"}

    async def execute(
        self,
        command: str,
        workspace: Workspace,
        log_name: str,
        timeout: float,
        instrument: Instrument | None = None,
        *,
        is_setup: bool = False,
        is_isolated: bool = False,
        tells: bool = True,
    ) -> Check:
        """Run one of the project's commands in a workspace, with its output in a log file."""
        variables, argv = commandline.split(command)
        sandbox = self.sandbox_for_commands(workspace, is_setup=is_setup).showing(variables=list(variables))
        if is_isolated:
            sandbox = sandbox.isolated()
        environment = sandbox.without_secrets(self.environment(workspace, variables))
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
        summary = _summary(outcome, limits, output, self.dependencies.secrets)
        passed = outcome.ending == "exited" and outcome.exit_code == 0
        if not passed:
            summary = self.explained(summary, sandbox, command, output, tells=tells)
        check = partial(Check, command, passed, summary, outcome.seconds, log_name, exit_code=outcome.exit_code)
        if outcome.ending == "unstartable" or _could_not_start(outcome.exit_code, output):
            return check("unstartable")
        if outcome.ending != "exited":
            return check("cut_short", timed_out=outcome.ending == "timeout")
        return check(failing=() if passed else None)

    def explained(self, summary: str, sandbox: SandboxPolicy, command: str, output: str, *, tells: bool) -> str:
        """Add to a failure's summary what points to the sandbox. If it `tells`, the user hears what was hidden."""
        summary = mask(summary, self.dependencies.secrets)
        if sandbox.refused_a_write(output):
            summary = f"the sandbox refused a write, see `--writable`; {summary}"
        clues = find_clues(sandbox, f"{command}\n{output}")
        if self.notify is None:
            return f"{clues.likely_in_words}; {summary}" if clues.likely else summary
        # Each set of clues is told once. What nothing points to is told only for the first failure.
        likely = tuple(clues.likely)
        if tells and clues.in_words and likely not in self._told:
            self._told |= {likely, ()}
            self.notify(f"`{one_line(command, 80)}` failed, and {clues.in_words}")
        return summary


def _summary(outcome: process.Outcome, limits: process.Limits, output: str, secrets: set[str]) -> str:
    """Say in one line how a command ended, with no secret in it."""
    match outcome.ending:
        case "unstartable":
            return outcome.error
        case "timeout":
            return f"timed out after {limits.total_seconds:g} s"
        case "overflow":
            return f"printed more than {limits.output_bytes:,} bytes"
    last_line = output.rstrip().rpartition("\n")[2]
    last_words = one_line(mask(last_line[:_LAST_LINE_MAX], secrets).strip("= "), 120)
    return f"exit {outcome.exit_code}: {last_words}".removesuffix(": ")


def _could_not_start(exit_code: int | None, output: str) -> bool:
    """True if the command itself started, but the tool that it wraps did not."""
    if exit_code in _SHELL_COULD_NOT_RUN:
        return True
    return bool(exit_code and len(output) < 2000 and _TOOL_IS_MISSING.search(output))
