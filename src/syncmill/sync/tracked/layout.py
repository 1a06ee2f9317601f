"""The body of a repository block, as it is written and read back.

It has one part for each source, and then an index with a mark for each line that the source gave. A line with no mark
was typed, and a mark with no line was deleted, so the file alone tells any machine what is an edit and what is only
stale. The index has a line for each line of the text, so git merges it whenever it merges the text.

The mark of a deleted line is flagged. If another machine has meanwhile added that same line, git then sees two changes
and leaves the choice to sync, where it would otherwise see only the addition.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from syncmill.sync.block import INDEX_OPENING
from syncmill.sync.instructions.identity import CONTINUED
from syncmill.sync.tracked.merge import MARK_DIGITS, marks_of, trimmed

NO_SOURCE = ""
"""The name of the part that holds what was typed above the first source's text."""

_FROM = re.compile(r"\s*<!-- syncmill:from (\S+) -->\s*")
_INDEX = re.compile(rf"\s*{INDEX_OPENING} for ([^\s;]*)")
_INDEX_FROM = re.compile(r"from (\S+)")
_DELETED = " deleted"
_MARK = re.compile(rf"[0-9a-f]{{{MARK_DIGITS}}}(?:{_DELETED})?|")
_INDEX_END = "-->"


class Part(NamedTuple):
    """The text of one source, with the edits that were made to it in the block."""

    lines: list[str]
    marks: list[str] | None
    """Of the lines as the source gave them. None if someone removed the index."""


class Layout(NamedTuple):
    """All that a repository block holds."""

    tools: frozenset[str]
    """The targets that read the file, on any machine."""
    parts: Mapping[str, Part]
    """By the path of each source within the repository."""


def read_body(body: str) -> Layout:
    """Read a block's body. A line in or below the index that is no part of it counts as typed at the end."""
    tools = set[str]()
    texts: dict[str, list[str]] = {NO_SOURCE: []}
    marks: dict[str, list[str]] = {}
    text = texts[NO_SOURCE]
    listed: list[str] | None = None
    for line in body.split("\n"):
        if index := _INDEX.match(line):
            tools.update(unquote(name) for name in index[1].split(",") if name)
            text[:] = trimmed(text)
            listed = []
        elif source := _FROM.fullmatch(line):
            text = texts.setdefault(unquote(source[1]), [])
        elif marks and listed is None and line.partition(":")[0] == f"# {CONTINUED}":
            continue
        elif listed is None:
            text.append(line)
        elif line.strip() == _INDEX_END:
            listed = None
        elif source := _INDEX_FROM.fullmatch(line.strip()):
            listed = marks.setdefault(unquote(source[1]), [])
        elif _MARK.fullmatch(line.strip()):
            listed.append(line.strip().removesuffix(_DELETED))
        else:
            text.append(line)

    parts = {}
    for name in {*texts, *marks}:
        parts[name] = Part(trimmed(texts.get(name, [])), trimmed(marks[name]) if name in marks else None)
    return Layout(frozenset(tools), parts)


def write_body(layout: Layout, closing: str) -> str:
    """Write a block's body, with its parts in the order of their paths. It is empty if no part has anything.

    The `closing` heading takes the text below the block out from under the last part's headings.
    """
    if not any(part.lines or part.marks for part in layout.parts.values()):
        return ""
    text = []
    tools = ",".join(_quoted(name) for name in sorted(layout.tools))
    index = [f"{INDEX_OPENING} for {tools}; it tells your edits above from a source's, so leave it as it is"]
    for name, part in sorted(layout.parts.items()):
        if name != NO_SOURCE:
            text += [f"<!-- syncmill:from {_quoted(name)} -->", ""]
            index += [f"from {_quoted(name)}", *_flagged(part)]
        if part.lines:
            text += [*part.lines, ""]
    return "\n".join([*text, *index, _INDEX_END, "", closing]).rstrip()


def _flagged(part: Part) -> list[str]:
    present = {"", *marks_of(part.lines)}
    return [mark if mark in present else mark + _DELETED for mark in part.marks or ()]


def _quoted(name: str) -> str:
    """Write a name so that it has no space, and cannot end a comment."""
    return quote(name, errors="surrogateescape")
