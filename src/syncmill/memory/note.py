"""A note, and the spaces that notes live in."""

import hashlib
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

GLOBAL = "global"
SHARED = "shared"
SYNCED = "synced"
"""The tag of a note that sync made from an agent's own store."""
LESSON = "lesson"
"""The tag of a note that a hook took from an agent's reply."""
BY_AGENT = "by-agent"
"""The tag of a note that an agent saved through the gateway."""
TEXT_MAX_BYTES = 64 << 10

Outcome = Literal[
    "applied", "pending", "not_chosen", "no_changes", "edits_tests", "superseded", "discarded", "undone", "failed"
]
_NOT_TO_FOLLOW = ("edits_tests", "superseded", "discarded", "undone", "failed")


def private(agent: str) -> str:
    """Name the namespace of one agent's own notes."""
    return f"agent-runtime:{agent}"


def space(scope: str, namespace: str = SHARED) -> str:
    """Name a namespace within a scope. A search covers a list of these."""
    return f"{scope}/{namespace}"


def note_id(*parts: str) -> str:
    """Derive an id from its parts, so that storing a note again never doubles it."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


class Note(Struct, frozen=True, omit_defaults=True):
    """One searchable memory: something a person wrote down, or the record of an attempt."""

    id: str
    text: str
    scope: str
    """A project's id, or GLOBAL."""
    namespace: str = SHARED
    tags: tuple[str, ...] = ()
    created: float = 0
    run: str | None = None
    agent: str | None = None
    outcome: Outcome | None = None
    """What became of the work that it records."""
    durable: bool = False
    """A person added or promoted it."""

    @property
    def space(self) -> str:
        return space(self.scope, self.namespace)

    @property
    def reach(self) -> str:
        """The namespace of those who may be given it.

        Release 0.3.0 shared an agent's lessons and results before anyone had reviewed them. They are that agent's.
        """
        is_agents_word = self.run is not None or LESSON in self.tags
        if self.namespace == SHARED and self.agent and is_agents_word:
            return SHARED if self.durable or self.outcome == "applied" else private(self.agent)
        return self.namespace

    def cut_to(self, size: int) -> "Note":
        """Shorten the text to this many bytes, if it is longer."""
        content = self.text.encode()
        if len(content) <= size:
            return self
        room = max(size - len("…".encode()), 0)
        return replace(self, text=content[:room].decode(errors="ignore") + "…")

    @property
    def is_offered(self) -> bool:
        """True if agents may be shown it, because the work that it records was not rejected."""
        return self.outcome not in _NOT_TO_FOLLOW


class Hit(NamedTuple):
    """A note that a search found."""

    note: Note
    score: float
    """Above 0, higher is better, and comparable only within one search."""
    similarity: float = 0
    """The cosine of the two embeddings, where the backend has them."""
