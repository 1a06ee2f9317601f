"""The registry. It holds secrets, so it is a private file and not a record in the database."""

import os

import msgspec

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.mcp import takeover
from syncmill.sync.mcp.server import Server, checked, free_name, is_name
from syncmill.sync.writer import SyncWriter
from syncmill.system.places import state_directory
from syncmill.system.problem import Problem, nearest


class Registry:
    """The registered servers by name. Until its file exists, it starts from those of agent-sync."""

    def __init__(self, disk: Disk) -> None:
        self.path = os.path.join(state_directory(), "sync", "mcp.json")
        self.servers: dict[str, Server] = {}
        self.notices: list[str] = []
        try:
            self._content = disk.read(self.path)
            if self._content is None:
                self._take_over(disk)
            else:
                found = msgspec.json.decode(decode(self._content).removeprefix("\ufeff"), type=dict[str, Server])
                for name, server in found.items():
                    self.add(name, server)
        except (Unreadable, msgspec.DecodeError, Problem) as error:
            raise Problem(f"{self.path} is damaged: {error}", "Mend it, or restore it from a backup.") from None

    def _take_over(self, disk: Disk) -> None:
        for name, path in takeover.registered(disk).items():
            try:
                given = free_name(name, self.servers)
                self.add(given, takeover.read_spec(disk, path))
                renamed = "" if given == name else f", as {given}"
                self.notices.append(f"{name} is taken over from agent-sync{renamed}")
            except Problem as problem:
                self.notices.append(f"{disk.short(path)} is not taken over: {problem.cause}")

    def add(self, name: str, server: Server) -> None:
        """Register a server, or replace the one of that name. Raises Problem if either is not valid."""
        suggestion = free_name(name, self.servers.keys() - {name})
        if not is_name(name):
            raise Problem(
                f"not every tool takes a server named {name!r}",
                f"Use up to 64 letters, digits, `-` and `_`, as in `{suggestion}`.",
            )
        if suggestion != name:
            raise Problem(f"{name} differs from a registered name only in case", f"Use that one, or `{suggestion}`.")
        self.servers[name] = checked(server)

    def remove(self, name: str) -> None:
        if self.servers.pop(name, None) is None:
            near = nearest(name, self.servers)
            hint = f"Did you mean `{near}`?" if near else "None is; `syncmill sync mcp add` registers one."
            raise Problem(f"no server named {name!r} is registered", hint)

    def save(self, writer: SyncWriter) -> None:
        """Write the file if it has changed. None is made for a registry that has never had anything."""
        content = msgspec.json.format(msgspec.json.encode(self.servers)) + b"\n"
        if content != self._content and (self._content or self.servers or self.notices):
            writer.replace(self.path, self._content, content, mode=0o600)
            self._content = content
