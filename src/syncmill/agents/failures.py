"""Telling what went wrong, and when a limit lifts, from a provider's error or from an agent's own output."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo

from syncmill.model import Failure, FailureKind
from syncmill.system.regex import regex
from syncmill.system.text import one_line

_STATUS = regex(r"(?:^|\bstatus:? |error: |\"code\":)([45]\d\d)\b", re.IGNORECASE)
_SPENT = regex(
    r"quota|credit balance|insufficient[ _](?:balance|credits|funds)|spend(?:ing)? (?:cap|limit)"
    r"|out of (?:extra usage|usage|credits)|(?:requires|add) (?:more |usage )?credits|usage[ _]limit|billing hard limit"
    r"|(?:hit|reached) your (?![\w -]{0,30}(?:rate|context|token|turn) limit)[\w' .-]{0,30}limit"
    r"|exhausted your capacity"
    r"|(?:session|weekly|daily|monthly|\d-hour) limit reached|usage (?:is )?not included|upgrade to (?:plus|pro)\b",
    re.IGNORECASE,
)
# These outweigh the words above and the status: they say that the provider, and not the account, is at its limit.
_THROTTLED = regex(r"not your usage limit|temporarily limiting", re.IGNORECASE)
_CROWDED = regex(r"\b(?:at|over) capacity|no capacity available|model_capacity_exhausted|high load", re.IGNORECASE)
_ONE_MODEL = regex(
    r"(?:your|^\W*(?:claude )?) ?(?:weekly )?(opus|sonnet|haiku|fable)\b[\w .]{0,20} limit"
    r"|usage limit (?:reached )?for (?!this\b|the\b|your\b|today)([\w.-]*\w)"
    r"|\bmodel:? [`']?([a-z]+-[\w.-]*\w)"
    r"|(?:on|for) this model|switch (?:to another model|models)",
    re.IGNORECASE,
)
_WORDS: dict[FailureKind, str] = {
    "auth": r"api[ _-]?key|unauthori[sz]ed|authenticat|not logged in|(?:log|sign)(?:ging)? in again|run /login"
    r"|(?:token|login) (?:has |was )?(?:expired|revoked|been revoked)|invalid_grant|could not be refreshed",
    "rate_limit": r"rate[ _-]?limit|too many requests",
    "server": r"overloaded|server error|unavailable|high demand|connect(?:ion| to)|disconnected|fetch failed",
}

_SPAN = regex(r"(\d+(?:\.\d+)?) ?(ms|[dhms])[a-z]*", re.IGNORECASE)
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LIFTS = r"(?:retry|try again|resets?)"
_AFTER = regex(rf"{_LIFTS} (?:in|after) ((?:{_SPAN.pattern},? ?)+)", re.IGNORECASE)
_TIMESTAMP = regex(rf"{_LIFTS} (?:at|on) (\d{{4}}-\d\d-\d\d[T ][\d:]{{5,8}}(?:Z|[+-][\d:]{{4,5}})?)")
_CLOCK = regex(
    rf"{_LIFTS} (?:at )?(?:(?P<month>[a-z]{{3}}) (?P<day>\d\d?)[a-z]*,? (?:\d{{4}},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# Gemini words its per-minute limit as "exceeded your current quota"; only the wait tells them apart.
_BRIEF_LIMIT_SECONDS = 120

# An agent's own output counts as a failure only if it opens with one of these notices.
_LIMIT = (
    r"you(?:['\u2019]ve| have)? (?:hit|reached|exceeded) your [\w -]{0,30}(?:limit|quota)"
    r"|(?:[\w-]+ ){0,2}(?:usage|rate|session|weekly|daily|hour|\d+-hour) limit (?:reached|exceeded)"
    r"|you(?:['\u2019]re| are) out of (?:extra usage|usage credits|credits)|you(?:['\u2019]ve)? hit your spend cap"
    r"|quota exceeded|(?:your )?credit balance is too low"
)
_NOTICE = regex(rf"\W*(?:error\W+)?(?:{_LIMIT})", re.IGNORECASE)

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
_PARTING = regex(
    rf"\W*+(?:(?:{_LABEL})\W*+){{0,10}}(?:(?P<key>{_KEY})|{_LIMIT}|insufficient[ _](?:quota|credits|balance))"
    + _PHRASE_ENDS,
    re.IGNORECASE,
)
_COLOUR = regex(r"\x1b\[[\d;]*m")
_NOTICE_MAX_CHARACTERS = 400


def diagnose(message: str, now: float, status: int | None = None) -> Failure:
    """Classify an error that a CLI reported. Never pass it a model's own text."""
    message = message[:4000]
    stated = _STATUS.search(message)
    if stated and not status:
        status = int(stated[1])
    resets_at = reset_time(message, now)
    kind = _kind(message, status or 0)
    if kind == "quota" and resets_at and resets_at - now <= _BRIEF_LIMIT_SECONDS:
        kind = "rate_limit"
    if kind not in ("quota", "rate_limit"):
        resets_at = None
    fallback = f"HTTP {status}" if status else "failed without saying why"
    return Failure(kind, one_line(message) or fallback, resets_at)


def _kind(message: str, status: int) -> FailureKind:
    if status == 401:
        return "auth"
    if status >= 500 or _CROWDED.search(message):
        return "server"
    if _THROTTLED.search(message):
        return "rate_limit"
    if status == 402 or _SPENT.search(message):
        return "quota"
    if status == 429:
        return "rate_limit"
    for kind, words in _WORDS.items():
        if re.search(words, message, re.IGNORECASE):
            return kind
    return "auth" if status == 403 else "error"


def limited_model(message: str) -> str | None:
    """The model or family that a limit is on, or an empty name for "this model". None if it is the account's."""
    found = _ONE_MODEL.search(message)
    return next(filter(None, found.groups()), "").lower() if found else None


def limit_notice(text: str) -> Failure | None:
    """The failure, if a reply is really a notice of a usage limit.

    Only a short reply that opens with the notice counts, so an answer about limits does not.
    """
    if len(text) < _NOTICE_MAX_CHARACTERS and _NOTICE.match(text):
        return Failure("quota", one_line(text))
    return None


def parting_notice(line: str, now: float) -> Failure | None:
    """The failure, if a failed program's last line opens with a limit or a rejected key."""
    line = _COLOUR.sub("", line[:1000])
    notice = _PARTING.match(line)
    if not notice or "retrying" in line.lower():
        return None
    if notice["key"]:
        status = 401
    elif "rate limit" in notice[0].lower():
        status = 429
    else:
        status = 402
    return diagnose(line, now, status)


def reset_time(message: str, now: float) -> float | None:
    """The Unix time that a message gives for a limit to lift. A clock time with no zone is local."""
    if after := _AFTER.search(message):
        spans = _SPAN.findall(after[1])
        return now + sum(float(size) * _UNIT_SECONDS[unit.lower()] for size, unit in spans)
    with suppress(ValueError, LookupError, OSError):  # no such date, or no such zone
        if timestamp := _TIMESTAMP.search(message):
            return datetime.fromisoformat(timestamp[1]).timestamp()
        if clock := _CLOCK.search(message):
            return _next_time(clock, now).timestamp()
    return None


def _next_time(clock: re.Match[str], now: float) -> datetime:
    """The next moment at which the clock shows this time, and this date if there is one."""
    from zoneinfo import ZoneInfo  # slow to import

    zone: tzinfo | None = ZoneInfo(clock["zone"]) if clock["zone"] else None
    present = datetime.fromtimestamp(now, zone).replace(second=0, microsecond=0)
    hour = int(clock["hour"]) % 12
    if clock["half"].lower() == "p":
        hour += 12
    moment = present.replace(hour=hour, minute=int(clock["minute"] or 0))
    if not clock["month"]:
        return moment if moment >= present else moment + timedelta(days=1)
    month = _MONTHS.index(clock["month"].lower()) + 1
    moment = moment.replace(month=month, day=int(clock["day"]))
    return moment if moment >= present else moment.replace(year=moment.year + 1)
