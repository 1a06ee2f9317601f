"""The blocks that agent-sync leaves in a file, however damaged. They hold every project's memories, unscoped."""

import re
from collections.abc import Sequence

from syncmill.sync.markdown import fenced

_MARKER = re.compile(r"\ufeff?<!-- agent-sync:(begin|end) imported:(.+?) -->\s*$")
_TITLE = re.compile(r"## (?:Memories imported from |Memory pack: |Imported project agent configs)")


def block_lines(lines: Sequence[str]) -> set[int]:
    """The indexes of the lines that belong to a block. Markers that a person quotes in a code fence make none."""
    markers = {number: found for number, line in enumerate(lines) if (found := _MARKER.match(line))}
    inside: set[int] = set()
    free = 0
    for number, marker in markers.items():
        if number < free:
            continue
        if marker[1] == "begin":
            has_title = _TITLE.match("".join(lines[number + 1 : number + 4]).lstrip())
            first, last = number, _end(number, markers, len(lines) - 1)
        else:  # its first marker is lost
            titles = [each for each in range(free, number) if _TITLE.match(lines[each])]
            has_title = None
            first, last = (titles or [number])[0], number
        # A fence that was left open must not hide a real block.
        if has_title or not fenced(lines[free : first + 1])[0][-1]:
            inside.update(range(first, last + 1))
            free = last + 1
    return inside


def _end(begin: int, markers: dict[int, re.Match[str]], last_line: int) -> int:
    depth = 0
    for number in filter(markers.__contains__, range(begin, last_line + 1)):
        depth += 1 if markers[number][1] == "begin" else -1
        if not depth:
            return number
    return last if markers[last := max(markers)][1] == "end" else last_line


def blank_blocks(text: str) -> str:
    """With empty lines in their place, so that the others keep their numbers."""
    if "<!-- agent-sync:" not in text:
        return text
    lines = text.split("\n")
    inside = block_lines(lines)
    return "\n".join("" if number in inside else line for number, line in enumerate(lines))
