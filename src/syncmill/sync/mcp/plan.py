"""What one settings file should become: the registry, the file and what we last wrote, compared entry by entry."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.server import Server
from syncmill.sync.mcp.server_file import ServerEntry, ServerFile
from syncmill.sync.mcp.shapes import fingerprint, is_same, is_switched_off, managed, own_keys, render
from syncmill.sync.mcp.takeover import written_entries
from syncmill.sync.records import digest
from syncmill.system.problem import Problem

Action = Literal["ok", "add", "update", "remove", "kept", "snippet", "notice", "problem"]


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


class OwnedEntries(Struct, frozen=True, omit_defaults=True):
    """Our entries in one file, and what it takes to remove them without a trace."""

    target: str
    entries: dict[str, list[str]] = {}
    """The fingerprint of each as we wrote it. During a write, the one before too."""
    original: str = ""
    """The digest of the file as we found it; empty if we made it."""
    was_blank: bool = False
    had_empty_section: bool = False
    mode: int | None = None
    """Its mode before we tightened it."""


class PushRecord(Struct):
    """The stored record of what we wrote into the tools' files."""

    files: dict[str, OwnedEntries] = field(default_factory=dict)
    taken_over: set[str] = field(default_factory=set)
    """The files in which agent-sync's entries have been looked for."""


def open_server_file(location: McpLocation, path: str, content: bytes | None) -> ServerFile:
    """Parse one of a tool's files, or start a new one if there is no content. Raises Unreadable."""
    dialect = location.dialect
    text = dialect.preamble if content is None else decode(content)
    return ServerFile(path, text, dialect.section, is_list=dialect.is_list)


class McpFilePlan:
    """Works out one file's new content, without writing. Raises Unreadable."""

    def __init__(
        self, location: McpLocation, path: str, servers: Mapping[str, Server], record: PushRecord, *, take_over: bool
    ) -> None:
        disk = Disk()
        self._location = location
        self._dialect = location.dialect
        self.path = path
        self.old = disk.read(path)
        self._file = open_server_file(location, path, self.old)
        self.steps: list[McpStep] = []
        self.has_secret = False

        owned = record.files.get(path) or self._as_first_found()
        self._ours = dict(owned.entries)
        if take_over and path not in record.taken_over:
            for name in written_entries(disk, location, path, self._file.entries):
                self._ours[name] = [fingerprint(self._dialect, self._file.entries[name])]
        before = dict(self._ours)
        self._elsewhere = self._entries_beside(disk) if servers else {}
        self._bring_in_line(servers)

        has_changes = any(step.is_change for step in self.steps)
        self.new = self._new_content(owned) if has_changes else self.old
        self.owned = replace(owned, entries=self._ours)
        """What to record after the write."""
        both = {name: before.get(name, []) + self._ours.get(name, []) for name in before | self._ours}
        self.owned_meanwhile = replace(owned, entries=both)
        """What to record during it, so that the old entries and the new are both known as ours."""

    def _as_first_found(self) -> OwnedEntries:
        """The record of a file in which we have nothing yet."""
        return OwnedEntries(
            self._location.name,
            original="" if self.old is None else digest(self.old),
            was_blank=self._file.is_blank,
            had_empty_section=self._file.has_section and not self._file.entries,
        )

    def _entries_beside(self, disk: Disk) -> dict[str, ServerEntry]:
        """Read the entries of the other files that the tool loads."""
        found: dict[str, ServerEntry] = {}
        for path in self._location.paths:
            if path == self.path:
                continue
            try:
                found |= open_server_file(self._location, path, disk.read(path)).entries
            except Unreadable as error:
                raise Unreadable(f"{disk.short(path)} is loaded with it, and {error}") from None
        return found

    def _bring_in_line(self, servers: Mapping[str, Server]) -> None:
        """Withdraw what is no longer registered, and then push what is. One server's failure stops no other."""
        unregistered = sorted(self._ours.keys() - servers.keys())
        for name in [*unregistered, *servers]:
            try:
                if name in servers:
                    self._push(name, servers[name])
                else:
                    self._withdraw(name)
            except (Problem, Unreadable) as error:
                self._say("problem", name, str(error))

    def _withdraw(self, name: str) -> None:
        """Remove an entry of ours. One that the user has changed becomes theirs instead."""
        entry = self._file.entries.get(name)
        if entry is not None:
            if own_keys(self._dialect, entry) or not self._is_as_written(name, entry):
                self._say("kept", name, "you changed it, so it stays and is yours now")
            else:
                self._file.remove(name)
                self._say("remove", name)
        del self._ours[name]

    def _push(self, name: str, server: Server) -> None:
        """Add or update one server. Raises Problem if an entry of the user's is in the way."""
        entry = self._file.entries.get(name) if name in self._ours else None
        if entry is None and self._defer_to_theirs(name, server):
            return
        wanted = render(self._dialect, name, server)
        wanted_print = fingerprint(self._dialect, wanted)
        if entry is None:
            self._file.add(name, wanted | self._dialect.defaults)
            self._say("add", name, server.summary)
        elif fingerprint(self._dialect, entry) == wanted_print:
            self._say("ok", name)
        elif self._is_as_written(name, entry):
            self._file.update(name, self._changes(entry, wanted))
            self._say("update", name, server.summary)
        elif wanted_print in self._ours[name]:  # the registry has nothing newer for it
            self._say("kept", name, "you changed it")
            return
        else:
            raise Problem("you changed it here, so it is not updated; delete it to get the new one", "")
        self._ours[name] = [wanted_print]
        self.has_secret |= server.has_secret

    def _defer_to_theirs(self, name: str, server: Server) -> bool:
        """Report the user's own entry for this server, under any name, and return whether there is one.

        Raises Problem if they have given the name to a different server.
        """
        entries = self._elsewhere | self._file.entries
        theirs = {key: entry for key, entry in entries.items() if key == name or key not in self._ours}
        twin = next((key for key, entry in theirs.items() if is_same(self._dialect, entry, server)), None)
        if twin:
            detail = "yours" if twin == name else f"yours, as {twin}"
            if is_switched_off(theirs[twin]):
                self._say("kept", name, f"{detail}, and switched off")
            else:
                self._say("ok", name, detail)
            return True
        if any(key.lower() == name.lower() for key in theirs):
            raise Problem("you have a different server of that name here; delete or rename it to get this one", "")
        return False

    def _changes(self, entry: ServerEntry, wanted: ServerEntry) -> ServerEntry:
        """The managed keys that differ, with None for each that is no longer wanted."""
        values = dict.fromkeys(managed(self._dialect, entry)) | wanted
        return {key: value for key, value in values.items() if entry.get(key) != value}

    def _is_as_written(self, name: str, entry: ServerEntry) -> bool:
        return fingerprint(self._dialect, entry) in self._ours.get(name, ())

    def _say(self, action: Action, name: str, detail: str = "") -> None:
        self.steps.append(McpStep(action, self._location.name, self.path, name, detail))

    def _new_content(self, owned: OwnedEntries) -> bytes | None:
        """The edited file, less what we made and no longer need. None means that the file goes too."""
        if not owned.had_empty_section:
            self._file.drop_empty_section(and_braces=owned.was_blank)
        was_made_by_us = not owned.original
        if was_made_by_us and self._file.text == self._dialect.preamble:
            return None
        return self._file.text.encode()
