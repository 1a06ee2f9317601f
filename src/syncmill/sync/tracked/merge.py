"""Merging two edits of a text, line by line. It never conflicts: what either side added is kept."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from syncmill.sync.markdown import HEADING, announces, fenced, is_item, points_forward
from syncmill.sync.records import digest

MARK_DIGITS = 6
_LEAD_IN_LEVEL = 7

_Context = tuple[str, ...]
"""The headings and the lead-in above a line, the outermost first."""


def marks_of(lines: Sequence[str]) -> list[str]:
    """Make the mark by which each line is known again. A blank line's is empty."""
    return [digest(line.rstrip())[:MARK_DIGITS] if line.strip() else "" for line in lines]


class _Line(NamedTuple):
    text: str
    context: _Context
    """On the side that it comes from."""
    is_new: bool = False


class _Edit:
    """How one side differs from the base."""

    def __init__(self, base: Sequence[str], texts: Sequence[str]) -> None:
        marks = marks_of(texts)
        lines = [_Line(text, context) for text, context in zip(texts, _contexts(texts), strict=True)]
        self.kept: dict[int, _Line] = {}
        self.added_before: defaultdict[int, list[_Line]] = defaultdict(list)
        self.added_instead: defaultdict[int, list[_Line]] = defaultdict(list)
        self.removed = set(base) - {"", *marks}
        """The marks of the lines that it has nowhere. One that it only moved is not among them."""
        matcher = SequenceMatcher(lambda mark: not mark, base, marks, autojunk=False)
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            found = lines[new_start:new_end]
            if kind == "equal":
                self.kept.update(zip(range(start, end), found, strict=True))
            else:
                added = self.added_before if kind == "insert" else self.added_instead
                added[start] = [line._replace(is_new=True) for line in found]


def merge(base: Sequence[str], ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """Merge two edits of a text that is known only by the marks of its lines.

    A line that either side removed is gone, and one that either added stays under its headings and lead-in.
    """
    if marks_of(ours) == list(base):
        return list(theirs)
    if list(base) == marks_of(theirs) or list(ours) == list(theirs):
        return list(ours)
    our_edit = _Edit(base, ours)
    their_edit = _Edit(base, theirs)

    merged: list[_Line] = []
    surviving: list[tuple[int, _Line]] = []
    for position in range(len(base) + 1):
        merged += _joined(our_edit.added_before[position], their_edit.added_before[position])
        merged += _joined(our_edit.added_instead[position], their_edit.added_instead[position])
        if position in our_edit.kept and position in their_edit.kept:
            surviving += [(len(merged), edit.kept[position]) for edit in (our_edit, their_edit)]
            merged.append(their_edit.kept[position])

    # What one side removed stays away, also if the other side moved it.
    removed = our_edit.removed | their_edit.removed
    marks = marks_of([line.text for line in merged])
    dropped = {position for position, mark in enumerate(marks) if mark in removed}
    return tidied(_in_context(merged, surviving, dropped))


def _joined(ours: Sequence[_Line], theirs: Sequence[_Line]) -> list[_Line]:
    """Put together what both sides added in one place. A new section comes last, so that it takes in nothing else."""
    their_texts = {line.text for line in theirs}
    if all(line.text in their_texts for line in ours):
        return list(theirs)
    only_ours = [line for line in ours if not (is_item(line.text) and line.text in their_texts)]
    if any(HEADING.match(line.text) for line in only_ours):
        return [*theirs, *only_ours]
    return [*only_ours, *theirs]


def _in_context(merged: Sequence[_Line], surviving: Sequence[tuple[int, _Line]], dropped: set[int]) -> list[str]:
    """Move each new line that has lost its headings or lead-in to the end, and repeat them there.

    A line has not lost them if its old neighbours have the same new ones: their heading was only reworded.
    """
    texts = ["" if position in dropped else line.text for position, line in enumerate(merged)]
    contexts = _contexts(texts)
    is_code, _ = fenced(texts)
    reworded = set[tuple[_Context, _Context]]()
    for position, line in surviving:
        if line.text.strip() and not is_code[position] and len(line.context) == len(contexts[position]):
            reworded.add((line.context, contexts[position]))
    in_place = []
    strays: list[str] = []
    open_context: _Context = ()
    for position, (line, context) in enumerate(zip(merged, contexts, strict=True)):
        if position in dropped:
            continue
        has_context = not line.context or line.context == context or (line.context, context) in reworded
        if has_context or not line.is_new:
            in_place.append(line.text)
            continue
        if line.text.strip() and line.context != open_context:
            for title in line.context:
                strays += ["", title, ""]
            open_context = line.context
        strays.append(line.text)
    return in_place + strays


def _contexts(lines: Sequence[str]) -> list[_Context]:
    """Find the context of each line. A heading's or a lead-in's does not include itself."""
    is_code, _ = fenced(lines)
    stack: list[tuple[int, str]] = []
    contexts = []
    for line, in_code in zip(lines, is_code, strict=True):
        heading = None if in_code else HEADING.match(line)
        is_prose = bool(line[:1].strip()) and not in_code and not is_item(line)
        level = len(heading[1]) if heading else _LEAD_IN_LEVEL
        if is_prose or heading:
            stack = [outer for outer in stack if outer[0] < level]
        contexts.append(tuple(title for _, title in stack))
        if heading or (is_prose and (announces(line) or points_forward(line))):
            stack.append((level, line))
    return contexts


def tidied(lines: Sequence[str]) -> list[str]:
    """Drop the blank lines that follow another outside code, and those at either end."""
    is_code, _ = fenced(lines)
    tidy: list[str] = []
    for line, in_code in zip(lines, is_code, strict=True):
        if line.strip() or in_code or (tidy and tidy[-1].strip()):
            tidy.append(line)
    return trimmed(tidy)


def trimmed(lines: Sequence[str]) -> list[str]:
    """Drop the blank lines at either end."""
    filled = [position for position, line in enumerate(lines) if line.strip()]
    return list(lines[filled[0] : filled[-1] + 1]) if filled else []
