"""A tool's settings file, seen as its MCP servers by name."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import Any

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.settings_file import SettingsFile, syntax_of

ServerEntry = dict[str, Any]
"""A server as one tool spells it."""


class ServerFile:
    """Reads and edits the servers in one section of a settings file.

    An edit that fails raises Unreadable, and leaves the text as it was.
    """

    def __init__(self, path: str, text: str, section: str, *, is_list: bool = False) -> None:
        syntax = syntax_of(path)
        self._file = SettingsFile(text, syntax, (section,))
        self._syntax = syntax
        self._section = section
        self._is_list = is_list
        if not isinstance(self._file.data, dict | None):
            raise Unreadable("it does not hold settings")
        # YAML reads a key with nothing under it as null.
        may_be_null = syntax == "yaml" or not self.has_section
        if self._servers is None and may_be_null:
            return
        if not isinstance(self._servers, list if is_list else dict):
            raise Unreadable(f"its `{section}` is not a {'list' if is_list else 'table'}")

    @property
    def text(self) -> str:
        return self._file.text

    @property
    def is_blank(self) -> bool:
        """Whether the file has nothing but comments."""
        return self._file.data is None

    @property
    def has_section(self) -> bool:
        return self._section in (self._file.data or {})

    @property
    def entries(self) -> dict[str, ServerEntry]:
        """Every server by name. A value that is no table is wrapped in one, so that its name counts as taken."""
        entries = {}
        for name, key in self._keys.items():
            value = self._servers[key]
            entries[name] = value if isinstance(value, dict) else {"value": value}
        return entries

    def add(self, name: str, entry: ServerEntry) -> None:
        """Add a server at the end, making the section if there is none."""
        section = [entry] if self._is_list else {name: entry}
        if self.is_blank:
            self._file.put((), {self._section: section})
        elif not self.has_section:
            self._file.put((self._section,), section)
        elif self._is_list:
            self._file.put((self._section, len(self._servers or ())), entry)
        else:
            self._file.put((self._section, name), entry)

    def update(self, name: str, changes: ServerEntry) -> None:
        """Change some keys of a server, all or none. A value of None deletes its key."""
        server = (self._section, self._keys[name])
        edited = copy(self._file)
        for key, value in changes.items():
            if value is not None:
                edited.put((*server, key), value)
        # Last, so that the entry is never empty.
        for key, value in changes.items():
            if value is None:
                edited.delete((*server, key))
        self._file = edited

    def lay_out_as(self, texts: Iterable[str]) -> None:
        """Take the first of these texts that means the same as the present one, if any does."""
        for text in texts:
            with suppress(Unreadable):
                other = SettingsFile(text, self._syntax, (self._section,))
                if other.data == self._file.data:
                    self._file = other
                    return

    def remove(self, name: str) -> None:
        self._file.delete((self._section, self._keys[name]))

    def drop_empty_section(self, *, and_braces: bool) -> None:
        """Remove the section if it has no servers, and with `and_braces` the file's own if nothing else is left."""
        if self.has_section and not self._servers:
            self._file.delete((self._section,))
        if and_braces and self._file.data == {}:
            self._file.delete(())

    @property
    def _servers(self) -> Any:
        return (self._file.data or {}).get(self._section)

    @property
    def _keys(self) -> dict[str, str | int]:
        """Each server's key or index in the section, by its name."""
        if not self._is_list:
            return {str(name): name for name in self._servers or ()}
        indexes: dict[str, str | int] = {}
        for index, item in enumerate(self._servers or ()):
            if isinstance(item, dict) and "name" in item:
                indexes[str(item["name"])] = index
        return indexes
