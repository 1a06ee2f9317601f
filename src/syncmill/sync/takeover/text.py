"""Telling a person's text from what agent-sync copied around it. Lines that stay keep their bytes."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from syncmill.sync import block
from syncmill.sync.markdown import Piece, fenced, normalised, pieces
from syncmill.sync.records import plain
from syncmill.sync.takeover.blocks import block_lines

_CURSOR_MARK = re.compile(r"\ufeff?---\r?\n(?:(?!---).*\n)*?description:.*managed by agent-sync.*\n(?:.*\n)*?---\r?\n")
# Only these two agents' stores hold facts of single projects.
_PROMOTED = re.compile(r"## Promoted from (?:claude|codex)\s*$")
_HEADING = re.compile(r"\ufeff?(#{1,6})[ \t]")
_TEXT_LEVEL = 7
"""The level of a line that is no heading, which is deeper than any heading's."""


class Layers(NamedTuple):
    """A file's text, sorted by who wrote it."""

    own: str = ""
    """All that is in no block."""
    head: str = ""
    """The part of that before the last of agent-sync's blocks. What follows them was appended."""
    imported: str = ""
    """agent-sync's blocks."""
    ours: str = ""
    """Our own block."""
    is_marked: bool = False
    """It has something that only agent-sync writes."""
    promoted: str = ""
    """The sections promoted from Claude or Codex. They are no proof, since our own folds use the same heading."""


def layers(content: bytes) -> Layers:
    """Sort a file's text by who wrote it. Raises Damaged.

    agent-sync copies memories raw, so its blocks need not be UTF-8.
    """
    text = content.decode(errors="surrogateescape")
    cursor_mark = _CURSOR_MARK.match(text)
    if cursor_mark:
        text = text[cursor_mark.end() :].replace("\ufeff", "")
    lines = block.lines_of(text)
    inside = block_lines(lines)
    parts = block.split(_without(lines, inside))
    rest = block.lines_of(parts.before + parts.after)
    promoted = _promoted(rest)
    return Layers(
        own=_without(rest, promoted),
        head=_without(lines[: max(inside, default=0)], inside),
        imported="".join(lines[number] for number in sorted(inside)),
        ours=parts.block,
        is_marked=bool(inside or cursor_mark),
        promoted="".join(rest[number] for number in sorted(promoted)),
    )


def _levels(lines: Sequence[str]) -> list[int]:
    """Each line's heading level, or 0."""
    levels = []
    for line, is_code in zip(lines, fenced(lines)[0], strict=True):
        heading = None if is_code else _HEADING.match(line)
        levels.append(len(heading[1]) if heading else 0)
    return levels


def _promoted(lines: Sequence[str]) -> set[int]:
    """The indexes of the lines in promoted sections."""
    numbers = set()
    is_inside = False
    for number, level in enumerate(_levels(lines)):
        if level in (1, 2):
            is_inside = bool(_PROMOTED.match(lines[number]))
        if is_inside:
            numbers.add(number)
    return numbers


def _without(lines: Sequence[str], dropped: Collection[int]) -> str:
    """Join the lines but for the dropped ones. Each gap becomes one empty line, or none at either end."""
    kept: list[str] = []
    in_gap = False
    for number, line in enumerate(lines):
        if number in dropped:
            in_gap = True
            while kept and not kept[-1].strip():
                kept.pop()
        elif line.strip() or not in_gap:
            if in_gap and kept:
                kept.append(block.line_end_of(kept[-1]))
            kept.append(line)
            in_gap = False
    return "".join(kept)


def _pieces(text: str) -> list[Piece]:
    return list(pieces(normalised(text)))


def words(text: str) -> set[str]:
    """A text's paragraphs and list items, in the form in which they are compared."""
    return {plain(piece.text) for piece in _pieces(text)}


def is_mostly(text: str, known: Collection[str]) -> bool:
    """Whether more than half of a text's pieces are known."""
    found = words(text)
    return 2 * len(found.intersection(known)) > len(found)


def without_pieces(text: str, is_unwanted: Callable[[str], bool]) -> str:
    """Remove the unwanted paragraphs and list items from a text."""
    lines = block.lines_of(text)
    line_numbers = range(1, len(lines) + 1)
    dropped: set[int] = set()
    for piece in _pieces(text):
        if is_unwanted(plain(piece.text)):
            dropped.update(number - 1 for number in piece.overlaps(line_numbers))
    return _without(lines, dropped)


def remainder(text: str, known: Collection[str]) -> str:
    """What a text says beyond the known pieces, under the headings that this needs."""
    rest = without_pieces(text, lambda piece: piece in known)
    if not words(rest):
        return ""
    lines = block.lines_of(rest)
    empty_headings = set()
    next_level = 0
    for number, level in reversed(list(enumerate(_levels(lines)))):
        if not level:
            if lines[number].strip():
                next_level = _TEXT_LEVEL
        elif level < next_level:
            next_level = level
        else:
            empty_headings.add(number)
    return _without(lines, empty_headings)


def appended(text: str, shared: Collection[str]) -> str:
    """What follows the last of a text's pieces that another file has too."""
    common = [piece for piece in _pieces(text) if plain(piece.text) in shared]
    if not common:
        return ""
    last_line = common[-1].line + common[-1].text.count("\n")
    rest = "".join(block.lines_of(text)[last_line:]).lstrip("\r\n")
    return rest if words(rest) else ""


def joined(*texts: str) -> str:
    """Join the texts that are not empty, with a blank line between."""
    whole = ""
    for text in texts:
        if whole and text:
            line_end = block.line_end_of(whole)
            if not whole.endswith("\n"):
                whole += line_end
            whole += line_end
        whole += text
    return whole
