"""A reason why some settings do nothing, and how `doctor` says it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from syncmill.system.text import one_line
from syncmill.views.setup import Finding


class Unused(NamedTuple):
    """Keys that do nothing, all for one reason."""

    keys: Sequence[str]
    """In full, as in `codex.max_turns`. With none, there is nothing to say."""
    reason: str
    hint: str = ""
    unless: str = ""
    """What would give them a meaning with no change to the settings, such as a flag. They are then no mistake."""

    def finding(self) -> Finding:
        names = ", ".join(f"`{one_line(key)}`" for key in self.keys)
        subject = f"{names} {'has' if len(self.keys) == 1 else 'have'}"
        reason = one_line(self.reason, 400)
        if self.unless:
            return Finding("settings", "ok", f"{subject} a meaning only {self.unless}, since {reason}")
        return Finding("settings", "warn", f"{subject} no meaning here: {reason}", self.hint)


def changed(name: str, table: Struct, *keys: str) -> list[str]:
    """Name those of a table's keys that differ from their defaults. With no keys given, all of the table's count."""
    return [key for key in _changed_in(name, table, type(table)()) if not keys or _is_under(key, name, keys)]


def _changed_in(name: str, value: Any, default: Any) -> Iterator[str]:
    if isinstance(value, Struct):
        for key in value.__struct_fields__:
            yield from _changed_in(f"{name}.{key}", getattr(value, key), getattr(default, key))
    elif value != default:
        yield name


def _is_under(dotted: str, name: str, keys: Sequence[str]) -> bool:
    return dotted.removeprefix(f"{name}.").partition(".")[0] in keys
