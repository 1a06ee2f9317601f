"""The lines of a report about servers."""

from typing import Literal

from msgspec import Struct

from syncmill.sync.disk import Disk

Action = Literal["ok", "add", "update", "remove", "kept", "held", "snippet", "notice", "problem"]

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

    @property
    def is_change(self) -> bool:
        return self.action in ("add", "update", "remove")

    def about(self, disk: Disk) -> str:
        """Describe the step's file, server and detail, as far as it has them."""
        return ": ".join(filter(None, (disk.short(self.path), self.server, self.detail)))


class HeldBack(Exception):
    """A tool does not get a server, since it could not have it safely. The text says why, and the cure."""
