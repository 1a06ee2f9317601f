"""What chose a winner: the rivals' tests, the scores, and a judge's word."""

from msgspec import Struct


class Suite(Struct, frozen=True):
    """One candidate's new tests: a row of the test matrix."""

    author: str
    files: tuple[str, ...]
    counted: bool
    """Only tests that fail on the base tell a fix from no fix."""
    passed_by: tuple[str, ...] = ()
    shares: dict[str, float] = {}
    """The share of its counted tests that each contender passes."""
    why_not_counted: str = "not shown to fail on the base"


class Disagreement(Struct, frozen=True):
    """A test on which candidates that all pass the gate behave differently."""

    test: str
    author: str
    source: str
    passed_by: tuple[str, ...]
    failures: dict[str, str]
    """What it says of each candidate that fails it."""


class Score(Struct, frozen=True):
    """A contender's points, by where they come from."""

    fixed: float = 0
    suites: float = 0
    agreement: float = 0
    record: float = 0
    tidiness: float = 0
    """Zero or less: scratch files and changes to the user's tests count against it."""

    @property
    def from_tests(self) -> float:
        return round(self.fixed + self.suites, 6)

    @property
    def total(self) -> float:
        return round(self.from_tests + self.agreement + self.record + self.tidiness, 6)


class Evidence(Struct, frozen=True):
    """What cross-testing and scoring found."""

    contenders: tuple[str, ...] = ()
    duplicates: tuple[tuple[str, str], ...] = ()
    """A candidate, and the earlier one with the same files."""
    suites: tuple[Suite, ...] = ()
    disagreement: Disagreement | None = None
    scores: dict[str, Score] = {}

    def votes(self, candidate: str) -> int:
        return sum(candidate in suite.passed_by for suite in self.suites)


class Judgement(Struct, frozen=True):
    """A judge's choice among the finalists."""

    agent: str
    labels: tuple[tuple[str, str], ...]
    """The label that the judge saw, and the candidate behind it."""
    winner: str | None
    reasons: str
