"""Gemini CLI's `policies/*.toml`. Of the rules that fit a call, the one with the highest priority decides."""

import re
from collections.abc import Iterator
from typing import Any

from syncmill.sync.carry.deny.rules import Denial, denied_command, may_overlap
from syncmill.sync.carry.dialect import Dialect, NotKept, Original
from syncmill.sync.carry.editing import Copy, CopyEditor, OwnFileEditor, Traces
from syncmill.sync.editors.splice import literal

_SHELL = "run_shell_command"
_TOP_PRIORITY = 999
_PLAIN_KEYS = {"toolName", "commandPrefix", "decision", "priority", "denyMessage", "deny_message"}
# A regular expression there sees the command as JSON, between NULs. One that repeats a group is refused.
_ANY_TEXT = r"[^\x00]*"
_END = r'"\x00'

Rule = dict[str, Any]


class GeminiRules(Dialect[Denial]):
    marks_copies = True

    def files(self) -> list[str]:
        return [f"{self.directory}/policies/syncmill.toml"]

    def editor(self, text: str | None, traces: Traces) -> CopyEditor:
        return OwnFileEditor(text)

    def originals(self) -> Iterator[Original[Denial]]:
        settings = f"{self.directory}/settings.json"
        for excluded in map(str, self.setting(settings, ("tools", "exclude"), list) or ()):
            yield Original(excluded, None, "`tools.exclude` is deprecated; a policy would travel")

        rules: list[Rule] = []
        for path in self.disk.find(self.directory, "policies/*.toml"):
            if path not in self.files():
                rules += [rule for rule in self.setting(path, ["rule"], list) or () if isinstance(rule, dict)]
        for rule in rules:
            if rule.get("decision") == "deny":
                yield from _read(rule, rules)

    def copies(self, meaning: Denial) -> list[Copy]:
        pattern = meaning.command_pattern()
        if self.setting(f"{self.directory}/settings.json", ["policyPaths"]):
            raise NotKept("its `policyPaths` takes the place of the usual folder of policies")
        lines = ["[[rule]]", f'toolName = "{_SHELL}"']
        if meaning.prefix:
            lines.append(f"commandPrefix = {literal(meaning.prefix)}")
        elif pattern != "*":
            lines.append(f"commandRegex = {literal(_as_regex(pattern))}")
        lines += ['decision = "deny"', f"priority = {_TOP_PRIORITY}"]
        return [Copy("\n".join(lines))]


def _as_regex(pattern: str) -> str:
    pieces = [re.sub(r"[.+?^$\[\]{}]", r"\\\g<0>", piece) for piece in pattern.split("*")]
    return _ANY_TEXT.join(pieces) + _END


def _listed(value: object) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


def _patterns(rule: Rule) -> list[str]:
    """The commands that a rule may be about."""
    if not {_SHELL, "*"}.intersection(_listed(rule.get("toolName", "*"))) or "mcpName" in rule:
        return []
    return [f"{prefix.strip()} *" for prefix in _listed(rule["commandPrefix"])] if "commandPrefix" in rule else ["*"]


def _priority(rule: Rule) -> int:
    priority = rule.get("priority")
    return priority if isinstance(priority, int) else 0


def _read(rule: Rule, rules: list[Rule]) -> Iterator[Original[Denial]]:
    is_of_shell = _listed(rule.get("toolName")) == [_SHELL]
    if not is_of_shell or rule.keys() - _PLAIN_KEYS or "*" in str(rule.get("commandPrefix")):
        text = ", ".join(f"{key} = {value}" for key, value in rule.items() if key not in ("decision", "priority"))
        yield Original(text, None, "only a `commandPrefix` with no further condition travels")
        return
    exceptions = []
    for other in rules:
        if other.get("decision") != "deny" and _priority(other) >= _priority(rule):
            exceptions += _patterns(other)
    for pattern in _patterns(rule):
        if any(may_overlap(pattern, exception) for exception in exceptions):
            yield Original(pattern, None, "another rule makes an exception to it, and that cannot travel")
        else:
            yield denied_command(pattern, pattern)
