"""The gate's result on the files that a run began with, against which every candidate is judged."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import cached_property

from msgspec.structs import replace

from syncmill.gate.accepted import accepted_failures
from syncmill.gate.comparison import Comparison, compare, has_run
from syncmill.gate.gate import GateRequest, GateRunner
from syncmill.gate.history import is_slow
from syncmill.gate.layout import is_linter
from syncmill.gate.results import CommandResult, GateResult
from syncmill.gate.sources import TestSources
from syncmill.gate.tampering import moved_failures
from syncmill.model import is_reused
from syncmill.system.problem import Problem
from syncmill.system.text import count
from syncmill.workspaces.provider import SetupFailed, WorkspaceProvider
from syncmill.workspaces.workspace import Workspace


class Baseline:
    """The run of the gate on one commit, and what a second run or the user has said of its failures."""

    def __init__(self, workspaces: WorkspaceProvider, gate: GateRunner, commit: str) -> None:
        self.commit = commit
        self.result = GateResult()
        self.flaky: set[str] = set()
        """Tests that failed on the base and then passed there. They count as passing."""
        self._workspaces = workspaces
        self._gate = gate
        self._label = "base"
        self._unstable: set[str] = set()
        self._is_confirmed = False
        self._confirming = asyncio.Lock()
        self._settle: Callable[[], Awaitable[None]] | None = None
        self._settling = asyncio.Lock()

    async def measure(
        self,
        show: Callable[[str], None],
        label: str = "base",
        *,
        afresh: bool = True,
        workspace: Workspace | None = None,
    ) -> None:
        self._label = label
        request = GateRequest(self.commit, label, show, workspace, is_base=True, afresh=afresh)
        self.result = await self._gate.check(request)

    def settle_later(self, settle: Callable[[], Awaitable[None]]) -> None:
        """Say that the base is being measured in the background, and what has to happen before its result is used."""
        self._settle = settle

    @property
    def is_pending(self) -> bool:
        """True while a result from the background cannot be used yet."""
        return self._settle is not None

    async def settled(self) -> None:
        """Wait until the result can be used."""
        async with self._settling:
            if self._settle:
                await self._settle()
                self._settle = None

    async def ends_alike_again(self, names: Collection[str], show: Callable[[str], None]) -> bool:
        """True if these are all names of tests, which fail or are skipped again when only their files run."""
        tests = self.result.tests
        if any(check.timed_out for check in self.result.checks) or not tests.keys() >= set(names):
            return False
        if not names:
            return True
        only = sorted({tests[name].file for name in names})
        request = GateRequest(
            self.commit, f"{self._label}-failures", show, commands=self.test_commands, only=only, afresh=True
        )
        again = (await self._gate.check(request)).outcomes
        return all(again.get(name) == tests[name].outcome for name in names)

    @property
    def is_slow(self) -> bool:
        """True if the gate takes long enough for shortcuts to be worth while."""
        return is_slow(self._workspaces.project, self.result)

    @property
    def is_reused(self) -> bool:
        return is_reused(self.result.checks)

    async def renew(self, show: Callable[[str], None], workspace: Workspace | None) -> None:
        """Run the base if its pass was reused, since something that no key covers may have changed.

        A workspace that is held already saves setting up another.
        """
        async with self._confirming:
            if self.is_reused:
                request = GateRequest(self.commit, self._label, show, workspace, is_base=True, afresh=True)
                self.result = await self._gate.check(request)
                self.__dict__.pop("_unaccepted", None)

    def require_usable(self, consequence: str) -> None:
        """Refuse a gate that would fail every candidate. One that only fails on the base is normal."""
        for check in self.result.checks:
            if check.command not in self._gate.commands:
                raise SetupFailed(check, self._workspaces.logs)
            if check.ending == "unstartable":
                raise Problem(
                    f"the gate `{check.command}` cannot start ({check.summary}), so {consequence}",
                    "Install what it needs, or set `[workspace] setup`; a workspace has no other ignored files.",
                )
            if check.timed_out:
                raise Problem(
                    f"the gate `{check.command}` {check.summary} before any change, so {consequence}",
                    "Raise `gate.timeout_seconds`, or give this task a quicker gate with `--gate`.",
                )

    @property
    def in_words(self) -> str:
        return f"{self._outcome} (reused from an earlier run)" if self.is_reused else self._outcome

    @property
    def _outcome(self) -> str:
        tests = self.result.tests.values()
        if failed := sum(test.outcome == "failed" for test in tests):
            return f"fails {failed} of {count(len(tests), 'test')} before any change"
        if self.result.has_report and not any(map(has_run, tests)):
            return "runs no test"
        return "passes" if self.result.is_green else "fails before any change"

    @property
    def test_commands(self) -> list[str]:
        """The gate's commands, but for those that only lint."""
        reporting = {command.check.command for command in self.result.commands if command.report}
        return [command for command in self._gate.commands if command in reporting or not is_linter(command)]

    @property
    def open_failures(self) -> set[str]:
        """The tests that fail on the base and may be the task, since the user has not accepted their failure."""
        return self._unaccepted - self.flaky

    @cached_property
    def _unaccepted(self) -> set[str]:
        failures = [test for test in self.result.tests.values() if test.outcome == "failed"]
        accepted = accepted_failures(self._workspaces.project, self._gate.commands, failures)
        return {test.name for test in failures} - accepted

    def compare(self, result: GateResult, sources: TestSources | None = None) -> Comparison:
        """Compare a run with this one. Given its tests' sources, an old failure that has only moved is not new."""
        comparison = compare(self.result, result, self._unstable)
        if sources and comparison.broken:
            moved = moved_failures(self.result, result, sources)
            comparison.broken = [name for name in comparison.broken if name not in moved]
            comparison.still_failing += moved.keys()
            comparison.moved += moved.values()
        return comparison

    def may_have_unstable_names(self, result: GateResult) -> bool:
        """True if a run with the user's tests lacks some of the base's names and has others, as random names would."""
        known = self.result.tests
        found = result.tests
        has_vanished = any(test.name not in found for test in self.compare(result).missing)
        return has_vanished and any(name not in known for name in found)

    async def confirm(self, show: Callable[[str], None]) -> None:
        """Run the base a second time, unless that is done, and learn which tests are flaky or change their names."""
        async with self._confirming:
            if not self._is_confirmed:
                request = GateRequest(self.commit, f"{self._label}-again", show, is_base=True, afresh=True)
                self._learn_from(await self._gate.check(request))
                self._is_confirmed = True

    def _learn_from(self, again: GateResult) -> None:
        commands = []
        for first in self.result.commands:
            second = again.of(first.check.command)
            if second and second.report and not second.report.flaw:
                commands.append(self._merged(first, second))
            elif second and second.is_green:
                commands.append(second)
            else:
                commands.append(first)
        self.result = replace(self.result, commands=tuple(commands))

    def _merged(self, first: CommandResult, second: CommandResult) -> CommandResult:
        """Return the first run, with each test that passed the second time as passed."""
        if first.report is None:
            return first
        later = second.tests
        tests = []
        for test in first.report.tests:
            if test.name not in later:
                self._unstable.add(test.name)
            elif test.outcome == "failed" and later[test.name].outcome == "passed":
                self.flaky.add(test.name)
                test = later[test.name]
            tests.append(test)
        return replace(first, report=replace(first.report, tests=tuple(tests)))
