"""Writing one tool's file through its plan, and keeping the record of it."""

import os
import stat

from msgspec.structs import replace

from syncmill.journal.journal import Drift
from syncmill.state.database import Database
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.exposure import Exposure, Standing
from syncmill.sync.mcp.displaced import DisplacedEntries
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.marks import leave_mark
from syncmill.sync.mcp.permissions import OwnedRules, RulesFile
from syncmill.sync.mcp.plan import McpFilePlan, Orders
from syncmill.sync.mcp.record import OwnedEntries, load_push_record, save_push_record
from syncmill.sync.mcp.steps import McpStep
from syncmill.sync.records import digest
from syncmill.sync.writer import CreatedPaths, SyncWriter
from syncmill.system.problem import Problem

FAILURES = (Problem, Unreadable, OSError, RecursionError, Drift)
"""What keeps one file from being written, and no other."""
_TRIES = 5


def cause_of(failure: Exception) -> str:
    if isinstance(failure, Drift):
        return "it keeps changing"
    return str(getattr(failure, "strerror", None) or failure)


class ToolFiles:
    """Changes the entries and the permission rules in the tools' files. With no writer, it only plans."""

    def __init__(self, database: Database, writer: SyncWriter | None, disk: Disk) -> None:
        self._database = database
        self.writer = writer
        self._created = writer.created if writer else CreatedPaths(database)
        self.record = load_push_record(database)
        self.displaced = DisplacedEntries(disk)
        self.exposure = Exposure(disk)

    def standing(self, path: str) -> Standing:
        """Say whether git can take a file. One that we made can still be hidden."""
        owned = self.record.files.get(path)
        is_ours = bool(owned and not owned.original) or os.path.realpath(path) in self._created
        return self.exposure.of(path, is_ours=is_ours)

    def plan(self, location: McpLocation, path: str, orders: Orders) -> McpFilePlan:
        return McpFilePlan(location, path, orders, self.record, self.displaced.of(path))

    def sync(self, location: McpLocation, path: str, orders: Orders) -> McpFilePlan:
        """Plan and write one file's entries, and start again if it changes meanwhile. Raises any of FAILURES."""
        tries_left = _TRIES
        while True:
            plan = self.plan(location, path, orders)
            try:
                self._write(location, plan, take_over=orders.take_over)
                return plan
            except Drift:  # a running tool saves its own settings often
                tries_left -= 1
                if not tries_left:
                    raise

    def _write(self, location: McpLocation, plan: McpFilePlan, *, take_over: bool) -> None:
        """Carry out a plan. A file that gets a secret is closed to other users."""
        owned = plan.owned
        meanwhile = plan.owned_meanwhile
        old_mode = None if plan.old is None else stat.S_IMODE(os.stat(plan.path).st_mode)
        mode = old_mode
        if plan.has_secret and old_mode and old_mode & 0o077 and not self.standing(plan.path).is_exposed:
            mode = old_mode & 0o700
            owned = replace(owned, mode=old_mode)
            meanwhile = replace(meanwhile, mode=old_mode)
            detail = f"its mode goes from {old_mode:o} to {mode:o}, since it holds a secret"
            plan.steps.append(McpStep("notice", owned.target, plan.path, detail=detail))
        elif owned.mode and not owned.entries and digest(plan.new or b"") == owned.original:
            mode = owned.mode  # the file is again as we found it
        if self.writer is None:
            return

        if owned.entries:
            self._hide(self.writer, plan.path)
        if plan.loses_edits and plan.old:
            self.writer.keep_for_good(plan.path, plan.old)
            detail = f"a copy with your changes is in {Disk().short(str(self.writer.directory))}/backups"
            plan.steps.append(McpStep("notice", owned.target, plan.path, detail=detail))
        if plan.new != plan.old or mode != old_mode:
            before = self.record.files.get(plan.path)
            displaced_before = self.displaced.of(plan.path)
            # First, so that the entries are known as ours whenever a kill comes.
            self.displaced.save(self.writer, plan.path, displaced_before | plan.displaced)
            self._save(plan.path, meanwhile)
            try:
                self._replace(self.writer, location, plan.path, plan.old, plan.new, mode)
            except FAILURES:
                self._save(plan.path, before)
                self.displaced.save(self.writer, plan.path, displaced_before)
                raise
        for folder, mark in plan.marks.items():
            leave_mark(self.writer, folder, mark)
        if take_over:
            self.record.taken_over.add(plan.path)
        self._save(plan.path, owned)
        self.displaced.save(self.writer, plan.path, plan.displaced)

    def _hide(self, writer: SyncWriter, path: str) -> None:
        if self.standing(path).is_hideable:
            writer.hide(path)

    def _replace(
        self, writer: SyncWriter, location: McpLocation, path: str, old: bytes | None, new: bytes | None,
        mode: int | None = None,
    ) -> None:  # fmt: skip
        """Write a file. One that we made goes when it has nothing left, whichever part of it came first."""
        if new == location.preamble(path).encode() and os.path.realpath(path) in self._created:
            new = None
        writer.replace(path, old, new, mode=mode)

    def _save(self, path: str, owned: OwnedEntries | None) -> None:
        """Record what a file has of ours. One that has nothing is forgotten."""
        if owned and owned.entries:
            self.record.files[path] = owned
        else:
            self.record.files.pop(path, None)
        save_push_record(self._database, self.record)

    def missing_rules(self, location: McpLocation, path: str, rules: list[str]) -> list[str]:
        """The permission rules that a file does not have yet. Raises Unreadable."""
        present = RulesFile(location, decode(Disk().read(path) or b"")).rules
        return [rule for rule in rules if rule not in present]

    def change_rules(
        self, location: McpLocation, path: str, server: str, *, add: list[str], remove: list[str]
    ) -> list[McpStep]:
        """Add permission rules for a server, and remove some of ours. Raises any of FAILURES."""
        old = Disk().read(path)
        file = RulesFile(location, location.preamble(path) if old is None else decode(old))
        owned = self.record.permissions.get(path) or OwnedRules(location.name, depth=file.depth)
        steps = []
        for rule in add:
            file.add(rule)
            steps.append(McpStep("add", location.name, path, server, f"a rule that denies {rule}"))
        for rule in remove:
            if rule in file.rules:
                file.remove(rule)
                steps.append(McpStep("remove", location.name, path, server, f"the rule that denied {rule}"))
        file.drop_empty(owned.depth)
        if self.writer is None:
            return steps

        ours = [*owned.rules.get(server, ()), *add]
        if steps:
            self._save_rules(path, owned, server, ours)
            if add:
                self._hide(self.writer, path)
            self._replace(self.writer, location, path, old, file.text.encode())
        self._save_rules(path, owned, server, [rule for rule in ours if rule not in remove])
        return steps

    def disown_rules(self, path: str, server: str) -> None:
        """Leave a server's rules to the user."""
        if self.writer:
            self._save_rules(path, self.record.permissions[path], server, [])

    def _save_rules(self, path: str, owned: OwnedRules, server: str, rules: list[str]) -> None:
        by_server = {name: each for name, each in (owned.rules | {server: list(dict.fromkeys(rules))}).items() if each}
        if by_server:
            self.record.permissions[path] = replace(owned, rules=by_server)
        else:
            self.record.permissions.pop(path, None)
        save_push_record(self._database, self.record)
