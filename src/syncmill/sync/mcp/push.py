"""Bringing every tool's file in line with the registry. A file that fails is named, and the others go on."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as changed

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.disk import Disk, is_writable
from syncmill.sync.mcp.files import FAILURES, ToolFiles, cause_of
from syncmill.sync.mcp.locations import McpLocation, select_locations
from syncmill.sync.mcp.marks import marks_folder, marks_in
from syncmill.sync.mcp.permissions import is_overruled, rules_for, rules_path
from syncmill.sync.mcp.plan import Carried, McpFilePlan, Orders, open_server_file
from syncmill.sync.mcp.publishing import Publishing
from syncmill.sync.mcp.registry import Registry
from syncmill.sync.mcp.server import Server
from syncmill.sync.mcp.shared import SharedServers
from syncmill.sync.mcp.steps import SHARED, VERB, HeldBack, McpStep
from syncmill.sync.mcp.switches import needs_rules, switches_for
from syncmill.sync.targets import MCP_DIALECTS
from syncmill.sync.writer import SyncWriter


class Push:
    """Writes the registry's servers into the tools' files, or takes them out.

    With no writer, it only says what it would do.
    """

    def __init__(self, database: Database, writer: SyncWriter | None, disk: Disk | None = None) -> None:
        self._files = ToolFiles(database, writer, disk or Disk())

    def sync(
        self, settings: SyncSettings, registry: Registry, shared: SharedServers, *,
        just: Collection[str] | None = None, taking: str = "",
    ) -> list[McpStep]:  # fmt: skip
        """Give each chosen tool its servers, and no others of ours. `just` leaves all other names as they are."""
        everywhere = select_locations(Disk(), changed(settings, only=(), skip=()))
        steps = []
        for name, server in registry.servers.items():
            if server.slots and (just is None or name in just):
                cure = f"`{VERB} secret {name}` asks for it, and `import {name}` takes it from a tool that has it"
                steps.append(
                    McpStep("held", SHARED, "", name, f"this machine lacks its {', '.join(server.slots)}; {cure}")
                )
        for location in select_locations(Disk(), settings):
            tool = _ToolPush(self._files, location, shared)
            steps += tool.sync(registry, everywhere, Orders(just=just, taking=taking))
        return steps

    def exposed(self) -> dict[str, set[str]]:
        """By target, the names of our entries that git can take, though they were not written for that."""
        names: dict[str, set[str]] = {}
        for path, owned in self._files.record.files.items():
            private = owned.entries.keys() - owned.published
            if private and not self._files.standing(path).is_safe:
                names.setdefault(owned.target, set()).update(private)
        return names

    def give_back(self, targets: Collection[str], name: str) -> list[McpStep]:
        """Put back the user's entries that `take` replaced in these targets."""
        steps = []
        for path, owned in list(self._files.record.files.items()):
            if owned.target in targets and name in self._files.displaced.of(path):
                steps += self._recorded(owned.target).clear([path], Orders(just=(name,)))
        return steps

    def revert(self) -> list[McpStep]:
        """Take our entries and rules out of every file. The registry stays, and so does what another machine wrote."""
        record = self._files.record
        targets = [owned.target for owned in record.files.values()]
        targets += [rules.target for rules in record.permissions.values()]
        steps = []
        for target in dict.fromkeys(targets):
            tool = self._recorded(target)
            steps += tool.clear(tool.written, Orders(), leaves_followed=True)
        return steps

    def _recorded(self, target: str) -> "_ToolPush":
        """A tool as far as the record knows it, wherever it is by now."""
        return _ToolPush(self._files, McpLocation(target, MCP_DIALECTS[target], (), installed=True), None)


class _ToolPush:
    """Chooses the file of one tool, decides what may go into it, and clears the others."""

    def __init__(self, files: ToolFiles, location: McpLocation, shared: SharedServers | None) -> None:
        self._files = files
        self._location = location
        self._shared = shared
        self._steps: list[McpStep] = []
        self._remaining: dict[str, set[str]] = {
            path: set(owned.entries) for path, owned in files.record.files.items() if owned.target == location.name
        }
        """The names of our entries in each file."""
        self._disowned: set[str] = set()
        self._has_failed = False
        self.written = list(self._remaining)

    def clear(self, paths: Sequence[str], orders: Orders, *, leaves_followed: bool = False) -> list[McpStep]:
        """Take our entries out of these files, with their rules."""
        for path in paths:
            left = self._files.record.files[path].followed if leaves_followed else ()
            self._sync_file(path, replace(orders, left=left))
        self._drop_rules({}, "", orders.just)
        return self._steps

    def sync(self, registry: Registry, everywhere: Sequence[McpLocation], orders: Orders) -> list[McpStep]:
        location = self._location
        servers = {name: server for name, server in registry.servers.items() if server.is_for(location.name)}
        if location.dialect.evidence == "snippet":
            if not (location.installed and servers) or orders.just is not None:
                return []
            return [
                McpStep("snippet", location.name, "", detail=f"not written; paste `{VERB} snippet {location.name}`")
            ]
        if not location.installed:
            return self.clear(self.written, orders)

        usual = self._usual_file()
        path = self._safe_file(usual) if servers else usual
        orders = replace(orders, take_over=orders.just is None)
        carried: dict[str, Carried] = {}
        # Any other file has lost its place, as when a variable has moved the tool or git has begun to track it.
        for former in dict.fromkeys([*self.written, usual]):
            if former != path:
                is_move = path != usual or location.why_unread(former)
                moving = servers if is_move and former in location.loaded else ()
                plan = self._sync_file(former, replace(orders, moving=moving))
                carried |= plan.carried if plan else {}

        orders = self._orders(path, servers, registry, everywhere, replace(orders, carried=carried))
        orders = self._with_rules(path, orders, everywhere)
        plan = self._sync_file(path, orders)
        if plan and plan.owned.entries and location.why_unread(path) and orders.just is None:
            self._steps.append(McpStep("unread", location.name, path, detail=location.why_unread(path)))
        self._drop_rules(servers, rules_path(location, path), orders.just)
        return self._steps

    def _usual_file(self) -> str:
        """Choose among a tool's files: one that has our entries already, or the first that exists, or else the last."""
        paths = self._location.paths
        present = [path for path in paths if os.path.exists(path)]
        for path in self.written:
            if path in present and not (self._location.why_unread(path) and self._can_move(path, to=present[0])):
                return path
        return present[0] if present else paths[-1]

    def _can_move(self, path: str, *, to: str) -> bool:
        """Whether another file can take all our entries of this one, so that a move would lose none."""
        if self._files.standing(to).is_exposed or not is_writable(Path(to)):
            return False
        try:
            entries = open_server_file(self._location, path, Disk().read(path)).entries
            trial = open_server_file(self._location, to, Disk().read(to))
            for name in self._remaining[path] & entries.keys():
                trial.add(name, entries[name])
        except FAILURES:
            return False
        return True

    def _safe_file(self, usual: str) -> str:
        """The usual file, or a channel if git can take that. With no channel, it is the usual one all the same."""
        choices = (usual, *self._location.channels)
        return next((path for path in choices if not self._files.standing(path).is_exposed), usual)

    def _publishing(self, path: str, everywhere: Sequence[McpLocation]) -> Publishing | None:
        """The judge of what may go into a file, if git can take it."""
        standing = self._files.standing(path)
        if not (standing.is_exposed and self._shared):
            return None
        return Publishing(standing, self._files.exposure, self._shared, everywhere, self._files.record)

    def _orders(
        self, path: str, servers: Mapping[str, Server], registry: Registry, everywhere: Sequence[McpLocation],
        orders: Orders,
    ) -> Orders:  # fmt: skip
        """Decide which of a tool's servers are held back from this file."""
        target = self._location.name
        publishing = self._publishing(path, everywhere) if servers else None
        held = {}
        unpublished = []
        imported = {}
        for name, server in servers.items():
            origins = registry.handling(name).origins or {}
            if target in origins:
                imported[name] = origins[target].name
            try:
                switches_for(self._location.dialect, server)
            except HeldBack as reason:
                held[name] = str(reason)
                continue
            if publishing and (objection := publishing.objection(name, server)):
                held[name] = objection
                unpublished.append(name)
        orders = replace(
            orders,
            servers=servers,
            held=held,
            unpublished=unpublished,
            imported=imported,
            kept=[name for name in servers if target in registry.handling(name).kept],
            waiting=[name for name, server in servers.items() if server.slots and name not in held],
        )
        if not (publishing and self._shared):
            return orders
        shared = self._shared
        marks = {name: marks_folder(shared.folder, target, name) for name in servers if publishing.is_declared(name)}
        apart = [name for name in shared.declared if not shared.follows(name)]
        apart = [name for name in apart if marks_in(marks_folder(shared.folder, target, name))]
        return replace(orders, marks=marks, left=apart)

    def _sync_file(self, path: str, orders: Orders) -> McpFilePlan | None:
        """Write one file. Returns its plan, or nothing if it is left alone."""
        try:
            has_a_stake = orders.servers or path in self.written or orders.moving
            is_exposed = bool(has_a_stake) and self._files.standing(path).is_exposed
            plan = self._files.sync(self._location, path, replace(orders, is_exposed=is_exposed))
        except FAILURES as failure:
            self._fail(path, failure)
            return None
        self._steps += plan.steps
        self._remaining[path] = set(plan.owned.entries)
        self._disowned |= plan.disowned
        return plan

    def _fail(self, path: str, failure: Exception) -> None:
        self._has_failed = True
        self._steps.append(
            McpStep("problem", self._location.name, path, detail=f"it is left alone: {cause_of(failure)}")
        )

    def _with_rules(self, path: str, orders: Orders, everywhere: Sequence[McpLocation]) -> Orders:
        """Write the permission rules of the entries that are about to be ours, and hold a server back if that fails."""
        names = [name for name, server in orders.servers.items() if needs_rules(self._location.dialect, server)]
        if not names:
            return orders
        try:
            ours = self._files.plan(self._location, path, orders).owned.entries
        except FAILURES:  # the write will fail in the same way, and say so
            return orders
        rules_file = rules_path(self._location, path)
        held = dict(orders.held)
        for name in names:
            if name in ours and (orders.just is None or name in orders.just):
                try:
                    self._add_rules(rules_file, name, orders.servers[name], everywhere)
                except HeldBack as reason:
                    held[name] = str(reason)
                except FAILURES as failure:
                    self._fail(rules_file, failure)
                    held[name] = "its tools could not be switched off"
        return replace(
            orders, held=held, unpublished=[name for name in orders.unpublished if held[name] == orders.held[name]]
        )

    def _add_rules(self, path: str, name: str, server: Server, everywhere: Sequence[McpLocation]) -> None:
        location = self._location
        rules = rules_for(location, name, server.disabled_tools)
        for rule in rules:
            if is_overruled(location, path, rule):
                raise HeldBack(f"your permission settings would switch {rule} on again")
        missing = self._files.missing_rules(location, path, rules)
        if not missing:
            return
        publishing = self._publishing(path, everywhere)
        if publishing and not (publishing.is_declared(name) or publishing.is_in_settings(server)):
            cure = f"deny {', '.join(missing)} there yourself, or share the server (`sync.shared`)"
            raise HeldBack(f"its tools are switched off in {Disk().short(path)}, which git can take; {cure}")
        self._steps += self._files.change_rules(location, path, name, add=missing, remove=[])

    def _drop_rules(self, servers: Mapping[str, Server], in_use: str, just: Collection[str] | None) -> None:
        """Remove the rules that no entry of ours needs any more. An entry that has become the user's keeps its."""
        if self._has_failed:
            return
        remaining = set().union(*self._remaining.values())
        for path, owned in list(self._files.record.permissions.items()):
            if owned.target != self._location.name:
                continue
            for name, rules in owned.rules.items():
                is_untouched = name in remaining and name not in servers
                if is_untouched or (just is not None and name not in just):
                    continue
                if name in self._disowned:
                    self._files.disown_rules(path, name)
                    continue
                is_needed = name in remaining and path == in_use
                needed = rules_for(self._location, name, servers[name].disabled_tools) if is_needed else []
                surplus = [rule for rule in rules if rule not in needed]
                try:
                    if surplus:
                        self._steps += self._files.change_rules(self._location, path, name, add=[], remove=surplus)
                except FAILURES as failure:
                    self._fail(path, failure)
