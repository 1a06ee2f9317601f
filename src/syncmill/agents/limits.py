"""Recognising a usage limit that an agent reports as its answer."""

import re

from syncmill.model import Failure
from syncmill.system.text import one_line

_NOTICE = re.compile(
    r"\W*(?:error\W+)?(?:"
    r"you(?:['\u2019]ve| have)? (?:hit|reached|exceeded) your [\w -]{0,30}(?:limit|quota)"
    r"|(?:[\w-]+ ){0,2}(?:usage|rate|session|weekly|daily|hour|\d+-hour) limit (?:reached|exceeded)"
    r"|quota exceeded|(?:your )?credit balance is too low)",
    re.IGNORECASE,
)


def limit_notice(text: str) -> Failure | None:
    """Only a short reply that opens with the notice counts, so an answer about limits does not."""
    return Failure("quota", one_line(text)) if len(text) < 400 and _NOTICE.match(text) else None
