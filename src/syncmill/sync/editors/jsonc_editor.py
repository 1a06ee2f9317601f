"""Editing JSON that may have comments and trailing commas."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.splice import Keys, insert_lines, line_start, literal, remove_lines
from syncmill.system.jsonc import COMMENT, STRING, as_plain_json

_TOKEN = re.compile(rf"{STRING}|(?P<comment>{COMMENT})|[\w.+-]+|\S")


class _JsonElement(NamedTuple):
    """An object's member or a list's item, by its positions in the text."""

    tokens: list[re.Match[str]]
    comma: int | None
    """The comma after it."""

    @property
    def start(self) -> int:
        return self.tokens[0].start()

    @property
    def end(self) -> int:
        return self.tokens[-1].end()

    @property
    def key(self) -> Any:
        """A member's key."""
        return json.loads(self.tokens[0][0])

    @property
    def value_start(self) -> int:
        """Where a member's value starts, after its key and the colon."""
        return self.tokens[2].start()


class _Container(NamedTuple):
    """An object or a list, with the positions of its two brackets."""

    start: int
    close: int
    elements: list[_JsonElement]

    def member(self, key: str | int) -> _JsonElement | None:
        """Find an object's member. Of two with one key, the later counts."""
        return next((member for member in reversed(self.elements) if member.key == key), None)


def parse(text: str) -> Any:
    """Read the text as data, or as None if it has nothing but comments. Raises Unreadable."""
    plain = as_plain_json(text)
    try:
        return json.loads(plain) if plain.strip() else None
    except json.JSONDecodeError as error:
        raise Unreadable(f"it is not valid JSON (line {error.lineno})") from None
    except (ValueError, RecursionError):
        raise Unreadable("it is nested too deep, or has a number that is too long") from None


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a member, laid out like its neighbours. With no keys, give a blank file its value."""
    if not keys:
        return insert_lines(text, len(text), literal(value, "  ").split("\n"))
    parent = _find(text, keys[:-1])
    last = parent.elements[-1] if parent.elements else None
    indent = _indent_of(text)
    parent_lead = _lead(text, parent.start)
    if last and "\n" not in text[parent.start : parent.close]:  # the object is on one line
        lead = " "
        written = literal(value)
    else:
        lead = _lead(text, last.start) if last else parent_lead + indent
        written = literal(value, indent).replace("\n", lead)

    old = parent.member(keys[-1])
    if old:
        return text[: old.value_start] + written + text[old.end :]
    added = f"{lead}{literal(keys[-1])}: {written}"
    at = len(text[: parent.close].rstrip())
    if at == parent.start + 1:  # nothing is between the braces
        return text[:at] + added + text[at : parent.close] + parent_lead + text[parent.close :]
    if last is None:  # only comments are
        return text[:at] + added + text[at:]
    if last.comma is None:
        return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"
    return f"{text[:at]}{added},{text[at:]}"


def delete(text: str, keys: Keys) -> str:
    """Remove a member, but not the comments inside it. With no keys, remove the file's own empty braces."""
    parent = _find(text, keys[:-1])
    if not keys:
        return _delete_braces(text, parent)
    member = parent.member(keys[-1])
    assert member
    before = text[: member.start].rstrip()
    after = text[member.end :]
    if member.comma is not None:
        after = text[member.end : member.comma] + text[member.comma + 1 :]
    elif len(parent.elements) > 1 and (comma := parent.elements[-2].comma):
        before = before[:comma] + before[comma + 1 :]

    lead = _lead(text, member.start)
    comments = "".join(lead + token[0] for token in _TOKEN.finditer(text, member.start, member.end) if token["comment"])
    padding, brace, rest = after.partition("}")
    is_left_empty = len(before) == parent.start + 1 and not comments and not padding.strip()
    if is_left_empty:
        return before + padding.removesuffix(_lead(text, parent.start)) + brace + rest
    # A line comment must not swallow what followed the member on its line.
    *_, previous = _TOKEN.finditer(before + comments, parent.start)
    if previous[0].startswith("//") and after.partition("\n")[0].strip():
        after = lead + after.lstrip(" \t")
    return before + comments + after


def append_item(text: str, keys: Keys, item: Any) -> str:
    """Add an item to the end of the list at these keys."""
    items = _find(text, keys)
    if items.elements:
        at = items.elements[-1].end
        return f"{text[:at]}, {literal(item)}{text[at:]}"
    at = items.start + 1
    return text[:at] + literal(item) + text[at:]


def delete_item(text: str, keys: Keys, index: int) -> str:
    """Remove an item from the list at these keys, undoing `append_item`."""
    items = _find(text, keys).elements
    item = items[index]
    before = text[: item.start]
    if item.comma is not None:
        after = text[item.comma + 1 :]
        if index:
            before = before.removesuffix(" ")
        elif before.endswith("["):
            after = after.removeprefix(" ")
        return before + text[item.end : item.comma] + after
    if index and (comma := items[index - 1].comma) is not None:
        before = before[:comma] + before[comma + 1 :].removesuffix(" ")
    return before + text[item.end :]


def _delete_braces(text: str, top: _Container) -> str:
    """Remove a last line that is only `{}`. Braces in any other layout are the user's."""
    start = line_start(text, top.start)
    is_bare = text[start : top.close + 1] == "{}" and text[top.close + 1 :] in ("", line_end_of(text))
    return remove_lines(text, start, len(text)) if is_bare else text


def _find(text: str, keys: Keys) -> _Container:
    """The object or list at these keys, which must exist."""
    found = _container_at(text, 0)
    for key in keys:
        member = found.member(key)
        assert member
        found = _container_at(text, member.value_start)
    return found


def _tokens(text: str, position: int) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, position) if not token["comment"])


def _container_at(text: str, position: int) -> _Container:
    """Split the object or list that opens next into its elements."""
    tokens = _tokens(text, position)
    start = next(tokens).start()
    elements = []
    pending: list[re.Match[str]] = []
    depth = 0
    for token in tokens:
        if depth == 0 and token[0] in (",", "}", "]"):
            comma = token.start() if token[0] == "," else None
            if pending:
                elements.append(_JsonElement(pending, comma))
            if comma is None:
                break
            pending = []
            continue
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]"):
            depth -= 1
        pending.append(token)
    return _Container(start, token.start(), elements)


def _indent_of(text: str) -> str:
    """One level of the file's indentation."""
    found = re.search(r'(?m)^([ \t]+)"', text)
    return found[1] if found else "  "


def _lead(text: str, position: int) -> str:
    """What starts a new line that is indented like the one at this position."""
    line = text[line_start(text, position) : position]
    margin = line[: len(line) - len(line.lstrip(" \t"))]
    return line_end_of(text) + margin
