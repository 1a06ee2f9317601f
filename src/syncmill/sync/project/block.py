"""The marked part of an instructions file that holds the rules of a tool with no rules folder."""

import re
from typing import NamedTuple

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.markdown import normalised
from syncmill.sync.records import digest

_BEGIN = "<!-- syncmill project: begin {} (edit the files named here, then run `syncmill sync project`) -->"
_END = "<!-- syncmill project: end -->"
_MARKER = re.compile(r"^<!-- syncmill project: ", re.MULTILINE)
_BLOCK = re.compile(
    rf"(?:\r?\n|\A)<!-- syncmill project: begin (\w+) [^\n]*\n(.*?)\r?\n{_END}(?:\r?\n|\Z)",
    re.DOTALL,
)


class Parts(NamedTuple):
    """A file's text, taken apart."""

    before: str
    body: str = ""
    after: str = ""
    is_edited: bool = False
    """The body is not the one that was written."""

    @property
    def own_text(self) -> str:
        """The text without the block."""
        needs_line_end = self.before and self.after and not self.before.endswith("\n")
        return self.before + (line_end_of(self.after) if needs_line_end else "") + self.after

    def with_body(self, body: str) -> str:
        """The text with this block in it, or with none if the body is empty."""
        if not body:
            return self.own_text
        # The line end before a block belongs to it, so the text comes back exactly when the block goes.
        lead = "\n" if self.before else ""
        block = f"{lead}{_BEGIN.format(digest(body))}\n{body}\n{_END}\n"
        return self.before + block.replace("\n", line_end_of(self.before + self.after)) + self.after


def split(text: str) -> Parts:
    """Find the block in a text. Raises Unreadable if its markers are damaged."""
    found = _BLOCK.search(text)
    if len(_MARKER.findall(text)) != (2 if found else 0):
        raise Unreadable("its `syncmill project` markers are not one pair; delete them and the text between")
    if not found:
        return Parts(text)
    body = normalised(found[2])
    return Parts(text[: found.start()], body, text[found.end() :], is_edited=digest(body) != found[1])


def escaped(text: str) -> str:
    """Keep a text from being taken for a marker."""
    return _MARKER.sub("&lt;!-- syncmill project: ", text)
