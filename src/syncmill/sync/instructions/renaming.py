"""Keeping what is recorded about an entry when its identity changes and its words do not.

That happens when a heading or a lead-in above it is reworded in its source, and for sources that 0.3.0 read.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from syncmill.sync.instructions.edits import detach_from_deleted_leads
from syncmill.sync.records import Entry, Fold, Source, State, plain

_KEY_LENGTH = 16

_Context = tuple[tuple[str, ...], tuple[str, ...]]


def _context(entry: Entry) -> _Context:
    return (entry.headings, entry.leads)


def _words(entry: Entry) -> str:
    return plain(entry.original or entry.text)


def _successors(old: Source, new: Source) -> Iterable[tuple[Entry, Entry]]:
    """Pair each entry that a source lost with those that it gained with the same words.

    A line that was moved from one standing context to another is a new rule, and has no predecessor.
    """
    is_flat = not any(entry.headings for entry in old.entries)
    old_keys = {entry.key for entry in old.entries}
    new_keys = {entry.key for entry in new.entries}
    old_contexts = set(map(_context, old.entries))
    gained = defaultdict(list)
    for entry in new.entries:
        if is_flat or (entry.key not in old_keys and _context(entry) not in old_contexts):
            gained[_words(entry)].append(entry)
    if not gained:
        return
    lost = defaultdict(list)
    for entry in old.entries:
        if entry.key not in new_keys or is_flat:
            lost[_words(entry)].append(entry)
    for words, before in lost.items():
        after = gained.get(words, [])
        if len(before) == len(after):
            yield from zip(before, after, strict=True)
        else:
            yield from ((entry, successor) for entry in before for successor in after)


class Renaming:
    """The new identities of the entries of the sources that have changed."""

    def __init__(self, old: Mapping[str, Source], new: Mapping[str, Source]) -> None:
        self._keys: defaultdict[str, list[str]] = defaultdict(list)
        self._contexts: dict[_Context, Entry] = {}
        self._standing_keys = set[str]()
        self._sections: dict[tuple[str, ...], Entry] = {}
        self._were_flat = set[str]()
        self.new_keys = set[str]()
        """The keys of the entries that only seem to be newly written."""
        for name, source in new.items():
            before = old.get(name)
            if before is None or before is source:
                continue
            standing = set(map(_context, source.entries))
            standing_headings = {headings for headings, _ in standing}
            for entry, successor in _successors(before, source):
                self._keys[entry.key].append(successor.key)
                self.new_keys.add(successor.key)
                if not entry.headings:
                    self._were_flat.add(successor.key)
                elif _context(entry) not in standing:
                    self._contexts.setdefault(_context(entry), successor)
                if entry.headings and entry.headings not in standing_headings:
                    self._sections.setdefault(entry.headings, successor)

    def apply(self, state: State, gathered: Iterable[Entry]) -> None:
        """Make the state's deletions, typed lines, folds and marks speak of the new identities.

        The state must have the new sources already.
        """
        if not self._keys:
            return
        self._standing_keys = {entry.key for entry in state.typed}
        for source in (state.sources | state.archived).values():
            self._standing_keys.update(entry.key for entry in source.entries)
        state.deleted |= set(self._all(state.deleted))
        state.declined = set(self._all(state.declined))
        state.marks = {mark: self._one(entry_id) for mark, entry_id in state.marks.items()}
        state.typed = [self._entry(entry) for entry in state.typed]
        state.folded = [self._entry(entry) for entry in state.folded]
        for name, fold in state.folds.items():
            state.folds[name] = Fold(self._all(fold.covers), self._all(fold.rests_on), fold.builds_on)
        detach_from_deleted_leads([entry for entry in gathered if entry.key in self._were_flat], state)

    def _all(self, ids: Iterable[str]) -> list[str]:
        """List what these ids have become. One stays as well if some source still has its entry."""
        renamed = []
        for entry_id in ids:
            key, project = entry_id[:_KEY_LENGTH], entry_id[_KEY_LENGTH:]
            if key not in self._keys or key in self._standing_keys:
                renamed.append(entry_id)
            renamed += [new_key + project for new_key in self._keys.get(key, ())]
        return list(dict.fromkeys(renamed))

    def _one(self, entry_id: str) -> str:
        return self._all([entry_id])[0]

    def _entry(self, entry: Entry) -> Entry:
        sibling = self._contexts.get(_context(entry))
        neighbour = sibling or self._sections.get(entry.headings)
        if neighbour:
            entry = replace(entry, heading=neighbour.heading, headings=neighbour.headings)
        if sibling:
            entry = replace(entry, leads=sibling.leads)
        return replace(
            entry,
            stands_for=tuple(self._all(entry.stands_for)),
            replaces=self._one(entry.replaces),
            follows=self._one(entry.follows),
        )
