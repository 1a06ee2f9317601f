"""Servers as text to paste into a tool's settings."""

from collections.abc import Mapping

from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.server import Server
from syncmill.sync.mcp.server_file import ServerEntry, ServerFile
from syncmill.sync.mcp.shapes import render
from syncmill.sync.mcp.steps import VERB, HeldBack
from syncmill.sync.mcp.switches import needs_rules, switches_for
from syncmill.system.problem import Problem


def snippet(location: McpLocation, servers: Mapping[str, Server]) -> tuple[str, list[str]]:
    """Write a tool's servers in its shape, secrets included. Also returns a line on each that it cannot take."""
    dialect = location.dialect
    file = ServerFile(dialect.files[0], "", dialect.section, is_list=dialect.is_list)
    refused = []
    for name, server in servers.items():
        try:
            if server.is_for(location.name):
                file.add(name, _entry(location, name, server))
        except (Problem, HeldBack) as reason:
            refused.append(f"{name} is left out for {location.name}: {reason}")
    return file.text, refused


def _entry(location: McpLocation, name: str, server: Server) -> ServerEntry:
    dialect = location.dialect
    if server.slots:
        raise HeldBack(f"this machine lacks its {', '.join(server.slots)}; `{VERB} secret {name}` asks for it")
    if needs_rules(dialect, server):
        raise HeldBack(f"its tools are switched off in the permission settings, which `{VERB} sync` writes")
    return render(dialect, name, server) | dialect.defaults | switches_for(dialect, server)
