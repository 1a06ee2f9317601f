"""Entries as Markdown, each under the headings and lead-ins of its source and under no others."""

import sys
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from syncmill.sync.instructions.identity import CONTINUED, NOTES, UNFILED, entry_key, one_line
from syncmill.sync.markdown import Leads, fence_after, harmless, is_item, normalised, pieces
from syncmill.sync.records import Entry

# The room that a block's markers take.
_MARKER_LINES = 4
_MARKER_CHARACTERS = 120


class _Section(NamedTuple):
    """The entries that follow each other under one heading, rendered but for the headings that open it."""

    headings: tuple[str, ...]
    body: str
    entries: list[Entry]
    """As a reader of the body finds them, so with each lead-in that had to be said again."""


def _heading_lines(headings: Sequence[str], current: Sequence[str]) -> str:
    """Write the headings that lead from the `current` section to another. That is always at least its own."""
    shared = 0
    while shared < min(len(headings) - 1, len(current)) and headings[shared] == current[shared]:
        shared += 1
    levels = range(shared + 1, len(headings) + 1)
    return "\n\n".join(f"{'#' * level} {harmless(headings[level - 1])}" for level in levels)


def _lead_entries(entry: Entry) -> Iterator[Entry]:
    """Make entries of an entry's lead-ins, for where they do not come before it."""
    for depth, text in enumerate(entry.leads):
        above = entry.leads[:depth]
        key = entry_key(text, (*entry.headings, *above), entry.rule, entry.heading)
        yield replace(entry, key=key, text=text, leads=above, stands_for=(), replaces="", original="", is_lead=True)


def _body(entries: Iterable[Entry], fresh_start: str) -> tuple[str, list[Entry]]:
    """Render the entries of one section. `fresh_start` is a line that ends the reach of a lead-in."""
    parts: list[str] = []
    shown: list[Entry] = []
    leads = Leads()
    follows_item = False
    for entry in entries:
        # A code block would be read as a part of the text before it.
        starts_with_code = bool(parts) and not is_item(entry.text) and fence_after(entry.text.partition("\n")[0], "")
        pending = [entry]
        if starts_with_code or leads.of(entry.text) != entry.leads:
            pending = [*_lead_entries(entry), entry]
            if starts_with_code or leads.of(pending[0].text):
                parts.append(f"\n\n{fresh_start}")
                leads = Leads()
                follows_item = False
        for shown_entry in pending:
            is_list_item = is_item(shown_entry.text)
            parts.append("\n" if follows_item and is_list_item else "\n\n")
            parts.append(harmless(shown_entry.text))
            follows_item = is_list_item
            as_read = leads.advance(shown_entry.text)
            shown.append(shown_entry if as_read == shown_entry.leads else replace(shown_entry, leads=as_read))
    return "".join(parts).removeprefix("\n\n"), shown


def _headings_of(entry: Entry) -> tuple[str, ...]:
    return entry.headings or (UNFILED, entry.heading)


def _section(headings: tuple[str, ...], entries: Iterable[Entry]) -> _Section:
    return _Section(headings, *_body(entries, _heading_lines(headings, headings)))


def document(entries: Iterable[Entry]) -> str:
    """Render entries in their order. Each source starts with a first-level heading, which ends all that came before."""
    texts = []
    current: tuple[str, ...] = ()
    for headings, inside in groupby(entries, _headings_of):
        texts += [_heading_lines(headings, current), _section(headings, inside).body]
        current = headings
    return "\n\n".join(texts)


def section_body(entries: Iterable[Entry]) -> str:
    """Render entries with no headings."""
    body, _ = _body(entries, "---")
    return body


def section_text(heading: str, entries: Iterable[Entry]) -> str:
    """Render entries under one second-level heading, as models are shown them."""
    return f"## {harmless(heading)}\n\n{section_body(entries)}"


def own_texts(entries: Iterable[Entry]) -> list[str]:
    """Write typed entries as sections of a person's own text, with their context and scope."""
    texts = []
    for (headings, only, skip), inside in groupby(entries, lambda entry: (_headings_of(entry), entry.only, entry.skip)):
        heading = f"# {' / '.join(headings[1:]) or NOTES}"
        if only:
            heading += f" <!-- syncmill:only {','.join(only)} -->"
        if skip:
            heading += f" <!-- syncmill:skip {','.join(skip)} -->"
        texts.append(f"{heading}\n\n{section_body(inside)}")
    return texts


def closing_heading(before: str, after: str) -> str:
    """Make the heading that takes a file's own text after a block out from under the block's headings.

    It names the headings and lead-ins from `before` the block that still hold there. Nothing is needed if no text
    follows, or if that starts with a first-level heading.
    """
    if not after.strip() or after.lstrip().startswith("# "):
        return ""
    before = normalised(before)
    last_line = before.count("\n")
    above: list[str] = []
    for piece in pieces(f"{before}\n{normalised(after)}"):
        if piece.line > last_line:
            earlier_headings = bisect(piece.heading_lines, last_line)
            above += piece.headings[:earlier_headings]
            above += piece.leads
            break
    names = " / ".join(map(one_line, above))
    return harmless(f"# {CONTINUED}: {names}" if names else f"# {CONTINUED}")


class Room(Protocol):
    """The entries that a file should get, and how much of them it can take."""

    @property
    def entries(self) -> Sequence[Entry]: ...
    @property
    def max_characters(self) -> int | None: ...
    @property
    def max_lines(self) -> int | None: ...


class Renderer:
    """Renders blocks. Most targets get the same sections, so each is rendered once."""

    def __init__(self) -> None:
        self._rendered: dict[tuple[Entry, ...], _Section] = {}

    def fit(self, output: Room, outside: str, closing: str = "") -> tuple[str, list[Entry], list[str]]:
        """Render the whole sections that fit beside the file's `outside` text, and then the `closing` heading.

        Return the body, the entries that a reader finds in it, and the names of the sections that there was no room
        for. The sections below one that is left out go with it, since its text may be what explains them.
        """
        if closing:
            outside += f"{closing}\n\n"
        characters_left = (output.max_characters or sys.maxsize) - len(outside) - _MARKER_CHARACTERS
        lines_left = (output.max_lines or sys.maxsize) - outside.count("\n") - _MARKER_LINES
        has_long_line_ends = "\r\n" in outside
        texts = []
        kept = []
        left_out = []
        current: tuple[str, ...] = ()
        missing: tuple[str, ...] = ()
        for headings, inside in groupby(output.entries, _headings_of):
            section = self._section(headings, tuple(inside))
            text = f"{_heading_lines(headings, current)}\n\n{section.body}"
            lines = text.count("\n") + 2
            characters = len(text) + 2
            if has_long_line_ends:
                characters += lines
            first = section.entries[0]
            is_below_missing = bool(missing) and headings[: len(missing)] == missing
            if is_below_missing or characters > characters_left or lines > lines_left:
                left_out.append(headings[-1])
                if not is_below_missing and not first.is_memory and headings != (NOTES,):
                    missing = headings
                continue
            characters_left -= characters
            lines_left -= lines
            texts.append(text)
            kept += section.entries
            current = headings
        if texts and closing:
            texts.append(closing)
        return "\n\n".join(texts), kept, list(dict.fromkeys(left_out))

    def _section(self, headings: tuple[str, ...], entries: tuple[Entry, ...]) -> _Section:
        section = self._rendered.get(entries)
        if section is None:
            section = self._rendered[entries] = _section(headings, entries)
        return section
