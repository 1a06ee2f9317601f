"""What one run of the gate found: each command's exit, and each test's name and outcome."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["passed", "failed", "skipped"]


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
    """It stands for a whole file that could not be imported or compiled."""


class TestReport(Struct, frozen=True):
    """The tests that one command ran. No two have the same name."""

    runners: tuple[str, ...]
    tests: tuple[TestResult, ...]
    flaw: str = ""
    """Why tests may be missing, such as a runner that exited early. Empty if the report is whole."""
