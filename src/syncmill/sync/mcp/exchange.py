"""Servers that come in from the tools' own files, and that go out as text to paste."""

from collections.abc import Iterator, Mapping, Sequence

from syncmill.state.database import Database
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.plan import McpStep, PushRecord, open_server_file
from syncmill.sync.mcp.push import load_push_record
from syncmill.sync.mcp.registry import Registry
from syncmill.sync.mcp.server import Server, free_name, is_name
from syncmill.sync.mcp.server_file import ServerEntry, ServerFile
from syncmill.sync.mcp.shapes import own_keys, portable, render
from syncmill.system.problem import Problem

_GOOSE_BUILT_IN = ("builtin", "platform")


def import_servers(database: Database, locations: Sequence[McpLocation], registry: Registry) -> Iterator[McpStep]:
    """Register the servers that the user has set up in these tools.

    The entries themselves stay the user's. Of several under one name, the first tool's is taken.
    """
    record = load_push_record(database)
    for location in locations:
        if location.dialect.evidence == "snippet":
            continue
        for path in location.paths:
            yield from _import_file(location, path, record, registry)


def _import_file(location: McpLocation, path: str, record: PushRecord, registry: Registry) -> Iterator[McpStep]:
    try:
        entries = open_server_file(location, path, Disk().read(path)).entries
    except Unreadable as error:
        yield McpStep("problem", location.name, path, detail=f"it is not read: {error}")
        return
    ours = record.files[path].entries if path in record.files else {}
    # A name that has to be mapped must not take one that needs no mapping.
    for name in sorted(entries, key=lambda name: not is_name(name)):
        if name not in ours and entries[name].get("type") not in _GOOSE_BUILT_IN:
            yield from _import_entry(location, path, name, entries[name], registry)


def _import_entry(
    location: McpLocation, path: str, name: str, entry: ServerEntry, registry: Registry
) -> Iterator[McpStep]:
    try:
        server = portable(location.dialect, entry)
    except Problem as problem:
        yield McpStep("notice", location.name, path, name, f"not imported: {problem.cause}")
        return
    if server in registry.servers.values():
        return
    if name in registry.servers:
        detail = "not imported: a different server has that name in the registry"
        yield McpStep("notice", location.name, path, name, detail)
        return
    given = free_name(name, registry.servers)
    registry.add(given, server)
    detail = server.summary if given == name else f"{server.summary}, named {name!r} there"
    yield McpStep("add", location.name, path, given, detail)
    left_behind = own_keys(location.dialect, entry)
    if left_behind:
        yield McpStep("notice", location.name, path, given, f"other tools will not get its {', '.join(left_behind)}")


def snippet(location: McpLocation, servers: Mapping[str, Server]) -> tuple[str, list[str]]:
    """Write the servers in a tool's shape, secrets included. Also returns a line on each that the tool cannot take."""
    dialect = location.dialect
    file = ServerFile(dialect.files[0], "", dialect.section, is_list=dialect.is_list)
    refused = []
    for name, server in servers.items():
        try:
            file.add(name, render(dialect, name, server) | dialect.defaults)
        except Problem as problem:
            refused.append(f"{name} is left out for {location.name}: {problem.cause}")
    return file.text, refused
