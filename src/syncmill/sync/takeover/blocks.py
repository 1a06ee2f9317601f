"""The blocks that agent-sync leaves in a file, however damaged. They hold every project's memories, unscoped."""

import re
from collections.abc import Sequence

from syncmill.sync.markdown import fence_after

_MARKER = re.compile(r"\ufeff?<!-- agent-sync:(begin|end) imported:(.+?) -->\s*$")
_TITLE = re.compile(r"## (?:Memories imported from |Memory pack: |Imported project agent configs)")


def block_lines(lines: Sequence[str]) -> set[int]:
    """The indexes of the lines that belong to a block. Markers that a person quotes in a code fence make none."""
    markers = _markers(lines)
    inside: set[int] = set()
    fence = ""
    title = None  # the first line since the last block that reads like a block's title
    for number, line in enumerate(lines):
        if number in inside:
            continue
        marker = markers.get(number)
        # A fence that was left open must not hide a real block.
        if marker == "begin" and (not fence or _is_title_next(lines, number)):
            first = number
            last = _end(number, markers, len(lines) - 1)
        elif marker == "end" and (not fence or title is not None):  # its first marker is lost
            first = number if title is None else title
            last = number
        else:
            if title is None and not fence and _TITLE.match(line):
                title = number
            fence = fence_after(line, fence)
            continue
        inside.update(range(first, last + 1))
        fence = ""
        title = None
    return inside


def _markers(lines: Sequence[str]) -> dict[int, str]:
    """`begin` or `end`, by the index of each line that is a marker."""
    markers = {}
    for number, line in enumerate(lines):
        found = _MARKER.match(line)
        if found:
            markers[number] = found[1]
    return markers


def _is_title_next(lines: Sequence[str], number: int) -> bool:
    following = "".join(lines[number + 1 : number + 4])
    return bool(_TITLE.match(following.lstrip()))


def _end(begin: int, markers: dict[int, str], last_line: int) -> int:
    """The last line of the block that begins here. One that is never closed reaches as far as it might."""
    depth = 0
    for number, marker in markers.items():
        if number < begin:
            continue
        depth += 1 if marker == "begin" else -1
        if depth == 0:
            return number
    last_marker = max(markers)
    return last_marker if markers[last_marker] == "end" else last_line


def blank_blocks(text: str) -> str:
    """Replace the blocks with empty lines, so that the other lines keep their numbers."""
    if "<!-- agent-sync:" not in text:
        return text
    lines = text.split("\n")
    inside = block_lines(lines)
    return "\n".join("" if number in inside else line for number, line in enumerate(lines))
