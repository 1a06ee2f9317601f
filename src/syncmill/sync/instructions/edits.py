"""Reading a hand edit of a block: what was deleted, moved, corrected and added."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from syncmill.sync.instructions.formats import heading_as_item
from syncmill.sync.instructions.identity import CONTINUED, NOTES, entry_key, is_label, meaning, nested
from syncmill.sync.instructions.references import References
from syncmill.sync.instructions.withheld import secret_kinds
from syncmill.sync.markdown import Piece, fence_after, is_comment, is_open_ended, pieces, points_forward, with_leads
from syncmill.sync.records import BLOCK_START, Entry, State, Written, digest, plain

# The share of a missing entry's words that a new one must have, to be its correction.
_CORRECTS = 0.4
# Of the entries that have some common word, only so many are compared.
_ENTRIES_PER_WORD = 200
# It tells our marks from those of flat blocks, which are hexadecimal.
_NESTED = "n"


def entry_mark(entry: Entry) -> str:
    """Make the mark by which a rendered entry is known when its block is read back."""
    return _mark(entry.project, entry.headings, entry.leads, entry.text)


def _mark(project: str, headings: Sequence[str], leads: Sequence[str], text: str) -> str:
    return _NESTED + digest(project, *map(plain, headings), "", *map(plain, leads), plain(text))


def _flat_mark(project: str, heading: str, text: str) -> str:
    """Make an entry's mark in a flat block: one with a single level of headings, as 0.3.0 wrote them."""
    return digest(project, plain(heading), plain(text))


def _flat_heading(piece: Piece) -> str:
    return " / ".join(piece.headings) or NOTES


def absorb(
    body: str,
    stated: str,
    written: Written,
    canon: Mapping[str, Entry],
    state: State,
    secret_lines: Mapping[int, str],
    path: str = "",
    unedited: str = "",
) -> tuple[Written, str]:
    """Take the edit of the block in `path` into the state. Return what it now holds, and the text that has a secret.

    Of a block that we have no record of, only what its `unedited` body has can be said to be deleted.
    """
    is_recorded = stated == written.digest
    is_flat = not written.marks.startswith(_NESTED) if is_recorded else body.startswith("## ")

    def mark_of(piece: Piece) -> str:
        if is_flat:
            return _flat_mark(written.project, _flat_heading(piece), piece.text)
        return _mark(written.project, piece.headings, piece.leads, piece.text)

    found, secret = _without_secrets(_read(body, canon), body, secret_lines)
    seen = map(mark_of, (*_read(unedited, canon), *found))
    marks_before = written.marks.split() if is_recorded else [*filter(state.marks.__contains__, seen)]
    was_there = set(marks_before)
    ids_by_mark = {old_mark: state.marks[old_mark] for old_mark in marks_before if old_mark in state.marks}
    shown = [canon[entry_id] for entry_id in ids_by_mark.values() if entry_id in canon]

    found = _separated(found, shown, lambda piece: mark_of(piece) in was_there)
    marks_now = [mark_of(piece) for piece in found]
    still_there = set(marks_now)
    gone = [entry_id for old_mark, entry_id in ids_by_mark.items() if old_mark not in still_there]
    if is_flat:
        gone = _with_same_words(gone, canon, kept={ids_by_mark.get(mark_now) for mark_now in marks_now})
    _delete(gone, canon, state)

    missing = _MissingEntries([canon[entry_id] for entry_id in gone if entry_id in canon])
    references = References(path, "", body, secret_lines, None)
    typing = _Typing(written, shown, missing, references)
    typed = {entry.id: entry for entry in state.typed}
    places = _places_of_flat_headings(found, marks_now, ids_by_mark, canon) if is_flat else None
    previous = BLOCK_START
    for piece, piece_mark in zip(found, marks_now, strict=True):
        if piece_mark not in was_there:
            headings = places[piece.line] if places else piece.headings
            entry = typing.entry(piece._replace(headings=headings), previous)
            typed[entry.id] = entry
            state.marks[piece_mark] = entry.id
        previous = state.marks.get(piece_mark, previous)
    state.typed = list(typed.values())
    if is_flat:
        detach_from_deleted_leads(canon.values(), state)
    return replace(written, digest=stated, marks=" ".join(marks_now)), secret


def detach_from_deleted_leads(entries: Iterable[Entry], state: State) -> None:
    """Move each entry out from under a lead-in that was deleted from a flat block, or under its correction.

    There an entry was not tied to its lead-in, so the edit recorded nothing about it.
    """
    corrections = {entry.replaces: entry.text for entry in state.typed}
    deleted_leads: dict[tuple[tuple[str, ...], str], str] = {}
    for entry in entries:
        if entry.id in state.deleted:
            deleted_leads[entry.headings, entry.text] = corrections.get(entry.id, "")
            continue
        leads = tuple(filter(None, (deleted_leads.get((entry.headings, lead), lead) for lead in entry.leads)))
        if leads == entry.leads:
            continue
        moved = replace(
            entry,
            key=entry_key(entry.text, (*entry.headings, *leads), entry.rule, entry.heading),
            leads=leads,
            is_typed=True,
            is_memory=False,
            fold="",
            replaces=entry.replaces or entry.id,
            stands_for=_sources_kept(entry.text, entry),
        )
        _delete([entry.id], {entry.id: entry}, state)
        state.typed.append(moved)
        state.marks = {old: moved.id if shown == entry.id else shown for old, shown in state.marks.items()}


def _with_same_words(ids: Sequence[str], canon: Mapping[str, Entry], kept: Collection[str | None]) -> list[str]:
    """Add the entries that have the words of one of these. A flat block showed them all as one line."""
    words = {(canon[entry_id].project, plain(canon[entry_id].text)) for entry_id in ids if entry_id in canon}
    twins = [entry.id for entry in canon.values() if (entry.project, plain(entry.text)) in words]
    return list(dict.fromkeys([*ids, *(twin for twin in twins if twin not in kept)]))


def _read(body: str, canon: Mapping[str, Entry]) -> list[Piece]:
    """Read a block. A new heading with nothing under it is a rule, and an old one is left over from a deletion."""
    known = set[str]()
    for headings in {(entry.heading, *entry.headings) for entry in canon.values()}:
        known.update(map(plain, headings))
    found = []
    for piece in pieces(body, bare_headings=True):
        if piece.text:
            found.append(piece)
            continue
        title = piece.headings[-1]
        item = None if plain(title) in known or is_label(title) else heading_as_item(piece)
        if item:
            found.append(item)
    return found


def _places_of_flat_headings(
    found: Sequence[Piece], marks: Sequence[str], ids_by_mark: Mapping[str, str], canon: Mapping[str, Entry]
) -> dict[int, tuple[str, ...]]:
    """Work out, by line, the headings that each piece of a flat block stands for: those of the entry next to it."""
    neighbours = [canon.get(ids_by_mark.get(piece_mark, "")) for piece_mark in marks]
    latest: dict[str, tuple[str, ...]] = {}
    for entry in canon.values():
        latest.setdefault(entry.heading, entry.headings)
        for depth in range(2, len(entry.headings)):
            latest.setdefault(" / ".join(entry.headings[depth:]), entry.headings)
    for piece, neighbour in reversed(list(zip(found, neighbours, strict=True))):
        if neighbour:
            latest[_flat_heading(piece)] = neighbour.headings
    places = {}
    for piece, neighbour in zip(found, neighbours, strict=True):
        if neighbour:
            latest[_flat_heading(piece)] = neighbour.headings
        places[piece.line] = latest.get(_flat_heading(piece), piece.headings)
    return places


def _without_secrets(found: Sequence[Piece], body: str, secret_lines: Mapping[int, str]) -> tuple[list[Piece], str]:
    """Return the pieces that are free of secrets, and the rest as text. A heading or lead-in takes what is under it."""
    lines = body.split("\n")
    on_pieces = {number for piece in found for number in piece.overlaps(secret_lines)}
    secret = [lines[number - 1] for number in sorted(secret_lines.keys() - on_pieces) if number <= len(lines)]
    clean = []
    for piece, kind in zip(found, secret_kinds(found, secret_lines, whole_steps=False), strict=True):
        if kind:
            secret.append(piece.text)
        else:
            clean.append(piece)
    return clean, "\n\n".join(secret)


def _separated(found: Sequence[Piece], shown: Sequence[Entry], is_known: Callable[[Piece], bool]) -> list[Piece]:
    """Part the entries that the block had from the text that has run into them.

    A line typed right under an entry reads as one paragraph with it. But a sub-item or a code block belongs to the
    entry above, and so makes a correction of that.
    """
    known = {plain(entry.text): entry.text.count("\n") + 1 for entry in shown}
    separated = []
    for piece in found:
        if is_known(piece) or is_comment(piece.text):
            separated.append(piece)
            continue
        texts: list[str] = []
        for text in filter(str.strip, _split_at_known(piece.text, known)):
            first_line = text.lstrip("\n").partition("\n")[0]
            is_new_code = bool(fence_after(first_line, "")) and plain(text) not in known
            if texts and (first_line[:1].isspace() or is_new_code):
                texts[-1] += f"\n{text}"
            else:
                texts.append(text)
        separated += [piece._replace(text=text.strip()) for text in texts]
    return list(with_leads(separated))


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
        yield "\n".join(lines[start:position])
        yield "\n".join(lines[position : position + length])
        position += length
        start = position
    yield "\n".join(lines[start:])


def _delete(entry_ids: Sequence[str], canon: Mapping[str, Entry], state: State) -> None:
    """Record that these entries are deleted, and those that they stand for."""
    gone = set(entry_ids)
    state.deleted |= gone
    for entry_id in gone & canon.keys():
        state.deleted.update(canon[entry_id].stands_for)
    state.typed = list(_without(state.typed, gone))
    state.folded = [entry for entry in state.folded if entry.id not in gone]
    # A block that had not caught up may still show a memory that is folded by now. That fold must go too.
    for name, fold in state.folds.items():
        state.folds[name] = replace(fold, rests_on=[*fold.rests_on, *gone.intersection(fold.covers)])


def _without(typed: Iterable[Entry], gone: Collection[str]) -> Iterator[Entry]:
    """Yield the typed entries that stay. One that followed an entry that is gone now follows what that one did."""
    predecessors: dict[str, str] = {}
    for entry in typed:
        follows = predecessors.get(entry.follows, entry.follows)
        if entry.id in gone:
            predecessors[entry.id] = follows
        else:
            yield replace(entry, follows=follows)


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


class _Typing:
    """Makes entries of what was typed into one block."""

    def __init__(
        self, written: Written, shown: Sequence[Entry], missing: _MissingEntries, references: References
    ) -> None:
        self._written = written
        self._missing = missing
        self._references = references
        self._neighbours = {tuple(map(plain, entry.headings)): entry for entry in shown}
        self._restricted = {tuple(map(plain, entry.headings)): entry for entry in shown if entry.only or entry.skip}

    def entry(self, piece: Piece, previous: str) -> Entry:
        """Make an entry of a piece that was typed after the entry with the id `previous`.

        A block does not show for which tools a section is, so what is typed there is for the same ones as the entry
        that it replaces, or as a restricted entry of that section.
        """
        headings = piece.headings
        if headings and headings[0].startswith(CONTINUED):
            headings = (*filter(None, [headings[0].partition(": ")[2]]), *headings[1:])
        if not headings or not is_label(headings[0]):
            headings = nested([NOTES, *headings])
        place = tuple(map(plain, headings))
        neighbour = self._neighbours.get(place)
        old = self._missing.closest(piece.text)
        restricted = old if old and (old.only or old.skip) else self._restricted.get(place)
        heading = neighbour.heading if neighbour else " / ".join(headings[1:]) or NOTES
        entry = Entry(
            key=entry_key(piece.text, (*headings, *piece.leads), self._written.rule, heading),
            text=self._references.rewritten(piece.text) or piece.text,
            heading=heading,
            origin=self._written.target,
            project=self._written.project,
            rule=self._written.rule,
            only=piece.only or (restricted.only if restricted else ()),
            skip=piece.skip or (restricted.skip if restricted else ()),
            is_typed=True,
            headings=neighbour.headings if neighbour else headings,
            leads=tuple(self._references.rewritten(lead) or lead for lead in piece.leads),
            follows=previous,
        )
        if old is None:
            return entry
        return replace(
            entry,
            replaces=old.replaces or old.id,
            stands_for=_sources_kept(piece.text, old),
            is_recast=old.is_recast or _governing(old) != _governing(entry),
        )


def _governing(entry: Entry) -> tuple[str, ...]:
    """Return the headings and lead-ins that an entry completes, which a sentence that stands by itself is not."""
    leads = [lead for lead in entry.leads if is_open_ended(lead) or points_forward(lead)]
    return meaning((*entry.headings, *leads))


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
