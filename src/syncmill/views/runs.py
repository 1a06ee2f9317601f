"""Runs, as the Python API returns them and `--json` prints them.

Scripts rely on these fields: add freely, and remove none. A field's docstring is its entry in docs/json.md.
"""

from collections import Counter
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from syncmill.model import (
    Difficulty,
    Run,
    RunState,
    TaskIssue,
)
from syncmill.state.project import Project, attachments_in
from syncmill.views.candidates import CallView, CandidateView, CheckView, call_view, candidate_view, check_view
from syncmill.views.evidence import EvidenceView, JudgementView, evidence_view, judgement_view
from syncmill.views.findings import ReviewView, review_view
from syncmill.views.reviewed import ReviewSummary, RunFinding, review_summary, reviews_of, run_findings
from syncmill.views.said import MessageView, message_views
from syncmill.views.spending import Tokens, spending_fields
from syncmill.views.timestamps import timestamp

PARTLY_APPLIED = "partly applied"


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
    """Where it stands. A `pending` run has a result that waits for review, and `needs_input` waits for an answer."""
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
    question: str | None
    """What an agent asks you, while the state is `needs_input`."""


class RunView(RunSummary, frozen=True):
    """A run, with its candidates and its calls."""

    reason: str
    """Why the winner won, or why there is none."""
    asker: str | None
    """The candidate whose agent asks the `question`."""
    rests_until: str | None
    """When the first of its agents can work again, in ISO 8601, if it waits or has failed because they all rest."""
    decided_by: Literal["gate", "tests", "tie_break", "judge", "user"] | None
    """What set the winner apart from its rivals, if it had any."""
    notices: tuple[str, ...]
    """Things that you should know, which are no errors."""
    checkout: str
    """The path of the checkout that it started from."""
    issue: TaskIssue | None
    """The issue that it was started from, as its agents got it."""
    started_on: str | None
    """The branch that was checked out when it began, or `HEAD` if none was. Null for a run of release 0.3.0."""
    base_ref: str | None
    """What `--base` was given. Null if it started from the checkout."""
    base_commit: str | None
    """The commit that this named."""
    pull_request: int | None
    """The pull request on whose branch it works, after `continue --from-pr`."""
    published: str | None
    """The address of the pull request that `pr` put its result into."""
    attachments: tuple[str, ...]
    """The paths of its copies of the attached files."""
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
    review: ReviewView | None
    """What it reviewed, if it is a review."""
    reviews: tuple[ReviewSummary, ...]
    """The latest review of each of its candidates that has had one."""
    findings: tuple[RunFinding, ...]
    """What those reviews found, and for a fix, what it was to mend."""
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
    left: tuple[str, ...]
    """The files with changes that are still to be applied, if only a part of it is in the checkout."""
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
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""
    candidates: tuple[CandidateView, ...]
    """What each attempt left."""
    calls: tuple[CallView, ...]
    """Every launch of an agent."""
    messages: tuple[MessageView, ...]
    """What you said to it while it worked, and who has heard that."""

    @property
    def result(self) -> CandidateView | None:
        """The candidate that was applied, or else the winner."""
        chosen = self.applied or self.winner
        return next((candidate for candidate in self.candidates if candidate.id == chosen), None)

    @property
    def shown_state(self) -> str:
        """Its state, for a person to read."""
        return PARTLY_APPLIED if self.left else self.state

    def faults_of(self, candidate: str | None) -> list[RunFinding]:
        """List the confirmed findings whose tests a candidate is known to fail."""
        confirmed = [finding for finding in self.findings if finding.confirmed]
        return [finding for finding in confirmed if candidate in (finding.candidate, *finding.failures)]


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


def shown_state(project: Project, run: Run) -> str:
    """Return a run's state for a list that a person reads."""
    if run.state == "no_changes" and run.kind.only_answers:
        return "answered"
    if run.state == "no_changes" and run.kind.is_review:
        return "reviewed"
    if run.state != "applied":
        return run.state
    from syncmill.runs.apply import files_left

    return PARTLY_APPLIED if files_left(project, run) else run.state


def run_summary(run: Run) -> RunSummary:
    return RunSummary(
        id=run.id,
        state=run.state,
        strategy=run.strategy,
        agents=run.agents,
        winner=run.winner,
        parent=run.parent,
        owner=run.stored_owner,
        prompt=run.titled_prompt,
        created=timestamp(run.created),
        question=run.question if run.state == "needs_input" else None,
    )


def run_view(project: Project, run: Run) -> RunView:
    """Read a run's candidates and calls, and put them together with it."""
    from syncmill.pulls.link_store import published_at
    from syncmill.runs.apply import files_left

    calls = project.run_store.calls(run.id)
    logs = project.logs(run.id)
    candidates = project.run_store.candidates(run.id)
    reviews = reviews_of(project, run)
    return RunView(
        **asdict(run_summary(run)),
        reason=run.reason,
        asker=run.asker if run.state == "needs_input" else None,
        rests_until=timestamp(run.rests_until) if run.rests_until and run.state in ("running", "failed") else None,
        decided_by=run.decided_by,
        notices=run.notices,
        checkout=run.checkout,
        issue=run.request.issue,
        started_on=run.started_on,
        base_ref=run.request.base,
        base_commit=run.request.base_commit,
        pull_request=run.request.base_pull,
        published=published_at(project, run.applied or run.winner),
        attachments=tuple(map(str, attachments_in(logs))),
        gate=run.gate,
        baseline=tuple(check_view(check, logs) for check in run.baseline),
        preflight=run.preflights[-1].outcome if run.preflights else None,
        selection=run.selection,
        evidence=evidence_view(run.evidence) if run.evidence else None,
        judgement=judgement_view(run.judgement) if run.judgement else None,
        review=review_view(run.review) if run.review else None,
        reviews=tuple(review_summary(project, review) for review in reviews),
        findings=run_findings(run, reviews),
        recalled=run.recalled,
        team=run.team,
        remote=run.is_remote,
        difficulty=_difficulty(run.difficulty) if run.difficulty else None,
        applied=run.applied,
        left=files_left(project, run),
        branch=run.branch,
        seconds=round(run.seconds, 3),
        **spending_fields(calls),
        candidates=tuple(candidate_view(run, candidate, calls, logs) for candidate in candidates),
        calls=tuple(call_view(call) for call in calls),
        messages=message_views(project, run.id),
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


def _difficulty(difficulty: Difficulty) -> DifficultyView:
    return DifficultyView(tier=difficulty.tier, because=difficulty.because, applied=difficulty.applied)
