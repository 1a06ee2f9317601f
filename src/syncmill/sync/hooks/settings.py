"""Our one item in a settings file's list of hooks. Both functions raise Unreadable, and check their own result."""

from typing import Any

import tomlkit

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.editors import jsonc_editor, toml_editor
from syncmill.sync.editors.splice import insert_lines, literal, remove_lines
from syncmill.sync.hooks.snippets import MARK
from syncmill.sync.targets.description import Hook

_BOM = "\ufeff"


def _keys(hook: Hook) -> tuple[str, ...]:
    return ("hooks",) if hook.shape == "toml" else ("hooks", hook.event)


def _read(hook: Hook, text: str) -> tuple[Any, list[Any], int]:
    """The other settings, the list, and how many of the levels that lead to it exist, the file's own included."""
    data = (toml_editor if hook.shape == "toml" else jsonc_editor).parse(text.removeprefix(_BOM))
    if data is None:
        return {}, [], 0
    found, others = data, dict[tuple[int, str], str]()
    for depth, key in enumerate(_keys(hook), 1):
        if not isinstance(found, dict):
            raise Unreadable("it does not hold hooks in the usual way")
        others |= {(depth, name): repr(value) for name, value in found.items() if name != key}
        if key not in found:
            return others, [], depth
        found = found[key]
    if not isinstance(found, list):
        raise Unreadable(f"its `{'.'.join(_keys(hook))}` is not a list")
    return others, found, depth + 1


def _is_ours(item: Any) -> bool:
    """A group in which the user has put a hook of their own is theirs."""
    if not isinstance(item, dict):
        return False
    if isinstance(inner := item.get("hooks"), list):
        return bool(inner) and all(map(_is_ours, inner))
    return str(item.get("command")).endswith(MARK)


def ours(hook: Hook, text: str) -> list[Any]:
    return [item for item in _read(hook, text)[1] if _is_ours(item)]


def depth_of(hook: Hook, text: str) -> int:
    return _read(hook, text)[2]


def _checked(hook: Hook, old: str, new: str, items: list[Any]) -> str:
    if _read(hook, new)[:2] != (_read(hook, old)[0], items):
        raise Unreadable("its layout does not allow a safe edit")
    return _BOM * old.startswith(_BOM) + new


def _table(item: dict[str, Any]) -> list[str]:
    return ["[[hooks]]", *(f"{key} = {literal(value)}" for key, value in item.items())]


def with_item(hook: Hook, old: str, item: dict[str, Any]) -> str:
    """It goes last, because Codex knows the hooks that it trusts by their position."""
    text, keys = old.removeprefix(_BOM), _keys(hook)
    _, items, depth = _read(hook, text)
    if hook.shape == "toml":
        document: Any = tomlkit.parse(text)
        if isinstance(document.get("hooks"), tomlkit.items.Array):
            document["hooks"].append(item)
            text = tomlkit.dumps(document)
        else:
            text = insert_lines(text, len(text), [*[""] * bool(text), *_table(item)])
    elif depth > len(keys):
        opening, spans = jsonc_editor.items(text, keys)
        at = spans[-1][1] if spans else opening + 1
        text = text[:at] + ", " * bool(spans) + literal(item) + text[at:]
    else:
        value: Any = [item]
        for key in reversed(keys[depth:]):
            value = {key: value}
        text = jsonc_editor.put(text, keys[:depth], value)
    return _checked(hook, old, text, [*items, item])


def without_ours(hook: Hook, old: str, depth: int) -> str:
    """`depth` is that of the file before ours was added. Levels beyond it go too, if they are empty."""
    text, keys = old.removeprefix(_BOM), _keys(hook)
    items = _read(hook, text)[1]
    for index in reversed([index for index, item in enumerate(items) if _is_ours(item)]):
        text = _without_table(text, index, items[index]) if hook.shape == "toml" else _without_value(text, keys, index)
    while hook.shape == "json" and (now := depth_of(hook, text)) > max(depth, 0):
        value = jsonc_editor.parse(text)
        for key in keys[: now - 1]:
            value = value[key]
        if value or (shorter := jsonc_editor.delete(text, keys[: now - 1])) == text:
            break
        text = shorter
    return _checked(hook, old, text, [item for item in items if not _is_ours(item)])


def _without_value(text: str, keys: tuple[str, ...], index: int) -> str:
    _, spans = jsonc_editor.items(text, keys)
    start, end, comma = spans[index]
    if comma is not None:
        return text[:start].removesuffix(" " * bool(index)) + text[end:comma] + text[comma + 1 :]
    if index and (before := spans[index - 1][2]) is not None:
        return text[:before] + text[before + 1 : start].removesuffix(" ") + text[end:]
    return text[:start] + text[end:]


def _without_table(text: str, index: int, item: dict[str, Any]) -> str:
    end = line_end_of(text)
    table = end.join(_table(item))
    if (start := text.find(table)) >= 0:
        stop = start + len(table)
        start -= len(end) * text.endswith(end * 2, 0, start)
        return remove_lines(text, start, stop + len(end) * text.startswith(end, stop))
    document: Any = tomlkit.parse(text)
    del document["hooks"][index]
    return tomlkit.dumps(document)
