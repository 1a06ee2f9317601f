"""Claude Code's commands and subagents in another tool's format. What would change its meaning is refused."""

import json
import re
from collections.abc import Mapping

from syncmill.sync.skills.definition import SHELL, Definition, Untranslatable
from syncmill.sync.skills.restrictions import MODEL_ONLY
from syncmill.sync.targets.description import CommandFormat, SubagentFormat

_CLAUDES_OWN = re.compile(r"\$\d|\$ARGUMENTS\[|\$\{CLAUDE_\w+\}|```!")
_UNRESTRICTING_MODES = ("", "default", "acceptEdits", "auto", "bypassPermissions")
_LIVE_BRACES = re.compile(r"[!@]\{|\{\{args\}\}")
_CODE_OR_PROJECT_FILE = re.compile(r"(?s:```.*?```)|`[^`\n]+`|(?<!\S)@((?![/~])[\w./-]*\.[A-Za-z]\w*)(?![\w/$-])")
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")

# Claude's tools that each of OpenCode's permissions stands for. One switch covers both editing and writing.
_OPENCODE_PERMISSIONS = {
    "read": {"Read"},
    "grep": {"Grep"},
    "glob": {"Glob"},
    "list": {"LS"},
    "bash": {"Bash"},
    "edit": {"Edit", "Write"},
    "webfetch": {"WebFetch"},
    "websearch": {"WebSearch"},
    "codesearch": {"WebSearch"},
    "todowrite": {"TodoWrite"},
    "task": {"Agent"},
    "skill": {"Skill"},
    "lsp": {"LSP"},
    "question": {"AskUserQuestion"},
}
# Codex ignores a subagent's own sandbox, always lets it patch files, and has it read through the shell.
_CODEX_ALWAYS_HAS = {"Read", "Bash", "Edit", "Write", "WebSearch"}


def command(definition: Definition, style: CommandFormat) -> str:
    """Write a command in a tool's format. Raises Untranslatable."""
    definition.refuse("hooks", "context", "agent", "arguments", "disallowed-tools")
    if definition.flag(MODEL_ONLY) is False:
        definition.refuse(MODEL_ONLY)
    if style.keeps:  # its model can start a command, so a condition on that would be lost
        definition.refuse("paths")
    body = definition.body
    if found := _CLAUDES_OWN.search(body):
        raise Untranslatable(f"`{found[0]}` has no counterpart")
    if style.uses_braces:
        body = _with_braces(body)
    first_line = definition.body.partition("\n")[0]
    fields: dict[str, object] = {"description": definition.field("description") or first_line}
    fields |= {key: True for key in style.keeps if definition.flag(key)}
    if style.suffix == ".toml":
        return _toml(fields, "prompt", body)
    return _markdown(fields, body)


def _with_braces(body: str) -> str:
    if found := _LIVE_BRACES.search(body):
        raise Untranslatable(f"its `{found[0]}` would be expanded")
    if any(shell.count("{") != shell.count("}") for shell in SHELL.findall(body)):
        raise Untranslatable("a shell command in it has an unmatched brace")
    # These tools put in only a file of the project. Any other stays a path, for the model to read.
    body = _CODE_OR_PROJECT_FILE.sub(lambda found: f"@{{{found[1]}}}" if found[1] else found[0], body)
    return SHELL.sub(r"!{\1}", body).replace("$ARGUMENTS", "{{args}}")


def subagent_name(definition: Definition, file_stem: str) -> str:
    """Choose a name that every tool takes: the subagent's own, or else its file's."""
    name = definition.field("name")
    if not name or _NAME.fullmatch(name):
        return name
    return re.sub(r"[^a-z0-9_]+", "-", file_stem.lower()).strip("-_") or name


def subagent(definition: Definition, name: str, tool: str, style: SubagentFormat) -> str:
    """Write a subagent in a tool's format. Raises Untranslatable."""
    description = definition.field("description")
    if not (_NAME.fullmatch(name) and description):
        raise Untranslatable("it needs a `description`, and a `name` or file name with a Latin letter or a digit")
    if name in style.built_in:
        raise Untranslatable("it would replace a built-in agent")
    definition.refuse("hooks", "disallowedTools", "isolation")
    if definition.field("permissionMode") not in _UNRESTRICTING_MODES:
        definition.refuse("permissionMode")
    if found := re.search(r"\$\{CLAUDE_\w+\}", definition.body):
        raise Untranslatable(f"`{found[0]}` has no counterpart")
    fields: dict[str, object] = {"name": name, "description": description, **style.fixed}
    if has_tool_list(definition):
        listed = re.findall(r"[\w-]+(?:\([^)]*\))?", definition.field("tools"))
        fields |= _held_to(["Agent" if each == "Task" else each for each in listed], tool, style)
    if style.suffix == ".toml":
        return _toml(fields, "developer_instructions", definition.body)
    return _markdown(fields, definition.body)


def has_tool_list(definition: Definition) -> bool:
    return "tools" in definition.fields and definition.field("tools") != "*"


def _held_to(listed: list[str], tool: str, style: SubagentFormat) -> dict[str, object]:
    """Return the fields that hold a subagent to Claude's list of tools.

    A tool with no counterpart, or one such as `Bash(git:*)`, is left out: the agent may do less, never more.
    """
    if tool == "codex":
        if missing := sorted(_CODEX_ALWAYS_HAS.difference(listed)):
            raise Untranslatable(f"it could not be held to its `tools`, which lack {', '.join(missing)}")
        return {}
    if tool == "opencode":
        return {"permission": _opencode_denials(set(listed))}
    names = [style.tool_names[each] for each in listed if each in style.tool_names]
    if not names:
        raise Untranslatable("it could not be held to its `tools`")
    return {"tools": names}


def _opencode_denials(listed: set[str]) -> dict[str, str]:
    """Deny what is not listed. Allowing what is listed would override the user's own `ask` and `deny`."""
    if len(listed & _OPENCODE_PERMISSIONS["edit"]) == 1:
        raise Untranslatable("its `tools` have only one of Edit and Write, which go together there")
    denied = [permission for permission, tools in _OPENCODE_PERMISSIONS.items() if not tools <= listed]
    if len(denied) == len(_OPENCODE_PERMISSIONS):
        raise Untranslatable("it could not be held to its `tools`")
    # Every MCP tool has an underscore in its name. So have two permissions that are no tools, and ask by default.
    return dict.fromkeys([*denied, "*_*"], "deny") | {"external_directory": "ask", "doom_loop": "ask"}


def _markdown(fields: Mapping[str, object], body: str) -> str:
    # JSON is YAML too.
    front = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    return f"---\n{front}---\n\n{body}"


def _toml(fields: Mapping[str, object], key: str, body: str) -> str:
    import tomlkit

    return tomlkit.dumps({**fields, key: tomlkit.string(body, multiline=True)})
