"""Which servers may be written into a file that git can take: those that its repository holds, with no secret."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.exposure import Exposure, Standing
from syncmill.sync.mcp.declaration import Declarer, looks_secret, names_home
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.plan import open_server_file
from syncmill.sync.mcp.record import PushRecord
from syncmill.sync.mcp.server import Server
from syncmill.sync.mcp.server_file import ServerEntry
from syncmill.sync.mcp.shapes import is_same
from syncmill.sync.mcp.shared import SharedServers


class Publishing:
    """Judges servers for one exposed file."""

    def __init__(
        self, standing: Standing, exposure: Exposure, shared: SharedServers, locations: Sequence[McpLocation],
        record: PushRecord,
    ) -> None:  # fmt: skip
        self._standing = standing
        self._exposure = exposure
        self._shared = shared
        self._entries = list(self._users_entries(locations, record))

    def _users_entries(
        self, locations: Sequence[McpLocation], record: PushRecord
    ) -> Iterator[tuple[McpLocation, ServerEntry]]:
        """Yield the entries in the repository's tracked settings that this machine did not write."""
        for location in locations:
            for path in filter(os.path.exists, location.loaded):
                standing = self._exposure.of(path)
                if not standing.is_tracked or standing.repository != self._standing.repository:
                    continue
                with suppress(Unreadable):
                    entries = open_server_file(location, path, Disk().read(path)).entries
                    yield from ((location, entries[name]) for name in entries if name not in record.entries_in(path))

    def is_declared(self, name: str) -> bool:
        """Whether the repository has this server's file of the shared folder."""
        if not self._shared.follows(name):
            return False
        standing = self._exposure.of(self._shared.path(name))
        return not standing.is_safe and standing.repository == self._standing.repository

    def is_in_settings(self, server: Server) -> bool:
        return any(is_same(location.dialect, entry, server) for location, entry in self._entries)

    def objection(self, name: str, server: Server) -> str:
        """Say why a server must stay out of the file, and the cure. Nothing, if it may go in."""
        is_declared = self.is_declared(name)
        declared = self._shared.declared[name] if is_declared else Declarer(Disk().home).declare(server)
        is_in_settings = self.is_in_settings(server)
        reason = self._standing.reason
        if looks_secret(server) or (declared.slots and not is_in_settings):
            cure = "write ${NAME} in its place, or have git ignore the file"
            if not is_declared:
                cure = "write ${NAME} in its place and share the server (`sync.shared`), or have git ignore the file"
            return f"{reason}, and this server may have a secret; {cure}"
        if is_in_settings:
            return ""
        if not is_declared:
            cure = "share it through a folder of that repository (`sync.shared`), or have git ignore the file"
            return f"{reason}, and this server is private to this machine; {cure}"
        if names_home(declared):
            cure = "use a command on the PATH, or have git ignore the file"
            return f"{reason}, and this server names this machine's home; {cure}"
        return ""
