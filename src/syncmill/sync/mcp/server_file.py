"""A settings file as its servers by name. Every edit is parsed again, and must mean what was intended and no more."""

from importlib import import_module
from typing import Any, cast

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.splice import Editor, Keys

ServerEntry = dict[str, Any]

_BOM = "\ufeff"
_EDITORS = {"toml": "toml_editor", "yaml": "yaml_editor"}


class ServerFile:
    """Raises Unreadable, and then holds what it held before."""

    def __init__(self, name: str, text: str, section: str, *, is_list: bool = False) -> None:
        module = _EDITORS.get(name.rpartition(".")[2], "jsonc_editor")
        self._editor = cast(Editor, import_module(f"syncmill.sync.editors.{module}"))
        self._bom, self._text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
        self._section, self._is_list = section, is_list
        self._data = self._editor.parse(self._text)
        if not isinstance(self._data, dict | None):
            raise Unreadable("it does not hold settings")
        # YAML reads a key with nothing under it as null.
        may_be_null = module == "yaml_editor" or not self.has_section
        if not (isinstance(self._servers, list if is_list else dict) or (self._servers is None and may_be_null)):
            raise Unreadable(f"its `{section}` is not a {'list' if is_list else 'table'}")

    @property
    def text(self) -> str:
        return self._bom + self._text

    @property
    def is_blank(self) -> bool:
        return self._data is None

    @property
    def has_section(self) -> bool:
        return self._section in (self._data or {})

    @property
    def _servers(self) -> Any:
        return (self._data or {}).get(self._section)

    @property
    def _keys(self) -> dict[str, str | int]:
        if self._is_list:
            named = [(index, each) for index, each in enumerate(self._servers or ()) if isinstance(each, dict)]
            return {str(each["name"]): index for index, each in named if "name" in each}
        return {str(name): name for name in self._servers or ()}

    @property
    def entries(self) -> dict[str, ServerEntry]:
        found = {name: self._servers[key] for name, key in self._keys.items()}
        return {name: each if isinstance(each, dict) else {"value": each} for name, each in found.items()}

    def add(self, name: str, entry: ServerEntry) -> None:
        section = [entry] if self._is_list else {name: entry}
        if self.is_blank:
            self._edit((), {self._section: section})
        elif not self.has_section:
            self._edit((self._section,), section)
        else:
            self._edit((self._section, len(self._servers or ()) if self._is_list else name), entry)

    def update(self, name: str, changes: ServerEntry) -> None:
        """None deletes a key."""
        before = self._text, self._data
        try:
            for key, value in sorted(changes.items(), key=lambda change: change[1] is None):
                self._edit((self._section, self._keys[name], key), value)
        except Unreadable:
            self._text, self._data = before
            raise

    def remove(self, name: str) -> None:
        self._edit((self._section, self._keys[name]), None)

    def drop_empty_section(self, *, and_braces: bool) -> None:
        if self.has_section and not self._servers:
            self._edit((self._section,), None)
        if and_braces and self._data == {}:
            self._edit((), None)

    def _edit(self, keys: Keys, value: Any) -> None:
        text = self._editor.delete(self._text, keys) if value is None else self._editor.put(self._text, keys, value)
        try:
            data = self._editor.parse(text)
            is_right = self._meaning(data) == self._meaning(_with(self._data, keys, value))
        except Unreadable:
            is_right = False
        if not is_right:
            raise Unreadable("its layout does not allow a safe edit")
        self._text, self._data = text, data

    def _meaning(self, data: Any) -> Any:
        """An empty section is as good as none. As text, NaN equals itself and 1 differs from true."""
        return _comparable({key: each for key, each in (data or {}).items() if each or key != self._section})


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _comparable(each) for key, each in value.items()}
    return [*map(_comparable, value)] if isinstance(value, list) else repr(value)


def _with(data: Any, keys: Keys, value: Any) -> Any:
    """A copy, in which what a YAML alias shares is changed in one place only."""
    if not keys:
        return value
    key, is_deleted = keys[0], value is None and len(keys) == 1
    if isinstance(key, int):
        items = data or []
        changed = [] if is_deleted else [_with(items[key] if key < len(items) else None, keys[1:], value)]
        return [*items[:key], *changed, *items[key + 1 :]]
    rest = {name: each for name, each in (data or {}).items() if name != key}
    return rest if is_deleted else rest | {key: _with((data or {}).get(key), keys[1:], value)}
