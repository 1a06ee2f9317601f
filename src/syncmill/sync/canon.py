"""The canon: what is gathered, less what was deleted, plus what was typed, with folds in place of their sources."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from syncmill.sync.formats import entry_key
from syncmill.sync.markdown import Piece, harmless, is_item, pieces
from syncmill.sync.records import USER, Entry, State, Written, digest, plain


def compose(gathered: Sequence[Entry], state: State) -> list[Entry]:
    """It also drops from the state whatever owed its existence to an entry that is gone."""
    present = {entry.id for entry in gathered}
    state.typed = [entry for entry in state.typed if present.issuperset(entry.stands_for)]
    _unfold(state, (present - state.deleted) | {entry.id for entry in state.typed})
    state.declined &= present
    covered = {name for fold in state.folds.values() for name in fold.covers}
    corrections = defaultdict(list)
    for entry in state.typed:
        corrections[entry.replaces].append(entry)

    canon: dict[str, Entry] = {}
    for entry in gathered:
        for each in (*corrections.pop(entry.id, ()), *([] if entry.id in state.deleted else [entry])):
            canon.setdefault(each.id, each)
    for entry in (entry for rest in corrections.values() for entry in rest):
        canon.setdefault(entry.id, entry)
    # What holds everywhere need not be said again for one project.
    everywhere = {entry.key for entry in canon.values() if entry.is_general}
    kept = [each for each in canon.values() if each.id not in covered and not (each.project and each.key in everywhere)]
    return list({entry.id: entry for entry in (*kept, *state.folded)}.values())


def _unfold(state: State, present: set[str]) -> None:
    """A model does not say which line came from which memory, so when one goes, its whole fold is undone."""
    broken = {name for name, fold in state.folds.items() if not present.issuperset([*fold.covers, *fold.rests_on])}
    families = [{name, *fold.builds_on} for name, fold in state.folds.items()]
    while more := {name for family in families if family & broken for name in family} - broken:
        broken |= more
    state.folded = [entry for entry in state.folded if entry.fold not in broken]
    state.folds = {name: fold for name, fold in state.folds.items() if name not in broken}


def sections(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    grouped: dict[str, list[Entry]] = {}
    for entry in entries:
        grouped.setdefault(entry.heading, []).append(entry)
    return grouped


def section_text(heading: str, entries: Sequence[Entry]) -> str:
    parts = [f"## {harmless(heading)}"]
    for before, entry in zip([None, *entries], entries, strict=False):
        parts += ["\n" if before and is_item(before.text) and is_item(entry.text) else "\n\n", harmless(entry.text)]
    return "".join(parts)


def document(entries: Iterable[Entry]) -> str:
    return "\n\n".join(section_text(heading, inside) for heading, inside in sections(entries).items())


def canon_bytes(canon: Iterable[Entry]) -> int:
    """What every agent pays for on every turn."""
    return len(document(entry for entry in canon if entry.project == USER and not entry.rule).encode())


def mark(project: str, heading: str, text: str) -> str:
    """How an entry is known when its block is read back."""
    return digest(project, plain(heading), plain(text))


def _heading(piece: Piece) -> str:
    return " / ".join(piece.headings) or "Notes"


def absorb(
    body: str, stated: str, written: Written, canon: Mapping[str, Entry], state: State, secret_lines: Mapping[int, str]
) -> tuple[Written, str]:
    """Take a hand edit of a block into the state. Return what the block now holds, and the text that has a secret."""
    lines = body.split("\n")
    secret_headings = [
        lines[number - 1] for number in secret_lines if lines[number - 1 : number] and lines[number - 1].startswith("#")
    ]

    def has_secret(piece: Piece) -> bool:
        under = any(title in line for line in secret_headings for title in piece.headings)
        return under or bool(piece.overlaps(secret_lines))

    found = [piece for piece in pieces(body) if not has_secret(piece)]
    secret = [*secret_headings, *(piece.text for piece in pieces(body) if has_secret(piece))]
    marks = [mark(written.project, _heading(piece), piece.text) for piece in found]
    # Of a block that we have no record of, nothing can be said to be deleted.
    before = written.marks.split() if stated == written.digest else [each for each in marks if each in state.marks]
    still_there, was_there = set(marks), set(before)

    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, marks).get_opcodes():
        gone = [
            state.marks[each] for each in before[old_start:old_end] if each not in still_there and each in state.marks
        ]
        for name in gone:
            _delete(name, canon.get(name), state)
        for position in range(new_start, new_end):
            if marks[position] not in was_there:
                entry = _typed(found[position], written, [canon[name] for name in gone if name in canon])
                state.typed = [*(each for each in state.typed if each.id != entry.id), entry]
                state.marks[marks[position]] = entry.id
    return replace(written, digest=stated, marks=" ".join(marks)), "\n\n".join(secret)


def _delete(name: str, entry: Entry | None, state: State) -> None:
    sources = set(entry.stands_for if entry else ())
    state.deleted.update([name, *sources])
    # The line that carried them is gone, so the rest of their fold can stand.
    if entry and entry.fold:
        state.folds = {
            key: replace(fold, covers=[each for each in fold.covers if each not in sources])
            for key, fold in state.folds.items()
        }
    state.typed = [each for each in state.typed if each.id != name]
    state.folded = [each for each in state.folded if each.id != name]


def _typed(piece: Piece, written: Written, replaced: Sequence[Entry]) -> Entry:
    heading, words = _heading(piece), set(plain(piece.text).split())
    old = max(replaced, key=lambda each: len(words.intersection(plain(each.text).split())), default=None)
    entry = Entry(
        entry_key(piece.text, heading, written.rule), piece.text, heading, written.target, written.project,
        rule=written.rule, only=piece.only, skip=piece.skip,
    )  # fmt: skip
    if old is None:
        return entry
    # What is only cut or moved is still its source's, and goes when that does. New words are the user's own.
    is_cut = words.issubset(plain(old.text).split())
    sources = old.stands_for or (() if old.replaces else (old.id,))
    return replace(
        entry,
        replaces=old.replaces or old.id,
        stands_for=sources if is_cut else (),
        only=piece.only or old.only,
        skip=piece.skip or old.skip,
    )
