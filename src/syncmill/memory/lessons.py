"""The lines of a reply in which an agent says what it learned."""

import re

from syncmill.system.regex import regex

_LESSON = regex(r"^[ \t>*#_-]*lessons?(?: learn(?:ed|t))?[*_ ]*:[*_ ]*\n?[ \t*-]*(\S.*)$", re.IGNORECASE | re.MULTILINE)
_LESSONS_KEPT = 3


def lessons_in(reply: str, most: int | None = _LESSONS_KEPT) -> list[str]:
    """Find the first few distinct lessons in a reply."""
    return list(dict.fromkeys(_LESSON.findall(reply)))[:most]


def without_lessons(reply: str) -> str:
    return _LESSON.sub("", reply)
