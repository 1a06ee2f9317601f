"""A block that is the value of a TOML setting, as in Codex's `developer_instructions`.

It stands in a literal string, which has no escapes, so it reads and is edited like any other block.
"""

import re
import tomllib
from typing import Any

from msgspec.structs import replace

from syncmill.sync.block import Parts, line_end_of
from syncmill.sync.records import Entry
from syncmill.sync.targets import BUILT_IN
from syncmill.system.problem import Problem

_BOM = "\ufeff"
_QUOTES = "'''"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def key_of(path: str) -> str:
    """Name the setting whose value a file's block is, or nothing if the file is plain text."""
    if not path.endswith(".toml"):
        return ""
    keys = (channel.setting for target in BUILT_IN for channel in target.channels)
    return next(filter(None, keys))


def text_around(parts: Parts) -> tuple[str, str]:
    """Return what stands before and after the block within its string."""
    return parts.before.rpartition(_QUOTES)[2], parts.after.partition(_QUOTES)[0]


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text.removeprefix(_BOM))
    except tomllib.TOMLDecodeError:
        return None


def _own_string(text: str, key: str) -> re.Match[str] | None:
    """Find the user's own value, if it is a literal string that closes on a line of its own."""
    return re.search(rf"(?ms)^\ufeff?{key} *= *{_QUOTES}(?:(?!{_QUOTES}).)*\n(?={_QUOTES})", text)


def has_room(parts: Parts, key: str) -> bool:
    """True if the file has our block, or can get one without a change to the user's own value."""
    if parts.block:
        return True
    data = _parsed(parts.before)
    return data is not None and (key not in data or bool(_own_string(parts.before, key)))


def opened(parts: Parts, key: str) -> Parts:
    """Cut a file that has no block where one goes. A key of the top level must come before every table."""
    text = parts.before
    own = _own_string(text, key) if key in (_parsed(text) or {}) else None
    if own:
        return Parts(text[: own.end()], "", text[own.end() :])
    # A schema is named on the very first line.
    start = re.match(r"\ufeff?(?:#:schema .*\n)?", text)
    head = start[0] if start else ""
    line_end = line_end_of(text)
    return Parts(f"{head}{key} = {_QUOTES}{line_end}", "", f"{_QUOTES}{line_end}{text.removeprefix(head)}")


def without_empty(text: str, key: str) -> str:
    """Remove the setting that `opened` added, if nothing is left in it."""
    return re.sub(rf"{key} = {_QUOTES}\s*{_QUOTES}\r?\n", "", text, count=1)


def require_same_otherwise(old: str, new: str, key: str) -> None:
    """Raise Problem unless the new text is TOML that differs from the old in this key alone."""
    before = _parsed(old)
    after = _parsed(new)
    # A hand edit of the block may have broken the old text, and the new one mends that.
    if after is None or (before is not None and repr(_without(before, key)) != repr(_without(after, key))):
        raise Problem("its layout does not allow a safe edit", "")


def _without(data: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name != key}


def quotable_text(text: str) -> str:
    """Rewrite what a literal string cannot hold. An invisible word joiner parts three quotes."""
    return _CONTROL.sub(" ", re.sub(r"''(?=')", "''\u2060", text))


def quotable(entry: Entry) -> Entry:
    return replace(
        entry,
        text=quotable_text(entry.text),
        headings=tuple(map(quotable_text, entry.headings)),
        leads=tuple(map(quotable_text, entry.leads)),
    )
