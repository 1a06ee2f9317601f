"""The blocks that agent-sync leaves in a file, however damaged. They hold every project's memories, unscoped."""

import re
from collections.abc import Sequence

from syncmill.sync.markdown import fence_after

_MARKER = re.compile(r"\ufeff?<!-- agent-sync:(begin|end) imported:(.+?) -->\s*$")
_TITLE = re.compile(r"## (?:Memories imported from |Memory pack: |Imported project agent configs)")


def block_lines(lines: Sequence[str]) -> set[int]:
    """The indexes of the lines that belong to a block. Markers that a person quotes in a code fence make none."""
    markers = {number: found for number, line in enumerate(lines) if (found := _MARKER.match(line))}
    inside: set[int] = set()
    fence, title, free = "", None, 0
    for number, line in enumerate(lines):
        if number < free:
            continue
        kind = markers[number][1] if number in markers else None
        # A fence that was left open must not hide a real block.
        if kind == "begin" and (not fence or _TITLE.match("".join(lines[number + 1 : number + 4]).lstrip())):
            block = range(number, _end(number, markers, len(lines) - 1) + 1)
        elif kind == "end" and (not fence or title is not None):  # its first marker is lost
            block = range(number if title is None else title, number + 1)
        else:
            title = number if title is None and not fence and _TITLE.match(line) else title
            fence = fence_after(line, fence)
            continue
        inside.update(block)
        fence, title, free = "", None, block.stop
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
