"""The records that every layer shares. They are stored as JSON, so a new field needs a default."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from syncmill.system.text import count, name_some

RunState = Literal["running", "pending", "no_changes", "failed", "interrupted", "applied", "discarded", "superseded"]
Status = Literal["running", "completed", "failed", "timeout", "interrupted"]
Verdict = Literal["passed", "no_worse", "edits_tests", "failed", "unchecked"]
Substance = Literal["code", "other", "none"]
"""What a patch changes: code; only tests, or prose that was asked for; or only comments, notes and scratch files."""
FailureKind = Literal[
    "auth", "quota", "rate_limit", "server", "session", "turns", "refused", "timeout", "output", "launch", "error"
]


class Usage(Struct, frozen=True):
    """Tokens and money. `input` includes `cached`; an unknown cost is None."""

    input: int = 0
    cached: int = 0
    output: int = 0
    cost_usd: float | None = None


def total_usage(usages: Sequence[Usage | None]) -> Usage | None:
    """The cost is unknown if any part of it is."""
    usages = [usage for usage in usages if usage != Usage()]
    known = [usage for usage in usages if usage]
    if not known:
        return None
    costs = [usage.cost_usd for usage in known if usage.cost_usd is not None]
    return Usage(
        sum(usage.input for usage in known),
        sum(usage.cached for usage in known),
        sum(usage.output for usage in known),
        round(sum(costs), 8) if len(costs) == len(usages) else None,
    )


class Failure(Struct, frozen=True):
    kind: FailureKind
    message: str
    resets_at: float | None = None
    """When a limit lifts, in Unix time, if the agent said."""


class Conversation(Struct, frozen=True):
    """An agent's own session, which resumes only in the workspace where it began."""

    session: str
    workspace: int
    totals: Usage = Usage()
    """What the whole session has used, for the CLIs that report nothing else."""
    worker: str | None = None
    """The machine whose workspace that is, if it is not this one."""


class ToolUse(Struct, frozen=True):
    name: str
    started: float
    ended: float | None = None
    failed: bool | None = None
    """None if the CLI did not say."""


class Call(Struct, frozen=True):
    """One launch of an agent."""

    run: str
    number: int
    step: str
    agent: str
    candidate: str | None
    started: float
    model: str | None = None
    status: Status = "running"
    seconds: float = 0
    reply: str = ""
    failure: Failure | None = None
    exit_code: int | None = None
    usage: Usage | None = None
    tools: tuple[ToolUse, ...] = ()
    """Only if they are traced."""
    conversation: Conversation | None = None
    job: str | None = None
    """Its name in the cluster, as `worker` is that of the machine that made it."""
    worker: str | None = None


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
    """It declares some, so its gate ran with whatever it installed."""
    after: tuple[str, ...] = ()
    """The candidates whose work it was given."""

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
        if self.verdict != "failed" and not self.is_a_change:
            return "changed nothing"
        headline = self.headline
        if self.verdict == "failed" and not self.tests and not all_passed(self.checks):
            return f"{headline} {self.why_failed}"
        remarks = [self.why_failed] if self.verdict == "failed" else self.doubts
        return f"{headline}: {'; '.join(remarks)}" if remarks else headline

    @property
    def headline(self) -> str:
        """Its verdict, with how its tests compare with the base."""
        return f"{self.verdict} ({self.tests.in_words})" if self.tests else self.verdict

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
        """True if the gate vouches for it: it breaks nothing, leaves the user's tests whole, and owes no proof."""
        return self.verdict in ("passed", "no_worse") and not (self.weakening or self.is_unproven)

    @property
    def eligible(self) -> bool:
        """True if it finished and did not fail the gate."""
        return self.status == "completed" and self.verdict != "failed"


def run_of(candidate_id: str) -> str:
    """A run's own id gives itself."""
    return candidate_id.partition("-")[0]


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
    contenders: tuple[str, ...] = ()
    duplicates: tuple[tuple[str, str], ...] = ()
    """A candidate, and the earlier one with the same files."""
    suites: tuple[Suite, ...] = ()
    disagreement: Disagreement | None = None
    scores: dict[str, Score] = {}

    def votes(self, candidate: str) -> int:
        return sum(candidate in suite.passed_by for suite in self.suites)


class Judgement(Struct, frozen=True):
    agent: str
    labels: tuple[tuple[str, str], ...]
    """The label that the judge saw, and the candidate behind it."""
    winner: str | None
    reasons: str


class Difficulty(Struct, frozen=True):
    tier: Literal["low", "medium", "high"]
    because: str
    applied: bool
    """False if it was only observed."""


class Objection(Struct, frozen=True):
    kind: Literal["denied", "unknown", "drift", "unavailable"]
    reason: str
    """A code, as in `NOT_GRANTED`."""
    principal: str | None = None
    tool: str | None = None

    @property
    def in_words(self) -> str:
        subject = " with ".join(filter(None, (self.principal, self.tool)))
        return f"{subject} ({self.reason})" if subject else self.reason


class Ruling(Struct, frozen=True):
    """What Toolgraph said of one agent, or of a workflow's plan."""

    subject: str
    decision: str
    objections: tuple[Objection, ...] = ()
    exposures: int = 0
    artifact: str | None = None
    """A file in the run's log directory."""
    artifact_digest: str | None = None
    graph_generation: int | None = None


class Preflight(Struct, frozen=True):
    started: float
    seconds: float
    mode: str
    profile: str
    outcome: Literal["allowed", "warned", "blocked"]
    rulings: tuple[Ruling, ...]
    """The gravest first."""
    plan_digest: str | None = None


class Run(Struct, frozen=True):
    id: str
    project: str
    checkout: str
    prompt: str
    strategy: str
    agents: tuple[str, ...]
    gate: tuple[str, ...]
    base: str
    """The checkout's files when the run began, as a commit in the store."""
    head: str | None
    """The user's HEAD at that moment."""
    created: float
    parent: str | None = None
    owner: str | None = None
    """The room, workflow or board item that it belongs to, as in `room k3f9`."""
    is_held: bool = False
    """Its owner still needs it, so it is not pruned."""
    start: str | None = None
    """What its agents start from, if that is not the base."""
    conflicts: tuple[str, ...] = ()
    """Paths that have conflict markers there."""
    carries: tuple[str, ...] = ()
    """Earlier candidates whose changes are in this run's result and not in its base, the latest first."""
    state: RunState = "running"
    seconds: float = 0
    winner: str | None = None
    reason: str = ""
    decided_by: Literal["gate", "tests", "tie_break", "judge", "user"] | None = None
    """What set the winner apart from its rivals, if it had any."""
    notices: tuple[str, ...] = ()
    selection: str = "evidence"
    team: str | None = None
    difficulty: Difficulty | None = None
    recalled: tuple[str, ...] = ()
    """The ids of the notes in its prompts."""
    baseline: tuple[Check, ...] = ()
    """The gate on the base."""
    preflights: tuple[Preflight, ...] = ()
    """One for its start, and one for each resume."""
    owes_records: bool = False
    """Its envelope or its trace is still to be saved."""
    trace: Literal["saved", "sent", "unsent"] | None = None
    evidence: Evidence | None = None
    judgement: Judgement | None = None
    applied: str | None = None
    """The candidate that is in the checkout, or on `branch`."""
    undone: tuple[str, ...] = ()
    """Candidates that were applied and taken back."""
    branch: str | None = None
    branch_commit: str | None = None
    conversation_closed: bool = False
    is_remote: bool = False
    """Its calls and gates are carried out by workers."""
    wishes: dict[str, Any] = {}
    """The flags that it was given, for a resume."""
