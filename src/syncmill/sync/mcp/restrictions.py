"""Reading the lists and policies, apart from its entry, by which a tool switches a server or its tools off."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.editors.settings_file import SettingsFile, syntax_of
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.server import Server

_FILES_WITH_LISTS = {
    "claude": ("settings.json",),
    "gemini": ("settings.json",),
    "qwen": ("settings.json",),
    "copilot": ("settings.json", "config.json"),
}


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _load(disk: Disk, path: str) -> dict[str, Any]:
    """Read a settings file, which may be missing. Raises Unreadable."""
    try:
        return _table(SettingsFile(decode(disk.read(path) or b""), syntax_of(path), ()).data)
    except Unreadable as fault:
        raise Unreadable(f"{disk.short(path)} may restrict it, and {fault}") from None


def _is_among(name: str, patterns: object) -> bool:
    """Gemini compares names in any case, and Qwen takes globs."""
    return any(fnmatchcase(name.lower(), str(pattern).strip().lower()) for pattern in _list(patterns))


def _fits_claudes(rule: dict[str, Any], name: str, server: Server) -> bool:
    if "serverUrl" in rule:
        return bool(server.url) and fnmatchcase(server.url, str(rule["serverUrl"]))
    return rule.get("serverName") == name or rule.get("serverCommand") == [server.command, *server.args]


def is_listed_off(tool: str, settings: dict[str, Any], name: str, server: Server) -> bool:
    """Whether a tool's settings have a server on a deny list, or have an allow list without it."""
    if tool == "claude":
        allowed = settings.get("allowedMcpServers")
        if isinstance(allowed, list) and not any(_fits_claudes(_table(rule), name, server) for rule in allowed):
            return True
        return any(_fits_claudes(_table(rule), name, server) for rule in _list(settings.get("deniedMcpServers")))
    if tool in ("gemini", "qwen"):
        lists = _table(settings.get("mcp"))
        if isinstance(lists.get("allowed"), list) and not _is_among(name, lists["allowed"]):
            return True
        return _is_among(name, lists.get("excluded"))
    return tool == "copilot" and name in _list(settings.get("disabledMcpServers"))


def _off_in_gemini(disk: Disk, directory: str, name: str) -> Iterator[str]:
    """List what `gemini mcp disable` and the policies switch off. A rule for part of a tool takes the whole tool."""
    states = _load(disk, f"{directory}/mcp-server-enablement.json")
    if _table(states.get(name.strip().lower())).get("enabled") is False:
        yield "*"
    for path in disk.find(directory, "policies/*.toml"):
        for rule in map(_table, _list(_load(disk, path).get("rule"))):
            if rule.get("decision") != "deny":
                continue
            named = rule.get("toolName", "*")
            for tool in map(str, _list(named) or [named]):
                if tool == "mcp_*":
                    yield "*"
                elif rule.get("mcpName") in (name, "*"):
                    yield tool
                elif tool.startswith((f"mcp_{name}_", "mcp_*_")):
                    yield tool.removeprefix(f"mcp_{name}_").removeprefix("mcp_*_")


def switched_off_apart(location: McpLocation, name: str, server: Server) -> list[str]:
    """List the tools of a server that its tool's lists and policies deny. `*` is all of them. Raises Unreadable."""
    disk = Disk()
    for file in _FILES_WITH_LISTS.get(location.name, ()):
        if is_listed_off(location.name, _load(disk, f"{location.directory}/{file}"), name, server):
            return ["*"]
    return list(_off_in_gemini(disk, location.directory, name)) if location.name == "gemini" else []
