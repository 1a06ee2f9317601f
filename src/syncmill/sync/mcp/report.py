"""What `status` and `doctor` say of MCP servers. Nothing is written."""

from collections.abc import Sequence
from typing import NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.disk import Disk
from syncmill.sync.mcp.locations import select_locations
from syncmill.sync.mcp.permissions import rules_path
from syncmill.sync.mcp.session import ServerSession
from syncmill.sync.mcp.steps import McpStep
from syncmill.system.problem import Problem


class ServerReport(NamedTuple):
    """How the tools' settings stand against the registry."""

    servers: int
    """How many are registered."""
    stale: list[McpStep]
    """What `mcp sync` would add, update or remove."""
    problems: list[str]
    """What would make `mcp sync` exit 1."""
    notices: list[str]
    disk: Disk | None = None
    """What did the reading, so that the stamp can watch every path. None if the registry could not be read."""
    in_use: bool = True
    """False while the only servers are those that a first `mcp` command would take over from agent-sync."""
    held: Sequence[McpStep] = ()
    """The servers that `mcp sync` leaves unwritten, each with its cure."""


def report_servers(database: Database, settings: SyncSettings) -> ServerReport:
    """Compare each tool's settings with the registry."""
    try:
        session = ServerSession(database, None, settings)
        steps = session.sync()
    except Problem as problem:
        return ServerReport(servers=0, stale=[], problems=[problem.cause], notices=[])
    disk = session.disk
    if session.registry.servers:
        _watch_files(disk, settings)
    return ServerReport(
        servers=len(session.registry.servers),
        stale=[step for step in steps if step.is_change],
        problems=[f"{step.target:10} {step.about(disk)}" for step in steps if step.action == "problem"],
        notices=[f"{step.target:10} {step.about(disk)}" for step in steps if step.action in ("notice", "unread")],
        held=[step for step in steps if step.action == "held"],
        disk=disk,
        in_use=session.registry.is_stored or bool(settings.shared),
    )


def _watch_files(disk: Disk, settings: SyncSettings) -> None:
    """Have the stamp watch every file from which a tool takes servers, or the permissions for them."""
    for location in select_locations(disk, settings):
        for path in location.loaded:
            disk.exists(path)
            if location.dialect.permissions:
                disk.exists(rules_path(location, path))
