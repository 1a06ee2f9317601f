"""The files of the shared folder: one for each thing that happened to a rule or a memory.

A file is named after its entry, a number that grows with each change, and a few random digits, and the highest
number counts. No file is removed or renamed, and the only change ever made to one is the same on every machine, so git
has nothing to conflict over.
"""

import re
import secrets
from collections import defaultdict
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.instructions.identity import NOTES, is_label
from syncmill.sync.instructions.rendering import document
from syncmill.sync.markdown import normalised, pieces
from syncmill.sync.records import Entry, Rule, digest
from syncmill.sync.scanned import KnownScanner
from syncmill.sync.tracked.files import has_conflict

ORIGIN = "shared"
"""The origin of an entry that came from the folder."""

Event = Literal["written", "deleted", "cleared", "superseded"]
"""`cleared` takes back a deletion or a memory. `superseded` is left of a file whose text must no longer be there."""

_NAME = re.compile(r"([0-9a-f]{16})-([0-9]{1,9})-[0-9a-f]{4}\.md")
_HEADER = re.compile(r"\s*<!-- syncmill (\{.*\}) -->[ \t]*(?:\n|\Z)")
# Of two changes that knew nothing of each other, the one that keeps the text counts.
_PRECEDENCE = ("deleted", "cleared", "written")


class _Header(Struct, frozen=True, omit_defaults=True):
    """What a file's Markdown cannot say."""

    event: Event
    follows: str = ""
    replaces: str = ""
    stands_for: tuple[str, ...] = ()
    is_recast: bool = False
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    rule: Rule | None = None


class Fact(NamedTuple):
    """One file of the folder."""

    path: str
    number: int
    event: Event
    content: bytes
    entry: Entry | None = None
    """What was written."""

    @property
    def signature(self) -> str:
        return digest(self.path.rpartition("/")[2], self.content)


class FileChange(NamedTuple):
    """A file of the folder, as it is and as it should be."""

    path: str
    old: bytes | None
    new: bytes


class Facts:
    """The facts in one subfolder, by the id of the entry that each is about."""

    def __init__(self, disk: Disk, folder: str, scanner: KnownScanner, *, are_memories: bool = False) -> None:
        self._disk = disk
        self._folder = folder
        self._scanner = scanner
        self._are_memories = are_memories
        self._all: defaultdict[str, list[Fact]] = defaultdict(list)
        self.latest: dict[str, Fact] = {}
        self.unreadable = set[str]()
        """The ids that have a bad file. Nothing is known of them, so they are neither taken in nor sent."""
        self.notices: list[str] = []
        for name in disk.names(folder):
            if not name.startswith("."):
                self._take(name)
        for entry_id, facts in self._all.items():
            live = [fact for fact in facts if fact.event != "superseded"]
            if live and entry_id not in self.unreadable:
                self.latest[entry_id] = max(live, key=lambda fact: (fact.number, _PRECEDENCE.index(fact.event)))

    def _take(self, name: str) -> None:
        path = f"{self._folder}/{name}"
        named = _NAME.fullmatch(name)
        try:
            if not named:
                raise Unreadable("syncmill did not write it; type rules into a block")
            self._all[named[1]].append(self._read(path, named[1], int(named[2])))
        except Unreadable as fault:
            self.notices.append(f"skipped {self._disk.short(path)}: {fault}")
            if named:
                self.unreadable.add(named[1])

    def _read(self, path: str, key: str, number: int) -> Fact:
        content = self._disk.read(path) or b""
        text = normalised(decode(content))
        if has_conflict(text):
            raise Unreadable("it is in the middle of a merge")
        found = _HEADER.match(text)
        try:
            header = msgspec.json.decode(found[1] if found else "", type=_Header)
        except msgspec.DecodeError:
            raise Unreadable("its first line is damaged") from None
        if not found or header.event != "written":
            return Fact(path, number, header.event, content)
        if self._scanner.lines(text):
            raise Unreadable("it holds a secret")
        return Fact(path, number, header.event, content, self._entry(key, header, text[found.end() :]))

    def _entry(self, key: str, header: _Header, text: str) -> Entry:
        found = list(pieces(text))
        if not found or [piece.text for piece in found[:-1]] != list(found[-1].leads):
            raise Unreadable("it must hold one paragraph or list item")
        piece = found[-1]
        has_label = bool(piece.headings) and is_label(piece.headings[0])
        headings = piece.headings if has_label else (NOTES, *piece.headings)
        return Entry(
            key=key,
            text=piece.text,
            heading=": ".join(headings) if self._are_memories else " / ".join(headings[1:]) or NOTES,
            origin=ORIGIN,
            is_memory=self._are_memories,
            is_typed=not self._are_memories,
            headings=headings,
            leads=piece.leads,
            follows=header.follows,
            replaces=header.replaces,
            stands_for=header.stands_for,
            is_recast=header.is_recast,
            only=header.only,
            skip=header.skip,
            rule=header.rule,
        )

    def written(self) -> list[Fact]:
        """List the facts that have a text. Each comes after the one that it was typed under, as it did where it was."""
        facts = {entry_id: fact for entry_id, fact in sorted(self.latest.items()) if fact.entry}

        def typed_under(entry_id: str) -> list[str]:
            chain: list[str] = []
            while entry_id in facts and entry_id not in chain:
                chain.append(entry_id)
                entry = facts[entry_id].entry
                entry_id = entry.follows if entry else ""
            return chain

        return [facts[entry_id] for entry_id in sorted(facts, key=lambda entry_id: len(typed_under(entry_id)))]

    def event_of(self, entry_id: str) -> Event:
        fact = self.latest.get(entry_id)
        return fact.event if fact else "cleared"

    def record(self, entry_id: str, event: Event, entry: Entry | None = None) -> list[FileChange]:
        """Plan the file that says what has happened to an entry, unless the folder says so already."""
        if entry_id in self.unreadable or self.event_of(entry_id) == event:
            return []
        earlier = self._all.get(entry_id, [])
        number = max((fact.number for fact in earlier), default=0) + 1
        path = f"{self._folder}/{entry_id}-{number}-{secrets.token_hex(2)}.md"
        changes = [FileChange(path, None, self._content(event, entry))]
        for fact in earlier:
            if fact.entry:
                changes.append(FileChange(fact.path, fact.content, self._content("superseded", None)))
        return changes

    def _content(self, event: Event, entry: Entry | None) -> bytes:
        header = _Header(event)
        text = ""
        if entry:
            header = _Header(
                event,
                entry.follows,
                entry.replaces,
                entry.stands_for,
                entry.is_recast,
                entry.only,
                entry.skip,
                entry.rule,
            )
            text = f"\n{document([entry])}\n"
        fields = msgspec.json.encode(header).decode().replace(">", "\\u003e")
        return f"<!-- syncmill {fields} -->\n{text}".encode(errors="replace")
