"""Editing TOML one statement at a time. A statement is a header, or the fewest lines that parse as a key's value."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.splice import Keys, insert_lines, line_start, literal, remove_lines

_PART = r"""[ \t]*(?:[\w-]+|"(?:[^"\\]|\\.)*"|'[^']*')[ \t]*"""
_VALUE_END = re.compile(r"[,}#\n]|\Z")
_ASSIGNMENT = re.compile(rf"[ \t]*({_PART}(?:\.{_PART})*)=[ \t]*")
_KEY = re.compile(rf"[ \t]*(\[*)({_PART}(?:\.{_PART})*)")


class _Statement(NamedTuple):
    start: int
    stop: int
    table: Keys
    key: Keys
    """Empty for a header."""

    @property
    def keys(self) -> Keys:
        return self.table + self.key

    def is_within(self, keys: Keys) -> bool:
        return self.keys[: len(keys)] == keys


def parse(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line \d+", str(error))
        raise Unreadable(f"it is not valid TOML ({line[0] if line else 'at its end'})") from None


def _parts(dotted: str) -> Keys:
    keys, nested = [], tomllib.loads(f"{dotted}= 0")
    while nested:
        [(key, nested)] = nested.items()
        keys.append(key)
    return tuple(keys)


def _statements(text: str) -> Iterator[_Statement]:
    table: Keys = ()
    start = 0
    for line in re.finditer(r"[^\n]*\n|[^\n]+", text):
        try:
            is_statement = tomllib.loads(text[start : line.end()])
        except tomllib.TOMLDecodeError:
            continue
        if is_statement and (found := _KEY.match(text, start)):
            table, key = (_parts(found[2]), ()) if found[1] else (table, _parts(found[2]))
            yield _Statement(start, line.end(), table, key)
        start = line.end()


def _dotted(keys: Keys) -> str:
    return ".".join(str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else literal(key) for key in keys)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair((key,), each) for key, each in value.items())} }}"
    return literal(value)


def _pair(keys: Keys, value: Any) -> str:
    return f"{_dotted(keys)} = {_inline(value)}"


def _holder(text: str, keys: Keys) -> _Statement | None:
    """The statement whose value is, or holds inline, what these keys name."""
    return next((each for each in _statements(text) if each.key and keys[: len(each.keys)] == each.keys), None)


class _Pair(NamedTuple):
    key: Keys
    start: int
    value: int
    end: int


def _pair_at(text: str, position: int) -> _Pair | None:
    if not (found := _ASSIGNMENT.match(text, position)):
        return None
    for stop in _VALUE_END.finditer(text, found.end()):
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(source := text[position : stop.start()].rstrip())
            return _Pair(_parts(found[1]), found.start(1), found.end(), position + len(source))
    return None


def _edit_within(text: str, pair: _Pair | None, keys: Keys, value: Any) -> str:
    """The keys start with the pair's own, and go on into its inline table. None deletes."""
    assert pair
    if not (keys := keys[len(pair.key) :]):
        return text[: pair.value] + _inline(value) + text[pair.end :]
    members, position = [], pair.value + 1
    while position < pair.end and (member := _pair_at(text, position)):
        members.append(member)
        position = text.find(",", member.end, pair.end) + 1 or pair.end
    for index, member in enumerate(members):
        if value is None and member.key[: len(keys)] == keys:
            if index:
                return text[: members[index - 1].end] + text[member.end :]
            return text[: member.start] + text[members[1].start if members[1:] else member.end :]
        if keys[: len(member.key)] == member.key:
            return _edit_within(text, member, keys, value)
    at = members[-1].end if members else pair.end - 1
    return text if value is None else text[:at] + ", " * bool(members) + _pair(keys, value) + text[at:]


def put(text: str, keys: Keys, value: Any) -> str:
    """A key at the top is a table of tables, and one of those gets a header. Deeper tables are inline."""
    if holder := _holder(text, keys):
        return _edit_within(text, _pair_at(text, holder.start), keys[len(holder.table) :], value)
    if len(keys) == 1:
        for name, table in value.items():
            text = put(text, (*keys, name), table)
        return text
    if len(keys) == 2:
        pairs = [_pair((key,), each) for key, each in value.items()]
        return insert_lines(text, len(text), [*[""] * bool(text), f"[{_dotted(keys)}]", *pairs])
    text = delete(text, keys)
    siblings = [each for each in _statements(text) if each.is_within(keys[:-1]) and len(each.table) < len(keys)]
    if not siblings:
        return put(text, keys[:-1], {keys[-1]: value})
    return insert_lines(text, siblings[-1].stop, [_pair(keys[len(siblings[-1].table) :], value)])


def delete(text: str, keys: Keys) -> str:
    """Comments on lines of their own stay."""
    if (holder := _holder(text, keys)) and holder.keys != keys:
        return _edit_within(text, _pair_at(text, holder.start), keys[len(holder.table) :], None)
    doomed = [each for each in _statements(text) if each.is_within(keys)]
    for statement in reversed(doomed):
        start, stop = statement.start, min(statement.stop, len(text))
        if not statement.key and start and text[(above := line_start(text, start - 1)) : start] in ("\n", "\r\n"):
            start = above
        text = remove_lines(text, start, stop)
    # The blank line that set off the next table now leads the file.
    return re.sub(r"\A\r?\n(?=\[)", "", text) if doomed and doomed[0].start == 0 else text
