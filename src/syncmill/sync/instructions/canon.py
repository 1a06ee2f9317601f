"""The canon: what is gathered, less what was deleted, plus what was typed, with folds in place of their sources."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from syncmill.sync.markdown import harmless, is_item
from syncmill.sync.records import USER, Entry, State


def compose(gathered: Sequence[Entry], state: State, dormant: Collection[str] = ()) -> list[Entry]:
    """It also drops from the state whatever owed its existence to an entry that is gone, and not only `dormant`."""
    present = {entry.id for entry in gathered}
    state.typed = [
        entry for entry in state.typed if all(name in present or name in dormant for name in entry.stands_for)
    ]
    typed = [entry for entry in state.typed if present.issuperset(entry.stands_for)]
    _unfold(state, present | {entry.id for entry in typed})
    state.declined &= present
    covered = {name for fold in state.folds.values() for name in fold.covers}
    corrections = defaultdict(list)
    for entry in typed:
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
    deleted = state.deleted - {entry.id for entry in state.typed}
    broken = {
        name
        for name, fold in state.folds.items()
        if not present.issuperset([*fold.covers, *fold.rests_on]) or deleted.intersection(fold.rests_on)
    }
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
