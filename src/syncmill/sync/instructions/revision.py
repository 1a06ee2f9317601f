"""A revision: text from a model in place of some entries, with a record of what it may owe to each."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.memory.analyser import STOP_WORDS, terms
from syncmill.sync.instructions.formats import entry_key
from syncmill.sync.markdown import pieces
from syncmill.sync.records import Entry, Fold, State, plain

# Shares of an entry's words. With less than the first in the answer, the model has left a memory out.
_CARRIED, _RESTATED = 0.3, 0.5
_ORIGIN = "folded"


def _stems(text: str) -> set[str]:
    return {term[:5] for term in terms(text) if term not in STOP_WORDS}


class _Lines:
    """Finds the lines that share most words with a text."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._having: defaultdict[str, list[int]] = defaultdict(list)
        for position, entry in enumerate(entries):
            for stem in _stems(entry.text):
                self._having[stem].append(position)

    def closest(self, text: str) -> tuple[list[Entry], float]:
        """And the share of the text's words that they have."""
        stems = _stems(text)
        shared = Counter(position for stem in stems for position in self._having.get(stem, ()))
        most = max(shared.values(), default=0)
        return [self._entries[position] for position, count in shared.items() if count == most], most / max(
            len(stems), 1
        )

    def share(self, text: str) -> float:
        stems = _stems(text)
        return len(stems & self._having.keys()) / len(stems) if stems else 0


class Revision(NamedTuple):
    sections: Mapping[str, str]
    """The model's text, by heading."""
    replaced: Sequence[Entry]
    fixed: Sequence[Entry] = ()
    """What the model also saw, and may not change."""
    may_forget: bool = False

    def install(self, state: State) -> None:
        name = os.urandom(6).hex()
        answered = _entries(self.sections)
        said = {(entry.heading, plain(entry.text)) for entry in answered}
        unchanged = {entry.id for entry in self.replaced if entry.fold and (entry.heading, plain(entry.text)) in said}
        sources = [entry for entry in self.replaced if entry.id not in unchanged]
        kept = [*self.fixed, *(entry for entry in self.replaced if entry.id in unchanged)]
        known = {plain(entry.text) for entry in kept}
        lines = [entry for entry in answered if plain(entry.text) not in known and entry.id not in state.deleted]

        in_sources, in_kept = _Lines(sources), _Lines(kept)
        # The user's own line in other words adds nothing.
        lines = [line for line in lines if in_sources.share(line.text) or in_kept.closest(line.text)[1] < _RESTATED]
        in_lines, owed, covered = _Lines(lines), defaultdict[str, list[Entry]](list), []
        rests_on = {
            each.id
            for line in lines
            for like, share in [in_kept.closest(line.text)]
            if share >= _CARRIED
            for each in like
        }
        for source in sources:
            twins, share = in_kept.closest(source.text)
            # One word of difference may be the whole point.
            if share == 1:
                rests_on.update(twin.id for twin in twins)
            elif in_lines.share(source.text) >= _CARRIED:
                for line in in_lines.closest(source.text)[0]:
                    owed[line.id].append(source)
            elif source.is_memory and not self.may_forget:
                state.declined.add(source.id)
                rests_on.add(source.id)
                continue
            elif source.fold and not self.may_forget:  # the memories behind it are in the canon only through it
                continue
            covered.append(source)

        earlier = [*sources, *(entry for entry in kept if entry.id in rests_on)]
        builds_on = list(dict.fromkeys(entry.fold for entry in earlier if entry.fold))
        state.folds[name] = Fold(
            [source.id for source in covered if not source.fold],
            sorted(rests_on - {entry.id for entry in state.folded}),
            builds_on,
        )
        gone = {source.id for source in covered}
        state.folded = [entry for entry in state.folded if entry.id not in gone]
        for line in lines:
            like, share = in_sources.closest(line.text)
            likely = owed[line.id] or (like if share >= _CARRIED else [])
            state.folded.append(replace(line, fold=name, stands_for=_roots(likely)))


def _roots(entries: Iterable[Entry]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for entry in entries for name in (entry.stands_for if entry.fold else [entry.id])))


def _entries(sections: Mapping[str, str]) -> list[Entry]:
    found = []
    for piece in (piece for text in sections.values() for piece in pieces(text)):
        heading = " / ".join(piece.headings)
        # A key of its own: the same words may also stand in a source that it replaces.
        found.append(Entry("f" + entry_key(piece.text, heading, None), piece.text, heading, _ORIGIN))
    return found
