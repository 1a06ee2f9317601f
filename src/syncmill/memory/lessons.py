"""The lines of a reply in which an agent says what it learned."""

import re

_LESSON = re.compile(
    r"^[ \t>*#_-]*lessons?(?: learn(?:ed|t))?[*_ ]*:[*_ ]*\n?[ \t*-]*(\S.*)$", re.IGNORECASE | re.MULTILINE
)


def lessons_in(reply: str) -> list[str]:
    return list(dict.fromkeys(_LESSON.findall(reply)))[:3]


def without_lessons(reply: str) -> str:
    return _LESSON.sub("", reply)
