"""A revision: text from a model in place of some entries, with a record of what it may owe to each."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.memory.analyser import STOP_WORDS, terms
from syncmill.sync.instructions.identity import UNFILED, entry_key, nested
from syncmill.sync.markdown import pieces
from syncmill.sync.records import Entry, Fold, State, plain

# With less than this share of a memory's words in the answer, the model has left it out.
_CARRIED = 0.3
# With this share of its words in one kept entry, a line of the answer only says that again.
_RESTATED = 0.5
_ORIGIN = "folded"


def _stems(text: str) -> set[str]:
    return {term[:5] for term in terms(text) if term not in STOP_WORDS}


def _wording(entry: Entry) -> tuple[str, ...]:
    return tuple(map(plain, (*entry.leads, entry.text)))


class _Closest(NamedTuple):
    entries: list[Entry]
    share: float
    """The share of the text's words that each of them has."""


class _WordIndex:
    """Finds the entries that share most words with a text."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._positions_by_stem: defaultdict[str, list[int]] = defaultdict(list)
        for position, entry in enumerate(entries):
            for stem in _stems(entry.text):
                self._positions_by_stem[stem].append(position)

    def closest(self, text: str) -> _Closest:
        stems = _stems(text)
        shared: Counter[int] = Counter()
        for stem in stems:
            shared.update(self._positions_by_stem.get(stem, ()))
        if not shared:
            return _Closest([], 0)
        most = max(shared.values())
        entries = [self._entries[position] for position, count in shared.items() if count == most]
        return _Closest(entries, most / len(stems))

    def carriers(self, text: str) -> list[Entry]:
        """List the closest entries, if they are close enough for one to owe something to the other."""
        closest = self.closest(text)
        return closest.entries if closest.share >= _CARRIED else []

    def share(self, text: str) -> float:
        """Return the share of the text's words that are anywhere in the entries."""
        stems = _stems(text)
        return len(stems & self._positions_by_stem.keys()) / len(stems) if stems else 0


@dataclass
class _Attribution:
    """What became of the entries that an answer was to replace."""

    covered: list[Entry] = field(default_factory=list)
    """The sources that leave the canon."""
    rests_on: set[str] = field(default_factory=set)
    """The ids of the entries that stay, and that the answer may repeat."""
    declined: set[str] = field(default_factory=set)
    """The ids of the memories that the answer left out."""
    sources_by_line: defaultdict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))


class Revision(NamedTuple):
    """A model's accepted answer, and the entries that it was shown."""

    sections: Mapping[str, str]
    """The model's text, by heading."""
    replaced: Sequence[Entry]
    fixed: Sequence[Entry] = ()
    """What the model also saw, and may not change."""
    may_forget: bool = False

    def install(self, state: State) -> None:
        """Record the answer as a fold, whose lines take the place of the entries that they carry."""
        answered = _entries(self.sections, [*self.fixed, *self.replaced])
        sources, kept = self._sources_and_kept(answered)
        source_index = _WordIndex(sources)
        kept_index = _WordIndex(kept)

        known = {_wording(entry) for entry in kept}
        lines = []
        for line in answered:
            if _wording(line) in known or line.id in state.deleted:
                continue
            # The user's own line in other words adds nothing.
            if source_index.share(line.text) or kept_index.closest(line.text).share < _RESTATED:
                lines.append(line)

        attribution = self._attribute(sources, lines, kept_index)
        earlier = [*sources, *(entry for entry in kept if entry.id in attribution.rests_on)]
        name = os.urandom(6).hex()
        state.declined |= attribution.declined
        state.folds[name] = Fold(
            covers=[source.id for source in attribution.covered if not source.fold],
            rests_on=sorted(attribution.rests_on - {entry.id for entry in state.folded}),
            builds_on=list(dict.fromkeys(entry.fold for entry in earlier if entry.fold)),
        )
        gone = {source.id for source in attribution.covered}
        state.folded = [entry for entry in state.folded if entry.id not in gone]
        predecessors = {line.id: previous.id for previous, line in pairwise(answered)}
        for line in lines:
            likely_sources = attribution.sources_by_line[line.id] or source_index.carriers(line.text)
            follows = predecessors.get(line.id, "")
            state.folded.append(replace(line, fold=name, stands_for=_gathered_ids(likely_sources), follows=follows))

    def _sources_and_kept(self, answered: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
        """Part what the answer replaces from what stays. A model's earlier line stays if the answer repeats it."""
        said = {(entry.heading, plain(entry.text)) for entry in answered}
        sources = []
        kept = list(self.fixed)
        for entry in self.replaced:
            if entry.fold and (entry.heading, plain(entry.text)) in said:
                kept.append(entry)
            else:
                sources.append(entry)
        return sources, kept

    def _attribute(self, sources: Sequence[Entry], lines: Sequence[Entry], kept_index: _WordIndex) -> _Attribution:
        """Guess from shared words which of the answer's lines carries each source."""
        attribution = _Attribution()
        for line in lines:
            attribution.rests_on.update(entry.id for entry in kept_index.carriers(line.text))
        line_index = _WordIndex(lines)
        for source in sources:
            twins = kept_index.closest(source.text)
            # One word of difference may be the whole point.
            if twins.share == 1:
                attribution.rests_on.update(twin.id for twin in twins.entries)
            elif line_index.share(source.text) >= _CARRIED:
                for line in line_index.closest(source.text).entries:
                    attribution.sources_by_line[line.id].append(source)
            elif source.is_memory and not self.may_forget:
                attribution.declined.add(source.id)
                attribution.rests_on.add(source.id)
                continue
            elif source.fold and not self.may_forget:  # the memories behind it are in the canon only through it
                continue
            attribution.covered.append(source)
        return attribution


def _gathered_ids(entries: Iterable[Entry]) -> tuple[str, ...]:
    """List the ids of these entries, with a model's line giving those that it stands for."""
    ids: list[str] = []
    for entry in entries:
        if entry.fold:
            ids += entry.stands_for
        else:
            ids.append(entry.id)
    return tuple(dict.fromkeys(ids))


def _entries(sections: Mapping[str, str], shown: Sequence[Entry]) -> list[Entry]:
    """Read an answer. A section that the model was shown keeps its place and the headings above it."""
    places = {plain(entry.heading): entry.headings for entry in shown if entry.headings}
    entries = []
    for name, text in sections.items():
        place = places.get(plain(name), (UNFILED, name))
        for piece in pieces(text):
            heading = " / ".join(piece.headings)
            # A key of its own: the same words may also stand in a source that it replaces.
            key = "f" + entry_key(piece.text, (*piece.headings, *piece.leads), None, heading)
            headings = nested([*place, *piece.headings[1:]])
            entries.append(Entry(key, piece.text, heading, _ORIGIN, headings=headings, leads=piece.leads))
    return entries
