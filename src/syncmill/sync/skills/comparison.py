"""Two versions of one skill, command or subagent, side by side."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import takewhile, zip_longest
from typing import NamedTuple

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.markdown import normalised
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.skills.layout import Conflict
from syncmill.sync.skills.sources import BUNDLED, PACKAGE
from syncmill.sync.tree import Tree, portable_tree

_ROWS_MAX = 8
_COLUMN = 56


class Comparison(NamedTuple):
    """Where a tool's own version differs from what it would get."""

    name: str
    kind: str
    source: str
    path: str
    rows: list[tuple[str, str]]
    """The first of the lines and files that differ: the source's, and the tool's."""
    more: int
    """How many further rows there are."""

    def lines(self, disk: Disk) -> list[str]:
        """Lay it out in two columns."""
        source = f"our {BUNDLED}" if self.source == PACKAGE else disk.short(self.source)
        width = max(len(source), *(min(len(left), _COLUMN) for left, _ in [("", ""), *self.rows]))
        lines = [f"differ  {source:{width}} | {disk.short(self.path)}"]
        for left, right in self.rows:
            # Long lines are shown from shortly before the place where they part.
            alike = len(list(takewhile(bool, map(str.__eq__, left, right))))
            start = alike - _COLUMN // 4 if alike > _COLUMN // 2 and max(len(left), len(right)) > _COLUMN else 0
            lines.append(f"        {_cut(left, start):{width}} | {_cut(right, start)}".rstrip())
        if self.more:
            lines.append(f"        and {self.more} more")
        return lines


def compare_all(disk: Disk, conflicts: Sequence[Conflict]) -> list[Comparison]:
    """Compare the two versions of each conflict that is not settled."""
    scanner = SecretScanner()
    return [found for conflict in conflicts if (found := _compare(disk, conflict, scanner))]


def _compare(disk: Disk, conflict: Conflict, scanner: SecretScanner) -> Comparison | None:
    """Compare a tool's version with the source's, as that tool would get it. Returns None if there is no such pair."""
    item = conflict.item
    if conflict.is_kept or conflict.path == item.source:
        return None
    try:
        theirs = portable_tree(disk, conflict.path)
    except Unreadable:
        return None
    ours = item.tree_for(conflict.tools)
    rows: list[tuple[str, str]] = []
    # Other files are only named, since one may be a secret without looking like it.
    for name in sorted({*ours, *theirs} - {"", "/SKILL.md"}):
        left, right = ours.get(name), theirs.get(name)
        is_folder = any(node and node.kind == "directory" for node in (left, right))
        if not is_folder and not (left and right and left.data == right.data):
            label = f"({name[1:]} differs)" if left and right else f"({name[1:]})"
            rows.append((label if left else "", label if right else ""))

    for left_lines, right_lines in zip(_parts(ours, scanner), _parts(theirs, scanner), strict=True):
        for change, left_from, left_to, right_from, right_to in SequenceMatcher(
            None, left_lines, right_lines
        ).get_opcodes():
            if change != "equal":
                rows += zip_longest(left_lines[left_from:left_to], right_lines[right_from:right_to], fillvalue="")
    return Comparison(item.label, item.kind, item.source, conflict.path, rows[:_ROWS_MAX], len(rows[_ROWS_MAX:]))


def _parts(tree: Tree, scanner: SecretScanner) -> tuple[list[str], list[str]]:
    """List the lines of the defining file's body, and those of its front matter. None is blank or has a secret."""
    node = tree.get("/SKILL.md") or tree.get("")
    text = normalised(node.data.decode(errors="replace")) if node else ""
    secret = scanner.lines(text)
    lines = ["(a secret)" if number in secret else line for number, line in enumerate(text.split("\n"), 1)]
    lines = [" ".join(line.split()) for line in lines if line.strip()]
    end = lines.index("---", 1) if lines[:1] == ["---"] and "---" in lines[1:] else -1
    # We quote every value, which is no difference.
    front = [re.sub(r"""^([\w-]+: )(["'])(.*)\2$""", r"\1\3", line) for line in lines[1 : max(end, 0)]]
    return lines[end + 1 :], front


def _cut(line: str, start: int) -> str:
    shown = f"…{line[start:]}" if start else line
    return shown if len(shown) <= _COLUMN else f"{shown[: _COLUMN - 1]}…"
