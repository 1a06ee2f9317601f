"""Translating a server into a tool's entry, and back."""

import json
import re
import shlex
from typing import Any

import msgspec
from msgspec.structs import replace

from syncmill.sync.mcp.server import REFERENCE, VARIABLE, Server, checked
from syncmill.sync.mcp.server_file import ServerEntry
from syncmill.sync.records import digest
from syncmill.sync.targets.description import McpDialect
from syncmill.system.problem import Problem

_BARE = re.compile(rf"\$({VARIABLE})")
_FIELD_WORDS = {"command": "the command", "env": "a variable's value", "url": "the URL", "headers": "this header"}
# What other tools cannot be told, each with the value that needs no telling.
_OF_ONE_TOOL = {"cwd": "", "envFile": "", "api_key_header": "Authorization", "api_key_format": "Bearer {token}"}
_SWITCHED_ON = (("enabled", True), ("disabled", False))


def _is_set(value: Any) -> bool:
    return value not in (None, "", [], {})


def _reference(variable: object) -> str:
    """How the registry names a variable."""
    return f"${{{variable}}}"


def managed_keys(dialect: McpDialect) -> set[str]:
    """The keys that say how to reach a server. Any other is the user's."""
    keys = {dialect.type_key, "url", "httpUrl", dialect.command, dialect.env, dialect.url, dialect.headers[0]}
    optional = (dialect.args, dialect.passed, dialect.bearer, dialect.header_variables, dialect.inner_table)
    keys.update(key for key in optional if key)
    if dialect.has_name:
        keys.add("name")
    return keys


def managed(dialect: McpDialect, entry: ServerEntry) -> ServerEntry:
    """The managed part of an entry, less the empty keys that tools add when they save their own settings."""
    return {key: entry[key] for key in sorted(managed_keys(dialect)) if _is_set(entry.get(key))}


def fingerprint(dialect: McpDialect, entry: ServerEntry) -> str:
    """A digest of the managed part of an entry."""
    return digest(json.dumps(managed(dialect, entry), sort_keys=True, default=str, skipkeys=True))


def own_keys(dialect: McpDialect, entry: ServerEntry) -> list[str]:
    """What the user has set beside the managed keys."""
    ours = managed_keys(dialect)
    neutral = (*_SWITCHED_ON, *dialect.defaults.items())
    keys = []
    for key, value in entry.items():
        if key not in ours and _is_set(value) and (key, value) not in neutral:
            keys.append(str(key))
    return keys


def is_switched_off(entry: ServerEntry) -> bool:
    return any(entry.get(key, on) is not on for key, on in _SWITCHED_ON)


def render(dialect: McpDialect, name: str, server: Server) -> ServerEntry:
    """Write a server's connection as a tool's entry. Raises Problem if the tool would misread it."""
    server, variable_keys = _move_references_to_keys(dialect, server)
    _check_references(dialect, server)
    _check_is_plain_text(dialect, server)
    server = server.respelled(lambda value: REFERENCE.sub(lambda found: dialect.reference % found[1], value))

    entry: ServerEntry = {}
    if dialect.has_name:
        entry["name"] = name
    kind = dialect.remote_type if server.url else dialect.local_type
    if kind:
        entry[dialect.type_key] = kind
    if server.url:
        entry[dialect.url] = server.url
    elif dialect.args:
        entry[dialect.command] = shlex.quote(server.command) if dialect.splits_command else server.command
        entry[dialect.args] = list(server.args)
    else:
        entry[dialect.command] = [server.command, *server.args]
    if server.env:
        entry[dialect.env] = server.env
    if server.headers:
        outer, *inner = dialect.headers
        entry[outer] = {inner[0]: server.headers} if inner else server.headers
    return entry | variable_keys


def _move_references_to_keys(dialect: McpDialect, server: Server) -> tuple[Server, ServerEntry]:
    """Take out of a server the references that this tool has keys for, and return those keys too."""
    keys: ServerEntry = {}
    env = {}
    for name, value in server.env.items():
        is_handed_on = value == _reference(name)
        if is_handed_on and dialect.passed:
            keys.setdefault(dialect.passed, []).append(name)
        elif not (is_handed_on and dialect.inherits):
            env[name] = value
    headers = {}
    for name, value in server.headers.items():
        token = re.fullmatch(f"Bearer {REFERENCE.pattern}", value)
        whole = REFERENCE.fullmatch(value)
        if dialect.bearer and token and name.lower() == "authorization":
            keys[dialect.bearer] = token[1]
        elif dialect.header_variables and whole:
            keys.setdefault(dialect.header_variables, {})[name] = whole[1]
        else:
            headers[name] = value
    # Goose expands only the variables that are listed.
    in_headers = sorted(set(REFERENCE.findall(" ".join(headers.values()))))
    if dialect.passed and in_headers:
        keys[dialect.passed] = in_headers
    return replace(server, env=env, headers=headers), keys


def _check_references(dialect: McpDialect, server: Server) -> None:
    """Raise Problem if the tool would miss a variable, or see one where there is none."""
    for field, values in server.fields.items():
        where = _FIELD_WORDS[field]
        if field not in dialect.expands and any(REFERENCE.search(value) for value in values):
            can_hand_on = field == "env" and (dialect.passed or dialect.inherits)
            exception = ", except as NAME=${NAME}" if can_hand_on else ""
            raise Problem(f"it cannot read a variable in {where}{exception}", "")
        if field in dialect.expands_bare and any(_BARE.search(value) for value in values):
            raise Problem(f"it would take the `$` in {where} for a variable; write one as ${{NAME}}", "")


def _check_is_plain_text(dialect: McpDialect, server: Server) -> None:
    """Raise Problem if the tool would run or unescape a part of a value, which other tools take as it is."""
    for field, pattern in dialect.evaluates.items():
        for value in server.fields[field]:
            if found := re.search(pattern, REFERENCE.sub("NAME", value)):
                raise Problem(f"it does not take the `{found[0]}` in {_FIELD_WORDS[field]} as plain text", "")


def _flattened(dialect: McpDialect, entry: ServerEntry) -> ServerEntry:
    """An entry with the keys of its inner table beside its own."""
    inner = _optional(entry, dialect.inner_table)
    return entry | inner if isinstance(inner, dict) else entry


def read(dialect: McpDialect, entry: ServerEntry) -> Server:
    """Read an entry just as it is spelled. Raises Problem if it is not a stdio or streamable HTTP server."""
    entry = _flattened(dialect, entry)
    # Qwen's plain `url` is the older transport.
    if "sse" in (entry.get("type"), entry.get("transport")) or (dialect.url == "httpUrl" and "url" in entry):
        raise Problem("it uses SSE, which not every tool has", "")
    try:
        command = entry.get(dialect.command) or ""
        args = entry.get("args") or []
        if dialect.splits_command and command:
            words = shlex.split(command) if isinstance(command, str) else command
            command = [*words, *args]
        if isinstance(command, list):
            command, *args = command
        url = entry.get(dialect.url) or entry.get("httpUrl") or entry.get("url") or ""
        passed = () if url else _optional(entry, dialect.passed) or ()
        env = (entry.get(dialect.env) or {}) | {name: _reference(name) for name in passed}
        headers = _read_headers(dialect, entry)
        return msgspec.convert({"command": command, "args": args, "env": env, "url": url, "headers": headers}, Server)
    except (AttributeError, TypeError, ValueError, msgspec.ValidationError):
        raise Problem("its shape is not one that syncmill knows", "") from None


def _optional(entry: ServerEntry, key: str | None) -> Any:
    """The value of a key that only some tools have."""
    return entry.get(key) if key else None


def _read_headers(dialect: McpDialect, entry: ServerEntry) -> ServerEntry:
    """An entry's headers, with those that it takes from variables."""
    literal = entry
    for key in dialect.headers:
        literal = literal.get(key) or {}
    variables = _optional(entry, dialect.header_variables) or {}
    headers = literal | {name: _reference(variable) for name, variable in variables.items()}
    token = _optional(entry, dialect.bearer)
    if token:
        headers["Authorization"] = f"Bearer {_reference(token)}"
    return headers


def portable(dialect: McpDialect, entry: ServerEntry) -> Server:
    """Read an entry into the registry's spelling. Raises Problem if other tools could not run it as this one does."""
    server = read(dialect, entry)
    entry = _flattened(dialect, entry)
    if is_switched_off(entry):
        raise Problem("it is switched off", "")
    # With no type, some tools try both transports.
    if dialect.type_key not in entry and re.search(r"/sse/?(?:\?|$)", server.url):
        raise Problem("it uses SSE, which not every tool has", "")
    for key, usual in _OF_ONE_TOOL.items():
        if entry.get(key) and entry[key] != usual:
            raise Problem(f"it depends on its `{key}`", "")
    # Where a variable is `${env:NAME}`, a plain `${name}` is something else.
    if dialect.reference.startswith("${env") and any(REFERENCE.search(value) for value in server.values):
        raise Problem("it has a placeholder that only this tool knows", "")
    braced = server.respelled(lambda value: _BARE.sub(r"${\1}", value))
    fields = list(dialect.expands_bare)
    if "command" in fields:
        fields.append("args")
    server = replace(server, **{field: getattr(braced, field) for field in fields})
    _check_is_plain_text(dialect, server)
    return checked(server)


def is_same(dialect: McpDialect, entry: ServerEntry, server: Server) -> bool:
    """Whether an entry leads the tool to this very server."""
    if "env:" not in dialect.reference and "{env:" in str(entry):  # another tool's spelling, in a file that they share
        return False
    try:
        return checked(read(dialect, entry)) == server.connection or portable(dialect, entry) == server.connection
    except Problem:
        return False
