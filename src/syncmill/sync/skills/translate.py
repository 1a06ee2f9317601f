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
    pass


class Definition(NamedTuple):
    fields: dict[str, list[str]]
    body: str

    @classmethod
    def parse(cls, text: str) -> "Definition":
        """Claude reads front matter as YAML where it can, and leniently otherwise."""
        import yaml

        loose, body = front_matter(text := normalised(text))
        try:
            front = next(yaml.load_all(text, yaml.BaseLoader)) if loose else {}
            fields = {key.lower(): [*map(str, v)] if isinstance(v, list) else [str(v)] for key, v in front.items()}
        except (yaml.YAMLError, AttributeError):
            fields = {
                key: values if key == "description" else [_COMMENT.sub("", each).strip("\"'") for each in values]
                for key, values in loose.items()
            }
        return cls(fields, body.strip() + "\n")

    def field(self, key: str) -> str:
        return " ".join(self.fields.get(key.lower(), ())).strip()

    def refuse(self, *keys: str) -> None:
        if key := next((key for key in keys if key.lower() in self.fields), None):
            raise Untranslatable(f"`{key}` has no counterpart")


def command(definition: Definition, style: CommandFormat) -> str:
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
    fields: dict[str, object] = {"description": definition.field("description") or definition.body.partition("\n")[0]}
    fields |= {key: True for key in style.keeps if definition.field(key) == "true"}
    return _toml(fields, "prompt", body) if style.suffix == ".toml" else _markdown(fields, body)


def subagent(definition: Definition, style: SubagentFormat) -> str:
    name, description = definition.field("name"), definition.field("description")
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
        fields["tools"] = [style.tool_names[each] for each in listed if each in style.tool_names]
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
