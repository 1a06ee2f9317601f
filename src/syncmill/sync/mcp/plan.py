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
    action: Action
    target: str
    path: str
    server: str = ""
    detail: str = ""

    @property
    def is_change(self) -> bool:
        return self.action in ("add", "update", "remove")


class Held(Struct, frozen=True, omit_defaults=True):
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


class Pushed(Struct):
    files: dict[str, Held] = field(default_factory=dict)
    taken_over: set[str] = field(default_factory=set)
    """The files in which agent-sync's entries have been looked for."""


def open_document(location: McpLocation, path: str, content: bytes | None) -> ServerFile:
    text = location.dialect.preamble if content is None else decode(content)
    return ServerFile(path, text, location.dialect.section, is_list=location.dialect.is_list)


class FilePlan:
    """Raises Unreadable."""

    def __init__(
        self, location: McpLocation, path: str, servers: Mapping[str, Server], pushed: Pushed, *, take_over: bool
    ) -> None:
        disk = Disk()
        self._location, self._tool, self.path = location, location.dialect, path
        self.old = disk.read(path)
        self._document = document = open_document(location, path, self.old)
        self.steps: list[McpStep] = []
        self.has_secret = False
        held = pushed.files.get(path) or Held(
            location.name,
            original="" if self.old is None else digest(self.old),
            was_blank=document.is_blank,
            had_empty_section=document.has_section and not document.entries,
        )
        self._ours = dict(held.entries)
        if take_over and path not in pushed.taken_over:
            for name in written_entries(disk, location, path, document.entries):
                self._ours[name] = [fingerprint(location.dialect, document.entries[name])]
        before = dict(self._ours)
        self._elsewhere = self._entries_beside(disk) if servers else {}
        for name in [*sorted(self._ours.keys() - servers.keys()), *servers]:
            try:
                self._push(name, servers[name]) if name in servers else self._withdraw(name)
            except (Problem, Unreadable) as error:
                self._say("problem", name, str(error))
        self.new = self._finish(held) if any(step.is_change for step in self.steps) else self.old
        self.held = replace(held, entries=self._ours)
        both = {name: [*before.get(name, ()), *self._ours.get(name, ())] for name in before | self._ours}
        self.held_meanwhile = replace(held, entries=both)

    def _entries_beside(self, disk: Disk) -> dict[str, ServerEntry]:
        """Those in the other files that the tool loads."""
        found: dict[str, ServerEntry] = {}
        for path in (path for path in self._location.paths if path != self.path):
            try:
                found |= open_document(self._location, path, disk.read(path)).entries
            except Unreadable as error:
                raise Unreadable(f"{disk.short(path)} is loaded with it, and {error}") from None
        return found

    def _say(self, action: Action, name: str, detail: str = "") -> None:
        self.steps.append(McpStep(action, self._location.name, self.path, name, detail))

    def _is_as_written(self, name: str, entry: ServerEntry) -> bool:
        return fingerprint(self._tool, entry) in self._ours.get(name, ())

    def _withdraw(self, name: str) -> None:
        entry = self._document.entries.get(name)
        if entry is not None and (own_keys(self._tool, entry) or not self._is_as_written(name, entry)):
            self._say("kept", name, "you changed it, so it stays and is yours now")
        elif entry is not None:
            self._document.remove(name)
            self._say("remove", name)
        del self._ours[name]

    def _push(self, name: str, server: Server) -> None:
        entries = self._elsewhere | self._document.entries
        is_ours = name in self._ours and name in self._document.entries
        theirs = {} if is_ours else {key: each for key, each in entries.items() if key == name or key not in self._ours}
        if twin := next((key for key, each in theirs.items() if is_same(self._tool, each, server)), None):
            is_off = is_switched_off(theirs[twin])
            detail = "yours" + f", as {twin}" * (twin != name) + ", and switched off" * is_off
            self._say("kept" if is_off else "ok", name, detail)
            return
        if any(key.lower() == name.lower() for key in theirs):
            raise Problem("you have a different server of that name here; delete or rename it to get this one", "")
        wanted = render(self._tool, name, server)
        mark = fingerprint(self._tool, wanted)
        if not is_ours:
            self._document.add(name, wanted | self._tool.defaults)
            self._say("add", name, server.summary)
        elif fingerprint(self._tool, entries[name]) == mark:
            self._say("ok", name)
        elif self._is_as_written(name, entries[name]):
            changes = dict.fromkeys(managed(self._tool, entries[name])) | wanted
            self._document.update(name, {k: value for k, value in changes.items() if entries[name].get(k) != value})
            self._say("update", name, server.summary)
        elif mark in self._ours[name]:
            self._say("kept", name, "you changed it")
            return
        else:
            raise Problem("you changed it here, so it is not updated; delete it to get the new one", "")
        self._ours[name] = [mark]
        self.has_secret |= server.has_secret

    def _finish(self, held: Held) -> bytes | None:
        if not held.had_empty_section:
            self._document.drop_empty_section(and_braces=held.was_blank)
        text = self._document.text
        return None if not held.original and text == self._tool.preamble else text.encode()
