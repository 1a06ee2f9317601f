"""The stored record of what was carried. Nothing with a secret is carried, so it holds none."""

from typing import Literal

from msgspec import Struct, field

from syncmill.state.database import Database
from syncmill.sync.carry.editing import Copy, Traces
from syncmill.sync.records import load_part, save_part

Kind = Literal["deny", "hooks"]
KINDS: tuple[Kind, ...] = ("deny", "hooks")


class Placed(Struct, frozen=True):
    """A copy, and the original that it stands for."""

    copy: Copy
    source: str
    text: str


class FileRecord(Struct):
    """Our copies in one file."""

    tool: str
    placed: list[Placed] = []
    traces: Traces = field(default_factory=Traces)


class CarryRecord(Struct):
    """All that is kept of the deny rules, or of the hooks."""

    files: dict[str, FileRecord] = {}
    targets: set[str] = set()
    """The tools for which the user has asked. `sync --all` keeps these up."""
    sources: set[str] = set()
    """The tools that were read then."""
    scanned: set[str] = set()
    """The digests of the texts in which no secret was found."""


def load_record(database: Database, kind: Kind) -> CarryRecord:
    return load_part(database, f"carried {kind}", CarryRecord) or CarryRecord()


def save_record(database: Database, kind: Kind, record: CarryRecord) -> None:
    if record != load_record(database, kind):
        save_part(database, f"carried {kind}", record)


def kinds_in_use(database: Database) -> list[Kind]:
    """List what the user has asked to have carried."""
    return [kind for kind in KINDS if load_record(database, kind).targets]
