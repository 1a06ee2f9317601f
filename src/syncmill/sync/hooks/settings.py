"""Finding, adding and removing our one item in a settings file's list of hooks. Each function raises Unreadable."""

from typing import Any

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors import jsonc_editor, toml_editor
from syncmill.sync.editors.settings_file import SettingsFile
from syncmill.sync.hooks.snippets import MARK
from syncmill.sync.targets.description import Hook


def ours(hook: Hook, text: str) -> list[Any]:
    """Our items in the list."""
    return [item for item in _items(hook, _open(hook, text)) if _is_ours(item)]


def depth_of(hook: Hook, text: str) -> int:
    """How many of the levels that lead to the list exist, counting the file's own and the list."""
    return len(_levels(hook, _open(hook, text)))


def with_item(hook: Hook, text: str, item: dict[str, Any]) -> str:
    """Add an item to the list. It goes last, because Codex knows the hooks that it trusts by their position."""
    file = _open(hook, text)
    keys = _keys(hook)
    depth = len(_levels(hook, file))
    wanted = [*_items(hook, file), item]
    if hook.shape == "toml":
        file.accept(toml_editor.append_item(file.body, keys[0], item), keys, wanted)
    elif depth > len(keys):
        file.accept(jsonc_editor.append_item(file.body, keys, item), keys, wanted)
    else:
        missing: Any = wanted
        for key in reversed(keys[depth:]):
            missing = {key: missing}
        file.put(keys[:depth], missing)
    return file.text


def without_ours(hook: Hook, text: str, depth: int) -> str:
    """Remove our items. `depth` is that of the file before they were added; empty levels beyond it go too."""
    file = _open(hook, text)
    keys = _keys(hook)
    items = _items(hook, file)
    body = file.body
    for index, item in reversed(list(enumerate(items))):
        if not _is_ours(item):
            continue
        if hook.shape == "toml":
            body = toml_editor.delete_item(body, keys[0], index, item)
        else:
            body = jsonc_editor.delete_item(body, keys, index)
    file.accept(body, keys, [item for item in items if not _is_ours(item)])
    if hook.shape == "json":
        _drop_empty_levels(hook, file, max(depth, 0))
    return file.text


def _drop_empty_levels(hook: Hook, file: SettingsFile, depth: int) -> None:
    """Remove the levels beyond this depth from the inside out, up to the first that holds anything."""
    for level in reversed(range(depth, len(_levels(hook, file)))):
        if _levels(hook, file)[level]:
            return
        file.delete(_keys(hook)[:level])


def _keys(hook: Hook) -> tuple[str, ...]:
    """The keys that lead to the list."""
    return ("hooks",) if hook.shape == "toml" else ("hooks", hook.event)


def _open(hook: Hook, text: str) -> SettingsFile:
    return SettingsFile(text, "toml" if hook.shape == "toml" else "jsonc", _keys(hook))


def _levels(hook: Hook, file: SettingsFile) -> list[Any]:
    """The values on the way from the whole file to the list, as far as they exist."""
    if file.data is None:
        return []
    levels = [file.data]
    for key in _keys(hook):
        table = levels[-1]
        if not isinstance(table, dict):
            raise Unreadable("it does not hold hooks in the usual way")
        if key not in table:
            return levels
        levels.append(table[key])
    if not isinstance(levels[-1], list):
        raise Unreadable(f"its `{'.'.join(_keys(hook))}` is not a list")
    return levels


def _items(hook: Hook, file: SettingsFile) -> list[Any]:
    levels = _levels(hook, file)
    has_list = len(levels) > len(_keys(hook))
    return list(levels[-1]) if has_list else []


def _is_ours(item: Any) -> bool:
    """Whether an item runs only our command. A group in which the user has put a hook of their own is theirs."""
    if not isinstance(item, dict):
        return False
    group = item.get("hooks")
    if isinstance(group, list):
        return bool(group) and all(_is_ours(inner) for inner in group)
    return str(item.get("command")).endswith(MARK)
