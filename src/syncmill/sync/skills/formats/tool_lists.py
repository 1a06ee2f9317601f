"""The tools to which a subagent is held: each tool's way of saying it, to and from a list of Claude's names.

A name with no counterpart is left out in either direction, so the subagent may do less, never more.
"""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

from syncmill.sync.skills.definition import Definition, Untranslatable
from syncmill.sync.skills.formats.syntax import SUBAGENTS

READING = ("Read", "Grep", "Glob", "LS")
EVERY_TOOL = (*READING, "Bash", "Edit", "Write", "WebFetch", "WebSearch", "TodoWrite", "Skill")
"""What a list starts from when the source says only what is forbidden."""

_ENTRY = re.compile(r"[\w*./-]+(?:\([^)]*\))?")
_RENAMED = {"Task": "Agent", "MultiEdit": "Edit"}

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
_OPENCODE_EDITING = ("write", "patch", "multiedit", "apply_patch")

# Copilot's documented groups come first, since its editors know only those. The rest are its CLI's own names.
_COPILOT_NAMES = {
    "read": ("Read",),
    "search": ("Grep", "Glob"),
    "edit": ("Edit", "Write"),
    "execute": ("Bash",),
    "web": ("WebFetch", "WebSearch"),
    "todo": ("TodoWrite",),
    "agent": ("Agent",),
    "grep": ("Grep",),
    "glob": ("Glob",),
    "create": ("Write",),
    "web_fetch": ("WebFetch",),
    "web_search": ("WebSearch",),
    "skill": ("Skill",),
}
_COPILOT_ALIASES = {
    "read": ("view", "read/readfile"),
    "search": ("codebase", "search/codebase"),
    "edit": ("write", "multiedit", "editfiles", "edit/editfiles"),
    "execute": ("shell", "bash", "runcommands", "runinterminal", "execute/runinterminal"),
    "web_fetch": ("fetch", "web/fetch", "webfetch"),
    "web_search": ("websearch",),
    "todo": ("todos", "todowrite"),
    "agent": ("task", "custom-agent"),
}
_OLDER_GEMINI_NAMES = {"search_file_content": "Grep", "read_many_files": "Read"}

# Codex ignores a subagent's own sandbox, always lets it patch files, and has it read through the shell.
_CODEX_ALWAYS_HAS = {"Read", "Bash", "Edit", "Write", "WebSearch"}


def entries(text: str) -> list[str]:
    """Split a list of tools, however it is punctuated."""
    return _ENTRY.findall(text)


def allowed(definition: Definition) -> list[str] | None:
    """List the tools that a subagent may use, or return None if it may use all."""
    has_list = "tools" in definition.fields and definition.field("tools") != "*"
    forbidden = [entry.partition("(")[0] for entry in entries(definition.field("disallowedTools"))]
    if not (has_list or forbidden):
        return None
    listed = entries(definition.field("tools")) if has_list else EVERY_TOOL
    # A rule such as `Bash(rm:*)` cannot be kept, so the whole tool goes.
    return without([_RENAMED.get(entry, entry) for entry in listed], [_RENAMED.get(name, name) for name in forbidden])


def without(listed: Collection[str], forbidden: Collection[str]) -> list[str]:
    """Take out of a list the tools that fit any of these names or patterns."""
    kept = [entry for entry in listed if not any(fnmatchcase(entry.partition("(")[0], name) for name in forbidden)]
    return list(dict.fromkeys(kept))


def from_names(tool: str, names: Collection[str]) -> tuple[list[str], list[str]]:
    """Return Claude's names for those of Gemini, Qwen or Copilot, and the names that have none."""
    known: dict[str, tuple[str, ...]]
    if tool == "copilot":
        known = dict(_COPILOT_NAMES)
        for name, aliases in _COPILOT_ALIASES.items():
            known |= dict.fromkeys(aliases, _COPILOT_NAMES[name])
    else:
        known = {own: (name,) for name, own in SUBAGENTS[tool].tool_names.items()}
        known |= {own: (name,) for own, name in _OLDER_GEMINI_NAMES.items()}
    listed = [claudes for name in names for claudes in known.get(name.lower(), ())]
    return list(dict.fromkeys(listed)), [name for name in names if name.lower() not in known]


def from_opencode(switches: Any, permissions: Any) -> list[str] | None:
    """List the tools that OpenCode's `tools` and `permission` leave wholly open, or return None if they close none."""
    if isinstance(permissions, str):
        permissions = {"*": permissions}
    if not (isinstance(switches, dict) and isinstance(permissions, dict)):
        raise Untranslatable("its `tools` or `permission` is not a table")
    rules = [(name, str(value).lower() == "true") for name, value in switches.items()]
    for name, rule in permissions.items():
        if name in ("external_directory", "doom_loop") and rule in ("ask", "allow"):
            continue  # no tools, and no stricter than by default
        if name == "external_directory":
            raise Untranslatable("its `external_directory` rule has no counterpart")
        is_open = all(action == "allow" for action in rule.values()) if isinstance(rule, dict) else rule == "allow"
        # Opening some patterns leaves the others as they were.
        if not (is_open and isinstance(rule, dict) and "*" not in rule):
            rules.append((name, is_open))
    if all(is_open for _, is_open in rules):
        return None

    closed: set[str] = set()
    for permission, tools in _OPENCODE_PERMISSIONS.items():
        fitting = [is_open for name, is_open in rules if fnmatchcase(permission, name)]
        is_closed = bool(fitting) and not fitting[-1]  # the last rule that fits counts
        if permission == "edit":
            is_closed |= any(name in _OPENCODE_EDITING and not is_open for name, is_open in rules)
        if is_closed:
            closed |= tools
    return without(EVERY_TOOL, closed)


def held_to(tool: str, listed: list[str]) -> tuple[dict[str, object], list[str]]:
    """Return the fields that hold a subagent to a list, and the listed tools that it loses. Raises Untranslatable."""
    if tool == "codex":
        if missing := sorted(_CODEX_ALWAYS_HAS.difference(listed)):
            raise Untranslatable(f"it could not be held to its `tools`, which lack {', '.join(missing)}")
        return {}, []
    if tool == "claude" and listed:
        return {"tools": ", ".join(listed)}, []
    if tool in ("opencode", "copilot") and "Edit" in listed and "Write" not in listed:
        raise Untranslatable("its `tools` have only one of Edit and Write, which go together there")
    if tool == "opencode":
        denials = _opencode_denials(set(listed))
        return {"permission": denials}, _lost(listed, _OPENCODE_PERMISSIONS)

    groups = _COPILOT_NAMES if tool == "copilot" else _single_names(tool, listed)
    names = []
    remaining = set(listed)
    for name, tools in groups.items():
        if remaining.issuperset(tools):
            names.append(name)
            remaining.difference_update(tools)
    if not names:
        raise Untranslatable("it could not be held to its `tools`")
    return {"tools": names}, _lost(listed, groups)


def _single_names(tool: str, listed: list[str]) -> dict[str, tuple[str, ...]]:
    names = SUBAGENTS[tool].tool_names
    return {names[entry]: (entry,) for entry in listed if entry in names}


def _lost(listed: list[str], groups: Mapping[str, Collection[str]]) -> list[str]:
    return [entry for entry in listed if not any(entry in tools for tools in groups.values())]


def _opencode_denials(listed: set[str]) -> dict[str, str]:
    """Deny what is not listed. Allowing what is listed would override the user's own `ask` and `deny`."""
    if len(listed & _OPENCODE_PERMISSIONS["edit"]) == 1:
        raise Untranslatable("its `tools` have only one of Edit and Write, which go together there")
    denied = [permission for permission, tools in _OPENCODE_PERMISSIONS.items() if not tools <= listed]
    if len(denied) == len(_OPENCODE_PERMISSIONS):
        raise Untranslatable("it could not be held to its `tools`")
    # Every MCP tool has an underscore in its name. So have two permissions that are no tools, and ask by default.
    return dict.fromkeys([*denied, "*_*"], "deny") | {"external_directory": "ask", "doom_loop": "ask"}
