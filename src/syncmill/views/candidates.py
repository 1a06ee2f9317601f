"""A run's candidates, with their checks and calls."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from syncmill.model import (
    Call,
    Candidate,
    Check,
    Failure,
    FailureKind,
    Run,
    Status,
    TestCounts,
    TestSummary,
    Verdict,
)
from syncmill.views.left_out import kept_in
from syncmill.views.spending import Tokens, spending_fields
from syncmill.views.timestamps import timestamp


class FailureView(Struct, frozen=True):
    """Why an agent's call failed."""

    kind: FailureKind
    """The class of failure."""
    message: str
    """What the agent or its launcher said."""
    resets_at: float | None
    """When a limit lifts, in Unix time, if the agent said."""


class TestCountsView(Struct, frozen=True):
    """How many tests a gate command ran, by outcome."""

    runners: tuple[str, ...]
    """The test runners whose reports were read."""
    passed: int
    """How many tests passed."""
    failed: int
    """How many tests failed."""
    skipped: int
    """How many tests were skipped."""


class CheckView(Struct, frozen=True):
    """One gate command's result."""

    command: str
    """The command, as it was configured."""
    passed: bool
    """True if it succeeded."""
    summary: str
    """How it ended, in a line."""
    seconds: float
    """How long it took."""
    log: str
    """The path of its output."""
    ending: Literal["exited", "unstartable", "cut_short"]
    """Whether it ran to its end, could not start, or was stopped."""
    failing: tuple[str, ...] | None
    """The tests that failed. Null unless its test report is whole."""
    users_own: bool
    """True if it ran with your own tests in place of the candidate's."""
    cached: bool
    """True if an earlier result for the same files was reused."""
    exit_code: int | None
    """Its exit code, if it has one."""
    timed_out: bool
    """True if it was stopped at its time limit."""
    tests: TestCountsView | None
    """Null if it gave no test report, so that only its exit code is known."""
    report: str | None
    """The path of a file with each test's name and outcome."""


class TestsView(Struct, frozen=True):
    """How a candidate's tests compare with those of the base."""

    summary: str | None
    """The counts in words. Null where only exit codes are known."""
    fixed: tuple[str, ...]
    """Your tests, as you wrote them, that fail on the base and pass now."""
    broken: tuple[str, ...]
    """Tests that the candidate breaks."""
    still_failing: tuple[str, ...]
    """Tests that fail both before and after the change."""
    changed: tuple[str, ...]
    """Your tests that pass only as the candidate rewrote them."""
    proofs: tuple[str, ...]
    """The candidate's own tests that fail before its change and pass after it."""
    flaky: tuple[str, ...]
    """Tests that both failed and passed on the same files."""


class RiskView(Struct, frozen=True):
    """A changed file that `apply` takes only with your consent."""

    path: str
    """Its path."""
    why: str
    """What makes it risky."""


class CandidateView(Struct, frozen=True):
    """What one agent's attempt left, with the gate's verdict on it."""

    id: str
    """The run's id, a dash and a number, as in `k3f9-1`."""
    agent: str
    """The agent that made it, or `user` if it holds your own edits."""
    edited_from: str | None
    """The agent's candidate that you made it from. Null unless it is your own."""
    model: str | None
    """The model that answered or, if the CLI did not say, the one that was asked for."""
    requested_model: str | None
    """The model that was asked for. Null if that was left to the CLI."""
    effort: str | None
    """The effort that was asked for."""
    step: str
    """The step of the strategy that it answers."""
    after: tuple[str, ...]
    """The candidates whose work it was given."""
    status: Status
    """How its agent ended."""
    verdict: Verdict
    """What the gate says of it."""
    reused: bool
    """True if the gate did not run for it, since it had passed on the same files in this run."""
    outcome: str
    """Its status, verdict and doubts, in a line."""
    tests: TestsView
    """How its tests compare with the base."""
    doubts: tuple[str, ...]
    """What you should know before applying it, one phrase each."""
    risky: tuple[RiskView, ...]
    """Its files that would run by themselves, lead outside, hide from git or hold a secret."""
    scratch: tuple[str, ...]
    """New files that look like leftovers of its work."""
    failure: FailureView | None
    """Why its agent failed, if it did."""
    repairs: int
    """How many times its agent was asked to mend a failed gate."""
    edited_tests: tuple[str, ...]
    """Existing tests that it changed, and files of its that decide which tests run."""
    new_dependencies: bool
    """True if it changes the declared dependencies."""
    put_back: tuple[str, ...]
    """The installed dependencies that its agent changed without declaring it. Its gate got them as they were."""
    weakening: str | None
    """How it removes, disables or bends tests, if it does."""
    duplicate_of: str | None
    """An earlier candidate with the same patch."""
    files: tuple[str, ...]
    """The paths that it changes."""
    left_out: tuple[str, ...]
    """What it made that is not in its patch, such as files that git ignores. A folder's name ends with a slash."""
    left_out_kept: str | None
    """The folder that holds copies of those, but for what is too large."""
    added: int
    """Lines added."""
    removed: int
    """Lines removed."""
    seconds: float
    """How long the attempt took."""
    tokens: Tokens | None
    """The tokens used, if any agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""
    reply: str
    """The last thing that its agent said."""
    question: str | None
    """What its agent asked you, if it stopped to ask."""
    is_answer: bool
    """True if the task asks for an answer, and its reply is one."""
    cut_off: bool
    """True if a limit, a lost login or an outage ended its agent's work."""
    taken_over_from: str | None
    """The candidate whose unfinished work its agent went on with."""
    checks: tuple[CheckView, ...]
    """The gate's commands, as they ran on it."""

    @property
    def model_in_words(self) -> str:
        """Its model and its effort, or nothing if neither is known."""
        if self.effort:
            return f"{self.model or 'default'}, {self.effort}"
        return self.model or ""


class CallView(Struct, frozen=True):
    """One launch of an agent."""

    number: int
    """Its number within the run."""
    step: str
    """The step of the strategy that it was made for."""
    agent: str
    """The agent that was called."""
    model: str | None
    """The model that answered or, if the CLI did not say, the one that was asked for."""
    requested_model: str | None
    """The model that was asked for. Null if that was left to the CLI."""
    effort: str | None
    """The effort that was asked for."""
    candidate: str | None
    """The candidate that it worked on. Null for a call that makes none, such as a judge's."""
    status: Status
    """How it ended."""
    failure: FailureView | None
    """Why it failed, if it did."""
    worker: str | None
    """The cluster worker that made it. Null on this machine."""
    session: str | None
    """The id of the agent's own conversation."""
    started: str
    """When it began, in ISO 8601."""
    seconds: float
    """How long it took."""
    tokens: Tokens | None
    """The tokens used, if any agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""


def candidate_view(run: Run, candidate: Candidate, run_calls: Sequence[Call], logs: Path) -> CandidateView:
    calls = [call for call in run_calls if call.candidate == candidate.id]
    duplicates = dict(run.evidence.duplicates) if run.evidence else {}
    return CandidateView(
        id=candidate.id,
        agent=candidate.agent,
        edited_from=candidate.edited_from,
        model=model_of(calls),
        requested_model=calls[-1].model if calls else None,
        effort=calls[-1].effort if calls else None,
        step=candidate.step,
        after=candidate.after,
        status=candidate.status,
        verdict=candidate.verdict,
        reused=candidate.is_reused,
        outcome=candidate.outcome,
        tests=tests_view(candidate),
        doubts=tuple(candidate.doubts),
        risky=tuple(RiskView(risk.path, risk.why) for risk in candidate.risky),
        scratch=candidate.scratch,
        failure=_failure(candidate.failure) if candidate.failure else None,
        repairs=candidate.repairs,
        edited_tests=candidate.edited_tests,
        new_dependencies=candidate.new_dependencies,
        put_back=candidate.put_back,
        weakening=candidate.weakening or None,
        duplicate_of=duplicates.get(candidate.id),
        files=candidate.files,
        left_out=candidate.left_out,
        left_out_kept=kept_in(logs, candidate),
        added=candidate.added,
        removed=candidate.removed,
        seconds=round(candidate.seconds, 3),
        **spending_fields(calls),
        reply=next((call.reply for call in reversed(calls) if call.reply), ""),
        question=candidate.question or None,
        is_answer=candidate.is_answer,
        cut_off=candidate.cut_off_by is not None,
        taken_over_from=candidate.taken_over_from,
        checks=tuple(check_view(check, logs) for check in candidate.checks),
    )


def model_of(calls: Sequence[Call]) -> str | None:
    """Name the model that last answered in these calls or, if no CLI said, the one that was asked for."""
    answered = [call.answered_by for call in calls if call.answered_by]
    if answered:
        return answered[-1]
    return calls[-1].model if calls else None


def tests_view(candidate: Candidate) -> TestsView:
    tests = candidate.tests or TestSummary()
    return TestsView(
        summary=candidate.tests.in_words if candidate.tests else None,
        fixed=tests.fixed,
        broken=tests.broken,
        still_failing=tests.still_failing,
        changed=tests.changed,
        proofs=candidate.proofs,
        flaky=candidate.flaky,
    )


def call_view(call: Call) -> CallView:
    return CallView(
        number=call.number,
        step=call.step,
        agent=call.agent,
        model=model_of([call]),
        requested_model=call.model,
        effort=call.effort,
        candidate=call.candidate,
        status=call.status,
        failure=_failure(call.failure) if call.failure else None,
        worker=call.worker,
        session=call.conversation.session if call.conversation else None,
        started=timestamp(call.started),
        seconds=round(call.seconds, 3),
        **spending_fields([call]),
    )


def _failure(failure: Failure) -> FailureView:
    return FailureView(kind=failure.kind, message=failure.message, resets_at=failure.resets_at)


def check_view(check: Check, logs: Path) -> CheckView:
    return CheckView(
        command=check.command,
        passed=check.passed,
        summary=check.summary,
        seconds=check.seconds,
        log=str(logs / check.log),
        ending=check.ending,
        failing=check.failing,
        users_own=check.users_own,
        cached=check.cached,
        exit_code=check.exit_code,
        timed_out=check.timed_out,
        tests=_test_counts(check.tests) if check.tests else None,
        report=str(logs / check.report) if check.report else None,
    )


def _test_counts(counts: TestCounts) -> TestCountsView:
    return TestCountsView(runners=counts.runners, passed=counts.passed, failed=counts.failed, skipped=counts.skipped)
