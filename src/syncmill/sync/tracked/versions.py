"""Reading a repository block in which git may have left a conflict."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from syncmill.sync.block import Parts
from syncmill.sync.tracked.files import TrackedFiles, is_conflict_line
from syncmill.sync.tracked.layout import Layout, read_body
from syncmill.sync.tracked.merge import marks_of, merge
from syncmill.sync.tracked.part import Original, brought_up

_MARKER = re.compile(r"\s*<!-- syncmill:(?:begin|end)\b")


class Versions(NamedTuple):
    """A block as its file has it, and as each side of a merge had it."""

    layout: Layout
    """With the lines of both sides, if it is in conflict."""
    is_in_conflict: bool = False
    merged: Sequence[Layout] = ()
    """The base, ours and theirs, for as long as git has them."""

    def text(self, name: str, original: Original) -> list[str]:
        """Return a part's text, with the changes of its source and the edits of both sides."""
        working = self.layout.parts.get(name)
        if not self.merged:
            return brought_up(working, original)
        # In the file, git may have merged the index where it could not merge the text, so each side is read whole.
        sides = [layout.parts.get(name) for layout in self.merged]
        base, ours, theirs = (brought_up(side, original) for side in sides)
        resolved = merge(marks_of(base), ours, theirs)
        if working is None:
            return resolved
        known = {line for layout in self.merged for part in layout.parts.values() for line in part.lines}
        before_typing = [line for line in working.lines if line in known or not line.strip()]
        return merge(marks_of(before_typing), working.lines, resolved)


def read_versions(files: TrackedFiles, name: str, parts: Parts) -> Versions:
    """Read the block of a tracked file. One that is no repository block counts as empty."""
    if not parts.is_repository_block:
        return Versions(read_body(""))
    if not files.is_in_conflict(name, parts.block):
        return Versions(read_body(parts.body))
    lines = [line for line in parts.body.split("\n") if not (is_conflict_line(line) or _MARKER.match(line))]
    sides = files.merged_versions(name) or []
    merged = [read_body(side.body if side.is_repository_block else "") for side in sides]
    return Versions(read_body("\n".join(lines)), is_in_conflict=True, merged=merged)
