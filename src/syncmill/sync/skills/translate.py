"""Claude Code's commands and subagents in another tool's format. What would change its meaning is refused."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from syncmill.sync.markdown import front_matter, normalised
from syncmill.sync.targets.description import CommandFormat, SubagentFormat

_SHELL = re.compile(r"(?<!\S)!`([^`\n]+)`")
_CLAUDES_OWN = re.compile(r"\$\d|\$ARGUMENTS\[|\$\{CLAUDE_\w+\}")
_COMMENT = re.compile(r"\s+#.*")
_UNRESTRICTING_MODES = ("", "default", "acceptEdits", "auto", "bypassPermissions")
_LIVE_BRACES = re.compile(r"[!@]\{|\{\{args\}\}")


class Untranslatable(Exception):
    """A tool could not take a definition without a change in its meaning."""


class Definition(NamedTuple):
    """A skill, a command or a subagent as Claude writes it: front matter, and a body."""

    fields: dict[str, list[str]]
    """By key, in small letters."""
    body: str

    @classmethod
    def parse(cls, text: str) -> "Definition":
        """Read the front matter as Claude does: as YAML where it can, and leniently otherwise."""
        text = normalised(text)
        loose, body = front_matter(text)
        fields = _yaml_fields(text) if loose else {}
        if fields is None:
            fields = _lenient_fields(loose)
        return cls(fields, body.strip() + "\n")

    def field(self, key: str) -> str:
        """A field's values as one text, which is empty if it has none."""
        return " ".join(self.fields.get(key.lower(), ())).strip()

    def refuse(self, *keys: str) -> None:
        """Raise Untranslatable if any of these fields is there."""
        present = [key for key in keys if key.lower() in self.fields]
        if present:
            raise Untranslatable(f"`{present[0]}` has no counterpart")


def _yaml_fields(text: str) -> dict[str, list[str]] | None:
    """Read the front matter, or return None if it is not a YAML mapping."""
    import yaml

    try:
        front = next(yaml.load_all(text, yaml.BaseLoader))
    except yaml.YAMLError:
        return None
    if not isinstance(front, dict):
        return None
    fields = {}
    for key, value in front.items():
        values = value if isinstance(value, list) else [value]
        fields[key.lower()] = [str(item) for item in values]
    return fields


def _lenient_fields(loose: dict[str, list[str]]) -> dict[str, list[str]]:
    """Strip comments and quotes from every field but the description, which is prose."""
    fields = dict(loose)
    for key, values in loose.items():
        if key != "description":
            fields[key] = [_COMMENT.sub("", value).strip("\"'") for value in values]
    return fields


def translated(definition: Definition, style: CommandFormat | SubagentFormat) -> str:
    """Write a command or a subagent in a tool's format. Raises Untranslatable."""
    if isinstance(style, CommandFormat):
        return _command(definition, style)
    return _subagent(definition, style)


def _command(definition: Definition, style: CommandFormat) -> str:
    definition.refuse("hooks", "context", "agent", "arguments", "disallowed-tools")
    body = definition.body
    if found := _CLAUDES_OWN.search(body):
        raise Untranslatable(f"`{found[0]}` has no counterpart")
    if style.uses_braces:
        if found := _LIVE_BRACES.search(body):
            raise Untranslatable(f"its `{found[0]}` would be expanded")
        if any(shell.count("{") != shell.count("}") for shell in _SHELL.findall(body)):
            raise Untranslatable("a shell command in it has an unmatched brace")
        body = _SHELL.sub(r"!{\1}", body).replace("$ARGUMENTS", "{{args}}")
    first_line = definition.body.partition("\n")[0]
    fields: dict[str, object] = {"description": definition.field("description") or first_line}
    for key in style.keeps:
        if definition.field(key) == "true":
            fields[key] = True
    if style.suffix == ".toml":
        return _toml(fields, "prompt", body)
    return _markdown(fields, body)


def _subagent(definition: Definition, style: SubagentFormat) -> str:
    name = definition.field("name")
    description = definition.field("description")
    if not (re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) and description):
        raise Untranslatable("it needs a `description`, and a `name` of small letters, digits and hyphens")
    if name in style.built_in:
        raise Untranslatable("it would replace a built-in agent")
    definition.refuse("hooks", "disallowedTools", "isolation")
    if definition.field("permissionMode") not in _UNRESTRICTING_MODES:
        definition.refuse("permissionMode")
    fields: dict[str, object] = {"name": name, "description": description, **style.fixed}
    if "tools" in definition.fields and definition.field("tools") != "*":
        # A tool with no counterpart, or one such as `Bash(git:*)`, is left out: the agent may do less, never more.
        listed = re.findall(r"[\w-]+(?:\([^)]*\))?", definition.field("tools"))
        fields["tools"] = [style.tool_names[tool] for tool in listed if tool in style.tool_names]
        if not fields["tools"]:
            raise Untranslatable("it could not be held to its `tools`")
    if style.suffix == ".toml":
        return _toml(fields, "developer_instructions", definition.body)
    return _markdown(fields, definition.body)


def _markdown(fields: Mapping[str, object], body: str) -> str:
    # JSON is YAML too.
    front = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    return f"---\n{front}---\n\n{body}"


def _toml(fields: Mapping[str, object], key: str, body: str) -> str:
    import tomlkit

    return tomlkit.dumps({**fields, key: tomlkit.string(body, multiline=True)})
