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


class Layers(NamedTuple):
    own: str = ""
    """All that is in no block."""
    head: str = ""
    """The part of that before the last of agent-sync's blocks. What follows them was appended."""
    imported: str = ""
    ours: str = ""
    is_marked: bool = False
    """It has something that only agent-sync writes."""
    promoted: str = ""
    """Such a section is no proof: our own folds use the same heading."""


def layers(content: bytes) -> Layers:
    """Raises Damaged. agent-sync copies memories raw, so its blocks need not be UTF-8."""
    text, fronts = content.decode(errors="surrogateescape"), 0
    if found := _CURSOR_MARK.match(text):
        text, fronts = text[found.end() :].replace("\ufeff", ""), 1
    lines = block.lines_of(text)
    inside = block_lines(lines)
    parts = block.split(_without(lines, inside))
    rest = block.lines_of(parts.before + parts.after)
    promoted = _promoted(rest)
    return Layers(
        _without(rest, promoted),
        _without(lines[: max(inside, default=0)], inside),
        "".join(lines[number] for number in sorted(inside)),
        parts.block,
        bool(inside or fronts),
        "".join(rest[number] for number in sorted(promoted)),
    )


def _levels(lines: Sequence[str]) -> list[int]:
    """Each line's heading level, or 0."""
    found = (None if is_code else _HEADING.match(line) for line, is_code in zip(lines, fenced(lines)[0], strict=True))
    return [len(each[1]) if each else 0 for each in found]


def _promoted(lines: Sequence[str]) -> set[int]:
    inside, numbers = False, set()
    for number, level in enumerate(_levels(lines)):
        inside = bool(_PROMOTED.match(lines[number])) if level in (1, 2) else inside
        if inside:
            numbers.add(number)
    return numbers


def _without(lines: Sequence[str], dropped: Collection[int]) -> str:
    """Each gap becomes one empty line, or none at either end."""
    kept: list[str] = []
    in_gap = False
    for number, line in enumerate(lines):
        if number in dropped:
            in_gap = True
            while kept and not kept[-1].strip():
                kept.pop()
        elif line.strip() or not in_gap:
            kept += [block.line_end_of(kept[-1]), line] if in_gap and kept else [line]
            in_gap = False
    return "".join(kept)


def _pieces(text: str) -> list[Piece]:
    return list(pieces(normalised(text)))


def words(text: str) -> set[str]:
    """Its paragraphs and list items, as they are compared."""
    return {plain(piece.text) for piece in _pieces(text)}


def is_mostly(text: str, known: Collection[str]) -> bool:
    found = words(text)
    return 2 * len(found.intersection(known)) > len(found)


def without_pieces(text: str, is_unwanted: Callable[[str], bool]) -> str:
    lines = block.lines_of(text)
    everywhere = range(1, len(lines) + 1)
    unwanted = (piece for piece in _pieces(text) if is_unwanted(plain(piece.text)))
    return _without(lines, {number - 1 for piece in unwanted for number in piece.overlaps(everywhere)})


def remainder(text: str, known: Collection[str]) -> str:
    """What else it says, under the headings that this needs."""
    rest = without_pieces(text, known.__contains__)
    if not words(rest):
        return ""
    lines = block.lines_of(rest)
    empty, needed_below = set(), 0
    for number, level in reversed(list(enumerate(_levels(lines)))):
        if not level:
            needed_below = 7 if lines[number].strip() else needed_below
        elif level < needed_below:
            needed_below = level
        else:
            empty.add(number)
    return _without(lines, empty)


def appended(text: str, shared: Collection[str]) -> str:
    """What follows the last of its pieces that another file has too."""
    ends = [piece.line + piece.text.count("\n") for piece in _pieces(text) if plain(piece.text) in shared]
    rest = "".join(block.lines_of(text)[ends[-1] :]).lstrip("\r\n") if ends else ""
    return rest if words(rest) else ""


def joined(*texts: str) -> str:
    whole = ""
    for text in filter(None, texts):
        line_end = block.line_end_of(whole)
        whole += (line_end * (1 if whole.endswith("\n") else 2) if whole else "") + text
    return whole
