"""The marked block that we own in a file. Everything around it stays byte for byte."""

import re
from typing import NamedTuple

from syncmill.sync.markdown import fenced, normalised
from syncmill.sync.records import Written, digest

_MARKER = re.compile(r"\ufeff?[ \t]*(?:<!--|#) syncmill:(begin|end)\b(?: ([0-9a-f]{16}))?")
_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Damaged(Exception):
    pass


class Parts(NamedTuple):
    before: str
    block: str = ""
    """With its markers; empty if there is none."""
    after: str = ""
    stated: str = ""
    """The digest in its first marker."""

    @property
    def body(self) -> str:
        return "".join(_LINES.findall(normalised(self.block))[1:-1]).strip("\n")

    @property
    def is_edited(self) -> bool:
        """An old block that came back, say from a dotfiles repository, is only stale."""
        return bool(self.block) and digest(self.body) != self.stated

    @property
    def outside(self) -> str:
        """The rest of the file, with its lines where they were."""
        return normalised(self.before + "\n" * len(_LINES.findall(self.block)) + self.after)


def lines_of(text: str) -> list[str]:
    """With their ends."""
    return _LINES.findall(text)


def split(text: str, last_digest: str = "") -> Parts:
    if "syncmill:" not in text:
        return Parts(text)
    lines = _LINES.findall(text)
    markers = [(number, found) for number, line in enumerate(lines) if (found := _MARKER.match(line))]

    def parts(begin: tuple[int, re.Match[str]], end: int) -> Parts:
        bom = "\ufeff" * lines[begin[0]].startswith("\ufeff")
        block = "".join(lines[begin[0] : end + 1]).removeprefix(bom)
        return Parts("".join(lines[: begin[0]]) + bom, block, "".join(lines[end + 1 :]), begin[1][2] or "")

    is_code = fenced([line.removeprefix("\ufeff") for line in lines])[0]
    visible = [marker for marker in markers if not is_code[marker[0]]]
    if [found[1] for _, found in visible] == ["begin", "end"]:
        return parts(visible[0], visible[1][0])
    # A fence that someone left open hides a marker of ours, which is then known by its digest.
    if [found[1] for _, found in markers[-2:]] == ["begin", "end"] and all(each in markers[-2:] for each in visible):
        last = parts(markers[-2], markers[-1][0])
        if last.stated and (last.stated == last_digest or not last.is_edited):
            return last
    if visible:
        raise Damaged(f"its syncmill markers are damaged (line {visible[0][0] + 1})")
    return Parts(text)


def line_end_of(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def with_block(parts: Parts, body: str, *, comment: bool = True) -> tuple[str, int]:
    """The file with this in its block, and how many line ends had to be added before it."""
    begin, end = f"syncmill:begin {digest(body)}", "syncmill:end"
    lines = (f"<!-- {begin} (shared: an edit here reaches every agent) -->", body, f"<!-- {end} -->", "")
    line_end = line_end_of(parts.before + parts.block)
    block = "\n".join(lines if comment else (f"# {begin}", body, f"# {end}", "")).replace("\n", line_end)
    text = normalised(parts.before)
    padding = 0 if parts.block or not text or text.endswith("\n\n") else 1 if text.endswith("\n") else 2
    return parts.before + line_end * padding + block + parts.after, padding


def without_block(parts: Parts, written: Written | None) -> str:
    before, line_end = parts.before, line_end_of(parts.before + parts.block)
    padding = written.padding if written and parts.block else 0
    # Text that came after the block needs a line of its own.
    for _ in range(min(padding, 1) if parts.after else padding):
        before = before.removesuffix(line_end) if not parts.after or before.endswith(line_end * 2) else before
    return before + parts.after
