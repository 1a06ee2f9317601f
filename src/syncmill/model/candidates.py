"""A candidate: what one attempt left, with its gate's results and its verdict."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from syncmill.model.calls import Failure, Status
from syncmill.system.text import count, name_some

Verdict = Literal["passed", "no_worse", "edits_tests", "failed", "unchecked"]
Substance = Literal["code", "other", "none"]
"""What a patch changes: code; tests or prose that the task asks for; or nothing but comments, notes and the like."""

USER = "user"
"""Stands for the agent in a candidate that holds the user's own edits."""


class TestCounts(Struct, frozen=True):
    """How many tests a command ran, by outcome."""

    runners: tuple[str, ...]
    passed: int
    failed: int
    skipped: int


class Check(Struct, frozen=True):
    """One gate command's result."""

    command: str
    passed: bool
    summary: str
    seconds: float
    log: str
    """A file in the run's log directory."""
    ending: Literal["exited", "unstartable", "cut_short"] = "exited"
    failing: tuple[str, ...] | None = None
    """The tests that failed, if its report is whole."""
    users_own: bool = False
    """It ran with the user's own tests in place of the candidate's."""
    cached: bool = False
    exit_code: int | None = None
    timed_out: bool = False
    tests: TestCounts | None = None
    """None if it gave no test report, so that only its exit code is known."""
    report: str | None = None
    """A file in the run's log directory, with each test's name and outcome."""


def all_passed(checks: Sequence[Check]) -> bool:
    return all(check.passed for check in checks)


def is_reused(checks: Sequence[Check]) -> bool:
    """True if the gate did not run for these results, since it had passed on the same files."""
    return any(check.cached for check in checks)


class TestSummary(Struct, frozen=True):
    """A candidate's tests beside those of the base, by name."""

    fixed: tuple[str, ...] = ()
    """The user's tests, as the user wrote them, that fail on the base and pass now."""
    broken: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    """The user's tests that pass only as the candidate rewrote them."""

    @property
    def in_words(self) -> str:
        return tests_in_words(len(self.fixed), len(self.broken), len(self.still_failing))


def tests_in_words(fixed: int, broken: int, still_failing: int) -> str:
    return f"fixes {fixed}, breaks {broken}, {still_failing} failed before"


class GeneratedClient(Struct, frozen=True):
    """A client inside the dependencies that an agent regenerated."""

    folder: str
    source: str
    """The changed file that it is generated from."""
    command: str
    """What generates it, if that is known."""


class Risk(Struct, frozen=True):
    """A changed file that an apply takes only with the user's consent."""

    path: str
    why: str

    @property
    def in_words(self) -> str:
        return f"{name_some([self.path])} ({self.why})"


class Candidate(Struct, frozen=True):
    """What one attempt left in its workspace, as a commit in the store."""

    run: str
    number: int
    step: str
    agent: str
    commit: str
    workspace: int
    started: float
    status: Status = "running"
    seconds: float = 0
    failure: Failure | None = None
    files: tuple[str, ...] = ()
    added: int = 0
    removed: int = 0
    is_idle: bool = False
    """Its files are only those that the run started from."""
    left_out: tuple[str, ...] = ()
    """New files of its that git ignores."""
    verdict: Verdict = "unchecked"
    checks: tuple[Check, ...] = ()
    is_reused: bool = False
    """Its gate did not run, since it had passed on the same files."""
    tests: TestSummary | None = None
    """None if no command gave a test report."""
    fault: str = ""
    """Why it is no pass, where neither an exit code nor a failed test says so."""
    proofs: tuple[str, ...] = ()
    """Its own tests that fail before its change and pass after it."""
    flaky: tuple[str, ...] = ()
    """Tests that both failed and passed on the same files."""
    is_unproven: bool = False
    """Tests that may be the task fail on the base, and it neither fixes one nor has a proof of its own."""
    substance: Substance = "code"
    scratch: tuple[str, ...] = ()
    """New files that look like leftovers of its work."""
    repairs: int = 0
    edited_tests: tuple[str, ...] = ()
    """Existing tests that it changed, and files of its that decide which tests run."""
    weakening: str = ""
    """How it removes, disables or bends tests, if it does."""
    new_dependencies: bool = False
    """It changes the declared dependencies."""
    installs: tuple[str, ...] = ()
    """What its gate gets on top of the user's dependencies, as folders in the directory of all the project's logs."""
    generated: tuple[GeneratedClient, ...] = ()
    put_back: tuple[str, ...] = ()
    """The dependencies that its agent changed without declaring it, and that its gate gets as they were."""
    changes_build: bool = False
    """It changes a file that the set-up builds from."""
    after: tuple[str, ...] = ()
    """The candidates whose work it was given."""
    risky: tuple[Risk, ...] = ()
    """Its files that would run by themselves, lead outside, hide from git or hold a secret."""
    question: str = ""
    """What its agent asks the user before it goes on."""
    is_answer: bool = False
    """The task asks for an answer, and its agent gave one with no edits."""
    cut_off_by: Failure | None = None
    """The limit, lost login or outage that ended its agent's work, through no fault of that work."""
    taken_over_from: str | None = None
    """The candidate whose unfinished work its agent went on with."""
    edited_from: str | None = None
    """The agent's candidate that the user made this one from. Only the user's own have one."""

    @property
    def id(self) -> str:
        return f"{self.run}-{self.number}"

    @property
    def is_a_change(self) -> bool:
        return bool(self.files) and not self.is_idle

    @property
    def fixed_count(self) -> int:
        return len(self.tests.fixed) if self.tests else 0

    @property
    def label(self) -> str:
        return f"{self.id} {self.agent}"

    @property
    def outcome(self) -> str:
        """How it ended, in a line."""
        if self.failure:
            return f"{self.status}: {self.failure.message}"
        if self.status != "completed":
            return self.status
        if self.question:
            return "asks a question"
        if self.verdict != "failed" and not self.is_a_change:
            return "answered" if self.is_answer else "changed nothing"
        if self.edited_from and not self.checks:
            return "; ".join([f"unchecked: your edits to {self.after[0]}", *self.doubts])
        headline = self.headline
        remarks = [self.why_failed] if self.verdict == "failed" else self.doubts
        if self.was_put_back and not all_passed(self.checks):
            remarks.append(self.was_put_back)
        if self.verdict == "failed" and not self.tests and not all_passed(self.checks):
            return f"{headline} {'; '.join(remarks)}"
        return f"{headline}: {'; '.join(remarks)}" if remarks else headline

    @property
    def headline(self) -> str:
        """The verdict, with how its tests compare with the base."""
        verdict = f"{self.verdict}, reused" if self.is_reused else self.verdict
        return f"{verdict} ({self.tests.in_words})" if self.tests else verdict

    @property
    def was_put_back(self) -> str:
        """Which of its agent's changes to the dependencies the gate did not get, if any."""
        if not self.put_back:
            return ""
        names = name_some(self.put_back, 8)
        return f"its changes to installed dependencies were put back, since an apply would not carry them: {names}"

    @property
    def why_failed(self) -> str:
        causes = []
        if self.tests and self.tests.broken:
            causes.append(f"breaks {name_some(self.tests.broken, 3)}")
        if self.fault:
            causes.append(self.fault)
        failed = [f"`{check.command}` ({check.summary})" for check in self.checks if not check.passed]
        return "; ".join(causes or failed)

    @property
    def doubts(self) -> list[str]:
        """What the user should know before applying it, one phrase each."""
        doubts = []
        if self.risky:
            doubts.append(f"needs your consent for {name_some((risk.path for risk in self.risky), 12)}")
        if self.verdict == "unchecked" and self.fault:
            doubts.append(self.fault)
        if self.weakening:
            doubts.append(f"weakens the tests: {self.weakening}")
        elif self.verdict == "edits_tests":
            doubts.append(f"passes only with its own changes to {name_some(self.edited_tests, 4)}")
        if self.tests and self.tests.still_failing:
            doubts.append(f"still fails {name_some(self.tests.still_failing, 3)}")
        if self.is_unproven:
            doubts.append("no test shows that it does the task")
        if self.flaky:
            doubts.append(f"{count(len(self.flaky), 'flaky test')}: {name_some(self.flaky, 3)}")
        if self.substance == "none":
            doubts.append("changes no code")
        if self.scratch:
            doubts.append(f"leaves scratch files: {name_some(self.scratch, 4)}")
        return doubts

    @property
    def is_clean_pass(self) -> bool:
        """True if the gate vouches for it: it breaks nothing, leaves the user's tests whole, and owes no proof.

        No gate vouches for a risky file.
        """
        return self.verdict in ("passed", "no_worse") and not (self.weakening or self.is_unproven or self.risky)

    @property
    def eligible(self) -> bool:
        """True if it finished and did not fail the gate."""
        return self.status == "completed" and not self.question and self.verdict != "failed"


def run_of(candidate_id: str) -> str:
    """Return the id of a candidate's run. A run's own id gives itself."""
    return candidate_id.partition("-")[0]
