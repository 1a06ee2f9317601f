"""The hidden marks in a posted review, by which it and its findings are known again."""

import hashlib
import re
from typing import Literal, NamedTuple

MARK_START = "<!-- syncmill:"
REVIEW_MARK = f"{MARK_START}review -->"
_FINDING = re.compile(rf"{MARK_START}(finding|listed) (\w+) ([\w.]*) (confirmed|opinion) -->")
_WORDS_MAX = 24


class Mark(NamedTuple):
    """A posted finding, in digests."""

    place: str
    """Of its file and its line's text, which stay the same when lines move."""
    words: frozenset[str]
    """Of the longer words in its summary."""
    is_confirmed: bool

    def text(self, kind: Literal["finding", "listed"]) -> str:
        """Write it for the comment that tells of the finding, or for the summary that only lists it."""
        standing = "confirmed" if self.is_confirmed else "opinion"
        return f"{MARK_START}{kind} {self.place} {'.'.join(sorted(self.words))} {standing} -->"

    def repeats(self, earlier: "Mark") -> bool:
        """True if this adds nothing to an earlier finding. A reviewer seldom uses the very same words twice."""
        if self.place != earlier.place or (self.is_confirmed and not earlier.is_confirmed):
            return False
        return 2 * len(self.words & earlier.words) >= min(len(self.words), len(earlier.words))


def mark_for(path: str, line_text: str, summary: str, *, is_confirmed: bool) -> Mark:
    words = re.findall(r"\w{4,}", summary.casefold())[:_WORDS_MAX] or [summary]
    place = _digest(f"{path}\n{line_text.strip()}", 12)
    return Mark(place, frozenset(_digest(word, 4) for word in words), is_confirmed)


def marks_in(body: str) -> list[Mark]:
    found = _FINDING.findall(body)
    return [Mark(place, frozenset(words.split(".")), standing == "confirmed") for _, place, words, standing in found]


def asks_for_nothing(body: str) -> bool:
    """True for a comment that we posted, unless it tells of a fault that a test confirmed."""
    marks = {(kind, standing) for kind, _, _, standing in _FINDING.findall(body)}
    return (REVIEW_MARK in body or bool(marks)) and ("finding", "confirmed") not in marks


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]
