"""The registry. It holds secrets, so it is a private file and not a record in the database."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from syncmill.sync.disk import Disk
from syncmill.sync.mcp import takeover
from syncmill.sync.mcp.private_file import PrivateFile
from syncmill.sync.mcp.server import Server, checked, free_name, is_name
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem, nearest


class Origin(Struct, frozen=True):
    """An entry of the user's from which a server was imported."""

    name: str
    """Its name in that tool."""
    server: Server
    """What it said at the last import."""


class Handling(Struct, frozen=True, omit_defaults=True):
    """What this machine alone knows of a server."""

    is_private: bool = False
    """It neither goes into the shared folder nor follows it."""
    origins: dict[str, Origin] | None = None
    """By target. None if the registry dates from before origins were kept."""
    kept: tuple[str, ...] = ()
    """The targets in which the user keeps what they have under this name."""

    folder: str = ""
    """The shared folder in which it was last seen."""
    declared: Server | None = None
    """What its file there said."""
    secrets: dict[str, str] = {}
    """What fills the slots of that file."""
    is_news: bool = False
    """It came from the folder, and the user has not been told yet."""
    is_withdrawn: bool = False
    """Its file has gone. The secrets wait, since the file may only be on another branch."""
    set_aside: Server | None = None
    """This machine's own version, for which the user took the shared one."""


class _Stored(Server, frozen=True):
    here: Handling = Handling()


class Registry:
    """The registered servers by name. Until its file exists, it starts from those of agent-sync."""

    def __init__(self, disk: Disk) -> None:
        self._file = PrivateFile(disk, "mcp.json")
        self.servers: dict[str, Server] = {}
        self.withdrawn: dict[str, Server] = {}
        """The servers that have left the shared folder."""
        self._handling: dict[str, Handling] = {}
        self.notices: list[str] = []
        stored = self._file.load(dict[str, _Stored])
        if stored is None:
            self._take_over(disk)
            return
        try:
            for name, entry in stored.items():
                self._load(name, entry)
        except Problem as problem:
            raise self._file.damaged(problem) from None

    def _load(self, name: str, entry: _Stored) -> None:
        fields = asdict(entry)
        self._handling[name] = fields.pop("here")
        if entry.here.is_withdrawn:
            self.withdrawn[name] = Server(**fields)
        else:
            self.add(name, Server(**fields))

    @property
    def is_stored(self) -> bool:
        return self._file.exists

    def handling(self, name: str) -> Handling:
        return self._handling.get(name, Handling())

    def note(self, name: str, **changes: Any) -> None:
        """Change some of what this machine knows of a server."""
        self._handling[name] = replace(self.handling(name), **changes)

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
        if self.withdrawn.pop(name, None):
            self.note(name, is_withdrawn=False)

    def named(self, name: str) -> Server:
        """Return a server. Raises Problem if none has this name."""
        if name not in self.servers:
            near = nearest(name, self.servers)
            hint = f"Did you mean `{near}`?" if near else "None is; `syncmill sync mcp add` registers one."
            raise Problem(f"no server named {name!r} is registered", hint)
        return self.servers[name]

    def remove(self, name: str) -> None:
        """Unregister a server, and forget its secrets."""
        if not self.withdrawn.pop(name, None):
            self.named(name)
            del self.servers[name]
        self._handling.pop(name, None)

    def withdraw(self, name: str) -> None:
        """Unregister a server that has left the shared folder."""
        self.withdrawn[name] = self.servers.pop(name)
        self.note(name, is_withdrawn=True, is_news=False, declared=None)

    def save(self, writer: SyncWriter) -> None:
        """Write the file if it has changed. None is made for a registry that has never had anything."""
        every = self.servers | self.withdrawn
        stored = {name: _Stored(**asdict(server), here=self.handling(name)) for name, server in every.items()}
        if self._file.exists or stored or self.notices:
            self._file.save(writer, stored)
