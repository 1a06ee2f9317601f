"""Editing YAML at the positions that the parser gives."""

import re
from typing import Any

import yaml

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.splice import Keys, insert_lines, line_start, literal, remove_lines

_NULL = "tag:yaml.org,2002:null"
_PLAIN_KEY = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_][A-Za-z0-9_-]*")


class _Composer(yaml.SafeLoader):
    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        """An alias is placed where it stands, not where its anchor does."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        is_alias = isinstance(event, yaml.AliasEvent)
        return yaml.ScalarNode("alias", "*", event.start_mark, event.end_mark) if is_alias else node


def parse(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise Unreadable("it is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None


def _items(node: yaml.Node) -> dict[str | int, tuple[yaml.Node, yaml.Node]]:
    """The first node and the value of each."""
    if isinstance(node, yaml.MappingNode):
        return {key.value: (key, value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return {index: (item, item) for index, item in enumerate(node.value)}
    if node.value:
        raise Unreadable("it has an alias or a plain value where the servers belong")
    return {}


def _item(node: yaml.Node, key: str | int) -> tuple[yaml.Node, yaml.Node]:
    if key not in (items := _items(node)):
        raise Unreadable("its servers come from a merge key")
    return items[key]


def _is_flow(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and bool(node.flow_style)


def _end(node: yaml.Node) -> int:
    """A block's own end lies beyond the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or _is_flow(node):
        return int(node.end_mark.index)
    return _end([*_items(node).values()][-1][1])


def _next_line(text: str, node: yaml.Node) -> int:
    return text.find("\n", _end(node) - 1) + 1 or len(text)


def _find(text: str, keys: Keys) -> tuple[int, yaml.Node]:
    """With the column of its key."""
    column, node = 0, yaml.compose(text, _Composer)
    assert node
    for key in keys:
        first, node = _item(node, key)
        column = first.start_mark.column
    return column, node


def _block(key: str | int, value: Any, column: int) -> list[str]:
    """Every string is quoted, since YAML's versions disagree on which bare words are strings."""
    head = "-" if isinstance(key, int) else f"{key if _PLAIN_KEY.fullmatch(key) else literal(key)}:"
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    lines = [line for inner, each in items for line in _block(inner, each, column + 2)]
    if lines and isinstance(key, str):
        return [" " * column + head, *lines]
    return [f"{' ' * column}{head} {lines[0].lstrip() if lines else literal(value)}", *lines[1:]]


def put(text: str, keys: Keys, value: Any) -> str:
    if not keys:
        return insert_lines(text, len(text), [line for key, each in value.items() for line in _block(key, each, 0)])
    (column, parent), key = _find(text, keys[:-1]), keys[-1]
    if parent.tag == _NULL and parent.value:  # spelled out, as `null` or `~`
        return put(text[: parent.start_mark.index].rstrip(" ") + text[parent.end_mark.index :], keys, value)
    items = _items(parent)
    if key in items:
        first, old = items[key]
        if _is_flow(parent) or _is_flow(old) or (isinstance(old, yaml.ScalarNode) and old.style not in ("|", ">")):
            start = old.start_mark.index
            return text[:start] + " " * (start == _end(old)) + literal(value) + text[_end(old) :]
        head, *lines = _block(key, value, first.start_mark.column)
        start, stop = line_start(text, first.start_mark.index), _next_line(text, old)
        head = text[start : first.start_mark.index] + head.lstrip()
        return _remove(insert_lines(text, stop, [head, *lines]), start, _next_line(f"{text}\n", old))
    last = [*items.values()][-1] if items else None
    if _is_flow(parent):
        at = _end(last[1]) if last else _end(parent) - 1
        written = literal(value) if isinstance(key, int) else f"{literal(key)}: {literal(value)}"
        return text[:at] + ", " * bool(last) + written + text[at:]
    if last:
        column = (parent if isinstance(key, int) else last[0]).start_mark.column
    return insert_lines(text, _next_line(text, parent), _block(key, value, column if last else column + 2))


def _remove(text: str, start: int, stop: int) -> str:
    """Whole lines, but for those that are comments."""
    stop = text.find("\n", stop - 1) + 1 or len(text)
    comments = "".join(re.findall(r"(?m)^[ \t]*#.*\n", text[start:stop]))
    return remove_lines(text[:start] + comments + text[start:], start + len(comments), stop + len(comments))


def delete(text: str, keys: Keys) -> str:
    if not keys:
        return text
    _, parent = _find(text, keys[:-1])
    items = _items(parent)
    first, value = _item(parent, keys[-1])
    start, index, spans = first.start_mark.index, [*items].index(keys[-1]), [*items.values()]
    shares_dash = isinstance(keys[-1], str) and text[line_start(text, start) : start].strip()
    if not (_is_flow(parent) or shares_dash):
        start = text.rfind("-", 0, start) if isinstance(keys[-1], int) else start
        return _remove(text, line_start(text, start), _next_line(text, value))
    if index:
        return text[: _end(spans[index - 1][1])] + text[_end(value) :]
    return text[:start] + text[spans[1][0].start_mark.index if len(spans) > 1 else _end(value) :]
