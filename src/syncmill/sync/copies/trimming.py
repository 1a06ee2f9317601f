"""Taking paragraphs and list items out of a person's file, and putting them back. All other lines stay as they are."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from syncmill.sync.block import line_end_of, lines_of
from syncmill.sync.instructions.formats import heading_as_item
from syncmill.sync.instructions.identity import entry_key
from syncmill.sync.markdown import Piece, front_matter, is_numbered, normalised, pieces

_RULER = re.compile(r" {0,3}(?:-{2,}|\*{3,}|=+)\s*")


def lines_to_remove(text: str, keys: Collection[str]) -> set[int]:
    """Number, from 1, the lines of the entries with these keys, and of the headings that are left with nothing.

    What stays keeps its headings and lead-ins. Where that cannot be, its whole section stays.
    """
    found = _pieces_of(text)
    going = {piece for piece in found if _key_of(piece) in keys}
    while True:
        going -= _needed_by_the_rest(found, going)
        numbers = _lines_of_pieces(lines_of(text), found, going)
        staying = [piece for piece in found if piece not in going]
        as_read = {_sense(piece) for piece in _pieces_of(without_lines(text, numbers))}
        changed = [piece for piece in staying if _sense(piece) not in as_read]
        if not changed:
            return numbers
        neighbours = {piece for piece in going if piece.headings == changed[0].headings}
        if not neighbours:
            return set()
        going -= neighbours


def keys_in(text: str) -> set[str]:
    return {_key_of(piece) for piece in _pieces_of(text)}


def _pieces_of(text: str) -> list[Piece]:
    _fields, body = front_matter(normalised(text))
    return list(pieces(body, bare_headings=True))


def _key_of(piece: Piece) -> str:
    stated = piece if piece.text else heading_as_item(piece)
    return entry_key(stated.text, (*stated.headings, *stated.leads), None, "") if stated else ""


def _sense(piece: Piece) -> tuple[object, ...]:
    return piece.text, piece.headings, piece.leads, piece.only, piece.skip


def _needed_by_the_rest(found: Sequence[Piece], going: set[Piece]) -> set[Piece]:
    """Find the lead-ins of the pieces that stay, and the other steps of their numbered lists."""
    needed = set[Piece]()
    for (_section, is_steps), inside in groupby(found, lambda piece: (piece.opened_at, is_numbered(piece.text))):
        steps = set(inside)
        if is_steps and not steps <= going:
            needed |= steps
    staying = [piece for piece in found if piece not in going or piece in needed]
    leads = {(piece.opened_at, lead) for piece in staying for lead in piece.leads}
    return needed | {piece for piece in going if (piece.opened_at, piece.text) in leads}


def _lines_of_pieces(lines: Sequence[str], found: Sequence[Piece], going: set[Piece]) -> set[int]:
    numbers = set[int]()
    needed = set[int]()
    for piece in found:
        spanned = {*range(piece.line, piece.line + piece.text.count("\n") + 1), *piece.heading_lines}
        if piece in going:
            numbers |= spanned
        else:
            needed |= {*spanned, piece.opened_at}
    return _with_loose_lines(lines, numbers - needed, needed)


def _with_loose_lines(lines: Sequence[str], numbers: set[int], needed: set[int]) -> set[int]:
    """Add the blank lines, underlines and rulers that would be left with nothing to set apart."""
    numbers = set(numbers)
    follows_removed = False
    is_after_gap = True
    for number, line in enumerate(lines, 1):
        is_blank = not line.strip()
        is_loose = is_after_gap if is_blank else bool(_RULER.fullmatch(line)) and number not in needed
        if number in numbers or (follows_removed and is_loose):
            numbers.add(number)
            follows_removed = True
        else:
            follows_removed = follows_removed and is_blank
            is_after_gap = is_blank

    if follows_removed:
        for number in range(len(lines), 0, -1):
            if number not in numbers and lines[number - 1].strip():
                break
            numbers.add(number)
    return numbers


def without_lines(text: str, numbers: Collection[int]) -> str:
    return "".join(line for number, line in enumerate(lines_of(text), 1) if number not in numbers)


def with_lines_back(original: str, numbers: Collection[int], current: str) -> str:
    """Put the lines that were taken out of the `original` into the `current` text, which may have been edited since."""
    trimmed: list[str] = []
    removed_before: defaultdict[int, list[str]] = defaultdict(list)
    for number, line in enumerate(lines_of(original), 1):
        if number in numbers:
            removed_before[len(trimmed)].append(line)
        else:
            trimmed.append(line)

    now = lines_of(current)
    lines: list[str] = []
    for kind, start, stop, first, last in SequenceMatcher(None, trimmed, now, autojunk=False).get_opcodes():
        if kind == "equal":
            for position in range(start, stop):
                lines += [*removed_before.pop(position, ()), trimmed[position]]
            continue
        lines += [*removed_before.pop(start, ()), *now[first:last]]
        for position in range(start, stop):
            lines += removed_before.pop(position, ())
    lines += removed_before.pop(len(trimmed), ())

    # What was once the last line may have no end.
    ended = [line if line.endswith(("\n", "\r")) else line + line_end_of(original) for line in lines[:-1]]
    return "".join([*ended, *lines[-1:]])
