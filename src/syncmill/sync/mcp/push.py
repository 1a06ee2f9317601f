"""Bringing every tool's file in line with the registry. A file that fails is named, and the others go on."""

import os
import stat
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from syncmill.journal.journal import Drift
from syncmill.state.database import Database
from syncmill.sync.disk import Unreadable
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.plan import FilePlan, Held, McpStep, Pushed
from syncmill.sync.mcp.server import Server
from syncmill.sync.records import digest, load_part, save_part
from syncmill.sync.targets import MCP_DIALECTS
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem

_PART = "mcp"
_TRIES = 5


def load_pushed(database: Database) -> Pushed:
    return load_part(database, _PART, Pushed) or Pushed()


class Push:
    def __init__(self, database: Database, writer: SyncWriter | None) -> None:
        """Without a writer, it only says what it would do."""
        self._database, self._writer = database, writer
        self._pushed = load_pushed(database)

    def sync(self, locations: Sequence[McpLocation], servers: Mapping[str, Server]) -> list[McpStep]:
        steps = []
        for location in locations:
            held = [path for path, each in self._pushed.files.items() if each.target == location.name]
            present = [path for path in location.paths if os.path.exists(path)]
            path = next(iter([path for path in held if path in present] or present), location.paths[-1])
            if location.dialect.evidence == "snippet":
                hint = f"not written; paste `syncmill sync mcp snippet {location.name}`"
                steps += [McpStep("snippet", location.name, "", detail=hint)] * bool(location.installed and servers)
                continue
            # As when a variable has moved the tool.
            for former in (each for each in held if each != path or not location.installed):
                steps += self._settle(location, former, {})
            if location.installed:
                steps += self._settle(location, path, servers, take_over=True)
        return steps

    def revert(self) -> list[McpStep]:
        """The registry stays."""
        return [
            step
            for path, held in [*self._pushed.files.items()]
            for step in self._settle(McpLocation(held.target, MCP_DIALECTS[held.target], (path,), True), path, {})
        ]

    def _settle(
        self, location: McpLocation, path: str, servers: Mapping[str, Server], *, take_over: bool = False
    ) -> list[McpStep]:
        cause = "it keeps changing"
        for _ in range(_TRIES):
            try:
                plan = FilePlan(location, path, servers, self._pushed, take_over=take_over)
                return plan.steps + self._write(plan, take_over=take_over)
            except Drift:  # a running tool saves its own settings often
                continue
            except (Problem, Unreadable, OSError, RecursionError) as error:
                cause = str(getattr(error, "strerror", None) or error)
                break
        return [McpStep("problem", location.name, path, detail=f"it is left alone: {cause}")]

    def _write(self, plan: FilePlan, *, take_over: bool) -> list[McpStep]:
        held, meanwhile, notices = plan.held, plan.held_meanwhile, []
        mode = old_mode = None if plan.old is None else stat.S_IMODE(os.stat(plan.path).st_mode)
        if plan.has_secret and old_mode and old_mode & 0o077:
            mode = old_mode & 0o700
            held, meanwhile = replace(held, mode=old_mode), replace(meanwhile, mode=old_mode)
            detail = f"its mode goes from {old_mode:o} to {mode:o}, since it holds a secret"
            notices.append(McpStep("notice", held.target, plan.path, detail=detail))
        elif held.mode and not held.entries and digest(plan.new or b"") == held.original:
            mode = held.mode
        if self._writer is None:
            return notices
        if (plan.new, mode) != (plan.old, old_mode):
            before = self._pushed.files.get(plan.path)
            # First, so that the entries are known as ours whenever a kill comes.
            self._record(plan.path, meanwhile)
            try:
                self._writer.replace(plan.path, plan.old, plan.new, mode=mode)
            except (Problem, OSError):
                self._record(plan.path, before)
                raise
        if take_over:
            self._pushed.taken_over.add(plan.path)
        self._record(plan.path, held)
        return notices

    def _record(self, path: str, held: Held | None) -> None:
        if held and held.entries:
            self._pushed.files[path] = held
        else:
            self._pushed.files.pop(path, None)
        save_part(self._database, _PART, self._pushed)
