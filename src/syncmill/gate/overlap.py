"""Running a slow gate beside others, in a sandbox where it cannot disturb them.

Such an *isolated* run has its own network, and shares no service and no folder of the user's. It may lack something
that the tests need, so only a result with no bad news is believed, and good news only if the base does not get it in
isolation too. Any other is run again in the usual way, alone.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext

from syncmill.gate.comparison import compare
from syncmill.gate.history import GateHistory, is_slow, without_numbers
from syncmill.gate.layout import is_linter
from syncmill.gate.results import GateResult, TestResult
from syncmill.gate.turns import Turns
from syncmill.system.sandbox.bubblewrap import Bubblewrap
from syncmill.workspaces.provider import WorkspaceProvider

# With the gate that has the turn, three run at once. Each more would need a workspace and the memory of a build.
_ISOLATED_MAX = 2
# A test that waits for a server which it cannot reach must not hold the run up until the gate's own timeout.
_SLOWDOWN_MAX = 4
_SLACK_SECONDS = 20
_POLL_SECONDS = 0.05


class Overlap:
    """Decides when one run's gates may overlap, and whether a result that was got that way can be believed."""

    def __init__(self, workspaces: WorkspaceProvider, commands: Sequence[str]) -> None:
        self._workspaces = workspaces
        self._history = GateHistory(workspaces.project, commands)
        self._places = Turns(workspaces.project.directory, _ISOLATED_MAX, name="isolated-gate")
        self._stamp = workspaces.project.directory / "isolated-gate-began.lock"
        """Is touched whenever an isolated gate begins, so that the project's other runs can tell."""
        self._base = GateResult()
        self._is_possible = False
        self._held_off = 0
        self._running = 0

    def note_base(self, result: GateResult) -> None:
        """Learn from the base, which always runs in the usual way."""
        self._base = result
        self._history.note_base(result)
        self._is_possible = is_slow(self._workspaces.project, result) and self._can_isolate() and self._can_tell()

    def _can_isolate(self) -> bool:
        settings = self._workspaces.project.settings
        if settings.gate.parallel is not None or settings.sandbox.writable:
            return False
        return isinstance(self._workspaces.sandbox.backend, Bubblewrap)

    def _can_tell(self) -> bool:
        """True if each test is reported, so that one which skips itself for want of a service would be noticed."""
        known = self._history.read()
        if known is None or known.in_turn_until > time.time():
            return False
        return all(command.report or is_linter(command.check.command) for command in self._base.commands)

    @property
    def is_allowed(self) -> bool:
        return self._is_possible and not self._held_off

    @property
    def test_commands(self) -> list[str]:
        return [command.check.command for command in self._base.commands if command.report]

    @property
    def timeout(self) -> float:
        """How long a command may take when it is isolated."""
        return _SLOWDOWN_MAX * self._base.seconds + _SLACK_SECONDS

    @asynccontextmanager
    async def isolated(self, show: Callable[[str], None]) -> AsyncIterator[None]:
        """Hold one of the places for an isolated gate."""
        self._running += 1
        try:
            async with self._places.take(show):
                self._stamp.touch()
                yield
        finally:
            self._running -= 1

    def watch(self) -> Callable[[], bool]:
        """Return a function that tells whether an isolated gate of any run has been at work since now."""
        last_began = self._last_began()
        is_at_work = last_began is not None and not self._places.is_idle()
        return lambda: is_at_work or self._last_began() != last_began

    def _last_began(self) -> int | None:
        return self._stamp.stat().st_mtime_ns if self._stamp.exists() else None

    @contextmanager
    def holding_off(self) -> Iterator[None]:
        """Let no isolated gate begin."""
        self._held_off += 1
        try:
            yield
        finally:
            self._held_off -= 1

    @asynccontextmanager
    async def quiet(self) -> AsyncIterator[None]:
        """Wait for the isolated gates that have begun, and keep those of the project's other runs waiting."""
        while self._running:
            await asyncio.sleep(_POLL_SECONDS)
        # Where the user lets several gates have a turn, this would make them wait for each other.
        is_set = self._workspaces.project.settings.gate.parallel is not None
        async with nullcontext() if is_set else self._places.take_all():
            yield

    def fixed_in(self, result: GateResult) -> list[str]:
        """Name the tests that pass in a run, and do not on the base."""
        return compare(self._base, result).fixed

    def broken_in(self, result: GateResult) -> list[str]:
        """Name the tests that fail in a run, and do not on the base."""
        return compare(self._base, result).broken

    def files_of(self, names: Collection[str]) -> tuple[str, ...]:
        """List the files of those of these tests that the base has."""
        tests = self._base.tests
        return tuple(sorted({tests[name].file for name in names if name in tests}))

    def has_no_bad_news(self, result: GateResult, *, is_whole_suite: bool) -> bool:
        """True if whatever did not pass in a run did just the same on the base."""
        comparison = compare(self._base, result)
        if comparison.faults or (is_whole_suite and comparison.missing):
            return False
        on_base = self._base.tests
        setbacks = [test for test in result.tests.values() if test.outcome != "passed"]
        return all(_is_alike(test, on_base.get(test.name)) for test in setbacks)

    def note_both(self, shared: GateResult, alone: GateResult) -> bool:
        """Say whether a gate gave the same results beside others as alone. If not, gates take turns from now on."""
        is_same = shared.outcomes == alone.outcomes and shared.failures == alone.failures
        if not is_same:
            self._is_possible = False
            self._history.note_that_overlap_differs()
        return is_same


def _is_alike(test: TestResult, on_base: TestResult | None) -> bool:
    """True if a test ended as on the base, and for the same reason."""
    if on_base is None or on_base.outcome != test.outcome:
        return False
    return without_numbers(test.message) == without_numbers(on_base.message)
