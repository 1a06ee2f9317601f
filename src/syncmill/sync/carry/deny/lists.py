"""`permissions.deny` of Claude Code and of Qwen Code, which look alike and differ in small ways."""

import json
import re
from collections.abc import Iterator

from syncmill.sync.carry.deny.rules import Denial, denied_command
from syncmill.sync.carry.dialect import Dialect, NotKept, Original
from syncmill.sync.carry.editing import Copy

_KEYS = ("permissions", "deny")
_RULE = re.compile(r"(\w+)(?:\((.*)\))?", re.DOTALL)
_PARAMETER = re.compile(r"\w+:")
_PLAIN_GLOB = re.compile(r"[\w .*/~@+-]+")
_ANCHORS = ("~/", "//", "./", "**/")


class ClaudeRules(Dialect[Denial]):
    _shell_names: tuple[str, ...] = ("Bash",)

    def files(self) -> list[str]:
        return [f"{self.directory}/settings.json"]

    def originals(self) -> Iterator[Original[Denial]]:
        [path] = self.files()
        rules = [str(rule) for rule in self.setting(path, _KEYS, list) or ()]
        for copy in self.our_copies(path):
            if json.loads(copy.value) in rules:
                rules.remove(json.loads(copy.value))
        return map(self._read, rules)

    def _read(self, rule: str) -> Original[Denial]:
        if rule.startswith("mcp__"):
            return Original(rule, None, "a server's switched-off tools travel with it, by `syncmill sync mcp`")
        parts = _RULE.fullmatch(rule)
        name, specifier = parts.groups() if parts else ("", None)
        if name in self._shell_names:
            pattern = re.sub(r"\s*:\*\Z", " *", specifier or "*")
            if _PARAMETER.match(pattern):
                return Original(rule, None, "it is about a parameter of this tool's own")
            return denied_command(rule, self._command_pattern(pattern))
        if name not in ("Read", "Edit") or not specifier:
            return Original(rule, None, "only rules about commands, and `Read` and `Edit` of a path, travel")
        glob = self._anchored(specifier)
        if not (glob.startswith(_ANCHORS) and _PLAIN_GLOB.fullmatch(glob)):
            return Original(rule, None, "other tools would take this for another path")
        return Original(rule, Denial("Read" if name == "Read" else "Edit", glob))

    def _command_pattern(self, pattern: str) -> str:
        return pattern

    def _anchored(self, glob: str) -> str:
        """Say where a glob starts. As in a .gitignore, a lone name holds at any depth."""
        if glob.startswith((*_ANCHORS, "/")):
            return glob
        return f"./{glob}" if "/" in glob.removesuffix("/**").rstrip("/") else f"**/{glob}"

    def copies(self, meaning: Denial) -> list[Copy]:
        if meaning == Denial("Bash", "*"):
            return [Copy(json.dumps("Bash"), _KEYS)]
        return [Copy(json.dumps(f"{meaning.action}({pattern})"), _KEYS) for pattern in self._patterns(meaning)]

    def _patterns(self, meaning: Denial) -> list[str]:
        if meaning.action == "Bash" and (_PARAMETER.match(meaning.pattern) or meaning.pattern.endswith(":*")):
            raise NotKept("its colon would mean something else there")
        return [meaning.pattern]


class QwenRules(ClaudeRules):
    _shell_names = ("Bash", "Shell", "run_shell_command")

    def _command_pattern(self, pattern: str) -> str:
        return pattern if "*" in pattern else f"{pattern} *"

    def _anchored(self, glob: str) -> str:
        return glob if glob.startswith((*_ANCHORS, "/")) else f"./{glob}"

    def _patterns(self, meaning: Denial) -> list[str]:
        if meaning.action == "Bash":
            if "*" not in meaning.pattern:
                raise NotKept("it names one exact command, and a rule there would block longer ones too")
            if "$" in meaning.pattern:
                raise NotKept("the variable would be filled in when the settings are loaded")
            return super()._patterns(meaning)
        if meaning.pattern.endswith("/**"):
            return [meaning.pattern]
        # Claude's glob also covers what is inside a folder that it fits.
        inside = f"{meaning.pattern.rstrip('/')}/**"
        return [inside] if meaning.pattern.endswith("/") else [meaning.pattern, inside]
