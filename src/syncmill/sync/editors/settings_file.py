"""Editing a tool's settings safely. Every edit is parsed again, and must mean what was intended and no more."""

from importlib import import_module
from typing import Any, Literal, cast

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.splice import Editor, Keys

Syntax = Literal["jsonc", "toml", "yaml"]

BOM = "\ufeff"


def syntax_of(path: str) -> Syntax:
    """Tell a file's syntax by its suffix."""
    if path.endswith(".toml"):
        return "toml"
    if path.endswith(".yaml"):
        return "yaml"
    return "jsonc"


class SettingsFile:
    """The text of a settings file, and the data that it stands for.

    An edit that fails raises Unreadable, and leaves both as they were.
    """

    def __init__(self, text: str, syntax: Syntax, section: Keys) -> None:
        """`section` leads to the table or list that is edited. An empty one is as good as none."""
        # Loaded by name, so that only a YAML file pays for importing the YAML parser.
        self._editor = cast(Editor, import_module(f"syncmill.sync.editors.{syntax}_editor"))
        self._section = section
        self._bom = BOM if text.startswith(BOM) else ""
        self.body = text.removeprefix(BOM)
        self.data = self._editor.parse(self.body)

    @property
    def text(self) -> str:
        """The whole file: the body, after any byte order mark that it came with."""
        return self._bom + self.body

    def put(self, keys: Keys, value: Any) -> None:
        """Set the last key, whose parent exists."""
        self.accept(self._editor.put(self.body, keys, value), keys, value)

    def delete(self, keys: Keys) -> None:
        """Remove the last key. With no keys, remove the file's own empty braces."""
        self.accept(self._editor.delete(self.body, keys), keys, None)

    def accept(self, body: str, keys: Keys, value: Any) -> None:
        """Take an edited body, if all that it changes is to give these keys this value. None means deleted."""
        try:
            data = self._editor.parse(body)
            is_right = self._meaning(data) == self._meaning(_changed(self.data, keys, value))
        except Unreadable:
            is_right = False
        if not is_right:
            raise Unreadable("its layout does not allow a safe edit")
        self.body = body
        self.data = data

    def _meaning(self, data: Any) -> Any:
        return _comparable(_without_empty(data or {}, self._section))


def _comparable(value: Any) -> Any:
    """Turn each scalar into text, in which NaN equals itself and 1 differs from true."""
    if isinstance(value, dict):
        return {key: _comparable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return repr(value)


def _without_empty(data: Any, keys: Keys) -> Any:
    """Copy the data, leaving out the empty tables and lists along these keys."""
    if not keys or not isinstance(data, dict) or keys[0] not in data:
        return data
    table = dict(data)
    inner = _without_empty(table.pop(keys[0]), keys[1:])
    if inner:
        table[keys[0]] = inner
    return table


def _changed(data: Any, keys: Keys, value: Any) -> Any:
    """Copy the data with one value set, or deleted if it is None. What a YAML alias shares changes in one place."""
    if not keys:
        return value
    key = keys[0]
    is_deleted = value is None and len(keys) == 1
    if isinstance(key, int):
        items = list(data or [])
        old = items[key] if key < len(items) else None
        items[key : key + 1] = [] if is_deleted else [_changed(old, keys[1:], value)]
        return items
    table = dict(data or {})
    old = table.pop(key, None)
    if not is_deleted:
        table[key] = _changed(old, keys[1:], value)
    return table
