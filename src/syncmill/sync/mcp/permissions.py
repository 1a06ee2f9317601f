"""Switching a server's tools off through the permission settings of Claude Code and OpenCode, and reading them."""

import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.editors import jsonc_editor
from syncmill.sync.editors.settings_file import SettingsFile
from syncmill.sync.mcp.locations import McpLocation

_LIST = ("permissions", "deny")
_TABLE = ("permission",)


class OwnedRules(Struct, frozen=True, omit_defaults=True):
    """The permission rules that we added to one file."""

    target: str
    rules: dict[str, list[str]] = {}
    """By server."""
    depth: int = 0
    """How many of the tables that lead to the rules the file had, its own braces included."""


def _spelled(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _prefix(location: McpLocation, server: str) -> str:
    """What the names of a server's tools start with."""
    return f"{_spelled(server)}_" if location.dialect.permissions == "opencode" else f"mcp__{_spelled(server)}__"


def rules_for(location: McpLocation, server: str, tools: Iterable[str]) -> list[str]:
    return [_prefix(location, server) + _spelled(tool) for tool in tools]


def rules_path(location: McpLocation, servers_path: str) -> str:
    """The file with the permissions for the servers in this one."""
    return servers_path if location.dialect.permissions == "opencode" else f"{location.directory}/settings.json"


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _settings(path: str) -> Any:
    return jsonc_editor.parse(decode(Disk().read(path) or b"").removeprefix("\ufeff"))


def _table(value: Any) -> dict[str, Any]:
    """Read one of OpenCode's tables of permissions. A single word holds for every tool."""
    if isinstance(value, str):
        return {"*": value}
    return value if isinstance(value, dict) else {}


def _denied(location: McpLocation) -> Iterator[str]:
    if location.dialect.permissions == "opencode":
        for path in location.loaded:
            data = _settings(path)
            yield from (name for name, action in _table(_at(data, *_TABLE)).items() if action == "deny")
            yield from (name for name, is_on in _table(_at(data, "tools")).items() if is_on is False)
    elif location.dialect.permissions or location.name == "qwen":  # Qwen reads rules as Claude writes them
        rules = _at(_settings(f"{location.directory}/settings.json"), *_LIST)
        yield from map(str, rules if isinstance(rules, list) else ())


def denied_tools(location: McpLocation, server: str) -> list[str]:
    """The tools of a server that the user's permissions switch off. `*` is all of them. Raises Unreadable."""
    prefix = _prefix(location, server)
    tools = []
    for rule in _denied(location):
        if rule in (prefix.removesuffix("__"), f"{prefix.rstrip('_')}*"):
            tools.append("*")
        elif rule.startswith(prefix):
            tools.append(rule.removeprefix(prefix))
    return tools


def is_overruled(location: McpLocation, path: str, rule: str) -> bool:
    """Whether a setting of the user's could switch the tool on again. In OpenCode the last rule that fits wins."""
    if location.dialect.permissions != "opencode":
        return False
    later: list[tuple[str, Any]] = []
    for loaded in location.loaded:
        data = _settings(loaded)
        rules = list(_table(_at(data, *_TABLE)).items())
        if loaded == path:  # a new rule goes at the end of this file's
            names = [name for name, _ in rules]
            rules = rules[names.index(rule) :] if rule in names else []
        later += rules
        for agent in _table(_at(data, "agent")).values():
            later += _table(_at(agent, *_TABLE)).items()
    return any(fnmatchcase(rule, pattern) and action != "deny" for pattern, action in later)


class RulesFile:
    """Adds rules to the text of a settings file, and takes them out without a trace. Raises Unreadable."""

    def __init__(self, location: McpLocation, text: str) -> None:
        self._is_list = location.dialect.permissions != "opencode"
        self._keys: tuple[str, ...] = _LIST if self._is_list else _TABLE
        self._file = SettingsFile(text, "jsonc", self._keys)
        for depth in range(self.depth):
            kind = list if self._is_list and depth == len(self._keys) else dict
            if not isinstance(_at(self._file.data, *self._keys[:depth]), kind):
                raise Unreadable(f"its `{'.'.join(self._keys)}` cannot take a rule")

    @property
    def text(self) -> str:
        return self._file.text

    @property
    def depth(self) -> int:
        """How many of the tables that lead to the rules are there, the file's own braces included."""
        return sum(_at(self._file.data, *self._keys[:depth]) is not None for depth in range(len(self._keys) + 1))

    @property
    def rules(self) -> Collection[str]:
        found: Collection[str] = _at(self._file.data, *self._keys) or ()
        return found

    def add(self, rule: str) -> None:
        depth = self.depth
        if depth <= len(self._keys):
            empty: Any = [] if self._is_list else {}
            for key in reversed(self._keys[depth:]):
                empty = {key: empty}
            self._file.put(self._keys[:depth], empty)
        if self._is_list:
            body = jsonc_editor.append_item(self._file.body, self._keys, rule)
            self._file.accept(body, (*self._keys, len(self.rules)), rule)
        else:
            self._file.put((*self._keys, rule), "deny")

    def remove(self, rule: str) -> None:
        if self._is_list and rule in self.rules:
            index = list(self.rules).index(rule)
            self._file.accept(jsonc_editor.delete_item(self._file.body, self._keys, index), (*self._keys, index), None)
        elif _at(self._file.data, *self._keys, rule) == "deny":
            self._file.delete((*self._keys, rule))

    def drop_empty(self, depth: int) -> None:
        """Remove the empty tables below those that the file had."""
        for level in reversed(range(depth, self.depth)):
            if not _at(self._file.data, *self._keys[:level]):
                self._file.delete(self._keys[:level])
