"""OpenCode's `permission`. Its files are merged, and the last rule that fits a call decides."""

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from syncmill.sync.carry.deny.rules import Denial, denied_command, may_overlap
from syncmill.sync.carry.dialect import Dialect, NotKept, Original
from syncmill.sync.carry.editing import Copy, CopyEditor, JsonEditor, Traces

_FILES = ("config.json", "opencode.json", "opencode.jsonc")
"""In the order in which they are merged."""
_KEYS = ("permission", "bash")
# OpenCode would add this line itself.
_PREAMBLE = '{\n  "$schema": "https://opencode.ai/config.json"\n}\n'


def _table(value: object) -> dict[str, Any]:
    """Read a table of permissions. A single word holds for everything."""
    if isinstance(value, str):
        return {"*": value}
    return value if isinstance(value, dict) else {}


def _merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}


def _shell_rules(permission: object) -> list[tuple[str, Any]]:
    """List the patterns and actions that bear on commands, in order."""
    rules: list[tuple[str, Any]] = []
    for name, value in _table(permission).items():
        if fnmatchcase("bash", name):
            rules += _table(value).items()
    return rules


def _has_exception(pattern: str, later: list[tuple[str, Any]]) -> bool:
    return any(action != "deny" and may_overlap(pattern, other) for other, action in later)


class OpenCodeRules(Dialect[Denial]):
    def _paths(self) -> list[str]:
        return [f"{self.directory}/{name}" for name in _FILES]

    def _permission_in(self, path: str) -> Any:
        return self.setting(path, _KEYS[:1], (dict, str))

    def _config(self) -> dict[str, Any]:
        config: dict[str, Any] = {}
        for path in self._paths():
            self._permission_in(path)
            config = _merged(config, self.setting(path, (), dict) or {})
        return config

    def files(self) -> list[str]:
        """The last file with rules for commands, or a later one, so that ours come after the user's."""
        paths = self._paths()
        for path in reversed(paths):
            permission = self._permission_in(path)
            if isinstance(permission, str) or isinstance(_table(permission).get("bash"), str):
                return [path]  # a table in a later file would take the word's place
            if permission:
                return paths[paths.index(path) :]
        return paths[-1:] if self.disk.exists(paths[-1]) else paths[1:]

    def editor(self, text: str | None, traces: Traces) -> CopyEditor:
        return JsonEditor(text, traces, _PREAMBLE)

    def _our_patterns(self) -> set[str]:
        return {copy.member for path in self._paths() for copy in self.our_copies(path)}

    def originals(self) -> Iterator[Original[Denial]]:
        permission = _table(self._config().get("permission"))
        for name, value in permission.items():
            denied = [pattern for pattern, action in _table(value).items() if action == "deny"]
            if denied and not fnmatchcase("bash", name):
                yield Original(f"{name}: {', '.join(denied)}", None, "only its rules about commands travel")

        rules = _shell_rules(permission)
        for place, (pattern, action) in enumerate(rules):
            if action != "deny" or pattern in self._our_patterns():
                continue
            if _has_exception(pattern, rules[place + 1 :]):
                yield Original(pattern, None, "a later rule makes an exception to it, and that cannot travel")
            elif "?" in pattern:
                yield Original(pattern, None, "other tools have no `?` wildcard")
            else:
                yield denied_command(pattern, pattern)

    def copies(self, meaning: Denial) -> list[Copy]:
        pattern = meaning.command_pattern()
        if "?" in pattern or pattern.startswith(("~", "$HOME")) or "{env:" in pattern or "{file:" in pattern:
            raise NotKept("some of its characters have a special meaning there")
        config = self._config()
        if "permissions" in config:
            raise NotKept("its settings are in the format of OpenCode 2")
        permission = _table(config.get("permission"))
        own = _table(permission.get("bash"))
        if own.get(pattern, "deny") != "deny":
            raise NotKept(f"you have set `{own[pattern]}` for it there")
        names = list(permission)
        after_bash = names[names.index("bash") + 1 :] if "bash" in names else []
        if _has_exception(pattern, _shell_rules({name: permission[name] for name in after_bash})):
            raise NotKept("a rule of yours after `bash` would overrule it there")
        return [Copy(json.dumps("deny"), _KEYS, pattern)]

    def weak_spots(self, copies: Sequence[Copy]) -> list[str]:
        config = self._config()
        rules = _shell_rules(config.get("permission"))
        patterns = [pattern for pattern, _ in rules]
        of_agents = []
        for agent in _table(config.get("agent")).values():
            of_agents += _shell_rules(_table(agent).get("permission"))
        spots = []
        for copy in copies:
            later = rules[patterns.index(copy.member) + 1 :] if copy.member in patterns else []
            if _has_exception(copy.member, [*later, *of_agents]):
                spots.append(copy.member)
        return [f"a later rule of yours, or an agent's own, may overrule {', '.join(spots)}"] if spots else []
