"""The canon: what is gathered, less what was deleted, plus what was typed, with folds in place of their sources."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from syncmill.sync.instructions.arrangement import arranged, complete_lists, without_idle_leads
from syncmill.sync.instructions.identity import UNFILED
from syncmill.sync.instructions.rendering import document
from syncmill.sync.markdown import is_open_ended, points_forward
from syncmill.sync.records import USER, Entry, State, plain


def compose(gathered: Sequence[Entry], state: State, dormant: Collection[str] = ()) -> list[Entry]:
    """Make the canon from the gathered entries and the state, in the order in which it is rendered.

    An entry comes twice where two lists that differ both have it. Whatever owed its existence to an entry that is
    gone, and not only `dormant`, is dropped from the state.
    """
    present = {entry.id for entry in gathered}
    not_gone = present.union(dormant)
    state.typed = [entry for entry in state.typed if not_gone.issuperset(entry.stands_for)]
    if not dormant:
        _forget_lost_leads(gathered, state)
    typed = [entry for entry in state.typed if present.issuperset(entry.stands_for)]
    _undo_broken_folds(state, present | {entry.id for entry in typed})
    state.declined &= present

    covered = state.covered()
    entries = []
    in_order = arranged(gathered, [*state.folded, *typed], state.deleted)
    _keep_adopted_contexts(in_order, state)
    for entry in in_order:
        is_deleted = entry.id in state.deleted and not (entry.is_typed or entry.fold)
        if not is_deleted and entry.id not in covered:
            entries.append(entry)
    return without_idle_leads(complete_lists(entries, _first_mentions(entries)))


def _keep_adopted_contexts(in_order: Sequence[Entry], state: State) -> None:
    """Record the source's headings that each typed entry was given, if it was stored with none."""
    if all(entry.headings for entry in state.typed):
        return
    adopted = {entry.id: entry for entry in in_order if entry.is_typed and entry.headings[0] != UNFILED}
    state.typed = [adopted.get(entry.id, entry) for entry in state.typed]


def _forget_lost_leads(gathered: Sequence[Entry], state: State) -> None:
    """Keep a sentence that is gone from living on as the lead-in of what was typed after it."""
    if not any(entry.leads for entry in state.typed):
        return
    texts = {plain(entry.text) for entry in (*gathered, *state.typed, *state.folded)}
    typed = []
    for entry in state.typed:
        leads = tuple(
            lead for lead in entry.leads if is_open_ended(lead) or points_forward(lead) or plain(lead) in texts
        )
        typed.append(replace(entry, leads=leads))
    state.typed = typed


def _first_mentions(entries: Sequence[Entry]) -> list[bool]:
    """Tell which entries say something that has not been said. A person's file may repeat a line on purpose."""
    # What holds everywhere need not be said again for one project.
    everywhere = {entry.key for entry in entries if entry.is_general}
    firsts: dict[str, Entry] = {}
    is_new = []
    for entry in entries:
        is_first = entry.id not in firsts
        first = firsts.setdefault(entry.id, entry)
        is_repeat = first.headings[0] == entry.headings[0] and _is_file_text(first) and _is_file_text(entry)
        is_said_everywhere = entry.project != USER and entry.key in everywhere
        is_new.append((is_first or is_repeat) and not is_said_everywhere)
    return is_new


def _is_file_text(entry: Entry) -> bool:
    return not (entry.is_memory or entry.is_typed or entry.fold or entry.origin == "notes")


def lacking(entries: Sequence[Entry], loaded: Collection[str]) -> list[Entry]:
    """Return the entries that an agent needs if it has the `loaded` ones. It gets a source's list whole or not at all.

    A bullet that a person typed into a list which the agent has comes alone, under its lead-in.
    """

    def is_needed(entry: Entry) -> bool:
        has_its_sources = bool(entry.stands_for) and all(source in loaded for source in entry.stands_for)
        return entry.id not in loaded and (entry.is_recast or not has_its_sources)

    needed = [is_needed(entry) for entry in entries]
    return without_idle_leads(complete_lists(entries, needed, has_rest=True))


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


def canon_bytes(canon: Iterable[Entry]) -> int:
    """Measure the part of the canon that every agent pays for on every turn."""
    always_loaded = [entry for entry in canon if entry.project == USER and not entry.rule]
    return len(document(always_loaded).encode())
