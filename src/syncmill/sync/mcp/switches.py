"""The tools of a server that are switched off, as the keys of an entry say it."""

from collections.abc import Iterable

from msgspec.structs import replace

from syncmill.sync.mcp.server import Server
from syncmill.sync.mcp.server_file import ServerEntry
from syncmill.sync.mcp.steps import HeldBack
from syncmill.sync.targets.description import McpDialect
from syncmill.system.problem import Problem

Switches = dict[str, list[str]]
"""An entry's allow list and deny list, by their keys."""

# Read in any tool, also in one whose use of them is not confirmed: to miss one would switch a tool on.
_DENY_KEYS = ("disabledTools", "disabled_tools", "excludeTools")
_ALLOW_KEYS = ("enabledTools", "enabled_tools")


def switch_keys(dialect: McpDialect) -> set[str]:
    """The keys from which switches are read."""
    return {*_DENY_KEYS, *_ALLOW_KEYS, *filter(None, (dialect.allow, dialect.deny))}


def switches_for(dialect: McpDialect, server: Server) -> Switches:
    """Write a server's switches as keys. Raises HeldBack if neither they nor the tool's permissions can say them."""
    allowed = server.enabled_tools
    denied = list(server.disabled_tools)
    if allowed is not None:
        if not dialect.allow:
            raise HeldBack(f"this tool cannot be limited to {', '.join(allowed)}")
        if denied and dialect.deny:
            return {dialect.allow: list(allowed), dialect.deny: denied}
        left = [tool for tool in allowed if tool not in denied]
        if not left:
            raise HeldBack("all of its tools are switched off")
        return {dialect.allow: left}
    if denied and dialect.deny:
        return {dialect.deny: denied}
    if denied and not dialect.permissions:
        raise HeldBack(f"this tool cannot switch off {', '.join(denied)}")
    return {}


def needs_rules(dialect: McpDialect, server: Server) -> bool:
    """Whether the tool's permission settings have to switch some of the server's tools off."""
    return bool(server.disabled_tools and dialect.permissions)


def _listed(entry: ServerEntry, key: str | None) -> list[str] | None:
    value = entry.get(key) if key else None
    if value is None or value in ("*", ["*"]):
        return None
    if not isinstance(value, list):
        raise Problem(f"its `{key}` is not a list", "")
    return [str(tool) for tool in value]


def _allowed(dialect: McpDialect, entry: ServerEntry) -> list[str] | None:
    allowed = _listed(entry, dialect.allow)
    # Goose saves an empty list for "all".
    return None if allowed == [] and dialect.allow == "available_tools" else allowed


def _hidden_by_exposure(entry: ServerEntry) -> list[str]:
    """The tools that an entry of Pi's makes unreachable. Raises Problem if that is so of the server as a whole."""
    if entry.get("exposure") == "hidden":
        raise Problem("its tools are hidden", "")
    exposures = entry.get("toolExposure")
    if not isinstance(exposures, dict):
        return []
    return [tool for tool, exposure in exposures.items() if exposure == "hidden"]


def with_switches(dialect: McpDialect, entry: ServerEntry, server: Server, also_off: Iterable[str]) -> Server:
    """Give a server the switches of an entry. Raises Problem."""
    denied = [*also_off, *_hidden_by_exposure(entry)]
    for key in sorted(switch_keys(dialect) - {dialect.allow, *_ALLOW_KEYS}):
        if entry.get(key) in ("*", ["*"]):
            raise Problem("it is switched off", "")
        denied += _listed(entry, key) or ()
    allowed = _allowed(dialect, entry)
    if not dialect.allow:
        allowed = _listed(entry, next((key for key in _ALLOW_KEYS if entry.get(key)), None))
    return replace(
        server, enabled_tools=None if allowed is None else tuple(allowed), disabled_tools=tuple(dict.fromkeys(denied))
    )


def switch_changes(dialect: McpDialect, entry: ServerEntry, written: Switches, wanted: Switches) -> ServerEntry:
    """The keys to change in an entry of ours, with None for one that goes. What the user switched off there stays off.

    Raises Problem if no tool would be left.
    """
    changes: ServerEntry = {}
    deny, allow = dialect.deny, dialect.allow
    if deny and written.get(deny) != wanted.get(deny):
        theirs = [tool for tool in _listed(entry, deny) or () if tool not in written.get(deny, ())]
        changes[deny] = list(dict.fromkeys([*wanted.get(deny, ()), *theirs])) or None
    if allow and written.get(allow) != wanted.get(allow):
        present = _allowed(dialect, entry)
        if present is None or present == written.get(allow):
            changes[allow] = wanted.get(allow, dialect.defaults.get(allow))
        elif allow in wanted:
            changes[allow] = [tool for tool in present if tool in wanted[allow]]
            if not changes[allow]:
                raise Problem(f"your `{allow}` here has none of the tools that are on", "")
    return {key: value for key, value in changes.items() if entry.get(key) != value}


def strictest(servers: Iterable[Server]) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """Return the tools that all of these have on, or None for no limit, and those that any has off."""
    allowed: tuple[str, ...] | None = None
    denied: list[str] = []
    for server in servers:
        denied += server.disabled_tools
        if server.enabled_tools is not None:
            allowed = tuple(tool for tool in server.enabled_tools if allowed is None or tool in allowed)
    return allowed, tuple(dict.fromkeys(denied))
