"""Reading a hand edit of a block: what was deleted, moved, corrected and added."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from syncmill.sync.instructions.formats import entry_key
from syncmill.sync.markdown import Piece, pieces
from syncmill.sync.records import Entry, State, Written, digest, plain

# The share of a missing entry's words that a new one must have, to be its correction.
_CORRECTS = 0.4
# Of the entries that have some common word, only so many are compared.
_ENTRIES_PER_WORD = 200


def mark(project: str, heading: str, text: str) -> str:
    """Make the mark by which an entry is known when its block is read back."""
    return digest(project, plain(heading), plain(text))


def _heading(piece: Piece) -> str:
    return " / ".join(piece.headings) or "Notes"


def _mark_of(piece: Piece, project: str) -> str:
    return mark(project, _heading(piece), piece.text)


def absorb(
    body: str, stated: str, written: Written, canon: Mapping[str, Entry], state: State, secret_lines: Mapping[int, str]
) -> tuple[Written, str]:
    """Take a block's edit into the state. Return what the block now holds, and the text that has a secret."""
    found, secret = _without_secrets(body, secret_lines)
    if stated == written.digest:
        marks_before = written.marks.split()
    else:
        # Of a block that we have no record of, nothing can be said to be deleted.
        marks_before = [_mark_of(piece, written.project) for piece in found]
        marks_before = [old_mark for old_mark in marks_before if old_mark in state.marks]
    was_there = set(marks_before)
    ids_by_mark = {old_mark: state.marks[old_mark] for old_mark in marks_before if old_mark in state.marks}
    shown = [canon[entry_id] for entry_id in ids_by_mark.values() if entry_id in canon]

    found = _separated(found, shown, was_there, written.project)
    marks_now = [_mark_of(piece, written.project) for piece in found]
    still_there = set(marks_now)
    gone = [entry_id for old_mark, entry_id in ids_by_mark.items() if old_mark not in still_there]
    _delete(gone, canon, state)

    missing = _MissingEntries([canon[entry_id] for entry_id in gone if entry_id in canon])
    restricted = {entry.heading: entry for entry in shown if entry.only or entry.skip}
    typed = {entry.id: entry for entry in state.typed}
    for piece, piece_mark in zip(found, marks_now, strict=True):
        if piece_mark not in was_there:
            entry = _typed_entry(piece, written, missing.closest(piece.text), restricted.get(_heading(piece)))
            typed[entry.id] = entry
            state.marks[piece_mark] = entry.id
    state.typed = list(typed.values())
    return replace(written, digest=stated, marks=" ".join(marks_now)), secret


def _without_secrets(body: str, secret_lines: Mapping[int, str]) -> tuple[list[Piece], str]:
    """Return the pieces that are free of secrets, and the rest as text. A secret in a heading takes its section."""
    secret_headings = []
    for number, line in enumerate(body.split("\n"), 1):
        if number in secret_lines and line.startswith("#"):
            secret_headings.append(line)

    def is_secret_heading(title: str) -> bool:
        return any(title in line for line in secret_headings)

    clean = []
    secret = list(secret_headings)
    for piece in pieces(body):
        if piece.overlaps(secret_lines) or any(map(is_secret_heading, piece.headings)):
            secret.append(piece.text)
        else:
            clean.append(piece)
    return clean, "\n\n".join(secret)


def _separated(found: Sequence[Piece], shown: Sequence[Entry], was_there: Collection[str], project: str) -> list[Piece]:
    """Part the entries that the block had from the text that has run into them.

    A line typed right under an entry reads as one paragraph with it, and so does a code block after it.
    """
    known: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for entry in shown:
        known[plain(entry.heading)][plain(entry.text)] = entry.text.count("\n") + 1
    separated = []
    for piece in found:
        if _mark_of(piece, project) in was_there:
            separated.append(piece)
        else:
            texts = _split_at_known(piece.text, known[plain(_heading(piece))])
            separated += [piece._replace(text=text) for text in texts if text]
    return separated


def _split_at_known(text: str, known: Mapping[str, int]) -> Iterator[str]:
    """Yield the known entries in a text, and what is between them. `known` has each one's number of lines."""
    lines = text.split("\n")
    lengths = sorted(set(known.values()), reverse=True) if len(lines) > 1 else []

    def known_length_at(first: int) -> int:
        for length in lengths:
            if known.get(plain("\n".join(lines[first : first + length]))) == length:
                return length
        return 0

    start = 0
    position = 0
    while position < len(lines):
        length = known_length_at(position)
        if not length:
            position += 1
            continue
        yield "\n".join(lines[start:position]).strip()
        yield "\n".join(lines[position : position + length])
        position += length
        start = position
    yield "\n".join(lines[start:]).strip()


def _delete(entry_ids: Sequence[str], canon: Mapping[str, Entry], state: State) -> None:
    """Record that these entries are deleted, and those that they stand for."""
    gone = set(entry_ids)
    state.deleted |= gone
    for entry_id in gone & canon.keys():
        state.deleted.update(canon[entry_id].stands_for)
    state.typed = [entry for entry in state.typed if entry.id not in gone]
    state.folded = [entry for entry in state.folded if entry.id not in gone]
    # A block that had not caught up may still show a memory that is folded by now. That fold must go too.
    for name, fold in state.folds.items():
        state.folds[name] = replace(fold, rests_on=[*fold.rests_on, *gone.intersection(fold.covers)])


class _MissingEntries:
    """The entries that are no longer in the block, wherever they stood."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._by_text = {plain(entry.text): entry for entry in entries}
        self._positions_by_word: defaultdict[str, list[int]] = defaultdict(list)
        for position, entry in enumerate(entries):
            for word in _words(entry.text):
                self._positions_by_word[word].append(position)

    def closest(self, text: str) -> Entry | None:
        """Find the entry that this text is a move, a cut or a correction of."""
        moved = self._by_text.get(plain(text))
        if moved:
            return moved
        words = _words(text)
        shared: Counter[int] = Counter()
        for word in words:
            shared.update(self._positions_by_word.get(word, [])[:_ENTRIES_PER_WORD])
        if not shared:
            return None
        position, count = shared.most_common(1)[0]
        entry = self._entries[position]
        is_cut = count == len(words)
        is_correction = count >= _CORRECTS * len(_words(entry.text))
        return entry if is_cut or is_correction else None


def _words(text: str) -> set[str]:
    return {word.strip(".,;:!?") for word in plain(text).split()}


def _typed_entry(piece: Piece, written: Written, old: Entry | None, restricted: Entry | None) -> Entry:
    """Make an entry of a typed piece, which may replace an `old` one.

    A block does not show for which tools a section is, so what is typed there is for the same ones as the entry that it
    replaces, or as a `restricted` entry of that section.
    """
    if old and (old.only or old.skip):
        restricted = old
    only = piece.only
    skip = piece.skip
    if restricted:
        only = only or restricted.only
        skip = skip or restricted.skip
    heading = _heading(piece)
    entry = Entry(
        key=entry_key(piece.text, heading, written.rule),
        text=piece.text,
        heading=heading,
        origin=written.target,
        project=written.project,
        rule=written.rule,
        only=only,
        skip=skip,
        is_typed=True,
    )
    if old is None:
        return entry
    return replace(entry, replaces=old.replaces or old.id, stands_for=_sources_kept(piece.text, old))


def _sources_kept(text: str, old: Entry) -> tuple[str, ...]:
    """Return the ids of the gathered entries that an edit of `old` still depends on.

    What is only cut or moved is still its source's, and goes when that does. New words are the user's own.
    """
    has_new_words = not _words(text) <= _words(old.text)
    if has_new_words:
        return ()
    if old.stands_for:
        return old.stands_for
    if old.is_typed or old.fold:
        return ()
    return (old.id,)
