"""A run, its kinds, and what may own one."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict, cast

from msgspec import Struct, field

from syncmill.model.candidates import Check
from syncmill.model.evidence import Evidence, Judgement
from syncmill.model.findings import Review
from syncmill.model.preflight import Preflight
from syncmill.model.request import RunRequest
from syncmill.model.votes import Vote

RunState = Literal[
    "running", "needs_input", "pending", "no_changes", "failed", "interrupted", "applied", "discarded", "superseded"
]
DecidedBy = Literal["gate", "tests", "tie_break", "judge", "user"]
TraceState = Literal["saved", "sent", "unsent"]
OwnerKind = Literal["room", "workflow", "board", "session"]


@dataclass(frozen=True)
class Owner:
    """The room, workflow, board item or session that a run belongs to. As text it reads `room k3f9`."""

    kind: OwnerKind
    id: str

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"

    @staticmethod
    def parse(text: str | None) -> "Owner | None":
        if not text:
            return None
        kind, _, name = text.partition(" ")
        return Owner(cast(OwnerKind, kind), name)


class RunKind(NamedTuple):
    """How runs of one kind differ from the rest. The defaults are those of a strategy that the user can name."""

    has_steps: bool = True
    """Its candidates are steps of one piece of work, and not rivals or tries."""
    is_strategy: bool = True
    """`run -s` starts it, so `runs resume` can play it again."""
    is_agents_work: bool = True
    """It counts in its agents' records."""
    is_workflow: bool = False
    """Its agents get only the variables that a workflow allows."""
    owner_picks_winner: bool = False
    """Its winner follows its owner's rules, and not only the verdicts."""
    only_answers: bool = False
    """Its agents only read, so it has no gate and no result to apply."""
    is_review: bool = False
    """Its agents write tests for their findings, and those files are no result to apply."""


_KINDS = {
    "route": RunKind(has_steps=False),
    "compete": RunKind(has_steps=False),
    "continue": RunKind(has_steps=False, is_strategy=False),
    "fix": RunKind(has_steps=False, is_strategy=False),
    "ask": RunKind(has_steps=False, is_strategy=False, is_agents_work=False, only_answers=True),
    "review": RunKind(has_steps=False, is_strategy=False, is_agents_work=False, is_review=True),
    "room": RunKind(has_steps=False, is_strategy=False, owner_picks_winner=True),
    "workflow": RunKind(is_strategy=False, is_workflow=True, owner_picks_winner=True),
    "plan": RunKind(is_strategy=False, is_workflow=True, owner_picks_winner=True),
    "checkpoint": RunKind(is_strategy=False, is_agents_work=False),
}


def run_kind(strategy: str) -> RunKind:
    """Return the kind of the runs that have this name as their `strategy`."""
    return _KINDS.get(strategy, RunKind())


class Difficulty(Struct, frozen=True):
    """How hard a task was taken to be, which may choose its models."""

    tier: Literal["low", "medium", "high"]
    because: str
    applied: bool
    """False if it was only observed."""


class UsersAnswer(Struct, frozen=True):
    """What the user answered to a question that a run had stopped for."""

    question: str
    text: str
    after: int
    """The number of the last candidate that was made without it."""


class Run(Struct, frozen=True):
    """One task given to agents, from the snapshot to the apply."""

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
    stored_owner: str | None = field(default=None, name="owner")
    """Its `owner`, as text."""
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
    decided_by: DecidedBy | None = None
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
    trace: TraceState | None = None
    evidence: Evidence | None = None
    judgement: Judgement | None = None
    votes: tuple[Vote, ...] = ()
    """The confirmed findings whose tests were run on its candidates. For a fix, they are the task."""
    applied: str | None = None
    """The candidate that is in the checkout, or on `branch`."""
    undone: tuple[str, ...] = ()
    """Candidates that were applied and taken back."""
    branch: str | None = None
    branch_commit: str | None = None
    conversation_closed: bool = False
    is_remote: bool = False
    """Its calls and gates are carried out by workers."""
    request: RunRequest = field(default=RunRequest(), name="wishes")
    """What it was asked. Release 0.3.0 stored only the limits."""
    masked_prompt: str | None = None
    """Its task without the secrets that it holds, if any. A later command's shell may not know them."""
    worktree: str | None = None
    """The name of the checkout that it began in. Release 0.3.0 stored neither this nor the next three."""
    started_on: str | None = None
    """The branch that was checked out then."""
    applied_in: str | None = None
    """The name of the checkout that it was last applied in."""
    applied_on: str | None = None
    """The branch that was checked out then."""
    asker: str | None = None
    """The first candidate whose agent asked the user something, and so stopped the run."""
    question: str = ""
    """What that agent asked."""
    answers: tuple[UsersAnswer, ...] = ()
    """The answers with which the run itself went on."""
    rests_until: float | None = None
    """When the first of its agents can work again, if it waits or has ended because they all rest."""
    review: Review | None = None
    """What it reviews and what it found, if it is a review."""

    @property
    def is_a_workers(self) -> bool:
        """True if a board's worker started it, so that the user may never have seen it."""
        return self.owner is not None and self.owner.kind == "board"

    @property
    def is_watched(self) -> bool:
        """True if the watch of a pull request started it. That tells the user how things end."""
        return self.request.feedback is not None and self.request.feedback.watch is not None

    @property
    def owner(self) -> Owner | None:
        return Owner.parse(self.stored_owner)

    @property
    def task(self) -> str:
        """As `RunRequest.task`, but also for a run whose request was not stored."""
        return self.request.task if self.request.issue else self.prompt

    @property
    def titled_prompt(self) -> str:
        """The prompt as a person is shown it, with the title of any issue."""
        return self.request.issue.titled(self.prompt) if self.request.issue else self.prompt

    @property
    def kind(self) -> RunKind:
        return run_kind(self.strategy)

    @property
    def is_resumable(self) -> bool:
        """True if it was interrupted, or failed only because all its agents rest."""
        return self.state == "interrupted" or (self.state == "failed" and self.rests_until is not None)

    @property
    def resume_command(self) -> str:
        """The command that goes on with it after an interruption."""
        remote = " --remote" if self.is_remote else ""
        match self.owner:
            case Owner("room", name):
                return f"syncmill room round {name}{remote}"
            case Owner("workflow", name):
                return f"syncmill workflow resume {name}"
            case Owner("board", name):
                return f"syncmill board run --id {name}{remote}"
        return f"syncmill runs resume {self.id}"


class RunChanges(TypedDict, total=False):
    """The fields of a stored run that may change. Its state changes only through `runs/states.py`."""

    stored_owner: str | None
    is_held: bool
    gate: tuple[str, ...]
    request: RunRequest
    seconds: float
    winner: str | None
    reason: str
    decided_by: DecidedBy | None
    notices: tuple[str, ...]
    baseline: tuple[Check, ...]
    preflights: tuple[Preflight, ...]
    owes_records: bool
    trace: TraceState | None
    evidence: Evidence | None
    judgement: Judgement | None
    votes: tuple[Vote, ...]
    applied: str | None
    undone: tuple[str, ...]
    branch: str | None
    branch_commit: str | None
    applied_in: str | None
    applied_on: str | None
    masked_prompt: str | None
    conversation_closed: bool
    is_remote: bool
    asker: str | None
    question: str
    answers: tuple[UsersAnswer, ...]
    rests_until: float | None
    review: Review | None
