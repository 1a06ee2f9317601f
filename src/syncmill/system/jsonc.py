"""JSON as people write it, with comments and trailing commas."""

import re

STRING = r'"(?:[^"\\\n]|\\.)*+"'
COMMENT = r"//[^\r\n]*+|(?>/\*(?s:.*?)\*/)"
# What is left open is passed over whole, or each later opening would be followed to the end again.
_OPEN = r'"[^\n]*+|/\*(?!(?s:.*?)\*/)(?s:.*)'
_NOT_JSON = re.compile(rf"({STRING}|{_OPEN}|[{{\[]\s*+,)|{COMMENT}|,(?=(?:\s|{COMMENT})*+[}}\]])")


def as_plain_json(text: str) -> str:
    """Every line keeps its number."""
    return _NOT_JSON.sub(lambda found: found[1] or "\n" * found[0].count("\n") + " ", text)
