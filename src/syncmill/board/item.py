"""The board's records. They are stored as JSON, so a new field needs a default."""

from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from syncmill.model import TaskIssue
from syncmill.system.problem import Problem
from syncmill.system.text import require_text

ItemState = Literal["planned", "running", "blocked", "review", "done"]
Code = Literal["none", "unapplied", "applied", "branch", "discarded"]
Proof = Literal["gate", "evidence", "sign-off"]

_TEXT_MAX_KIB = 1024


class Item(Struct, frozen=True, omit_defaults=True):
    """One task on the board, with how far it has got."""

    id: str
    task: str
    created: float
    changed: float = 0
    state: ItemState = "planned"
    goal: str | None = None
    needs: tuple[str, ...] = ()
    human_required: bool = False
    is_imported: bool = False
    """The user did not type its task."""
    issue: TaskIssue | None = None
    """The issue that it was imported from."""
    worker: str | None = None
    """The job that has claimed it."""
    runs: tuple[str, ...] = ()
    is_under_way: bool = False
    """Its last run has begun and has not been concluded, so the next claim resumes that."""
    is_clean: bool = False
    """Its result was a clean pass when last looked at."""
    reason: str = ""
    """Why it is blocked, or in review and not done."""
    handoff: str = ""
    outputs: tuple[str, ...] = ()
    note: str = ""
    evidence: tuple[str, ...] = ()
    is_signed_off: bool = False
    proof: Proof | None = None
    last_code: Code = "none"
    """Where its code was when its runs were given up for pruning."""
    reclaims: int = 0
    false_dones: int = 0

    @property
    def run(self) -> str | None:
        """The id of its latest run, if it has had one."""
        return self.runs[-1] if self.runs else None

    @property
    def is_queued(self) -> bool:
        """True if an agent may take it once what it needs is done."""
        return self.state == "planned" and not self.human_required

    @property
    def lets_others_start(self) -> bool:
        """True if the items that need it may be taken."""
        return self.state == "done" or (self.state == "review" and self.is_clean and not self.human_required)


class HistoryEntry(NamedTuple):
    """One change in an item's history."""

    time: float
    kind: str
    detail: str


class Decision(Struct, frozen=True):
    """A standing rule, for one goal's items or for all."""

    id: str
    text: str
    goal: str | None
    """None for every item."""
    created: float
    supersedes: str | None = None


def checked_text(text: str, what: str) -> str:
    """Strip text that a person typed, or raise a Problem if it cannot be stored. `what` names it in the message."""
    require_text(text, what, _TEXT_MAX_KIB)
    return text.strip()


def checked_state(state: str | None) -> ItemState | None:
    """Return the state that a text names, or None if the text is empty."""
    if not state:
        return None
    states: tuple[ItemState, ...] = get_args(ItemState)
    for known in states:
        if known == state:
            return known
    raise Problem(f"there is no state {state!r}", f"Use one of {', '.join(states)}.")


def checked_goal(goal: str | None) -> str | None:
    return None if goal is None else checked_text(goal, "goal")
