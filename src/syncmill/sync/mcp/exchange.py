"""Servers that come in from the tools' own files, and that go out as text to paste."""

from collections.abc import Iterator, Mapping, Sequence

from syncmill.state.database import Database
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.plan import McpStep, open_document
from syncmill.sync.mcp.push import load_pushed
from syncmill.sync.mcp.registry import Registry
from syncmill.sync.mcp.server import Server, free_name, is_name
from syncmill.sync.mcp.server_file import ServerEntry, ServerFile
from syncmill.sync.mcp.shapes import own_keys, portable, render
from syncmill.system.problem import Problem

_GOOSE_BUILT_IN = ("builtin", "platform")


def import_servers(database: Database, locations: Sequence[McpLocation], registry: Registry) -> Iterator[McpStep]:
    """The entries themselves stay the user's. Of several under one name, the first tool's is taken."""
    disk, pushed = Disk(), load_pushed(database)
    files = [
        (location, path) for location in locations if location.dialect.evidence != "snippet" for path in location.paths
    ]
    for location, path in files:
        try:
            entries = open_document(location, path, disk.read(path)).entries
        except Unreadable as error:
            yield McpStep("problem", location.name, path, detail=f"it is not read: {error}")
            continue
        ours = pushed.files[path].entries if path in pushed.files else {}
        # A name that has to be mapped must not take one that needs no mapping.
        for name, entry in sorted(entries.items(), key=lambda item: not is_name(item[0])):
            if name not in ours and entry.get("type") not in _GOOSE_BUILT_IN:
                yield from _import_entry(location, path, name, entry, registry)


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
        yield McpStep(
            "notice", location.name, path, name, "not imported: a different server has that name in the registry"
        )
        return
    registry.add(given := free_name(name, registry.servers), server)
    yield McpStep("add", location.name, path, given, server.summary + f", named {name!r} there" * (given != name))
    if keys := own_keys(location.dialect, entry):
        yield McpStep("notice", location.name, path, given, f"other tools will not get its {', '.join(keys)}")


def snippet(location: McpLocation, servers: Mapping[str, Server]) -> tuple[str, list[str]]:
    """With its secrets, and a line on each server that the tool cannot take."""
    tool, refused = location.dialect, []
    document = ServerFile(tool.files[0], "", tool.section, is_list=tool.is_list)
    for name, server in servers.items():
        try:
            document.add(name, render(tool, name, server) | tool.defaults)
        except Problem as problem:
            refused.append(f"{name} is left out for {location.name}: {problem.cause}")
    return document.text, refused
