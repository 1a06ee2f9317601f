"""Reading any tool's subagent."""

import os
from collections.abc import Callable
from typing import Any

from syncmill.sync.skills.definition import Definition, Untranslatable
from syncmill.sync.skills.formats import documents, tool_lists
from syncmill.sync.skills.formats.documents import pop, pop_flag, pop_text, refuse
from syncmill.sync.skills.formats.portable import PLAIN_NAME, Portable, plain_name
from syncmill.sync.skills.formats.syntax import SUBAGENTS
from syncmill.sync.skills.restrictions import MODEL_ONLY, USER_ONLY

Settings = dict[str, Any]

# Any setting of Codex's can be in an agent's file, so only these are known to restrict nothing.
_CODEX_HARMLESS = ("model", "nickname_candidates", "personality", "service_tier")


def read(tool: str, name: str, text: str) -> Portable:
    """Read a subagent. Raises Untranslatable."""
    stem = os.path.basename(name)
    if tool == "claude":
        definition = Definition.parse(text)
        return Portable("subagent", _name(definition.field("name"), stem), definition)
    if tool == "codex":
        settings, body = documents.parse_toml(text, "developer_instructions")
    else:
        settings, body = documents.parse_markdown(text)
    # These three know a subagent by its file, if it has front matter at all.
    is_named_by_file = tool in ("opencode", "copilot", "cursor") and bool(settings)
    own_name = pop_text(settings, "name")
    if tool == "copilot" or not own_name:
        own_name = stem if is_named_by_file else ""
    name = _name(own_name, stem)
    if name in SUBAGENTS[tool].built_in:
        raise Untranslatable(f"it changes a built-in agent of {tool}")

    fields = {"name": [name], "description": [pop_text(settings, "description")]}
    turns = [pop_text(settings, key) for key in ("max_turns", "maxTurns", "steps", "maxSteps")]
    if any(turns):
        fields["maxturns"] = [next(filter(None, turns))]
    lost: list[str] = []
    listed = _TOOLS[tool](tool, settings, lost)
    if listed is not None:
        fields["tools"] = listed
    return Portable("subagent", name, Definition(fields, body), (*settings, *lost))


def _name(own: str, file_stem: str) -> str:
    """Choose a name that every tool takes: the subagent's own, or else its file's."""
    if not own or PLAIN_NAME.fullmatch(own):
        return own
    return plain_name(file_stem) or plain_name(own) or own


def _listed(tool: str, settings: Settings, lost: list[str]) -> list[str] | None:
    """Take out a list of tools, which is None if it allows all."""
    value = pop(settings, "tools")
    if isinstance(value, dict):
        raise Untranslatable("its `tools` are not a list")
    names = tool_lists.entries(" ".join(map(str, value)) if isinstance(value, list) else str(value))
    if value is None or "*" in names:
        return None
    listed, unknown = tool_lists.from_names(tool, names)
    lost += unknown
    return listed


def _gemini(tool: str, settings: Settings, lost: list[str]) -> list[str] | None:
    if pop_text(settings, "kind") not in ("", "local"):
        raise Untranslatable("it is a remote agent")
    return _listed(tool, settings, lost)


def _qwen(tool: str, settings: Settings, lost: list[str]) -> list[str] | None:
    refuse(settings, "hooks", "executor", "isolation", "runConfig")
    for key in ("approvalMode", "permissionMode"):
        if pop_text(settings, key) in ("plan", "dontAsk"):
            raise Untranslatable(f"`{key}` has no counterpart")
    listed = _listed(tool, settings, lost)
    names = tool_lists.entries(pop_text(settings, "disallowedTools"))
    if not names:
        return listed
    forbidden, unknown = tool_lists.from_names(tool, names)
    if unknown := [name for name in unknown if not name.startswith("mcp__")]:
        raise Untranslatable(f"`{unknown[0]}` in its `disallowedTools` has no counterpart")
    return tool_lists.without(tool_lists.EVERY_TOOL if listed is None else listed, forbidden)


def _opencode(tool: str, settings: Settings, lost: list[str]) -> list[str] | None:
    if pop_flag(settings, "disable"):
        raise Untranslatable("it is switched off")
    if pop_text(settings, "mode") == "primary":
        raise Untranslatable("it is a primary agent, which no model can start")
    return tool_lists.from_opencode(pop(settings, "tools") or {}, pop(settings, "permission") or {})


def _copilot(tool: str, settings: Settings, lost: list[str]) -> list[str] | None:
    refuse(settings, "hooks")
    if pop_flag(settings, USER_ONLY) or pop_flag(settings, "infer") is False:
        raise Untranslatable("only you may start it")
    if pop_flag(settings, MODEL_ONLY) is False:
        raise Untranslatable(f"`{MODEL_ONLY}` has no counterpart")
    listed = _listed(tool, settings, lost)
    # `agents` says which others it may call.
    if pop(settings, "agents") is not None:
        return tool_lists.without(tool_lists.EVERY_TOOL if listed is None else listed, ["Agent"])
    return listed


def _cursor(tool: str, settings: Settings, lost: list[str]) -> list[str] | None:
    # It has no such keys, so the file was written for another tool, and its author meant them.
    refuse(settings, "tools", "disallowedTools")
    return list(tool_lists.READING) if pop_flag(settings, "readonly") else None


def _codex(tool: str, settings: Settings, lost: list[str]) -> list[str] | None:
    is_read_only = settings.get("sandbox_mode") == "read-only"
    if is_read_only:
        del settings["sandbox_mode"]
    is_offline = settings.pop("web_search", None) == "disabled"
    for key, value in settings.items():
        adds_servers = key == "mcp_servers" and _only_adds(value)
        if not (adds_servers or key.startswith("model_") or key in ("sandbox_mode", *_CODEX_HARMLESS)):
            raise Untranslatable(f"`{key}` has no counterpart")
    if is_read_only:
        return list(tool_lists.READING)
    return tool_lists.without(tool_lists.EVERY_TOOL, ["Web*"]) if is_offline else None


def _only_adds(servers: object) -> bool:
    """True if a table of MCP servers switches nothing off."""
    if not isinstance(servers, dict):
        return False
    limits = {"enabled", "enabled_tools", "disabled_tools"}
    return all(isinstance(server, dict) and limits.isdisjoint(server) for server in servers.values())


# Each takes the restrictions out of a tool's settings, and returns the tools that they leave, or None for all.
_TOOLS: dict[str, Callable[[str, Settings, list[str]], list[str] | None]] = {
    "codex": _codex,
    "gemini": _gemini,
    "qwen": _qwen,
    "opencode": _opencode,
    "copilot": _copilot,
    "cursor": _cursor,
}
