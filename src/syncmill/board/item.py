"""The board's records. They are stored as JSON, so a new field needs a default."""

from typing import Literal, NamedTuple

from msgspec import Struct

from syncmill.system.problem import Problem

ItemState = Literal["planned", "running", "blocked", "review", "done"]
Code = Literal["none", "unapplied", "applied", "branch", "discarded"]
Proof = Literal["gate", "evidence", "sign-off"]

_TEXT_MAX_BYTES = 1 << 20


class Item(Struct, frozen=True, omit_defaults=True):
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
        return self.runs[-1] if self.runs else None

    @property
    def is_queued(self) -> bool:
        return self.state == "planned" and not self.human_required

    @property
    def lets_others_start(self) -> bool:
        return self.state == "done" or (self.state == "review" and self.is_clean and not self.human_required)


class Change(NamedTuple):
    time: float
    kind: str
    detail: str


class Decision(Struct, frozen=True):
    id: str
    text: str
    goal: str | None
    """None for every item."""
    created: float
    supersedes: str | None = None


def checked_text(text: str, what: str) -> str:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise Problem(f"the {what} is not UTF-8 text", "Check your terminal's encoding, or the file's.") from None
    if "\0" in text or size > _TEXT_MAX_BYTES:
        raise Problem(f"the {what} is not plain text of at most 1 MiB", "Put it in a file, and name that.")
    if not text.strip():
        raise Problem(f"the {what} is empty", "Give it some text.")
    return text.strip()


def checked_goal(goal: str | None) -> str | None:
    return None if goal is None else checked_text(goal, "goal")
