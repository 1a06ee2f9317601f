"""What one run of the gate found: each command's exit, and each test's name and outcome."""

from typing import Literal

from msgspec import Struct

from syncmill.model import Check

Outcome = Literal["passed", "failed", "skipped"]
ExitCause = Literal["tests", "later_step"]

_GRAVITY = {"skipped": 0, "passed": 1, "failed": 2}


class TestResult(Struct, frozen=True, omit_defaults=True):
    """One test's outcome. An error is a failure, and a test that is expected to fail counts as skipped."""

    name: str
    """As its runner spells it, and the same in every workspace."""
    outcome: Outcome
    file: str = ""
    """What the runner loads it with, from the repository's root: its file, or in Go its package's folder."""
    message: str = ""
    """Why it failed."""
    is_load_error: bool = False
    """It stands for a whole file that could not be imported or compiled. A helper's has no `file`."""
    is_setup_error: bool = False
    """Its body never ran, since a fixture failed. Only pytest says so."""


class TestReport(Struct, frozen=True):
    """The tests that one command ran. No two have the same name."""

    runners: tuple[str, ...]
    tests: tuple[TestResult, ...]
    flaw: str = ""
    """Why tests may be missing, such as a runner that exited early. Empty if the report is whole."""


class CommandResult(Struct, frozen=True):
    """How one command of the gate ended, and the tests that it ran."""

    check: Check
    report: TestReport | None = None
    exit_cause: ExitCause | None = None
    """Whether only tests failed, or a step after them too. Known if the command was made to go on past failed tests."""
    traces: dict[str, bool] = {}
    """For each watched test function that ran, whether it may have left a trace in the runner's process."""
    shares_globals: bool = False
    """A runner for JavaScript was set to load several test files in one context."""

    @property
    def tests(self) -> dict[str, TestResult]:
        """Return the command's tests, by name."""
        if self.report is None:
            return {}
        return {test.name: test for test in self.report.tests}

    @property
    def is_green(self) -> bool:
        """True if it exited with 0, and its report, if it has one, is whole and has no failure."""
        if self.report is None:
            return self.check.passed
        has_failure = any(test.outcome == "failed" for test in self.report.tests)
        return self.check.passed and not has_failure and not self.report.flaw


class GateResult(Struct, frozen=True):
    """The results of the gate's commands on one commit."""

    commands: tuple[CommandResult, ...] = ()
    rewritten: dict[str, str] = {}
    """The tracked files that the commands changed, each with a digest of its new content."""
    is_repeated: bool = False
    """The gate ran twice for this, and its tests ended alike."""
    failed_at_first: frozenset[str] = frozenset()
    """The tests that failed when it ran beside other gates, though their isolation does not account for that."""
    leftovers: str = ""
    """For a slow run, a digest of the names of the untracked files that it left."""

    @property
    def seconds(self) -> float:
        return sum(check.seconds for check in self.checks)

    @property
    def outcomes(self) -> dict[str, Outcome]:
        return {name: test.outcome for name, test in self.tests.items()}

    @property
    def failures(self) -> set[str]:
        """The tests that failed, and the commands that failed with no failed test to account for it."""
        names = set()
        for command in self.commands:
            failed = {name for name, test in command.tests.items() if test.outcome == "failed"}
            names |= failed
            if command.check.ending != "exited" or not (failed or command.is_green):
                names.add(command.check.command)
        return names

    @property
    def setbacks(self) -> set[str]:
        """The `failures`, the tests that were skipped, and the commands whose report is cut short."""
        skipped = {name for name, outcome in self.outcomes.items() if outcome == "skipped"}
        cut_short = {command.check.command for command in self.commands if command.report and command.report.flaw}
        return self.failures | skipped | cut_short

    @property
    def tidy_tests(self) -> set[str]:
        """The watched test functions that ran, and left no trace any time."""
        traces = [trace for command in self.commands for trace in command.traces.items()]
        return {name for name, _ in traces} - {name for name, has_left_one in traces if has_left_one}

    @property
    def checks(self) -> tuple[Check, ...]:
        return tuple(command.check for command in self.commands)

    @property
    def is_green(self) -> bool:
        return all(command.is_green for command in self.commands)

    @property
    def has_report(self) -> bool:
        return any(command.report for command in self.commands)

    @property
    def tests(self) -> dict[str, TestResult]:
        """The tests of all its commands, by name. Where two commands ran one test, its worst outcome stands."""
        tests: dict[str, TestResult] = {}
        for command in self.commands:
            for name, test in command.tests.items():
                if name not in tests or _GRAVITY[test.outcome] > _GRAVITY[tests[name].outcome]:
                    tests[name] = test
        return tests

    def of(self, command: str) -> CommandResult | None:
        """Return that command's result, if it was run."""
        return next((result for result in self.commands if result.check.command == command), None)
