"""What one settings file should become: the registry, the file and what we last wrote, compared entry by entry."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.mcp.displaced import Displaced
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.marks import mark_of, marks_in
from syncmill.sync.mcp.record import OwnedEntries, PushRecord
from syncmill.sync.mcp.server import Server
from syncmill.sync.mcp.server_file import ServerEntry, ServerFile
from syncmill.sync.mcp.shapes import fingerprint, is_same, is_switched_off, managed, own_keys, read, render
from syncmill.sync.mcp.steps import VERB, Action, McpStep, side_by_side
from syncmill.sync.mcp.switches import Switches, switch_changes, switches_for
from syncmill.sync.mcp.takeover import written_entries
from syncmill.sync.records import digest
from syncmill.system.problem import Problem

__all__ = ["Carried", "McpFilePlan", "McpStep", "Orders", "open_server_file"]

# They belong to the connection that they were written for.
_BOUND_KEYS = ("cwd", "envFile")


class Carried(NamedTuple):
    """An entry of ours on its way from a file that git can take to a channel, with whatever the user did to it."""

    entry: ServerEntry
    prints: list[str]
    switches: Switches


@dataclass(frozen=True, kw_only=True)
class Orders:
    """What one file is to hold. Any other entry of ours goes."""

    servers: Mapping[str, Server] = field(default_factory=dict)
    held: Mapping[str, str] = field(default_factory=dict)
    """Why some of them must not be written."""
    unpublished: Collection[str] = ()
    """Those that are held just because the repository does not have them. One that we once published may stay."""
    kept: Collection[str] = ()
    """The names under which the user keeps what they have."""
    imported: Mapping[str, str] = field(default_factory=dict)
    """For each server that was imported from this tool, its name here."""
    just: Collection[str] | None = None
    """If it is given, entries of other names stay as they are."""
    waiting: Collection[str] = ()
    """The servers that lack a secret. Their entries stay as they are."""
    take_over: bool = False
    """Look for what agent-sync wrote."""

    is_exposed: bool = False
    """Git can take the file."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """For each shared server, the folder of its marks."""
    left: Collection[str] = ()
    """The entries that other machines still use. They are no longer ours, but stay."""
    moving: Collection[str] = ()
    """The servers that go to a channel instead."""
    carried: Mapping[str, Carried] = field(default_factory=dict)
    """What has come out of the usual file, if this is the channel."""

    taking: str = ""
    """The server whose entry replaces the user's."""


def open_server_file(location: McpLocation, path: str, content: bytes | None) -> ServerFile:
    """Parse one of a tool's files, or start a new one if there is no content. Raises Unreadable."""
    dialect = location.dialect
    text = location.preamble(path) if content is None else decode(content)
    return ServerFile(path, text, dialect.section, is_list=dialect.is_list)


class McpFilePlan:
    """Works out one file's new content, without writing. Raises Unreadable."""

    def __init__(
        self, location: McpLocation, path: str, orders: Orders, record: PushRecord, displaced: dict[str, Displaced]
    ) -> None:
        disk = Disk()
        self._location = location
        self._dialect = location.dialect
        self._orders = orders
        self.path = path
        self.old = disk.read(path)
        self._file = open_server_file(location, path, self.old)
        self.steps: list[McpStep] = []
        self.has_secret = False
        self.displaced = dict(displaced)
        """The user's entries in whose place ours stand."""
        self.carried: dict[str, Carried] = {}
        """The entries that go on to a channel."""
        self.loses_edits = False
        """An entry that the user had changed is taken out."""
        self.disowned: set[str] = set()
        """The entries that stay, and are no longer ours."""

        owned = record.files.get(path) or self._as_first_found()
        self._ours = dict(owned.entries)
        self._switches = dict(owned.switches)
        self._published = set(owned.published)
        self._followed = set(owned.followed)
        if orders.take_over and path not in record.taken_over:
            for name in written_entries(disk, location, path, self._file.entries):
                self._ours[name] = [fingerprint(self._dialect, self._file.entries[name])]
        marks = {**owned.marks, **orders.marks}
        for name, folder in marks.items():
            self._recognise(name, marks_in(folder))
        before = dict(self._ours)
        self._elsewhere = self._entries_beside(disk, record) if orders.servers else {}
        self._bring_in_line()

        has_changes = any(step.is_change for step in self.steps)
        self.new = self._new_content(owned) if has_changes else self.old
        self.owned = replace(
            owned,
            entries=self._ours,
            switches={name: keys for name, keys in self._switches.items() if keys and name in self._ours},
            published=frozenset(self._published & self._ours.keys()),
            followed=frozenset(self._followed & self._ours.keys()),
            marks={name: mark for name, mark in marks.items() if name in self._ours and name not in self.displaced},
        )
        """What to record after the write."""
        self.marks = self._marks_to_leave(marks, before)
        """By its folder, the mark of each shared entry, or None for one that is no longer sync's."""
        both = {name: before.get(name, []) + self._ours.get(name, []) for name in before | self._ours}
        self.owned_meanwhile = replace(
            owned, entries=both, published=frozenset(self._published), followed=frozenset(self._followed)
        )
        """What to record during it, so that the old entries and the new are both known as ours."""

    def _as_first_found(self) -> OwnedEntries:
        """The record of a file in which we have nothing yet."""
        return OwnedEntries(
            self._location.name,
            original="" if self.old is None else digest(self.old),
            was_blank=self._file.is_blank,
            had_empty_section=self._file.has_section and not self._file.entries,
        )

    def _recognise(self, name: str, marks: list[str]) -> None:
        """Count an entry that another machine has written or updated as ours."""
        entry = self._file.entries.get(name)
        if entry is None or not marks:
            return
        if name not in self._ours:
            self._ours[name] = []
            self._followed.add(name)
            self._published.add(name)
        present = fingerprint(self._dialect, entry)
        keys = [key for key in (self._dialect.allow, self._dialect.deny) if key]
        switches = {key: entry[key] for key in keys if entry.get(key) not in (None, self._dialect.defaults.get(key))}
        if mark_of(present, switches) in marks:
            self._ours[name] = [present]
            self._switches[name] = switches

    def _marks_to_leave(self, folders: Mapping[str, str], were_ours: Collection[str]) -> dict[str, str | None]:
        marks: dict[str, str | None] = {}
        for name, folder in folders.items():
            entry = self._file.entries.get(name)
            if name in self._ours:
                if entry and self._is_as_written(name, entry) and name not in self.displaced:
                    marks[folder] = mark_of(fingerprint(self._dialect, entry), self._switches.get(name, {}))
            elif name in were_ours and name not in self._orders.left:
                marks[folder] = None
        return marks

    def _entries_beside(self, disk: Disk, record: PushRecord) -> dict[str, ServerEntry]:
        """Read the user's entries in the other files that the tool loads."""
        found: dict[str, ServerEntry] = {}
        for path in self._location.loaded:
            if path == self.path:
                continue
            try:
                entries = open_server_file(self._location, path, disk.read(path)).entries
            except Unreadable as error:
                raise Unreadable(f"{disk.short(path)} is loaded with it, and {error}") from None
            ours = {*record.entries_in(path), *self._orders.carried}
            found |= {name: entry for name, entry in entries.items() if name not in ours}
        return found

    def _bring_in_line(self) -> None:
        """Withdraw what is no longer wanted, and then push what is. One server's failure stops no other."""
        orders = self._orders
        for name in orders.left:
            if name in self._ours:
                self._disown(name)
        unwanted = sorted(self._ours.keys() - orders.servers.keys())
        for name in [*unwanted, *orders.servers]:
            if name in orders.waiting or (orders.just is not None and name not in orders.just):
                continue
            try:
                if name in orders.held:
                    self._hold(name, orders.servers[name])
                elif name in orders.servers:
                    self._push(name, orders.servers[name])
                else:
                    self._withdraw(name)
            except (Problem, Unreadable) as error:
                if name in orders.kept:
                    self._say("kept", name, "as you chose")
                else:
                    versions = self._versions(name)
                    self.steps.append(McpStep("problem", self._location.name, self.path, name, str(error), versions))

    def _versions(self, name: str) -> dict[str, str]:
        """Set the user's version of a server beside the registry's, if there are both."""
        server = self._orders.servers.get(name)
        entries = self._elsewhere | self._file.entries
        names = (name.lower(), self._orders.imported.get(name, name).lower())
        entry = next((entry for key, entry in entries.items() if key.lower() in names), None)
        if server is None or entry is None or self._is_as_written(name, entry):
            return {}
        try:
            theirs = read(self._dialect, entry)
        except Problem:
            theirs = None
        return side_by_side({self._location.name: theirs, "registry": server})

    def _disown(self, name: str) -> None:
        del self._ours[name]
        self.displaced.pop(name, None)
        self.disowned.add(name)

    def _withdraw(self, name: str) -> None:
        """Remove an entry of ours. One that the user has changed becomes theirs instead, unless it must leave."""
        entry = self._file.entries.get(name)
        if entry is None:
            del self._ours[name]
            self.displaced.pop(name, None)
            return
        is_as_written = self._is_as_written(name, entry)
        written = self._switches.get(name, {})
        is_untouched = is_as_written and all(entry[key] == written.get(key) for key in own_keys(self._dialect, entry))
        is_leak = self._orders.is_exposed and name not in self._published
        has_secret = self._has_secret(entry)
        must_leave = (
            name in self._orders.moving
            or (is_leak and has_secret and (is_as_written or name in self._orders.held))
            or (name in self._orders.held and is_as_written and name not in self._orders.kept)
        )

        if name in self.displaced and is_as_written:
            self._put_back(name, entry, self.displaced.pop(name))
        elif is_untouched or must_leave:
            self._file.remove(name)
            self._say("remove", name)
            self.loses_edits |= not is_untouched
            if name in self._orders.moving:
                self.carried[name] = Carried(entry, self._ours[name], written)
        else:
            self._say("kept", name, "you changed it, so it stays and is yours now")
            self._disown(name)
            return
        del self._ours[name]
        if is_leak and (has_secret or name in self._orders.moving or name in self._orders.held):
            advice = ": if it was ever committed, rotate its token" if has_secret else ""
            self._say("notice", name, f"git can take this file, and its history may still hold the entry{advice}")

    def _has_secret(self, entry: ServerEntry) -> bool:
        try:
            return read(self._dialect, entry).has_secret
        except Problem:
            return True

    def _hold(self, name: str, server: Server) -> None:
        """Keep a server out of the file, and say why, unless the user has it already."""
        if name in self._ours:
            entry = self._file.entries.get(name)
            is_published = name in self._published and name in self._orders.unpublished
            if is_published and entry and is_same(self._dialect, entry, server):
                self._say("ok", name)
                return
            self._withdraw(name)
        if self._report_twin(name, server):
            return
        if name in self._orders.kept:
            self._say("kept", name, "as you chose")
        else:
            self._say("held", name, self._orders.held[name])

    def _push(self, name: str, server: Server) -> None:
        """Add or update one server. Raises Problem if an entry of the user's is in the way."""
        entry = self._entry_of_ours(name)
        if entry is None and self._report_twin(name, server):
            return
        if entry is None and name != self._orders.taking:
            self._require_free_name(name)
        wanted = self._rendered(name, server)
        wanted_print = fingerprint(self._dialect, wanted)
        switches = switches_for(self._dialect, server)
        if entry is None and name in self._file.entries:
            self._take(name, wanted, switches)
        elif entry is None:
            self._require_free_name(name)
            self._file.add(name, wanted | self._dialect.defaults | switches)
            self._followed.discard(name)
            self.displaced.pop(name, None)
            self._say("add", name, server.summary)
        elif fingerprint(self._dialect, entry) == wanted_print or self._is_as_written(name, entry):
            self._update(name, entry, wanted, switches, server.summary)
        elif name == self._orders.taking:
            self._take(name, wanted, switches)
        elif wanted_print in self._ours[name] or not self._ours[name] or name in self._orders.kept:
            # The connection stays the user's, but a tool that is switched off is so here too.
            self._update(
                name, entry, managed(self._dialect, entry), switches, "its switched-off tools", "you changed it"
            )
            self._switches[name] = switches
            return
        else:
            raise Problem(f"you changed it here, so it is not updated; {self._cures(name)}", "")
        self._ours[name] = [wanted_print]
        self._switches[name] = switches
        if self._orders.is_exposed:
            self._published.add(name)
        else:
            self._published.discard(name)
        self.has_secret |= server.has_secret

    def _rendered(self, name: str, server: Server) -> ServerEntry:
        try:
            return render(self._dialect, name, server)
        except Problem as problem:
            cure = f"`{VERB} keep {name} --only {self._location.name}` leaves this tool without it"
            raise Problem(f"{problem.cause}; {cure}", "") from None

    def _entry_of_ours(self, name: str) -> ServerEntry | None:
        """Return our entry of this name. One that comes out of the usual file is put here first."""
        entry = self._file.entries.get(name)
        if entry is None and name in self._orders.carried:
            entry, prints, switches = self._orders.carried[name]
            self._file.add(name, entry)
            self._ours[name] = prints
            self._switches[name] = switches
            self.has_secret |= self._has_secret(entry)
            is_channel = self.path in self._location.channels
            self._say("add", name, "moved here, where git cannot take it" if is_channel else "moved here")
        return entry if name in self._ours else None

    def _update(
        self, name: str, entry: ServerEntry, wanted: ServerEntry, switches: Switches, detail: str, edited: str = ""
    ) -> None:
        """Change what differs in an entry of ours. If nothing does, it is `ok`, or else kept as `edited` says."""
        changes = switch_changes(self._dialect, entry, self._switches.get(name, {}), switches)
        if fingerprint(self._dialect, entry) != fingerprint(self._dialect, wanted):
            changes |= self._changes(entry, wanted)
        if changes:
            self._file.update(name, changes)
            self._say("update", name, detail)
        else:
            self._say("kept" if edited else "ok", name, edited)

    def _take(self, name: str, wanted: ServerEntry, switches: Switches) -> None:
        """Put our connection in the place of the user's, and keep what it takes to put theirs back."""
        entry = self._file.entries[name]
        original_text = self._file.text
        changes = self._changes(entry, wanted) | {key: None for key in _BOUND_KEYS if key in entry}
        changes |= switch_changes(self._dialect, entry, self._switches.get(name, {}), switches)
        values = managed(self._dialect, entry) | {key: entry.get(key) for key in changes}
        self._file.update(name, changes)
        trial = open_server_file(self._location, self.path, self._file.text.encode())
        trial.update(name, self._changes(trial.entries[name], values))
        # After a second `take`, it is still the first entry that was the user's own.
        self.displaced.setdefault(name, Displaced.of(values, trial.text, original_text))
        self._say("update", name, f"in place of yours, which `{VERB} take {name} --undo` puts back")

    def _put_back(self, name: str, entry: ServerEntry, displaced: Displaced) -> None:
        self._file.update(name, self._changes(entry, displaced.values))
        self._file.lay_out_as(displaced.layouts(self._file.text))
        self._say("update", name, "yours is back")

    def _theirs(self, name: str) -> dict[str, ServerEntry]:
        entries = self._elsewhere | self._file.entries
        return {key: entry for key, entry in entries.items() if key == name or key not in self._ours}

    def _report_twin(self, name: str, server: Server) -> bool:
        """Report the user's own entry for this server, under any name, and return whether there is one."""
        theirs = self._theirs(name)
        twin = next((key for key, entry in theirs.items() if is_same(self._dialect, entry, server)), None)
        if twin is None:
            return False
        detail = "yours" if twin == name else f"yours, as {twin}"
        if is_switched_off(theirs[twin]):
            self._say("kept", name, f"{detail}, and switched off")
        else:
            self._say("ok", name, detail)
        return True

    def _require_free_name(self, name: str) -> None:
        """Raise Problem if the user has another version of this server, or has given its name to a different one."""
        theirs = self._theirs(name)
        if self._orders.imported.get(name) in theirs:
            cure = f"`{VERB} import {name} --only {self._location.name}` passes yours on"
            raise Problem(f"it was imported from here, and the two differ now; {cure}, {self._cures(name)}", "")
        if any(key.lower() == name.lower() for key in theirs):
            raise Problem(f"you have a different server of that name here; {self._cures(name)}", "")

    def _cures(self, name: str) -> str:
        chosen = f"{name} --only {self._location.name}"
        if name in self._file.entries:
            return f"`{VERB} keep {chosen}` keeps yours, and `take` takes the registry's"
        return f"`{VERB} keep {chosen}` keeps yours; delete it to get the registry's"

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
        if was_made_by_us and self._file.text == self._location.preamble(self.path):
            return None
        return self._file.text.encode()
