"""The gate: the project's own commands, which a candidate must pass."""

import asyncio
import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.model import Check, all_passed
from syncmill.snapshots.workspace import Workspace
from syncmill.state.verdicts import Verdicts
from syncmill.system import commandline, files
from syncmill.system.process import find_program
from syncmill.system.tasks import in_thread
from syncmill.workspaces.workshop import SetupFailed, Workshop

_CACHED_OUTPUT_BYTES = 32 << 10


class Trial(NamedTuple):
    commit: str
    label: str
    """Names its log files."""
    show: Callable[[str], None]
    workspace: Workspace | None = None
    """The one in which the commit was made, if its lease is held."""
    own_installs: bool = False
    """Keep what the agent installed there."""
    commands: Sequence[str] = ()
    """Only these of the gate's."""
    timeout: float | None = None


class Gate:
    def __init__(self, workshop: Workshop, commands: Sequence[str], *, afresh: bool = False) -> None:
        self.commands, self._afresh = commands, afresh
        self._workshop, self._settings = workshop, workshop.project.settings.gate
        self._verdicts = Verdicts(workshop.project.database)
        # One at a time by default: two suites that want the same port or database would fail each other.
        self._turns = asyncio.Semaphore(self._settings.parallel)
        self._project_id = workshop.project.id
        self._using: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._seen: dict[str, tuple[Check, ...]] = {}

    async def check(self, trial: Trial, *, old_failure_stands: bool = False) -> tuple[Check, ...]:
        """Reuse a verdict for the same files in the same environment, or else run.

        A failure from an earlier run may have had an outside cause, so it seldom stands.
        """
        key = await in_thread(self._key, trial)
        async with self._using[trial.workspace.number] if trial.workspace else nullcontext():
            if known := self._known(key, trial, old_failure_stands):
                return known
            # While another gate runs. A trial with no workspace waits, or the pool would grow by one for each.
            failed_setup = await self._prepare(trial.workspace, trial) if trial.workspace else ()
            if self._turns.locked():
                trial.show("waiting for the gate")
            async with self._turns:
                if known := self._known(key, trial, old_failure_stands):
                    return known
                checks = self._seen[key] = failed_setup or await self._run(trial)
                if all(check.ending == "exited" and check.command in self.commands for check in checks):
                    logs = self._workshop.logs
                    self._verdicts.put(key, [(c, files.tail(logs / c.log, _CACHED_OUTPUT_BYTES)) for c in checks])
        return checks

    def _known(self, key: str, trial: Trial, old_failure_stands: bool) -> tuple[Check, ...]:
        if key not in self._seen:
            stored = None if self._afresh else self._verdicts.get(key)
            if not stored or not (old_failure_stands or all_passed([check for check, _ in stored])):
                return ()
            self._seen[key] = tuple(self._revive(*each, trial, n) for n, each in enumerate(stored, 1))
        return tuple(replace(check, cached=True) for check in self._seen[key])

    async def _prepare(self, workspace: Workspace, trial: Trial) -> tuple[Check, ...]:
        """Leave the commit's files, with nothing of an agent's beside them. Return the set-up that fails, if any."""
        try:
            await self._workshop.prepare(workspace, trial.commit, own_installs=trial.own_installs)
        except SetupFailed as failure:
            return (failure.check,)
        return ()

    async def _run(self, trial: Trial) -> tuple[Check, ...]:
        workshop, checks = self._workshop, []
        with nullcontext(trial.workspace) if trial.workspace else workshop.lease() as workspace:
            if not trial.workspace and (failed_setup := await self._prepare(workspace, trial)):
                return failed_setup
            timeout = self._timeout(trial)
            for number, command in enumerate(trial.commands or self.commands, 1):
                trial.show(f"gate: {command}")
                checks.append(await workshop.execute(command, workspace, log_name(trial.label, number), timeout))
        return tuple(checks)

    def _timeout(self, trial: Trial) -> float:
        return min(trial.timeout or self._settings.timeout_seconds, self._settings.timeout_seconds)

    def _revive(self, check: Check, output: str, trial: Trial, number: int) -> Check:
        (self._workshop.logs / log_name(trial.label, number)).write_text(output, encoding="utf-8")
        return replace(check, log=log_name(trial.label, number), cached=True)

    def _key(self, trial: Trial) -> str:
        project, commands = self._workshop.project, trial.commands or self.commands
        outside = []
        for argv in (commandline.split(command)[1] for command in commands):
            program = None if "/" in argv[0] else find_program(argv[0], project.checkout.root, os.environ)
            paths = [word for word in (program or "", *argv) if os.path.isabs(word) and os.path.isfile(word)]
            outside += [(path, os.stat(path).st_mtime_ns) for path in paths]
        tree, environment = self._workshop.store.tree(trial.commit), self._workshop.furnisher.fingerprint
        parts = (
            self._project_id,
            tree,
            tuple(commands),
            self._settings.timeout_seconds,
            environment,
            outside,
            trial.own_installs,
            project.settings.sandbox,
        )
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


def log_name(label: str, number: int) -> str:
    return f"gate-{label}-{number}.log"
