"""The order of entries, and which of them belong together."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

from msgspec.structs import replace

from syncmill.sync.instructions.identity import UNFILED
from syncmill.sync.markdown import Leads, announces, is_bold_heading, is_numbered, needs_lead
from syncmill.sync.records import BLOCK_START, Entry

_Section = list[Entry]


def arranged(gathered: Sequence[Entry], added: Sequence[Entry], deleted: Collection[str] = ()) -> list[Entry]:
    """Put what people typed and models wrote among the gathered entries, each where it was written."""
    entries = [entry if entry.headings else _with_own_heading(entry) for entry in gathered]
    if not added:
        return entries
    corrections = {entry.replaces: entry.text for entry in added}
    outline = _Outline(entries, {entry_id: corrections.get(entry_id, "") for entry_id in deleted})
    for entry in added:
        outline.add(entry)
    return [entry for section in outline.sections for entry in section]


def _with_own_heading(entry: Entry) -> Entry:
    return replace(entry, headings=(UNFILED, entry.heading))


def _scope(entry: Entry) -> tuple[object, ...]:
    return (entry.project, entry.rule, entry.headings)


class _Outline:
    """Entries in sections, to which more are added. `corrections` has, by id, what each deleted entry became."""

    def __init__(self, entries: Sequence[Entry], corrections: Mapping[str, str]) -> None:
        self._corrections = corrections
        self.sections = [list(section) for _, section in groupby(entries, _scope)]
        self._by_scope = {_scope(section[0]): section for section in self.sections}
        self._by_id: defaultdict[str, list[_Section]] = defaultdict(list)
        for section in self.sections:
            for entry_id in {entry.id for entry in section}:
                self._by_id[entry_id].append(section)

    def add(self, entry: Entry) -> None:
        if not entry.headings:
            entry = self._adopted(entry)
        section = self._add_beside_neighbour(entry) or self._add_to_its_section(entry) or self._add_section(entry)
        self._by_id[entry.id].append(section)

    def _add_beside_neighbour(self, entry: Entry) -> _Section | None:
        """Put an entry after the one that it was typed under, or else in the place of the one that it corrects."""
        for neighbour, offset in ((entry.follows, 1), (entry.replaces, 0)):
            for section in self._by_id.get(neighbour, ()):
                if _scope(section[0]) == _scope(entry):
                    position = next(index for index, other in enumerate(section) if other.id == neighbour)
                    section.insert(position + offset, entry)
                    return section
        return None

    def _add_to_its_section(self, entry: Entry) -> _Section | None:
        section = self._by_scope.get(_scope(entry))
        if section is None:
            return None
        is_first = entry.follows == BLOCK_START or entry.follows in self._by_id
        if entry.is_typed and is_first:  # it was typed right under the heading
            section.insert(0, entry)
            return section
        siblings = [index for index, other in enumerate(section) if entry.leads and other.leads == entry.leads]
        section.insert(siblings[-1] + 1 if siblings else len(section), entry)
        return section

    def _add_section(self, entry: Entry) -> _Section:
        """Start a section in the text of the source that it is labelled with, or else at the end."""
        section = [entry]
        same_label = [index for index, other in enumerate(self.sections) if other[0].headings[0] == entry.headings[0]]
        position = same_label[-1] + 1 if same_label else len(self.sections)
        neighbours = [*self._by_id.get(entry.replaces, ()), *self._by_id.get(entry.follows, ())]
        for index in same_label:
            if any(self.sections[index] is neighbour for neighbour in neighbours):
                position = index + 1
        self.sections.insert(position, section)
        self._by_scope[_scope(entry)] = section
        return section

    def _adopted(self, entry: Entry) -> Entry:
        """Give a context to an entry that was stored with only its section's name.

        It is that of the entry which it corrects, or else what it has at the end of that section.
        """
        for section in self._by_id.get(entry.replaces, ()):
            original = next(other for other in section if other.id == entry.replaces)
            if _is_named(original, entry.heading):
                return self._put_in(section, entry, original.leads)
        for section in reversed(self.sections):
            last = section[-1]
            if _is_named(last, entry.heading) and (last.project, last.rule) == (entry.project, entry.rule):
                leads = Leads()
                for text in (*last.leads, last.text):
                    leads.advance(text)
                return self._put_in(section, entry, leads.of(entry.text))
        return _with_own_heading(entry)

    def _put_in(self, section: _Section, entry: Entry, leads: Sequence[str]) -> Entry:
        """Give an entry a section's headings, and these lead-ins as a person's edits have left them."""
        edited = {other.text: self._corrections[other.id] for other in section if other.id in self._corrections}
        standing = tuple(filter(None, (edited.get(lead, lead) for lead in leads)))
        return replace(entry, heading=section[0].heading, headings=section[0].headings, leads=standing)


def _is_named(entry: Entry, name: str) -> bool:
    """True if an entry's section has this name, with or without the title of its file."""
    return name in (entry.heading, " / ".join(entry.headings[2:]))


def _continues(previous: Entry, entry: Entry) -> bool:
    """True if two entries are parts of one list: numbered steps, or a lead-in and what it introduces."""
    if _scope(previous) != _scope(entry):
        return False
    if is_numbered(previous.text) and is_numbered(entry.text):
        return True
    if not entry.leads:
        return False
    lead = entry.leads[-1]
    # A bold line over paragraphs is a heading like any other, and may have a whole chapter under it.
    if not needs_lead(entry.text) and is_bold_heading(lead) and not announces(lead):
        return False
    return previous.text == lead or previous.leads == entry.leads


def _lists(entries: Sequence[Entry]) -> Iterator[range]:
    """Yield the positions of each list, and of each entry that is in none."""
    start = 0
    for position in range(1, len(entries) + 1):
        if position == len(entries) or not _continues(entries[position - 1], entries[position]):
            yield range(start, position)
            start = position


def complete_lists(entries: Sequence[Entry], is_wanted: Sequence[bool], *, has_rest: bool = False) -> list[Entry]:
    """Return the wanted entries, each with the whole list that it is part of.

    A reader that `has_rest` gets a typed entry by itself, unless it is a numbered step.
    """
    if all(is_wanted):
        return list(entries)
    kept = []
    for positions in _lists(entries):
        wanted = [entries[position] for position in positions if is_wanted[position]]
        if not wanted or (has_rest and all(entry.is_typed and not is_numbered(entry.text) for entry in wanted)):
            kept += wanted
            continue
        # An entry that was typed in a block and also written in its source is in the list only once.
        said = {entry.id for entry in wanted}
        kept += [entries[position] for position in positions if is_wanted[position] or entries[position].id not in said]
    return kept


def without_idle_leads(entries: Sequence[Entry]) -> list[Entry]:
    """Drop each lead-in that has nothing left under it."""
    kept: list[Entry] = []
    for entry in reversed(entries):
        is_followed = bool(kept) and entry.is_lead and entry.text in kept[-1].leads
        if is_followed or not entry.is_lead:
            kept.append(entry)
    kept.reverse()
    return kept
