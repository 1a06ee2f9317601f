"""Translating a server into a tool's entry, and back."""

import json
import re
from typing import Any

import msgspec
from msgspec.structs import replace

from syncmill.sync.mcp.server import REFERENCE, VARIABLE, Server, checked
from syncmill.sync.mcp.server_file import ServerEntry
from syncmill.sync.records import digest
from syncmill.sync.targets.description import McpDialect
from syncmill.system.problem import Problem

_BARE = re.compile(rf"\$({VARIABLE})")
_PLACES = {"command": "the command", "env": "a variable's value", "url": "the URL", "headers": "this header"}
_SWITCHED_ON = (("enabled", True), ("disabled", False))


def _is_set(value: Any) -> bool:
    return value not in (None, "", [], {})


def managed_keys(tool: McpDialect) -> set[str]:
    """Those that say how to reach the server. Any other is the user's."""
    own = (
        tool.command,
        tool.args,
        tool.env,
        tool.url,
        tool.headers[0],
        tool.passed,
        tool.bearer,
        tool.header_variables,
    )
    return {"type", "url", "httpUrl", *filter(None, own), *["name"] * tool.has_name}


def managed(tool: McpDialect, entry: ServerEntry) -> ServerEntry:
    """Tools that save their own settings add empty keys."""
    return {key: entry[key] for key in sorted(managed_keys(tool)) if _is_set(entry.get(key))}


def fingerprint(tool: McpDialect, entry: ServerEntry) -> str:
    return digest(json.dumps(managed(tool, entry), sort_keys=True, default=str, skipkeys=True))


def own_keys(tool: McpDialect, entry: ServerEntry) -> list[str]:
    """What the user has set beside the managed keys."""
    neutral, ours = (*_SWITCHED_ON, *tool.defaults.items()), managed_keys(tool)
    return [
        str(key) for key, value in entry.items() if key not in ours and _is_set(value) and (key, value) not in neutral
    ]


def _by_name(tool: McpDialect, server: Server) -> tuple[Server, ServerEntry]:
    """Take out the references that this tool has keys for, and return those keys too."""
    env, headers, keys = dict(server.env), dict(server.headers), dict[str, Any]()
    for key, value in server.env.items():
        if value == f"${{{key}}}" and (tool.passed or tool.inherits):
            del env[key]
            if tool.passed:
                keys.setdefault(tool.passed, []).append(key)
    for key, value in server.headers.items():
        token = re.fullmatch(f"Bearer {REFERENCE.pattern}", value)
        if tool.bearer and token and key.lower() == "authorization":
            keys[tool.bearer] = token[1]
            del headers[key]
        elif tool.header_variables and (whole := REFERENCE.fullmatch(value)):
            keys.setdefault(tool.header_variables, {})[key] = whole[1]
            del headers[key]
    # Goose expands only the variables that are listed.
    if tool.passed and (names := sorted(set(REFERENCE.findall(" ".join(headers.values()))))):
        keys[tool.passed] = names
    return replace(server, env=env, headers=headers), keys


def render(tool: McpDialect, name: str, server: Server) -> ServerEntry:
    """Raises Problem if the tool would not get what the registry means."""
    server, by_name = _by_name(tool, server)
    for field, values in server.fields.items():
        if field not in tool.expands and any(map(REFERENCE.search, values)):
            but = ", except as NAME=${NAME}" * bool(field == "env" and (tool.passed or tool.inherits))
            raise Problem(f"it cannot read a variable in {_PLACES[field]}{but}", "")
        if field in tool.expands_bare and any(map(_BARE.search, values)):
            raise Problem(f"it would take the `$` in {_PLACES[field]} for a variable; write one as ${{NAME}}", "")
    server = server.respelled(lambda value: REFERENCE.sub(lambda found: tool.reference % found[1], value))
    entry: ServerEntry = {"name": name} if tool.has_name else {}
    if kind := (tool.remote_type if server.url else tool.local_type):
        entry["type"] = kind
    if server.url:
        entry[tool.url] = server.url
    elif tool.args:
        entry |= {tool.command: server.command, tool.args: [*server.args]}
    else:
        entry[tool.command] = [server.command, *server.args]
    if server.env:
        entry[tool.env] = server.env
    if server.headers:
        outer, *inner = tool.headers
        entry[outer] = {inner[0]: server.headers} if inner else server.headers
    return entry | by_name


def read(tool: McpDialect, entry: ServerEntry) -> Server:
    """Just as it is spelled. Raises Problem if it is not a stdio or streamable HTTP server."""
    # Qwen's plain `url` is the older transport.
    if "sse" in (entry.get("type"), entry.get("transport")) or (tool.url == "httpUrl" and "url" in entry):
        raise Problem("it uses SSE, which not every tool has", "")
    try:
        command, headers = entry.get(tool.command) or "", entry
        command, args = (command[0], command[1:]) if isinstance(command, list) else (command, entry.get("args") or [])
        for key in tool.headers:
            headers = headers.get(key) or {}
        url = entry.get(tool.url) or entry.get("httpUrl") or entry.get("url") or ""
        passed = () if url else entry.get(tool.passed or "") or ()
        env = (entry.get(tool.env) or {}) | {key: f"${{{key}}}" for key in passed}
        headers = headers | {
            key: f"${{{each}}}" for key, each in (entry.get(tool.header_variables or "") or {}).items()
        }
        if token := entry.get(tool.bearer or ""):
            headers["Authorization"] = f"Bearer ${{{token}}}"
        return msgspec.convert({"command": command, "args": args, "env": env, "url": url, "headers": headers}, Server)
    except (AttributeError, TypeError, msgspec.ValidationError):
        raise Problem("its shape is not one that syncmill knows", "") from None


def is_switched_off(entry: ServerEntry) -> bool:
    return any(entry.get(key, on) is not on for key, on in _SWITCHED_ON)


def portable(tool: McpDialect, entry: ServerEntry) -> Server:
    """In the registry's spelling. Raises Problem if other tools could not run it as this one does."""
    server = read(tool, entry)
    if is_switched_off(entry):
        raise Problem("it is switched off", "")
    # With no type, some tools try both transports.
    if "type" not in entry and re.search(r"/sse/?(?:\?|$)", server.url):
        raise Problem("it uses SSE, which not every tool has", "")
    for key in ("cwd", "envFile"):
        if entry.get(key):
            raise Problem(f"it depends on its `{key}`", "")
    if tool.reference.startswith("${env") and any(REFERENCE.search(" ".join(each)) for each in server.fields.values()):
        raise Problem("it has a placeholder that only this tool knows", "")
    bare = server.respelled(lambda value: _BARE.sub(r"${\1}", value))
    names = [name for field in tool.expands_bare for name in (field, *["args"] * (field == "command"))]
    return checked(replace(server, **{name: getattr(bare, name) for name in names}))


def is_same(tool: McpDialect, entry: ServerEntry, server: Server) -> bool:
    if "env:" not in tool.reference and "{env:" in str(entry):  # another tool's spelling, in a file that they share
        return False
    try:
        return checked(read(tool, entry)) == server or portable(tool, entry) == server
    except Problem:
        return False
