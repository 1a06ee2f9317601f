"""The marked block that we own in a file. Everything around it stays byte for byte."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from syncmill.sync.markdown import fenced, normalised
from syncmill.sync.records import Written, digest

_BOM = "\ufeff"
_REPOSITORY = "repository"
_MARKER = re.compile(rf"\ufeff?[ \t]*(?:<!--|#) syncmill:(begin|end)\b(?: ([0-9a-f]{{16}}|{_REPOSITORY}))?")
_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")

INDEX_OPENING = "<!-- syncmill:index"
"""Starts a line in the body of a repository block, and in no other: rendering escapes it."""


class Damaged(Exception):
    """A file's markers do not make one block."""


class Parts(NamedTuple):
    """A file's text, cut around our block. Without a block, all of it is `before`."""

    before: str
    block: str = ""
    """With its markers; empty if there is none."""
    after: str = ""
    stated: str = ""
    """The digest in its first marker, or the word that a repository block has in its place."""

    @property
    def is_repository_block(self) -> bool:
        """True for a block that holds only its repository's text, and that every machine keeps up."""
        return self.stated == _REPOSITORY

    @property
    def body(self) -> str:
        """The text between the markers."""
        inner_lines = lines_of(normalised(self.block))[1:-1]
        return "".join(inner_lines).strip("\n")

    @property
    def is_edited(self) -> bool:
        """True if someone changed the body. An old block that came back, say from dotfiles, is only stale.

        A repository block never counts as edited, since it keeps its own record of that.
        """
        return bool(self.block) and not self.is_repository_block and digest(self.body) != self.stated

    @property
    def outside(self) -> str:
        """The rest of the file, with its lines where they were."""
        blank_lines = "\n" * len(lines_of(self.block))
        return normalised(self.before + blank_lines + self.after)


class _Marker(NamedTuple):
    line: int
    kind: str
    digest: str


def lines_of(text: str) -> list[str]:
    """Split a text into lines, each with its end."""
    return _LINES.findall(text)


def line_end_of(text: str) -> str:
    """Return the line end that a text uses, going by its first line."""
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def split(text: str, last_digest: str = "") -> Parts:
    """Find our block in a file. Markers that are quoted in a code fence make none. Raises Damaged."""
    if "syncmill:" not in text:
        return Parts(text)
    lines = lines_of(text)
    markers = []
    for number, line in enumerate(lines):
        found = _MARKER.match(line)
        if found:
            markers.append(_Marker(number, found[1], found[2] or ""))

    is_code, _ = fenced([line.removeprefix(_BOM) for line in lines])
    visible = [marker for marker in markers if not is_code[marker.line]]
    if _is_pair(visible):
        return _cut(lines, *visible)
    # A fence that someone left open hides a marker of ours, which is then known by its digest.
    last_two = markers[-2:]
    if _is_pair(last_two) and all(marker in last_two for marker in visible):
        parts = _cut(lines, *last_two)
        if _is_ours(parts, last_digest):
            return parts
    rivals = _rival_blocks(lines, visible)
    if rivals:
        return rivals
    if visible:
        raise Damaged(f"its syncmill markers are damaged (line {visible[0].line + 1})")
    return Parts(text)


def _is_ours(parts: Parts, last_digest: str) -> bool:
    """Tell a block that an open fence hides from an example of one."""
    if parts.is_repository_block:
        _, closing_fence = fenced(lines_of(parts.after))
        return not closing_fence
    return bool(parts.stated) and (parts.stated == last_digest or not parts.is_edited)


def _rival_blocks(lines: Sequence[str], markers: Sequence[_Marker]) -> Parts | None:
    """Take as one block a conflict of git's whose two sides each hold a repository block and nothing else."""
    if not (_is_pair(markers[:2]) and _is_pair(markers[2:])):
        return None
    if any(begin.digest != _REPOSITORY for begin in markers[::2]):
        return None
    before = [number for number in range(markers[0].line) if lines[number].strip()]
    between = {line[:7] for line in lines[markers[1].line + 1 : markers[2].line] if line.strip()}
    after = [number for number in range(markers[3].line + 1, len(lines)) if lines[number].strip()]
    if not (before and after and between <= {"|||||||", "======="}):
        return None
    if not (lines[before[-1]].startswith("<<<<<<<") and lines[after[0]].startswith(">>>>>>>")):
        return None
    parts = _cut(lines, markers[0]._replace(line=before[-1]), markers[3]._replace(line=after[0]))
    # The blank lines that both sides put before their block.
    return parts._replace(before=parts.before + "".join(lines[before[-1] + 1 : markers[0].line]))


def _is_pair(markers: Sequence[_Marker]) -> bool:
    return [marker.kind for marker in markers] == ["begin", "end"]


def _cut(lines: Sequence[str], begin: _Marker, end: _Marker) -> Parts:
    before = "".join(lines[: begin.line])
    block = "".join(lines[begin.line : end.line + 1])
    after = "".join(lines[end.line + 1 :])
    if block.startswith(_BOM):
        before += _BOM
        block = block.removeprefix(_BOM)
    return Parts(before, block, after, begin.digest)


def with_block(parts: Parts, body: str, *, comment: bool = True) -> tuple[str, int]:
    """Return the file with this body in its block, and how many line ends had to be added before it.

    The markers are HTML comments, or else `#` lines.
    """
    # Every change would touch a digest, so git could merge no two of them.
    stated = _REPOSITORY if f"\n{INDEX_OPENING}" in f"\n{body}" else digest(body)
    begin = f"syncmill:begin {stated}"
    if comment:
        block = f"<!-- {begin} (shared: an edit here reaches every agent) -->\n{body}\n<!-- syncmill:end -->\n"
    else:
        block = f"# {begin}\n{body}\n# syncmill:end\n"
    line_end = line_end_of(parts.before + parts.block)
    padding = padding_needed(parts)
    return parts.before + line_end * padding + block.replace("\n", line_end) + parts.after, padding


def padding_needed(parts: Parts) -> int:
    """Count the line ends that leave a blank line before a new block."""
    before = normalised(parts.before)
    if parts.block or not before or before.endswith("\n\n"):
        return 0
    return 1 if before.endswith("\n") else 2


def without_block(parts: Parts, written: Written | None) -> str:
    """Return the file without our block, and without the line ends that were added for it."""
    before = parts.before
    line_end = line_end_of(parts.before + parts.block)
    padding = written.padding if written and parts.block else 0
    if not parts.after:
        for _ in range(padding):
            before = before.removesuffix(line_end)
    elif padding and before.endswith(line_end * 2):  # text that came after the block needs a line of its own
        before = before.removesuffix(line_end)
    return before + parts.after
