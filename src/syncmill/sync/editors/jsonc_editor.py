"""Editing JSON that may have comments and trailing commas."""

import json
import re
from typing import Any, NamedTuple

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.splice import Keys, insert_lines, line_start, literal, remove_lines
from syncmill.system.jsonc import COMMENT, STRING, as_plain_json

_TOKEN = re.compile(rf"{STRING}|(?P<comment>{COMMENT})|[\w.+-]+|\S")


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int
    comma: int | None


class _Object(NamedTuple):
    start: int
    close: int
    members: list[_Member]

    def member(self, key: str | int) -> _Member | None:
        """Of two with one key, the later counts."""
        return next((member for member in reversed(self.members) if member.key == key), None)


def parse(text: str) -> Any:
    plain = as_plain_json(text)
    try:
        return json.loads(plain) if plain.strip() else None
    except json.JSONDecodeError as error:
        raise Unreadable(f"it is not valid JSON (line {error.lineno})") from None
    except (ValueError, RecursionError):
        raise Unreadable("it is nested too deep, or has a number that is too long") from None


def _object_at(text: str, position: int) -> _Object:
    tokens = (token for token in _TOKEN.finditer(text, position) if not token["comment"])
    start, members, depth = next(tokens).start(), [], 0
    inside: list[re.Match[str]] = []
    for token in tokens:
        if depth == 0 and token[0] in (",", "}"):
            if inside:
                key, _, value = inside[:3]
                comma = token.start() if token[0] == "," else None
                members.append(_Member(json.loads(key[0]), key.start(), value.start(), inside[-1].end(), comma))
            if token[0] == "}":
                break
            inside = []
        else:
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            inside.append(token)
    return _Object(start, token.start(), members)


def _find(text: str, keys: Keys) -> _Object:
    found = _object_at(text, 0)
    for key in keys:
        member = found.member(key)
        assert member
        found = _object_at(text, member.value)
    return found


def _margin(text: str, position: int) -> str:
    line = text[line_start(text, position) : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def put(text: str, keys: Keys, value: Any) -> str:
    if not keys:
        return insert_lines(text, len(text), literal(value, "  ").split("\n"))
    parent, end = _find(text, keys[:-1]), line_end_of(text)
    step = found[1] if (found := re.search(r'(?m)^([ \t]+)"', text)) else "  "
    last = parent.members[-1] if parent.members else None
    outer = end + _margin(text, parent.start)
    lead = end + _margin(text, last.start) if last else outer + step
    if last and "\n" not in text[parent.start : parent.close]:
        lead, written = " ", literal(value)
    else:
        written = literal(value, step).replace("\n", lead)
    if old := parent.member(keys[-1]):
        return text[: old.value] + written + text[old.end :]
    added = f"{lead}{literal(keys[-1])}: {written}"
    at = len(text[: parent.close].rstrip())
    if at == parent.start + 1:
        return text[:at] + added + text[at : parent.close] + outer + text[parent.close :]
    if last and last.comma is None:
        return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"
    return text[:at] + added + "," * bool(last) + text[at:]


def delete(text: str, keys: Keys) -> str:
    """Comments inside what is deleted stay."""
    parent, end = _find(text, keys[:-1]), line_end_of(text)
    if not keys:
        start, rest = line_start(text, parent.start), text[parent.close + 1 :]
        is_bare = text[start : parent.close + 1] == "{}" and rest in ("", end)
        return remove_lines(text, start, len(text)) if is_bare else text
    member = parent.member(keys[-1])
    assert member
    before, after = text[: member.start].rstrip(), text[member.end :]
    lead = end + _margin(text, member.start)
    if member.comma is not None:
        after = text[member.end : member.comma] + text[member.comma + 1 :]
    elif len(parent.members) > 1 and (comma := parent.members[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    comments = "".join(lead + token[0] for token in _TOKEN.finditer(text, member.start, member.end) if token["comment"])
    padding, brace, rest = after.partition("}")
    if len(before) == parent.start + 1 and not comments and not padding.strip():
        return before + padding.removesuffix(end + _margin(text, parent.start)) + brace + rest
    *_, previous = _TOKEN.finditer(before + comments, parent.start)
    if previous[0].startswith("//") and after.partition("\n")[0].strip():
        after = lead + after.lstrip(" \t")
    return before + comments + after


def items(text: str, keys: Keys) -> tuple[int, list[tuple[int, int, int | None]]]:
    """Where the list at these keys opens, and each item's start, end and comma."""
    member = _find(text, keys[:-1]).member(keys[-1])
    assert member
    spans, depth = [], 0
    inside: list[re.Match[str]] = []
    for token in (token for token in _TOKEN.finditer(text, member.value + 1, member.end) if not token["comment"]):
        if depth == 0 and token[0] in (",", "]"):
            if inside:
                spans.append((inside[0].start(), inside[-1].end(), token.start() if token[0] == "," else None))
            inside = []
        else:
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            inside.append(token)
    return member.value, spans
