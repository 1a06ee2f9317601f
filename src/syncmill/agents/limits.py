"""Recognising a usage limit or a rejected key in an agent's own output."""

import re

from syncmill.agents.failures import diagnose
from syncmill.model import Failure
from syncmill.system.text import one_line

_LIMIT = (
    r"you(?:['\u2019]ve| have)? (?:hit|reached|exceeded) your [\w -]{0,30}(?:limit|quota)"
    r"|(?:[\w-]+ ){0,2}(?:usage|rate|session|weekly|daily|hour|\d+-hour) limit (?:reached|exceeded)"
    r"|quota exceeded|(?:your )?credit balance is too low"
)
_NOTICE = re.compile(rf"\W*(?:error\W+)?(?:{_LIMIT})", re.IGNORECASE)

_KEY = (
    r"(?:invalid|incorrect|expired) (?:x-)?api[ _-]?key"
    r"|(?:your )?api[ _-]?key (?:is |has )?(?:invalid|not valid|expired)|401 unauthori[sz]ed"
)
# What may come first: a program's name, a status, or the start of a provider's error. Not any exception's
# name, since `AssertionError: quota exceeded` is a crash.
_LABEL = (
    r"(?-i:[a-z][a-z\d-]*): |(?:api )?error(?: code)?\b|fatal\b|(?:http )?4\d\d\b"
    r"|[\w.]*(?:api|ratelimit|quota|authentication)[a-z]*error\b|(?:type|message)['\"]|[a-z_]+_error['\"]"
)
_PHRASE_ENDS = r"(?= *(?:$|[^\w ]|(?:for|on|to|until|provided)\b))"
_PARTING = re.compile(
    rf"\W*+(?:(?:{_LABEL})\W*+){{0,10}}(?:(?P<key>{_KEY})|{_LIMIT}|insufficient[ _](?:quota|credits|balance))"
    + _PHRASE_ENDS,
    re.IGNORECASE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def limit_notice(text: str) -> Failure | None:
    """Only a short reply that opens with the notice counts, so an answer about limits does not."""
    return Failure("quota", one_line(text)) if len(text) < 400 and _NOTICE.match(text) else None


def parting_notice(line: str, now: float) -> Failure | None:
    """What a failed program's last line says, if it opens with a limit or a rejected key."""
    line = _COLOUR.sub("", line[:1000])
    notice = _PARTING.match(line)
    if not notice or "retrying" in line.lower():
        return None
    return diagnose(line, now, 401 if notice["key"] else 429 if "rate limit" in notice[0].lower() else 402)
