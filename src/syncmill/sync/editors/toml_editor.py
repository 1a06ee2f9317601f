"""Editing TOML one statement at a time. A statement is a header, or the fewest lines that parse as a key's value."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.splice import Keys, insert_lines, line_start, literal, remove_lines

_PART = r"""[ \t]*(?:[\w-]+|"(?:[^"\\]|\\.)*"|'[^']*')[ \t]*"""
_VALUE_END = re.compile(r"[,}#\n]|\Z")
_ASSIGNMENT = re.compile(rf"[ \t]*({_PART}(?:\.{_PART})*)=[ \t]*")
_KEY = re.compile(rf"[ \t]*(\[*)({_PART}(?:\.{_PART})*)")
_ITEM_END = re.compile(r"[,\]#\n]")
_BETWEEN_ITEMS = re.compile(r"(?:[\s,]|#.*)*")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


class _Statement(NamedTuple):
    """The whole lines of a header, or of a key with its value."""

    start: int
    stop: int
    table: Keys
    """A table of a list at the top has its index after the list's name."""
    key: Keys
    """Empty for a header."""

    @property
    def keys(self) -> Keys:
        return self.table + self.key

    def is_within(self, keys: Keys) -> bool:
        return _starts_with(self.keys, keys)


class _Pair(NamedTuple):
    """One `key = value`, which may stand inside an inline table. An item of an inline list has its index as key."""

    key: Keys
    start: int
    value_start: int
    end: int


def parse(text: str) -> Any:
    """Read the text as data. Raises Unreadable."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line \d+", str(error))
        raise Unreadable(f"it is not valid TOML ({line[0] if line else 'at its end'})") from None


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a key. One at the top is a table or list of tables, each of which gets a header. Deeper ones are inline."""
    holder = _holder(text, keys)
    if holder:
        return _edit_statement(text, holder, keys, value)
    if len(keys) == 1:
        tables = enumerate(value) if isinstance(value, list) else value.items()
        for key, table in tables:
            text = put(text, (*keys, key), table)
        return text
    if len(keys) == 2:
        header = f"[[{_dotted(keys[:1])}]]" if isinstance(keys[1], int) else f"[{_dotted(keys)}]"
        return _append_table(text, _table_lines(header, value))
    text = delete(text, keys)
    siblings = [found for found in _statements(text) if found.is_within(keys[:-1]) and len(found.table) < len(keys)]
    if not siblings:
        return put(text, keys[:-1], {keys[-1]: value})
    last = siblings[-1]
    return insert_lines(text, last.stop, [_assignment(keys[len(last.table) :], value)])


def delete(text: str, keys: Keys) -> str:
    """Remove a key or a table. Comments on lines of their own stay."""
    holder = _holder(text, keys)
    if holder and holder.keys != keys:
        return _edit_statement(text, holder, keys, None)
    doomed = [statement for statement in _statements(text) if statement.is_within(keys)]
    for statement in reversed(doomed):
        start = statement.start if statement.key else _with_blank_line_above(text, statement.start)
        text = remove_lines(text, start, min(statement.stop, len(text)))
    if doomed and doomed[0].start == 0:
        # The blank line that set off the next table now leads the file.
        return re.sub(r"\A\r?\n(?=\[)", "", text)
    return text


def append_item(text: str, key: str, item: dict[str, Any]) -> str:
    """Add a table to the end of the list under a key at the top."""
    import tomlkit

    document: Any = tomlkit.parse(text)
    if isinstance(document.get(key), tomlkit.items.Array):  # the list is inline
        document[key].append(item)
        return tomlkit.dumps(document)
    return _append_table(text, _table_lines(f"[[{key}]]", item))


def delete_item(text: str, key: str, index: int, item: dict[str, Any]) -> str:
    """Remove a table from the list under a key at the top, undoing `append_item`."""
    import tomlkit

    line_end = line_end_of(text)
    written = line_end.join(_table_lines(f"[[{key}]]", item))
    start = text.find(written)
    if start < 0:  # the list is inline, or has been laid out again
        document: Any = tomlkit.parse(text)
        del document[key][index]
        return tomlkit.dumps(document)
    stop = start + len(written)
    if text.endswith(line_end * 2, 0, start):
        start -= len(line_end)
    if text.startswith(line_end, stop):
        stop += len(line_end)
    return remove_lines(text, start, stop)


def _starts_with(keys: Keys, prefix: Keys) -> bool:
    return keys[: len(prefix)] == prefix


def _with_blank_line_above(text: str, start: int) -> int:
    """Move the start of a line up to take in the line above, if that is empty."""
    if start == 0:
        return start
    above = line_start(text, start - 1)
    return above if text[above:start] in ("\n", "\r\n") else start


def _dotted(keys: Keys) -> str:
    return ".".join(str(key) if _BARE_KEY.fullmatch(str(key)) else literal(key) for key in keys)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(_assignment((key,), inner) for key, inner in value.items())
        return f"{{ {pairs} }}"
    return literal(value)


def _assignment(keys: Keys, value: Any) -> str:
    return f"{_dotted(keys)} = {_inline(value)}"


def _table_lines(header: str, table: dict[str, Any]) -> list[str]:
    return [header, *(_assignment((key,), value) for key, value in table.items())]


def _append_table(text: str, lines: list[str]) -> str:
    """Add a table at the end, set off by a blank line from any text before it."""
    if text:
        lines = ["", *lines]
    return insert_lines(text, len(text), lines)


def _parts(dotted: str) -> Keys:
    """Split a dotted key, leaving its quotes and escapes to the parser."""
    keys = []
    nested = tomllib.loads(f"{dotted}= 0")
    while nested:
        [(key, nested)] = nested.items()
        keys.append(key)
    return tuple(keys)


def _statements(text: str) -> Iterator[_Statement]:
    table: Keys = ()
    last_indexes: dict[str | int, int] = {}
    start = 0
    for line in re.finditer(r"[^\n]*\n|[^\n]+", text):
        try:
            data = tomllib.loads(text[start : line.end()])
        except tomllib.TOMLDecodeError:  # the value goes on in the next line
            continue
        if data and (found := _KEY.match(text, start)):
            brackets, dotted = found.groups()
            if brackets:
                first, *rest = _parts(dotted)
                if brackets == "[[" and not rest:
                    last_indexes[first] = last_indexes.get(first, -1) + 1
                table = (first, last_indexes[first], *rest) if first in last_indexes else (first, *rest)
                yield _Statement(start, line.end(), table, ())
            else:
                yield _Statement(start, line.end(), table, _parts(dotted))
        start = line.end()


def _holder(text: str, keys: Keys) -> _Statement | None:
    """The statement whose value is, or holds inline, what these keys name."""
    for statement in _statements(text):
        if statement.key and _starts_with(keys, statement.keys):
            return statement
    return None


def _pair_at(text: str, position: int) -> _Pair | None:
    """The pair that starts here, which ends at the first place where it parses."""
    found = _ASSIGNMENT.match(text, position)
    if not found:
        return None
    for stop in _VALUE_END.finditer(text, found.end()):
        source = text[position : stop.start()].rstrip()
        try:
            tomllib.loads(source)
        except tomllib.TOMLDecodeError:
            continue
        return _Pair(_parts(found[1]), found.start(1), found.end(), position + len(source))
    return None


def _members(text: str, pair: _Pair) -> list[_Pair]:
    """The pairs in the inline table that is this pair's value."""
    members = []
    position = pair.value_start + 1
    while position < pair.end and (member := _pair_at(text, position)):
        members.append(member)
        comma = text.find(",", member.end, pair.end)
        if comma < 0:
            break
        position = comma + 1
    return members


def _items(text: str, pair: _Pair) -> list[_Pair]:
    """The items of the inline list that is this pair's value."""
    items: list[_Pair] = []
    start = _next_item(text, pair.value_start + 1)
    for stop in _ITEM_END.finditer(text, start, pair.end):
        source = text[start : stop.start()].rstrip()
        try:
            tomllib.loads(f"item = {source}")
        except tomllib.TOMLDecodeError:
            continue
        items.append(_Pair((len(items),), start, start, start + len(source)))
        start = _next_item(text, stop.start())
    return items


def _next_item(text: str, position: int) -> int:
    gap = _BETWEEN_ITEMS.match(text, position)
    return gap.end() if gap else position


def _edit_statement(text: str, statement: _Statement, keys: Keys, value: Any) -> str:
    pair = _pair_at(text, statement.start)
    assert pair
    return _edit_pair(text, pair, keys[len(statement.table) :], value)


def _edit_pair(text: str, pair: _Pair, keys: Keys, value: Any) -> str:
    """Set a value, or delete it if it is None. The keys start with the pair's own, and go on into its inline table."""
    keys = keys[len(pair.key) :]
    if not keys:
        return text[: pair.value_start] + _inline(value) + text[pair.end :]
    is_list = isinstance(keys[0], int)
    members = _items(text, pair) if is_list else _members(text, pair)
    for index, member in enumerate(members):
        if value is None and _starts_with(member.key, keys):
            return _delete_member(text, members, index)
        if _starts_with(keys, member.key):
            return _edit_pair(text, member, keys, value)
    if value is None:
        return text
    added = _inline(value) if is_list else _assignment(keys, value)
    if members:
        at = members[-1].end
        return f"{text[:at]}, {added}{text[at:]}"
    at = pair.end - 1
    return text[:at] + added + text[at:]


def _delete_member(text: str, members: list[_Pair], index: int) -> str:
    """Remove a member of an inline table or list with the comma before it, or for the first with the one after."""
    member = members[index]
    if index:
        return text[: members[index - 1].end] + text[member.end :]
    if len(members) > 1:
        return text[: member.start] + text[members[1].start :]
    return text[: member.start] + re.sub(r"\A\s*,", "", text[member.end :])
