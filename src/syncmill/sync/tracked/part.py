"""One part of a repository block: a source's entries, and what people have changed of them in the block."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from syncmill.sync.instructions.edits import absorb, entry_mark
from syncmill.sync.instructions.identity import NOTES, entry_key
from syncmill.sync.instructions.rendering import Renderer
from syncmill.sync.markdown import Piece, pieces
from syncmill.sync.records import Entry, State, Written
from syncmill.sync.scanned import KnownScanner
from syncmill.sync.tracked.layout import Part
from syncmill.sync.tracked.merge import marks_of, merge, tidied

_RECORDED = "recorded"


class _AllRoom(NamedTuple):
    entries: Sequence[Entry]
    max_characters: None = None
    max_lines: None = None


class Original(NamedTuple):
    """A part as its source gives it."""

    lines: list[str]
    entries: list[Entry]


class Edits(NamedTuple):
    """How a part's text differs from its original."""

    typed: list[Entry]
    deleted: set[str]
    secret: str
    """What was typed with a secret in it."""


def rendered(entries: Sequence[Entry], neighbours: Collection[tuple[str, str]] = ()) -> Original:
    """Render entries, with a blank line between any two whose lines are not `neighbours` in their source.

    Git merges changes to two lines only if a third lies between them.
    """
    text, shown, _ = Renderer().fit(_AllRoom(entries), "")
    starts = {piece.line for piece in pieces(text)}
    lines: list[str] = []
    for number, line in enumerate(text.split("\n") if text else (), 1):
        if number in starts and lines and lines[-1] and (lines[-1], line) not in neighbours:
            lines.append("")
        lines.append(line)
    return Original(lines, shown)


def as_last_given(part: Part) -> Original:
    """Work out a part's original from the part alone, for while its source cannot be read. Deletions do not show."""
    known = set(part.marks or ())
    lines = [line for line, mark in zip(part.lines, marks_of(part.lines), strict=True) if mark in known or not mark]
    entries = [
        Entry(_key(piece), piece.text, NOTES, "", headings=piece.headings, leads=piece.leads) for piece in _read(lines)
    ]
    return Original(lines, entries)


def brought_up(part: Part | None, original: Original) -> list[str]:
    """Return a part's text with its source's changes in it, and its own edits kept."""
    if part is None:
        return original.lines
    base = part.marks
    if base is None:  # nothing tells a typed line from a stale one, so none is dropped
        present = set(marks_of(part.lines))
        base = [mark for mark in marks_of(original.lines) if mark in present]
    return merge(base, part.lines, original.lines)


def edits_in(lines: Sequence[str], original: Original, origin: str, scanner: KnownScanner) -> Edits:
    """Read a part's edits, as those of any other block are read."""
    if list(lines) == original.lines:
        return Edits([], set(), "")
    text = "\n".join(lines)
    marks = {entry_mark(entry): entry.id for entry in original.entries}
    written = Written(origin, digest=_RECORDED, marks=" ".join(marks) or entry_mark(Entry("", "", "", "")))
    found = State(marks=marks)
    canon = {entry.id: entry for entry in original.entries}
    _, secret = absorb(text, _RECORDED, written, canon, found, scanner.lines(text))
    return Edits(found.typed, found.deleted, secret)


def words_of(entry: Entry) -> str:
    """Make the key by which an entry is found in a text. Its own key may be of links that have been rewritten since."""
    return entry_key(entry.text, (*entry.headings, *entry.leads), None, "")


def words_in(lines: Sequence[str]) -> set[str]:
    """Return the `words_of` each entry in a text."""
    return {_key(piece) for piece in _read(lines)}


def without(lines: Sequence[str], entries: Collection[Entry]) -> list[str]:
    """Take entries out of a text. A lead-in stays for as long as anything is left under it."""
    if not entries:
        return list(lines)
    unwanted = {words_of(entry) for entry in entries}
    found = _read(lines)
    leads = {(piece.headings, lead) for piece in found if _key(piece) not in unwanted for lead in piece.leads}
    dropped = set[int]()
    for piece in found:
        if _key(piece) in unwanted and (piece.headings, piece.text) not in leads:
            dropped.update(piece.overlaps(range(len(lines) + 1)))
    return tidied([line for number, line in enumerate(lines, 1) if number not in dropped]) if dropped else list(lines)


def with_restored(lines: Sequence[str], original: Original, entries: Collection[Entry]) -> list[str]:
    """Put entries of the original back, as if their source had only just gained them."""
    if not entries:
        return list(lines)
    return merge(marks_of(without(original.lines, entries)), lines, original.lines)


def without_secret(lines: Sequence[str], original: Original, secret: str) -> list[str]:
    """Take out the typed lines of a text that has a secret."""
    if not secret:
        return list(lines)
    unwanted = {line.strip() for line in secret.split("\n")} - {line.strip() for line in original.lines} - {""}
    return tidied([line for line in lines if line.strip() not in unwanted])


def _read(lines: Sequence[str]) -> list[Piece]:
    return list(pieces("\n".join(lines)))


def _key(piece: Piece) -> str:
    return entry_key(piece.text, (*piece.headings, *piece.leads), None, "")
