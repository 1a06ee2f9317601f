"""Reading a hand edit of a block: what was deleted, moved, corrected and added."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from syncmill.sync.instructions.formats import entry_key
from syncmill.sync.markdown import Piece, pieces
from syncmill.sync.records import Entry, State, Written, digest, plain

# The share of a missing entry's words that a new one must have, to be its correction.
_CORRECTS = 0.4


def mark(project: str, heading: str, text: str) -> str:
    """How an entry is known when its block is read back."""
    return digest(project, plain(heading), plain(text))


def _heading(piece: Piece) -> str:
    return " / ".join(piece.headings) or "Notes"


def absorb(
    body: str, stated: str, written: Written, canon: Mapping[str, Entry], state: State, secret_lines: Mapping[int, str]
) -> tuple[Written, str]:
    """Take the edit into the state. Return what the block now holds, and the text that has a secret."""
    found, secret = _without_secrets(body, secret_lines)

    def mark_of(piece: Piece) -> str:
        return mark(written.project, _heading(piece), piece.text)

    # Of a block that we have no record of, nothing can be said to be deleted.
    before = written.marks.split() if stated == written.digest else [*filter(state.marks.get, map(mark_of, found))]
    names = {each: state.marks[each] for each in before if each in state.marks}
    shown = [canon[name] for name in names.values() if name in canon]
    was_there, known = set(before), defaultdict[str, dict[str, int]](dict)
    for entry in shown:
        known[plain(entry.heading)][plain(entry.text)] = entry.text.count("\n") + 1
    found = [
        part
        for piece in found
        for part in ([piece] if mark_of(piece) in was_there else _apart(piece, known[plain(_heading(piece))]))
    ]
    still_there = set(map(mark_of, found))
    gone = [name for each, name in names.items() if each not in still_there]
    _delete(gone, canon, state)

    missing = _Missing([canon[name] for name in gone if name in canon])
    restricted = {entry.heading: entry for entry in shown if entry.only or entry.skip}
    typed = {entry.id: entry for entry in state.typed}
    for piece in (piece for piece in found if mark_of(piece) not in was_there):
        entry = _typed(piece, written, missing.closest(piece.text), restricted.get(_heading(piece)))
        typed[entry.id], state.marks[mark_of(piece)] = entry, entry.id
    state.typed = list(typed.values())
    return replace(written, digest=stated, marks=" ".join(map(mark_of, found))), secret


def _without_secrets(body: str, secret_lines: Mapping[int, str]) -> tuple[list[Piece], str]:
    headings = [
        line for number, line in enumerate(body.split("\n"), 1) if number in secret_lines and line.startswith("#")
    ]
    found, secret = [], list(headings)
    for piece in pieces(body):
        if piece.overlaps(secret_lines) or any(title in line for line in headings for title in piece.headings):
            secret.append(piece.text)
        else:
            found.append(piece)
    return found, "\n\n".join(secret)


def _apart(piece: Piece, known: Mapping[str, int]) -> Iterator[Piece]:
    """A line typed right under an entry reads as one paragraph with it, and so does a code block after it.

    `known` has the text of each entry of the section, with its number of lines.
    """
    lines = piece.text.split("\n")
    lengths, start, position = sorted(set(known.values()), reverse=True) if lines[1:] else [], 0, 0
    while position < len(lines):
        length = next((n for n in lengths if known.get(plain("\n".join(lines[position : position + n]))) == n), 0)
        if length:
            parts = ("\n".join(lines[start:position]).strip(), "\n".join(lines[position : position + length]))
            yield from (piece._replace(text=text) for text in parts if text)
            start = position + length
        position += length or 1
    if rest := "\n".join(lines[start:]).strip():
        yield piece._replace(text=rest)


def _delete(names: Sequence[str], canon: Mapping[str, Entry], state: State) -> None:
    gone = set(names)
    state.deleted |= gone | {source for name in gone if name in canon for source in canon[name].stands_for}
    state.typed = [entry for entry in state.typed if entry.id not in gone]
    state.folded = [entry for entry in state.folded if entry.id not in gone]
    # A block that had not caught up may still show a memory that is folded by now. That fold must go too.
    for name, fold in state.folds.items():
        state.folds[name] = replace(fold, rests_on=[*fold.rests_on, *gone.intersection(fold.covers)])


class _Missing:
    """The entries that are no longer in the block, wherever they stood."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries, self._by_text = entries, {plain(entry.text): entry for entry in entries}
        self._having: defaultdict[str, list[int]] = defaultdict(list)
        for position, entry in enumerate(entries):
            for word in _words(entry.text):
                self._having[word].append(position)

    def closest(self, text: str) -> Entry | None:
        if moved := self._by_text.get(plain(text)):
            return moved
        shared = Counter(position for word in _words(text) for position in self._having.get(word, ())[:200])
        for position, count in shared.most_common(1):
            if count == len(_words(text)) or count >= _CORRECTS * len(_words(self._entries[position].text)):
                return self._entries[position]
        return None


def _words(text: str) -> set[str]:
    return {word.strip(".,;:!?") for word in plain(text).split()}


def _typed(piece: Piece, written: Written, old: Entry | None, restricted: Entry | None) -> Entry:
    """A block does not show for which tools a section is, so what is typed there is for the same ones."""
    heading, like = _heading(piece), old if old and (old.only or old.skip) else restricted
    entry = Entry(
        entry_key(piece.text, heading, written.rule), piece.text, heading, written.target, written.project,
        rule=written.rule, is_typed=True,
        only=piece.only or (like.only if like else ()), skip=piece.skip or (like.skip if like else ()),
    )  # fmt: skip
    if old is None:
        return entry
    # What is only cut or moved is still its source's, and goes when that does. New words are the user's own.
    was_typed = old.is_typed and not old.stands_for
    sources = (
        ()
        if was_typed or not _words(piece.text) <= _words(old.text)
        else old.stands_for or (() if old.fold else (old.id,))
    )
    return replace(entry, replaces=old.replaces or old.id, stands_for=sources)
