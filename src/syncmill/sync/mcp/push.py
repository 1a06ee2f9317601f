"""Bringing every tool's file in line with the registry. A file that fails is named, and the others go on."""

import os
import stat
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from syncmill.journal.journal import Drift
from syncmill.state.database import Database
from syncmill.sync.disk import Unreadable
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.plan import McpFilePlan, McpStep, OwnedEntries, PushRecord
from syncmill.sync.mcp.server import Server
from syncmill.sync.records import digest, load_part, save_part
from syncmill.sync.targets import MCP_DIALECTS
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem

_PART = "mcp"
_TRIES = 5


def load_push_record(database: Database) -> PushRecord:
    return load_part(database, _PART, PushRecord) or PushRecord()


class Push:
    """Writes the registry's servers into the tools' files, or takes them out.

    With no writer, it only says what it would do.
    """

    def __init__(self, database: Database, writer: SyncWriter | None) -> None:
        self._database = database
        self._writer = writer
        self._record = load_push_record(database)

    def sync(self, locations: Sequence[McpLocation], servers: Mapping[str, Server]) -> list[McpStep]:
        """Give each installed tool these servers, and no others of ours."""
        steps = []
        for location in locations:
            steps += self._sync_tool(location, servers)
        return steps

    def revert(self) -> list[McpStep]:
        """Take our entries out of every file. The registry stays."""
        steps = []
        for path, owned in list(self._record.files.items()):
            location = McpLocation(owned.target, MCP_DIALECTS[owned.target], (path,), installed=True)
            steps += self._sync_file(location, path, {})
        return steps

    def _sync_tool(self, location: McpLocation, servers: Mapping[str, Server]) -> list[McpStep]:
        if location.dialect.evidence == "snippet":
            if not (location.installed and servers):
                return []
            hint = f"not written; paste `syncmill sync mcp snippet {location.name}`"
            return [McpStep("snippet", location.name, "", detail=hint)]
        written = [path for path, owned in self._record.files.items() if owned.target == location.name]
        path = _file_to_write(location, written)
        steps = []
        for former in written:
            # As when a variable has moved the tool.
            if former != path or not location.installed:
                steps += self._sync_file(location, former, {})
        if location.installed:
            steps += self._sync_file(location, path, servers, take_over=True)
        return steps

    def _sync_file(
        self, location: McpLocation, path: str, servers: Mapping[str, Server], *, take_over: bool = False
    ) -> list[McpStep]:
        """Plan and write one file, and start again if it changes meanwhile."""
        cause = "it keeps changing"
        for _ in range(_TRIES):
            try:
                plan = McpFilePlan(location, path, servers, self._record, take_over=take_over)
                return plan.steps + self._write(plan, take_over=take_over)
            except Drift:  # a running tool saves its own settings often
                continue
            except (Problem, Unreadable, OSError, RecursionError) as error:
                cause = str(getattr(error, "strerror", None) or error)
                break
        return [McpStep("problem", location.name, path, detail=f"it is left alone: {cause}")]

    def _write(self, plan: McpFilePlan, *, take_over: bool) -> list[McpStep]:
        """Carry out a plan, and return any notice. A file that gets a secret is closed to other users."""
        owned = plan.owned
        meanwhile = plan.owned_meanwhile
        notices = []
        old_mode = None if plan.old is None else stat.S_IMODE(os.stat(plan.path).st_mode)
        mode = old_mode
        if plan.has_secret and old_mode and old_mode & 0o077:
            mode = old_mode & 0o700
            owned = replace(owned, mode=old_mode)
            meanwhile = replace(meanwhile, mode=old_mode)
            detail = f"its mode goes from {old_mode:o} to {mode:o}, since it holds a secret"
            notices.append(McpStep("notice", owned.target, plan.path, detail=detail))
        elif owned.mode and not owned.entries and digest(plan.new or b"") == owned.original:
            mode = owned.mode  # the file is again as we found it
        if self._writer is None:
            return notices

        if plan.new != plan.old or mode != old_mode:
            before = self._record.files.get(plan.path)
            # First, so that the entries are known as ours whenever a kill comes.
            self._save(plan.path, meanwhile)
            try:
                self._writer.replace(plan.path, plan.old, plan.new, mode=mode)
            except (Problem, OSError):
                self._save(plan.path, before)
                raise
        if take_over:
            self._record.taken_over.add(plan.path)
        self._save(plan.path, owned)
        return notices

    def _save(self, path: str, owned: OwnedEntries | None) -> None:
        """Record what a file has of ours. One that has nothing is forgotten."""
        if owned and owned.entries:
            self._record.files[path] = owned
        else:
            self._record.files.pop(path, None)
        save_part(self._database, _PART, self._record)


def _file_to_write(location: McpLocation, written: Sequence[str]) -> str:
    """Choose among a tool's files: one that has our entries already, or the first that exists, or else the last."""
    present = [path for path in location.paths if os.path.exists(path)]
    for path in written:
        if path in present:
            return path
    return present[0] if present else location.paths[-1]
