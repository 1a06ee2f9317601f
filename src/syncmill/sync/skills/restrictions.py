"""What limits the use of a skill, a command or a subagent, and which tools can be held to that."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.editors.settings_file import SettingsFile, syntax_of
from syncmill.sync.skills.definition import Definition
from syncmill.sync.tree import Node, Tree
from syncmill.system.problem import Problem

USER_ONLY = "disable-model-invocation"
MODEL_ONLY = "user-invocable"
CODEX_POLICY = "/agents/openai.yaml"
OPENCODE_EXTRA_FOLDER = "~/.opencode"
"""OpenCode adds the settings in this folder to the user's own."""

# A tool is listed only if it was seen to obey. Codex does through its policy file.
_OBEYED_BY = {
    USER_ONLY: ("claude", "codex", "kimi-code", "qwen", "copilot"),
    MODEL_ONLY: ("claude", "qwen"),
    "paths": ("claude", "qwen"),
    "disallowed-tools": ("claude",),
    "context": ("claude",),
    "hooks": ("claude",),
}
_FRONT = re.compile(r"(\s*---[ \t]*\r?\n)((?:.*\n)*?)(?=---)")
_DENIAL = re.compile(r"(Skill|Agent|Task)\((.+?)(?:[ :]\*)?\)")
# The file and the keys of each tool's list of the skills that are off.
_DISABLED_SKILLS = {
    "gemini": ("settings.json", "skills", "disabled"),
    "qwen": ("settings.json", "skills", "disabled"),
    "copilot": ("settings.json", "disabledSkills"),
}
_OPENCODE_FILES = ("opencode.json", "opencode.jsonc")
_OPENCODE_LIMITS = {"disable", "tools", "permission", "mode", "steps"}
_POLICY_KEYS = ("policy", "allow_implicit_invocation")


class Switch(NamedTuple):
    """How a tool's settings have set one skill, command or subagent."""

    is_off: bool = False
    is_user_only: bool = False
    file: str = ""
    """The settings file, if it says either."""
    how: str = "switched off"


class Switches:
    """What is switched off in the tools' own settings."""

    def __init__(self, disk: Disk, claude: str, codex: str, directories: Mapping[str, str] | None = None) -> None:
        """`directories` are those of all tools, which only `in_tool` needs."""
        self._directories = directories or {}
        self._claude_file = f"{claude}/settings.json"
        self._codex_file = f"{codex}/config.toml"
        self._disk = disk
        self._read: dict[str, Any] = {}

    def in_claude(self, kind: str, *names: str) -> Switch:
        overrides = self._setting(self._claude_file, dict, "skillOverrides") if kind != "subagent" else {}
        states = [overrides.get(name) for name in names]
        is_denied = False
        for rule in self._setting(self._claude_file, list, "permissions", "deny"):
            found = _DENIAL.fullmatch(str(rule))
            if found and (found[1] == "Skill") == (kind != "subagent"):
                is_denied |= any(fnmatchcase(name, found[2]) for name in names)
        if "off" in states or (is_denied and kind == "subagent"):
            return Switch(is_off=True, file=self._claude_file)
        if "user-invocable-only" in states or is_denied:
            return Switch(is_user_only=True, file=self._claude_file)
        return Switch()

    def in_tool(self, tool: str, kind: str, source: str, name: str) -> Switch:
        """Say whether a tool other than Claude Code has one of its own switched off."""
        directory = self._directories[tool]
        if tool == "opencode":
            return self._in_opencode(kind, name)
        if kind == "skill" and tool == "codex":
            return self._in_codex(source, name)
        if kind == "skill" and tool in _DISABLED_SKILLS:
            file, *keys = _DISABLED_SKILLS[tool]
            if name.lower() in (str(entry).lower() for entry in self._setting(f"{directory}/{file}", list, *keys)):
                return Switch(is_off=True, file=f"{directory}/{file}")
        if kind == "subagent" and tool == "gemini":
            file = f"{directory}/settings.json"
            if self._setting(file, dict, "agents", "overrides", name).get("enabled") is False:
                return Switch(is_off=True, file=file)
        return Switch()

    def _in_opencode(self, kind: str, name: str) -> Switch:
        for file_name in _OPENCODE_FILES:
            file = f"{self._directories['opencode']}/{file_name}"
            if kind == "subagent" and _OPENCODE_LIMITS & self._setting(file, dict, "agent", name).keys():
                return Switch(is_off=True, file=file, how="restricted")
            permission = {"skill": "skill", "subagent": "task"}.get(kind, "")
            rules = self._setting(file, dict, "permission", permission)
            fitting = [rule for pattern, rule in rules.items() if fnmatchcase(name, pattern)]
            if fitting[-1:] == ["deny"]:
                return Switch(is_off=True, file=file)
        return Switch()

    def _in_codex(self, source: str, name: str) -> Switch:
        paths = (os.path.realpath(source), os.path.realpath(f"{source}/SKILL.md"))
        for entry in self._setting(self._codex_file, list, "skills", "config"):
            if isinstance(entry, dict) and entry.get("enabled") is False:
                path = os.path.realpath(self._disk.expand(str(entry.get("path"))))
                if path in paths or entry.get("name") == name:
                    return Switch(is_off=True, file=self._codex_file)
        return Switch()

    def opencode_decides(self, directory: str, name: str) -> bool:
        """True if OpenCode's own settings name a skill, or keep it from the model. The last rule that fits counts."""
        is_decided = False
        for file in _OPENCODE_FILES:
            with suppress(Problem):
                for pattern, rule in self._setting(f"{directory}/{file}", dict, "permission", "skill").items():
                    if fnmatchcase(name, pattern):
                        is_decided = pattern == name or rule == "deny"
        return is_decided

    def codex_can_search(self) -> bool:
        """True unless Codex's web search is off. No subagent's own file can switch it off."""
        return bool(self._setting(self._codex_file, str, "web_search") != "disabled")

    def codex_has_servers(self) -> bool:
        return bool(self._setting(self._codex_file, dict, "mcp_servers"))

    def _setting(self, file: str, kind: type, *keys: str) -> Any:
        """Read one setting. One that is absent or of another type counts as empty."""
        if file not in self._read:
            try:
                self._read[file] = SettingsFile(decode(self._disk.read(file) or b""), syntax_of(file), ()).data
            except Unreadable as fault:
                raise Problem(
                    f"{self._disk.short(file)} may restrict a skill or a subagent, but {fault}",
                    "Correct that file. Nothing was changed.",
                ) from None
        value = self._read[file]
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, kind) else kind()


def restrictions_of(definition: Definition) -> list[str]:
    """List the keys of a skill's front matter that restrict it."""
    is_set = {
        USER_ONLY: definition.flag(USER_ONLY) is True,
        MODEL_ONLY: definition.flag(MODEL_ONLY) is False,
        "context": definition.field("context") == "fork",
    }
    return [key for key in _OBEYED_BY if is_set.get(key, definition.field(key) not in ("", "{}", "[]"))]


def why_unheld(tool: str, restrictions: list[str]) -> str | None:
    """Say which restriction a tool would ignore, if any."""
    for key in restrictions:
        if tool not in _OBEYED_BY[key]:
            return "only you may start it" if key == USER_ONLY else f"`{key}` has no counterpart"
    return None


def codex_forbids_model(tree: Tree) -> bool:
    """True if the skill's policy for Codex lets only the user start it. Raises Unreadable."""
    policy = _policy_file(tree).data
    for key in _POLICY_KEYS:
        policy = policy.get(key) if isinstance(policy, dict) else None
    return policy is False


def with_codex_policy(tree: Tree) -> Tree:
    """Tell Codex that only the user may start the skill. Raises Unreadable."""
    import yaml

    if codex_forbids_model(tree):
        return tree
    if "/agents" in tree and tree["/agents"].kind != "directory":
        raise Unreadable("its `agents` is no folder, so Codex's policy cannot go there")
    data = _policy_file(tree).data or {}
    if not isinstance(data, dict) or not isinstance(data.get("policy") or {}, dict):
        raise Unreadable(f"{CODEX_POLICY[1:]} is not as Codex expects")
    data["policy"] = (data.get("policy") or {}) | {"allow_implicit_invocation": False}
    text = yaml.safe_dump(data, sort_keys=False, allow_unicode=True)
    mode = tree.get(CODEX_POLICY, tree["/SKILL.md"]).mode
    return {"/agents": tree[""]} | tree | {CODEX_POLICY: Node("file", mode, text.encode())}


def _policy_file(tree: Tree) -> SettingsFile:
    content = tree[CODEX_POLICY].data if CODEX_POLICY in tree else b""
    try:
        return SettingsFile(decode(content), "yaml", ())
    except Unreadable as fault:
        raise Unreadable(f"{CODEX_POLICY[1:]}: {fault}") from None


def with_flags(text: str, restrictions: list[str]) -> str:
    """Say in the front matter who may start a skill, in the one spelling that every tool understands."""
    for key, value in ((USER_ONLY, "true"), (MODEL_ONLY, "false")):
        if key in restrictions:
            text = _with_field(text, key, value)
    return text


def why_unsafe_in_claude(definition: Definition) -> str | None:
    """Name what Claude Code would run in a skill that was never given to it."""
    if "hooks" in restrictions_of(definition):
        return "it would run the skill's `hooks`"
    return "it would run the skill's ```! block" if "```!" in definition.body else None


def without_field(text: str, key: str) -> str:
    """Take a key out of the front matter, with all the lines of its value."""
    front = _FRONT.match(text)
    if not front:
        return text
    lines = re.sub(rf"(?im)^[\"']?{key}[\"']?[ \t]*:.*\n(?:(?:[ \t\r\]#-].*)?\n)*", "", front[2])
    return front[1] + lines + text[front.end() :]


def _with_field(text: str, key: str, value: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    front = _FRONT.match(text)
    if not front:
        return f"---{newline}{key}: {value}{newline}---{newline}{text}"
    lines, count = re.subn(rf"(?im)^[\"']?{key}[\"']?:[^\r\n]*", f"{key}: {value}", front[2])
    if not count:
        lines += f"{key}: {value}{newline}"
    return front[1] + lines + text[front.end() :]
