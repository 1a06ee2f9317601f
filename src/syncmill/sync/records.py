"""What sync knows. All of it is stored, so none of it may hold a secret."""

import copy
import hashlib
import re

from msgspec import Struct, field

from syncmill.state.database import Database, Record, encode

USER = ""
"""The `project` of what holds everywhere."""
BLOCK_START = "start"
"""What the first entry of a block `follows`."""


def digest(*parts: str | bytes) -> str:
    """Hash the parts together, to 16 hexadecimal digits."""
    encoded = [part.encode(errors="surrogateescape") if isinstance(part, str) else part for part in parts]
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()[:16]


def plain(text: str) -> str:
    """Strip what may differ between two copies of a text: bullets, spacing, and the escapes that rendering adds."""
    text = re.sub(r"^[-*+] ", "", text)
    text = text.replace("`", "")
    text = text.replace("\\@", "@")
    text = text.replace("&lt;!--", "<!--")
    text = text.replace("\\# syncmill:", "# syncmill:")
    return " ".join(text.split())


class Rule(Struct, frozen=True, omit_defaults=True):
    """The condition under which a rule is loaded. With neither globs nor a description, only on request."""

    name: str
    description: str = ""
    globs: tuple[str, ...] = ()


class Entry(Struct, frozen=True, omit_defaults=True):
    """A paragraph or a list item: the unit that is gathered, deleted, folded and held back."""

    key: str
    """The same for the same words under the same headings and lead-ins, in whichever file."""
    text: str
    heading: str
    """Its section's name in one line, for notices, notes and models."""
    origin: str
    project: str = USER
    is_memory: bool = False
    """An agent wrote it, so a model may reword it unasked."""
    rule: Rule | None = None
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    stands_for: tuple[str, ...] = ()
    """The ids of the entries whose facts it seems to carry, if it was folded from them or cut from one."""
    fold: str = ""
    """The fold that wrote it."""
    is_typed: bool = False
    """A person wrote it inside a block."""
    replaces: str = ""
    """The id of the entry in whose place a person typed it."""
    headings: tuple[str, ...] = ()
    """The headings that it is rendered under: the label of its source, and then that source's own.

    An entry that has none is given those of the section that `heading` names, when the canon is composed.
    """
    leads: tuple[str, ...] = ()
    """The texts that introduce it, outermost first."""
    is_lead: bool = False
    """It only introduces other entries, and says nothing without them."""
    original: str = ""
    """The text as its source has it, if a link or a path had to be rewritten."""
    follows: str = ""
    """The id of the entry after which a person or a model wrote it, or BLOCK_START."""
    is_recast: bool = False
    """A person put it under other headings or lead-ins, so it is news even to the agent that it came from."""

    @property
    def id(self) -> str:
        return f"{self.key}{self.project}"

    @property
    def is_general(self) -> bool:
        """True if it is for every agent, always and in every project. Nothing else is ever shown to a model."""
        return self.is_for_all and not self.project

    @property
    def is_for_all(self) -> bool:
        """True if it is for every agent and has no condition, though it may be of one project."""
        return not (self.rule or self.only or self.skip)


class Import(Struct, frozen=True, omit_defaults=True):
    """An `@path`, with what its text inherits from the place where it stands."""

    path: str
    heading: str
    """The headings and lead-ins above it, one a line."""
    rule: Rule | None = None
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()


class Source(Struct, frozen=True, omit_defaults=True):
    """What was gathered from one file or note, so that it is parsed and scanned only when it changes."""

    digest: str
    origin: str
    entries: tuple[Entry, ...] = ()
    imports: tuple[Import, ...] = ()
    held_back: tuple[str, ...] = ()
    """Where each withheld entry is, and what kind of secret it has."""
    stranded: tuple[str, ...] = ()
    """The imports, links and variables that lead nowhere from another agent's file."""


class Written(Struct, frozen=True, omit_defaults=True):
    """What a file's block was last made to hold, and what it takes to remove it without a trace."""

    target: str
    project: str = USER
    rule: Rule | None = None
    digest: str = ""
    marks: str = ""
    """One for each entry, with spaces between."""
    padding: int = 0
    """Line ends that were added before the block."""
    created: bool = False
    preamble: str = ""


class Fold(Struct, frozen=True):
    """What one answer of a model was made from, by the entries' ids."""

    covers: list[str]
    """The entries that are in the canon only through it."""
    rests_on: list[str]
    """The entries that stay as they are, though it may repeat them."""
    builds_on: list[str]
    """Earlier folds whose text it replaced or may repeat."""


class Sharing(Struct, frozen=True, omit_defaults=True):
    """What this machine has exchanged with the shared folder."""

    folder: str = ""
    seen: dict[str, str] = {}
    """By the id of each rule or deletion, the digest of the file that was last taken in."""
    offered: frozenset[str] = frozenset()
    """The ids of this machine's own memories that it has put there."""
    was_suggested: bool = False
    """The user has been told that such a folder can be named."""
    mentioned: str = ""
    """The folder of their other machines that they have been told of."""


class Reading(Struct, frozen=True, omit_defaults=True):
    """What a person's file said when it last had any text."""

    statements: frozenset[str] = frozenset()
    """A key for each entry, which its copies in other files share."""
    is_away: bool = False
    """The file has been empty, absent or skipped since."""


class State(Struct):
    """Everything that syncing instructions keeps from one sync to the next."""

    sources: dict[str, Source] = field(default_factory=dict)
    """By its real path or name, each file, note and pack file that the last sync gathered."""
    archived: dict[str, Source] = field(default_factory=dict)
    """By its path in the archive, each file that `compact` took from its agent."""
    written: dict[str, Written] = field(default_factory=dict)
    """By its real path, each file that has a block."""
    marks: dict[str, str] = field(default_factory=dict)
    """The id of the entry behind each mark."""
    scanned: set[str] = field(default_factory=set)
    """The digests of the tracked and shared texts in which no secret was found."""
    sharing: Sharing = field(default_factory=Sharing)
    deleted: set[str] = field(default_factory=set)
    """The ids of the entries that people deleted from a block."""
    typed: list[Entry] = field(default_factory=list)
    """What people wrote inside a block."""
    folded: list[Entry] = field(default_factory=list)
    """What models wrote."""
    folds: dict[str, Fold] = field(default_factory=dict)
    declined: set[str] = field(default_factory=set)
    """Memories that a model was shown and left out. They stay as they are, and cost no further call."""
    readings: dict[str, Reading] = field(default_factory=dict)
    """By its real path, each file of instructions that a person wrote."""
    withdrawn: dict[str, str] = field(default_factory=dict)
    """For each statement that a person took out of one file and that another still has, the file that it left."""

    def copy(self) -> "State":
        """Return a state that can be changed without changing this one. The records in it are frozen, and shared."""
        return State(**{name: copy.copy(getattr(self, name)) for name in self.__struct_fields__})

    def covered(self) -> set[str]:
        """Return the ids of the entries that are in the canon only through a fold."""
        covered = set[str]()
        for fold in self.folds.values():
            covered.update(fold.covers)
        return covered

    def forget_gathered(self) -> None:
        """Drop the sources, and all that models and deletions made of them."""
        self.sources = {}
        self.folded = []
        self.folds = {}
        self.declined = set()
        self.deleted = set()
        self.readings = {}
        self.withdrawn = {}


def load_part(database: Database, name: str, kind: type[Record]) -> Record | None:
    """Load the record of one thing that is synced, or return None if it has none yet."""
    return next(iter(database.records(kind, "SELECT record FROM sync WHERE name = ?", name)), None)


def save_part(database: Database, name: str, record: object) -> None:
    # What was deleted must not linger in a free page.
    database.execute("PRAGMA secure_delete = ON")
    with database.transaction(durable=True):
        database.execute("REPLACE INTO sync VALUES (?, ?)", name, encode(record))


def load_state(database: Database) -> State:
    """Load the state, with the files that a killed sync announced but did not get to save."""
    state = load_part(database, "canon", State) or State()
    announced = database.records(tuple[str, Written], "SELECT json_array(path, json(record)) FROM sync_announced")
    state.written = dict(announced) | state.written
    return state


def announce(database: Database, path: str, written: Written) -> None:
    """Note a file before its first write, so that `revert` knows of it whenever a kill comes."""
    database.execute("REPLACE INTO sync_announced VALUES (?, ?)", path, encode(written))


def save_state(database: Database, state: State) -> None:
    with database.transaction(durable=True):
        save_part(database, "canon", state)
        database.execute("DELETE FROM sync_announced")
