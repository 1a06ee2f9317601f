"""The stored record of what we wrote into the tools' files. It holds no secret."""

from msgspec import Struct, field

from syncmill.state.database import Database
from syncmill.sync.mcp.permissions import OwnedRules
from syncmill.sync.mcp.switches import Switches
from syncmill.sync.records import load_part, save_part

_PART = "mcp"


class OwnedEntries(Struct, frozen=True, omit_defaults=True):
    """Our entries in one file, and what it takes to remove them without a trace."""

    target: str
    entries: dict[str, list[str]] = {}
    """The fingerprint of each as we wrote it. During a write, the one before too."""
    original: str = ""
    """The digest of the file as we found it; empty if we made it."""
    was_blank: bool = False
    had_empty_section: bool = False
    mode: int | None = None
    """Its mode before we tightened it."""
    switches: dict[str, Switches] = {}
    """The allow and deny lists of each, as we wrote them."""
    published: frozenset[str] = frozenset()
    """Those that we wrote knowing that git can take the file, since its repository held them already."""
    followed: frozenset[str] = frozenset()
    """Those that another machine wrote. This one keeps them up too, but its revert leaves them."""
    marks: dict[str, str] = {}
    """For those of shared servers, the folder of their marks."""


class PushRecord(Struct):
    files: dict[str, OwnedEntries] = field(default_factory=dict)
    taken_over: set[str] = field(default_factory=set)
    """The files in which agent-sync's entries have been looked for."""
    permissions: dict[str, OwnedRules] = field(default_factory=dict)
    """By file."""

    def entries_in(self, path: str) -> dict[str, list[str]]:
        return self.files[path].entries if path in self.files else {}


def load_push_record(database: Database) -> PushRecord:
    return load_part(database, _PART, PushRecord) or PushRecord()


def save_push_record(database: Database, record: PushRecord) -> None:
    save_part(database, _PART, record)
