"""What a run of the gate came to, in a form that can be compared with another run."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from syncmill.gate.results import CommandResult, GateResult, TestResult

Ending = Literal["passed", "failed", "cannot_start", "cut_short", "not_run"]
TestOutcome = Literal["passed", "failed", "skipped", "missing"]

# No exit code at all, or a shell's for a program that it cannot run or find.
_COULD_NOT_RUN = (None, 126, 127)


class Subject(NamedTuple):
    """What two runs can disagree on: how a command ended, or one of its tests."""

    command: str
    test: str | None = None


def ending_of(result: CommandResult | None) -> Ending:
    """Say how a command ended. It has no result if a set-up failed before it."""
    if result is None:
        return "not_run"
    check = result.check
    if check.ending == "cut_short":
        return "cut_short"
    if check.exit_code in _COULD_NOT_RUN:
        return "cannot_start"
    return "passed" if result.is_green else "failed"


class Outcomes:
    """How each command and each test ended in one run of the gate."""

    def __init__(self, result: GateResult, commands: Collection[str]) -> None:
        self.result = result
        self.commands = {command: result.of(command) for command in commands}
        self.tests: dict[Subject, TestResult] = {}
        for command, ran in self.commands.items():
            if ran:
                self.tests |= {Subject(command, name): test for name, test in ran.tests.items()}

    @property
    def failed_setup(self) -> CommandResult | None:
        """The set-up command that kept the gate from running, if one did."""
        return None if any(self.commands.values()) else self.result.commands[0]

    @property
    def seconds(self) -> float:
        return sum(check.seconds for check in self.result.checks)

    @property
    def has_finished(self) -> bool:
        """True if every command started and came to its own end."""
        return all(ending_of(ran) in ("passed", "failed") for ran in self.commands.values())

    def outcome_of_test(self, subject: Subject) -> TestOutcome:
        return self.tests[subject].outcome if subject in self.tests else "missing"

    def differences(self, other: "Outcomes") -> list[Subject]:
        """List the commands, and then the tests, that ended otherwise in another run."""
        subjects = [*map(Subject, self.commands), *sorted(self.tests.keys() | other.tests.keys())]
        return [subject for subject in subjects if self._state(subject) != other._state(subject)]

    def _state(self, subject: Subject) -> object:
        if subject.test is not None:
            return self.outcome_of_test(subject)
        ran = self.commands[subject.command]
        ending = ending_of(ran)
        # With no report, the exit code is all that tells one failure from another.
        return (ending, ran.check.exit_code) if ran and ending == "failed" else ending
