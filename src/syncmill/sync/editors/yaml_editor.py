"""Editing YAML at the positions that the parser gives."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import yaml

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.splice import Keys, insert_lines, line_start, literal, remove_lines

_NULL = "tag:yaml.org,2002:null"
_PLAIN_KEY = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_][A-Za-z0-9_-]*")


class _Composer(yaml.SafeLoader):
    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        """Compose a node, placing an alias where it stands and not where its anchor does."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias:
            return yaml.ScalarNode("alias", "*", event.start_mark, event.end_mark)
        return node


class _Child(NamedTuple):
    """A member of a mapping, or an item of a list."""

    first: yaml.Node
    """The member's key, or the item itself."""
    value: yaml.Node


def parse(text: str) -> Any:
    """Read the text as data, or as None if it has nothing but comments. Raises Unreadable."""
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise Unreadable(f"it is not valid YAML{where}") from None


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a member or an item, in the style of its parent. With no keys, give a blank file its value."""
    if not keys:
        return insert_lines(text, len(text), _child_lines(value, 0))
    parent_column, parent = _find(text, keys[:-1])
    key = keys[-1]
    if parent.tag == _NULL and parent.value:  # spelled out, as `null` or `~`
        without_null = text[: parent.start_mark.index].rstrip(" ") + text[parent.end_mark.index :]
        return put(without_null, keys, value)
    children = _children(parent)
    if key in children:
        return _replace(text, parent, key, value)

    last = list(children.values())[-1] if children else None
    if _is_flow(parent):
        written = literal(value) if isinstance(key, int) else f"{literal(key)}: {literal(value)}"
        if last:
            at = _end(last.value)
            return f"{text[:at]}, {written}{text[at:]}"
        at = _end(parent) - 1
        return text[:at] + written + text[at:]
    if last is None:
        column = parent_column + 2
    elif isinstance(key, int):
        column = parent.start_mark.column
    else:
        column = last.first.start_mark.column
    return insert_lines(text, _next_line(text, parent), _block(key, value, column))


def delete(text: str, keys: Keys) -> str:
    """Remove a member or an item. Comments on lines of their own stay."""
    if not keys:
        return text
    _, parent = _find(text, keys[:-1])
    key = keys[-1]
    child = _child(parent, key)
    start = child.first.start_mark.index
    shares_dash = isinstance(key, str) and text[line_start(text, start) : start].strip()
    if not (_is_flow(parent) or shares_dash):
        if isinstance(key, int):
            start = text.rfind("-", 0, start)
        return _remove_but_comments(text, line_start(text, start), _next_line(text, child.value))

    children = _children(parent)
    index = list(children).index(key)
    siblings = list(children.values())
    if index:
        return text[: _end(siblings[index - 1].value)] + text[_end(child.value) :]
    stop = siblings[1].first.start_mark.index if len(siblings) > 1 else _end(child.value)
    return text[:start] + text[stop:]


def _replace(text: str, parent: yaml.Node, key: str | int, value: Any) -> str:
    """Give a child that exists another value."""
    first, old = _child(parent, key)
    is_short_scalar = isinstance(old, yaml.ScalarNode) and old.style not in ("|", ">")
    if _is_flow(parent) or _is_flow(old) or is_short_scalar:
        start = old.start_mark.index
        space = " " if start == _end(old) else ""  # nothing followed the colon
        return text[:start] + space + literal(value) + text[_end(old) :]
    head, *lines = _block(key, value, first.start_mark.column)
    start = line_start(text, first.start_mark.index)
    head = text[start : first.start_mark.index] + head.lstrip()
    with_both = insert_lines(text, _next_line(text, old), [head, *lines])
    return _remove_but_comments(with_both, start, _next_line(f"{text}\n", old))


def _remove_but_comments(text: str, start: int, stop: int) -> str:
    """Remove whole lines, keeping those that are comments."""
    stop = _after_line(text, stop)
    comments = "".join(re.findall(r"(?m)^[ \t]*#.*\n", text[start:stop]))
    return remove_lines(text[:start] + comments + text[start:], start + len(comments), stop + len(comments))


def _block(key: str | int, value: Any, column: int) -> list[str]:
    """Write a member or an item in block style.

    Every string is quoted, since YAML's versions disagree on which bare words are strings.
    """
    margin = " " * column
    lines = _child_lines(value, column + 2)
    if isinstance(key, int):
        if lines:
            return [f"{margin}- {lines[0].lstrip()}", *lines[1:]]
        return [f"{margin}- {literal(value)}"]
    name = key if _PLAIN_KEY.fullmatch(key) else literal(key)
    if lines:
        return [f"{margin}{name}:", *lines]
    return [f"{margin}{name}: {literal(value)}"]


def _child_lines(value: Any, column: int) -> list[str]:
    """Write what a mapping or a list holds. Any other value has no lines of its own."""
    children: Iterable[tuple[str | int, Any]] = ()
    if isinstance(value, dict):
        children = value.items()
    elif isinstance(value, list):
        children = enumerate(value)
    lines = []
    for key, inner in children:
        lines += _block(key, inner, column)
    return lines


def _find(text: str, keys: Keys) -> tuple[int, yaml.Node]:
    """The column of the last key, and its value."""
    column = 0
    node = yaml.compose(text, _Composer)
    assert node
    for key in keys:
        first, node = _child(node, key)
        column = first.start_mark.column
    return column, node


def _children(node: yaml.Node) -> dict[str | int, _Child]:
    if isinstance(node, yaml.MappingNode):
        return {key.value: _Child(key, value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return {index: _Child(item, item) for index, item in enumerate(node.value)}
    if node.value:
        raise Unreadable("it has an alias or a plain value where the servers belong")
    return {}


def _child(node: yaml.Node, key: str | int) -> _Child:
    children = _children(node)
    if key not in children:
        raise Unreadable("its servers come from a merge key")
    return children[key]


def _is_flow(node: yaml.Node) -> bool:
    """Whether the node is written in braces or brackets."""
    return isinstance(node, yaml.CollectionNode) and bool(node.flow_style)


def _end(node: yaml.Node) -> int:
    """Where a node's text ends. The parser puts a block's end beyond the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or _is_flow(node):
        return int(node.end_mark.index)
    last = list(_children(node).values())[-1]
    return _end(last.value)


def _next_line(text: str, node: yaml.Node) -> int:
    return _after_line(text, _end(node))


def _after_line(text: str, end: int) -> int:
    """Extend something that ends here to the end of its line."""
    newline = text.find("\n", end - 1)
    return len(text) if newline < 0 else newline + 1
