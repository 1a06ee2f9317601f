"""Runs, as the Python API returns them and `--json` prints them.

Scripts rely on these fields: add freely, and remove none. A field's docstring is its entry in docs/json.md.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from syncmill.model import (
    Call,
    Candidate,
    Check,
    Difficulty,
    Disagreement,
    Evidence,
    Failure,
    FailureKind,
    Judgement,
    Run,
    RunState,
    Score,
    Status,
    Suite,
    TestCounts,
    TestSummary,
    Verdict,
)
from syncmill.state.project import Project
from syncmill.views.spending import Tokens, spending_fields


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


class CandidateView(Struct, frozen=True):
    """What one agent's attempt left, with the gate's verdict on it."""

    id: str
    """The run's id, a dash and a number, as in `k3f9-1`."""
    agent: str
    """The agent that made it."""
    step: str
    """The step of the strategy that it answers."""
    after: tuple[str, ...]
    """The candidates whose work it was given."""
    status: Status
    """How its agent ended."""
    verdict: Verdict
    """What the gate says of it."""
    outcome: str
    """Its status, verdict and doubts, in a line."""
    tests: TestsView
    """How its tests compare with the base."""
    doubts: tuple[str, ...]
    """What you should know before applying it, one phrase each."""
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
    weakening: str | None
    """How it removes, disables or bends tests, if it does."""
    duplicate_of: str | None
    """An earlier candidate with the same patch."""
    files: tuple[str, ...]
    """The paths that it changes."""
    left_out: tuple[str, ...]
    """New files of its that git ignores, and that are not in its patch."""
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
    reply: str
    """The last thing that its agent said."""
    checks: tuple[CheckView, ...]
    """The gate's commands, as they ran on it."""


class CallView(Struct, frozen=True):
    """One launch of an agent."""

    number: int
    """Its number within the run."""
    step: str
    """The step of the strategy that it was made for."""
    agent: str
    """The agent that was called."""
    model: str | None
    """The model, if it is known."""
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


class SuiteView(Struct, frozen=True):
    """One candidate's new tests: a row of the test matrix."""

    author: str
    """The candidate that wrote them."""
    files: tuple[str, ...]
    """The test files."""
    counted: bool
    """True if they get a vote. Only tests that fail on the base tell a fix from no fix."""
    passed_by: tuple[str, ...]
    """The contenders that pass them."""
    shares: dict[str, float]
    """For each contender, the share of the counted tests that it passes."""
    why_not_counted: str
    """Why they get no vote. It means nothing if they are counted."""


class ScoreView(Struct, frozen=True):
    """A contender's points, by where they come from."""

    fixed: float
    """For your tests that it fixes."""
    suites: float
    """For the candidates' new tests that it passes."""
    agreement: float
    """For how like the other contenders' its patch is."""
    record: float
    """For its agent's record in this project."""
    tidiness: float
    """Zero or less: scratch files and changes to your tests count against it."""
    total: float
    """The sum."""


class DisagreementView(Struct, frozen=True):
    """A test on which candidates that all pass the gate behave differently."""

    test: str
    """The test's name."""
    author: str
    """The candidate that wrote it."""
    source: str
    """The test's code, if it was found."""
    passed_by: tuple[str, ...]
    """The candidates that pass it."""
    failures: dict[str, str]
    """What it says of each candidate that fails it."""


class EvidenceView(Struct, frozen=True):
    """What was measured to choose between the candidates."""

    contenders: tuple[str, ...]
    """The candidates that were compared."""
    suites: tuple[SuiteView, ...]
    """Their new tests, each run on every contender."""
    votes: dict[str, int]
    """For each contender, how many of the suites it passes."""
    scores: dict[str, ScoreView]
    """Each contender's points."""
    disagreement: DisagreementView | None
    """A test that splits the contenders, if there is one."""


class JudgementView(Struct, frozen=True):
    """What the agent that judged the finalists said."""

    agent: str
    """The judge."""
    labels: dict[str, str]
    """For each label that the judge saw, the candidate behind it."""
    winner: str | None
    """The candidate that it chose, if it chose one."""
    reasons: str
    """Its explanation."""


class DifficultyView(Struct, frozen=True):
    """How hard the task was taken to be."""

    tier: Literal["low", "medium", "high"]
    """The tier."""
    because: str
    """Where the tier came from."""
    applied: bool
    """True if it chose the models, and false if it was only observed."""


class RunSummary(Struct, frozen=True):
    """A run, as a list shows it."""

    id: str
    """The run's id."""
    state: RunState
    """Where it stands. A `pending` run has a result that waits to be applied."""
    strategy: str
    """Its strategy, or the kind of run if it has none, such as `continue` or `room`."""
    agents: tuple[str, ...]
    """The agents that it may call, in order."""
    winner: str | None
    """The id of the winning candidate."""
    parent: str | None
    """The run that it follows up on."""
    owner: str | None
    """The room, workflow, board item or session that it belongs to, as in `room k3f9`."""
    prompt: str
    """The task."""
    created: str
    """When it began, in ISO 8601."""


class RunView(RunSummary, frozen=True):
    """A run, with its candidates and its calls."""

    reason: str
    """Why the winner won, or why there is none."""
    decided_by: Literal["gate", "tests", "tie_break", "judge", "user"] | None
    """What set the winner apart from its rivals, if it had any."""
    notices: tuple[str, ...]
    """Things that you should know, which are no errors."""
    checkout: str
    """The path of the checkout that it started from."""
    gate: tuple[str, ...]
    """The gate's commands."""
    baseline: tuple[CheckView, ...]
    """The gate's results before any change."""
    preflight: Literal["allowed", "warned", "blocked"] | None
    """The outcome of the latest policy preflight, if there was one."""
    selection: str
    """The rule by which the winner is chosen."""
    evidence: EvidenceView | None
    """What was measured to choose the winner."""
    judgement: JudgementView | None
    """What the judge said, if one was asked."""
    recalled: tuple[str, ...]
    """The ids of the notes that were put in its prompts."""
    team: str | None
    """The team that it was run with."""
    remote: bool
    """True if a cluster's workers carry out its calls and gates."""
    difficulty: DifficultyView | None
    """How hard the task was taken to be, if that was asked."""
    applied: str | None
    """The id of the candidate that is in the checkout, or on `branch`."""
    branch: str | None
    """The branch that the result was committed to."""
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
    candidates: tuple[CandidateView, ...]
    """What each attempt left."""
    calls: tuple[CallView, ...]
    """Every launch of an agent."""

    @property
    def result(self) -> CandidateView | None:
        """The candidate that was applied, or else the winner."""
        chosen = self.applied or self.winner
        return next((candidate for candidate in self.candidates if candidate.id == chosen), None)


class ComparedCandidate(CandidateView, frozen=True):
    """A candidate, set against the others of its run."""

    unique_files: tuple[str, ...]
    """The paths that no other candidate changes."""


class Comparison(RunView, frozen=True):
    """A run whose candidates are set against each other."""

    candidates: tuple[ComparedCandidate, ...]
    """What each attempt left."""
    shared_files: tuple[str, ...]
    """The paths that every candidate with a change touches, if there are at least two such candidates."""


class PatchView(Struct, frozen=True):
    """A candidate's change."""

    id: str
    """The run's id."""
    candidate: str
    """The candidate's id."""
    files: tuple[str, ...]
    """The paths that it changes."""
    patch: str
    """The patch, or with `--stat` how much each file changed."""


def timestamp(seconds: float) -> str:
    """Write a Unix time in ISO 8601, in UTC and to the second."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def run_summary(run: Run) -> RunSummary:
    return RunSummary(
        id=run.id,
        state=run.state,
        strategy=run.strategy,
        agents=run.agents,
        winner=run.winner,
        parent=run.parent,
        owner=run.stored_owner,
        prompt=run.prompt,
        created=timestamp(run.created),
    )


def run_view(project: Project, run: Run) -> RunView:
    """Read a run's candidates and calls, and put them together with it."""
    calls = project.run_store.calls(run.id)
    logs = project.logs(run.id)
    candidates = project.run_store.candidates(run.id)
    return RunView(
        **asdict(run_summary(run)),
        reason=run.reason,
        decided_by=run.decided_by,
        notices=run.notices,
        checkout=run.checkout,
        gate=run.gate,
        baseline=tuple(_check(check, logs) for check in run.baseline),
        preflight=run.preflights[-1].outcome if run.preflights else None,
        selection=run.selection,
        evidence=_evidence(run.evidence) if run.evidence else None,
        judgement=_judgement(run.judgement) if run.judgement else None,
        recalled=run.recalled,
        team=run.team,
        remote=run.is_remote,
        difficulty=_difficulty(run.difficulty) if run.difficulty else None,
        applied=run.applied,
        branch=run.branch,
        seconds=round(run.seconds, 3),
        **spending_fields(calls),
        candidates=tuple(_candidate(run, candidate, calls, logs) for candidate in candidates),
        calls=tuple(_call(call) for call in calls),
    )


def comparison(project: Project, run: Run) -> Comparison:
    """Read a run, and work out which files its candidates share and which are one candidate's alone."""
    view = run_view(project, run)
    changers = [candidate for candidate in view.candidates if candidate.files]
    times_changed: Counter[str] = Counter()
    for candidate in changers:
        times_changed.update(candidate.files)

    compared = []
    for candidate in view.candidates:
        unique_files = tuple(name for name in candidate.files if times_changed[name] == 1)
        compared.append(ComparedCandidate(**asdict(candidate), unique_files=unique_files))

    shared_files = []
    if len(changers) > 1:
        shared_files = sorted(name for name, times in times_changed.items() if times == len(changers))
    view = replace(view, candidates=tuple(compared))
    return Comparison(**asdict(view), shared_files=tuple(shared_files))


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


def _candidate(run: Run, candidate: Candidate, run_calls: Sequence[Call], logs: Path) -> CandidateView:
    calls = [call for call in run_calls if call.candidate == candidate.id]
    duplicates = dict(run.evidence.duplicates) if run.evidence else {}
    return CandidateView(
        id=candidate.id,
        agent=candidate.agent,
        step=candidate.step,
        after=candidate.after,
        status=candidate.status,
        verdict=candidate.verdict,
        outcome=candidate.outcome,
        tests=tests_view(candidate),
        doubts=tuple(candidate.doubts),
        scratch=candidate.scratch,
        failure=_failure(candidate.failure) if candidate.failure else None,
        repairs=candidate.repairs,
        edited_tests=candidate.edited_tests,
        new_dependencies=candidate.new_dependencies,
        weakening=candidate.weakening or None,
        duplicate_of=duplicates.get(candidate.id),
        files=candidate.files,
        left_out=candidate.left_out,
        added=candidate.added,
        removed=candidate.removed,
        seconds=round(candidate.seconds, 3),
        **spending_fields(calls),
        reply=next((call.reply for call in reversed(calls) if call.reply), ""),
        checks=tuple(_check(check, logs) for check in candidate.checks),
    )


def _call(call: Call) -> CallView:
    return CallView(
        number=call.number,
        step=call.step,
        agent=call.agent,
        model=call.model,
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


def _check(check: Check, logs: Path) -> CheckView:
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


def _evidence(evidence: Evidence) -> EvidenceView:
    return EvidenceView(
        contenders=evidence.contenders,
        suites=tuple(_suite(suite) for suite in evidence.suites),
        votes={name: evidence.votes(name) for name in evidence.contenders},
        scores={name: _score(score) for name, score in evidence.scores.items()},
        disagreement=_disagreement(evidence.disagreement) if evidence.disagreement else None,
    )


def _suite(suite: Suite) -> SuiteView:
    return SuiteView(
        author=suite.author,
        files=suite.files,
        counted=suite.counted,
        passed_by=suite.passed_by,
        shares=suite.shares,
        why_not_counted=suite.why_not_counted,
    )


def _score(score: Score) -> ScoreView:
    return ScoreView(
        fixed=score.fixed,
        suites=score.suites,
        agreement=score.agreement,
        record=score.record,
        tidiness=score.tidiness,
        total=score.total,
    )


def _disagreement(disagreement: Disagreement) -> DisagreementView:
    return DisagreementView(
        test=disagreement.test,
        author=disagreement.author,
        source=disagreement.source,
        passed_by=disagreement.passed_by,
        failures=disagreement.failures,
    )


def _judgement(judgement: Judgement) -> JudgementView:
    return JudgementView(
        agent=judgement.agent,
        labels=dict(judgement.labels),
        winner=judgement.winner,
        reasons=judgement.reasons,
    )


def _difficulty(difficulty: Difficulty) -> DifficultyView:
    return DifficultyView(tier=difficulty.tier, because=difficulty.because, applied=difficulty.applied)
