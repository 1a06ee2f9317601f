"""Working out which copies each tool should have, and making its file so."""

import os
from collections.abc import Collection, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.carry.deny.codex import CodexRules
from syncmill.sync.carry.deny.gemini import GeminiRules
from syncmill.sync.carry.deny.lists import ClaudeRules, QwenRules
from syncmill.sync.carry.deny.opencode import OpenCodeRules
from syncmill.sync.carry.dialect import Dialect, NotKept, Original, read_file
from syncmill.sync.carry.hooks.settings import CodexHooks, HookSettings
from syncmill.sync.carry.record import FileRecord, Kind, Placed, load_record, save_record
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.exposure import Exposure
from syncmill.sync.mcp.record import load_push_record
from syncmill.sync.records import digest
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.targets import CANON, locate_all
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem

DIALECTS: dict[Kind, dict[str, type[Dialect[Any]]]] = {
    "deny": {
        "claude": ClaudeRules,
        "codex": CodexRules,
        "gemini": GeminiRules,
        "qwen": QwenRules,
        "opencode": OpenCodeRules,
    },
    "hooks": {"claude": HookSettings, "codex": CodexHooks, "gemini": HookSettings, "qwen": HookSettings},
}


class CarryStep(Struct, frozen=True):
    """A copy that is added to a tool's file, or removed from it."""

    action: Literal["add", "remove"]
    target: str
    path: str
    source: str
    text: str
    """The original, as its tool has it."""


class Held(Struct):
    """An original that some tools do not get."""

    source: str
    text: str
    reason: str
    targets: list[str]


class Carrier:
    """One run over the deny rules, or the hooks. With no writer, it only says what it would change."""

    def __init__(
        self, kind: Kind, database: Database, writer: SyncWriter | None, settings: SyncSettings, disk: Disk
    ) -> None:
        self.kind = kind
        self.disk = disk
        self.record = load_record(database, kind)
        self._database = database
        self._writer = writer
        self._exposure = Exposure(disk)
        self._scanner = SecretScanner()
        self._clean: set[str] = set()
        self.steps: list[CarryStep] = []
        self.held: list[Held] = []
        self.notices: list[str] = []
        self.problems: list[str] = []

        ours = {path: [placed.copy for placed in file.placed] for path, file in self.record.files.items()}
        places = [place for place in locate_all(disk, settings) if place.name != CANON]
        self.installed = [place.name for place in places if place.installed]
        self._dialects = {
            place.name: DIALECTS[kind][place.name](place.name, place.directory, disk, ours)
            for place in places
            if place.name in DIALECTS[kind]
        }

    def carry(self, sources: Collection[str], targets: Collection[str]) -> None:
        """Give each target what the sources have. Copies from a tool that is not read stay as they are."""
        originals = {}
        for tool, dialect in self._dialects.items():
            if tool in self.installed and (tool in sources or tool in targets):
                try:
                    originals[tool] = self._originals(dialect)
                except Unreadable as fault:
                    self.problems.append(f"{tool}: {fault}")
        read = {tool: found for tool, found in originals.items() if tool in sources}
        for tool, own in originals.items():
            if tool in targets:
                self._give(self._dialects[tool], own, read)
        self.record.scanned = self._clean
        self.save()

    def take_back(self, targets: Collection[str]) -> None:
        """Remove our copies from these tools, and stop keeping them up."""
        self.record.targets.difference_update(targets)
        if not self.record.targets:
            self.record.sources = set()
        for path, file in list(self.record.files.items()):
            if file.tool in targets:
                self._bring_in_line(self._dialects[file.tool], path, [])
        self.save()

    def save(self) -> None:
        if self._writer:
            save_record(self._database, self.kind, self.record)

    def _originals(self, dialect: Dialect[Any]) -> list[Original[Any]]:
        """List a tool's originals, but for the rules that `mcp sync` wrote. One with a secret loses its text."""
        of_servers: set[str] = set()
        for owned in load_push_record(self._database).permissions.values():
            for rules in owned.rules.values():
                of_servers.update(rules, (f"{rule}: *" for rule in rules))
        originals = []
        for place, original in enumerate(dialect.originals(), 1):
            if original.text in of_servers:
                continue
            known = digest(original.text)
            secrets = {} if known in self.record.scanned else self._scanner.lines(original.text)
            if secrets:
                originals.append(Original(f"number {place}", None, f"it has a secret ({min(secrets.values())})"))
            else:
                self._clean.add(known)
                originals.append(original)
        return originals

    def _give(self, dialect: Dialect[Any], own: list[Original[Any]], read: dict[str, list[Original[Any]]]) -> None:
        tool = dialect.tool
        recorded = {path: file for path, file in self.record.files.items() if file.tool == tool}
        wanted = self._translate(dialect, own, read)
        for file in recorded.values():
            wanted += [placed for placed in file.placed if placed.source not in read]
        path = self._safe_file(dialect) if wanted else None
        if path:
            self.notices += [f"{tool}: {spot}" for spot in dialect.weak_spots([placed.copy for placed in wanted])]
            if not self._bring_in_line(dialect, path, wanted):
                return
        elif wanted:
            first = dialect.files()[0]
            reason = f"{self.disk.short(first)} is not written, since {self._exposure.of(first).reason}"
            for placed in wanted:
                self._hold(placed.source, placed.text, reason, tool)
        for other in recorded.keys() - {path}:
            self._bring_in_line(dialect, other, [])

    def _translate(
        self, dialect: Dialect[Any], own: list[Original[Any]], read: dict[str, list[Original[Any]]]
    ) -> list[Placed]:
        """Write the other tools' originals in this one's way, leaving out what it has already."""
        meanings = {original.meaning for original in own if original.meaning}
        texts = {original.text for original in own}
        wanted = []
        for source, originals in read.items():
            for original in originals if source != dialect.tool else ():
                if original.meaning in meanings or (original.obstacle and original.text in texts):
                    continue
                try:
                    if original.obstacle:
                        raise NotKept(original.obstacle)
                    wanted += [Placed(copy, source, original.text) for copy in dialect.copies(original.meaning)]
                    meanings.add(original.meaning)
                except NotKept as reason:
                    self._hold(source, original.text, str(reason), dialect.tool)
        return wanted

    def _hold(self, source: str, text: str, reason: str, target: str) -> None:
        for held in self.held:
            if (held.source, held.text, held.reason) == (source, text, reason):
                held.targets = list(dict.fromkeys([*held.targets, target]))
                return
        self.held.append(Held(source, text, reason, [target]))

    def _safe_file(self, dialect: Dialect[Any]) -> str | None:
        """Choose a file that git cannot take. On another machine, a copy in one would pass for the user's own."""
        for path in dialect.files():
            file = self.record.files.get(path)
            if not self._exposure.of(path, is_ours=bool(file and file.traces.created)).is_exposed:
                return path
        return None

    def _bring_in_line(self, dialect: Dialect[Any], path: str, wanted: Sequence[Placed]) -> bool:
        """Make these our only copies in a file. If that fails, note the problem and return False."""
        try:
            steps = self._edit(dialect, path, wanted)
        except (Unreadable, Problem, OSError) as fault:
            self.problems.append(f"{dialect.tool}: {self.disk.short(path)} is left alone: {fault}")
            return False
        self.steps += dict.fromkeys(steps)
        if steps and dialect.notice:
            self.notices.append(dialect.notice)
        return True

    def _edit(self, dialect: Dialect[Any], path: str, wanted: Sequence[Placed]) -> list[CarryStep]:
        before = self.record.files.get(path) or FileRecord(dialect.tool)
        after = FileRecord(dialect.tool, traces=deepcopy(before.traces))
        old = read_file(self.disk, path)
        after.traces.created = after.traces.created or old is None
        editor = dialect.editor(None if old is None else decode(old), after.traces)
        by_copy = {placed.copy: placed for placed in wanted}

        removed = [placed for placed in before.placed if placed.copy not in by_copy and editor.has(placed.copy)]
        for placed in reversed(removed):
            editor.remove(placed.copy)
        added = [placed for placed in by_copy.values() if not editor.has(placed.copy)]
        editor.add([placed.copy for placed in added])
        ours = {placed.copy for placed in (*before.placed, *added)}
        after.placed = [placed for placed in by_copy.values() if placed.copy in ours or dialect.marks_copies]
        text = editor.finish()
        new = None if text is None else text.encode()

        if self._writer and after.placed:
            self._writer.hide(path)
        if self._writer and new != old:
            self._write(self._writer, path, (old, new), before, after)
        self.record.files[path] = after
        has_traces = new is not None and (after.traces.created or after.traces.made or after.traces.spelled_out)
        if not (after.placed or has_traces):
            del self.record.files[path]
        steps = [CarryStep("remove", dialect.tool, path, placed.source, placed.text) for placed in removed]
        return steps + [CarryStep("add", dialect.tool, path, placed.source, placed.text) for placed in added]

    def _write(
        self, writer: SyncWriter, path: str, contents: tuple[bytes | None, bytes | None], before: FileRecord,
        after: FileRecord,
    ) -> None:  # fmt: skip
        """Write a file. The record first gets the copies of both versions, in case a kill comes."""
        old, new = contents
        both = {placed.copy: placed for placed in (*before.placed, *after.placed)}
        self.record.files[path] = FileRecord(before.tool, list(both.values()), before.traces.joined(after.traces))
        self.save()
        try:
            if old is not None and not before.placed:
                writer.keep_for_good(path, old)
            writer.replace(path, old, new)
        except (Problem, OSError):
            self.record.files[path] = before
            raise
        if new is None:
            writer.created.remove_empty(Path(os.path.realpath(path)).parent)
