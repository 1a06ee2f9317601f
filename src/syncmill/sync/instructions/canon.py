"""The canon: what is gathered, less what was deleted, plus what was typed, with folds in place of their sources."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from syncmill.sync.markdown import harmless, is_item
from syncmill.sync.records import USER, Entry, State


def compose(gathered: Sequence[Entry], state: State, dormant: Collection[str] = ()) -> list[Entry]:
    """Make the canon from the gathered entries and the state.

    It also drops from the state whatever owed its existence to an entry that is gone, and not only `dormant`.
    """
    present = {entry.id for entry in gathered}
    not_gone = present.union(dormant)
    state.typed = [entry for entry in state.typed if not_gone.issuperset(entry.stands_for)]
    typed = [entry for entry in state.typed if present.issuperset(entry.stands_for)]
    _undo_broken_folds(state, present | {entry.id for entry in typed})
    state.declined &= present

    entries = _with_edits(gathered, typed, state.deleted)
    covered = state.covered()
    # What holds everywhere need not be said again for one project.
    everywhere = {entry.key for entry in entries.values() if entry.is_general}
    canon = {}
    for entry_id, entry in entries.items():
        is_said_everywhere = entry.project != USER and entry.key in everywhere
        if entry_id not in covered and not is_said_everywhere:
            canon[entry_id] = entry
    for entry in state.folded:
        canon[entry.id] = entry
    return list(canon.values())


def _with_edits(gathered: Sequence[Entry], typed: Sequence[Entry], deleted: Collection[str]) -> dict[str, Entry]:
    """Key the entries by id, less the deleted. A correction stands where its original did; other typing comes last."""
    corrections = defaultdict(list)
    for entry in typed:
        corrections[entry.replaces].append(entry)
    entries: dict[str, Entry] = {}
    for entry in gathered:
        for correction in corrections.pop(entry.id, ()):
            entries.setdefault(correction.id, correction)
        if entry.id not in deleted:
            entries.setdefault(entry.id, entry)
    for additions in corrections.values():
        for entry in additions:
            entries.setdefault(entry.id, entry)
    return entries


def _undo_broken_folds(state: State, present: set[str]) -> None:
    """Drop each fold that has lost one of its sources, and the folds that are tied to it.

    A model does not say which line came from which memory, so when one goes, its whole fold is undone.
    """
    deleted = state.deleted - {entry.id for entry in state.typed}
    broken = set()
    for name, fold in state.folds.items():
        if not present.issuperset([*fold.covers, *fold.rests_on]) or deleted.intersection(fold.rests_on):
            broken.add(name)

    families = [{name, *fold.builds_on} for name, fold in state.folds.items()]
    while True:
        count_before = len(broken)
        for family in families:
            if family & broken:
                broken |= family
        if len(broken) == count_before:
            break
    state.folded = [entry for entry in state.folded if entry.fold not in broken]
    state.folds = {name: fold for name, fold in state.folds.items() if name not in broken}


def sections(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Group entries by heading, in the order in which the headings first appear."""
    grouped: dict[str, list[Entry]] = {}
    for entry in entries:
        grouped.setdefault(entry.heading, []).append(entry)
    return grouped


def section_text(heading: str, entries: Sequence[Entry]) -> str:
    """Render one section. The items of a list have no blank line between them."""
    parts = [f"## {harmless(heading)}"]
    follows_item = False
    for entry in entries:
        is_list_item = is_item(entry.text)
        parts.append("\n" if follows_item and is_list_item else "\n\n")
        parts.append(harmless(entry.text))
        follows_item = is_list_item
    return "".join(parts)


def document(entries: Iterable[Entry]) -> str:
    """Render entries as Markdown."""
    return "\n\n".join(section_text(heading, inside) for heading, inside in sections(entries).items())


def canon_bytes(canon: Iterable[Entry]) -> int:
    """Measure the part of the canon that every agent pays for on every turn."""
    always_loaded = [entry for entry in canon if entry.project == USER and not entry.rule]
    return len(document(always_loaded).encode())
