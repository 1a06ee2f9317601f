"""JSON as people write it, with comments and trailing commas."""

import re

from syncmill.system.regex import regex

STRING = r'"(?:[^"\\\n]|\\.)*+"'
COMMENT = r"//[^\r\n]*+|(?>/\*(?s:.*?)\*/)"
# What is left open is passed over whole, or each later opening would be followed to the end again.
_OPEN = r'"[^\n]*+|/\*(?!(?s:.*?)\*/)(?s:.*)'
_NOT_JSON = regex(rf"({STRING}|{_OPEN}|[{{\[]\s*+,)|{COMMENT}|,(?=(?:\s|{COMMENT})*+[}}\]])")


def as_plain_json(text: str) -> str:
    """Blank out the comments and trailing commas. Every line keeps its number."""
    return _NOT_JSON.sub(_kept_or_blanked, text)


def _kept_or_blanked(found: re.Match[str]) -> str:
    if kept := found[1]:
        return kept
    newlines = found[0].count("\n")
    return "\n" * newlines + " "
