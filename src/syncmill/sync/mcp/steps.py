"""The lines of a report about servers."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from syncmill.sync.disk import Disk
from syncmill.sync.mcp.server import Server

Action = Literal["ok", "add", "update", "remove", "kept", "held", "snippet", "unread", "notice", "problem"]

VERB = "syncmill sync mcp"
SHARED = "shared"
"""Stands in a step for a target, when the step is about the shared folder."""


class McpStep(Struct, frozen=True):
    """One line of a report: what happens to a server in a tool's file, or to the whole file."""

    action: Action
    target: str
    path: str
    server: str = ""
    detail: str = ""
    versions: dict[str, str] = {}
    """If there is a disagreement about the server, what each side has, with its secrets masked."""

    @property
    def is_change(self) -> bool:
        return self.action in ("add", "update", "remove")

    def about(self, disk: Disk) -> str:
        """Describe the step's file, server and detail, as far as it has them."""
        return ": ".join(filter(None, (disk.short(self.path), self.server, self.detail)))


def side_by_side(servers: Mapping[str, Server | None]) -> dict[str, str]:
    """Describe each side's version of a server. None stands for one that cannot be read."""
    versions: dict[str, str] = {}
    for side, server in servers.items():
        line = server.connection.summary if server else "an entry that cannot be shown"
        versions[side] = f"{line} (what is masked differs)" if line in versions.values() else line
    return versions


class HeldBack(Exception):
    """A tool does not get a server, since it could not have it safely. The text says why, and the cure."""
