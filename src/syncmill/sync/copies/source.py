"""Making one agent's files the source: the others lose their copies of its text, and get it through their blocks."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.block import without_block
from syncmill.sync.copies import trims
from syncmill.sync.copies.statements import OwnFile, own_files
from syncmill.sync.copies.trimming import keys_in, lines_to_remove, without_lines
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.plan import SyncPlan, plan_from, plan_sync
from syncmill.sync.instructions.run import SyncRun
from syncmill.sync.markdown import harmless, mentions
from syncmill.sync.records import Entry, Reading, State, plain
from syncmill.sync.writer import SyncWriter, writing
from syncmill.system.problem import Problem
from syncmill.system.text import path_name


class Trim(NamedTuple):
    """The lines that one file loses."""

    file: OwnFile
    text: str
    """The file without our block, which the sync that follows writes again."""
    lines: set[int]
    statements: set[str]
    """What it no longer says."""

    @property
    def target(self) -> str:
        return ", ".join(sorted(self.file.readers))

    @property
    def trimmed(self) -> str:
        return without_lines(self.text, self.lines)


class SourceMade(NamedTuple):
    """What was done, or would be. The plan is that of the sync after the trims."""

    trims: list[Trim]
    plan: SyncPlan
    written: list[Update]


def plan_source(settings: Settings, agent: str) -> SourceMade:
    """Work out what `make_source` would do."""
    planner = _Planner(settings, plan_sync(settings), agent)
    chosen, plan = planner.choose()
    plan.notices += planner.notices
    return SourceMade(chosen, plan, [])


def make_source(settings: Settings, agent: str) -> SourceMade:
    """Remove the agent's text from the other agents' files, and sync. No model is asked."""
    settings = replace(settings, sync=replace(settings.sync, synthesizer="deterministic", rewrite=False))
    with writing(open_database()) as writer:
        first = SyncRun(writer, settings)
        _Planner(settings, first.plan, agent)  # an agent with no text must stop this before anything is written
        # Whatever was typed in a block has to be safe before that block is taken out.
        first.sync()
        planner = _Planner(settings, SyncRun(writer, settings).plan, agent)
        chosen, _ = planner.choose()
        done = [trim for trim in chosen if planner.carry_out(writer, trim)]
        writer.state = planner.state_after(done)
        last = SyncRun(writer, settings)
        last.sync()
    last.plan.notices += planner.notices
    last.plan.problems += planner.problems
    written = {update.path: update for update in (*first.written, *last.written)}
    return SourceMade(done, last.plan, list(written.values()))


class _Planner:
    """Chooses the trims that leave every agent knowing all that it did, but for what the source has withdrawn."""

    def __init__(self, settings: Settings, plan: SyncPlan, agent: str) -> None:
        self._settings = settings
        self._plan = plan
        files = own_files(plan.gatherer).values()
        sources = [file for file in files if agent in file.readers]
        if not any(file.statements for file in sources):
            raise Problem(f"{agent} has no instructions of its own", "Name the agent whose file you want to keep.")
        if any(os.path.isabs(file.path) and plan.gatherer.file(file.path).fault for file in sources):
            raise Problem(f"a file of {agent} cannot be gathered", "`syncmill sync status` says why.")
        self._others = [file for file in files if agent not in file.readers and os.path.isabs(file.path)]
        self._said: dict[str, Entry] = {}
        for file in sources:
            self._said |= {said: entry for said, entry in file.entries if entry.is_general}
        names = {path_name(file.path) for file in sources}
        self._outdated = {said for said, name in plan.state.withdrawn.items() if name in names}
        self.notices: list[str] = []
        self.problems: list[str] = []

    def choose(self) -> tuple[list[Trim], SyncPlan]:
        """Return the trims, and the plan of the sync that would follow them."""
        chosen = list(filter(None, map(self._trim_of, self._others)))
        while True:
            foreseen = {trim.file.path: trim.trimmed.encode() for trim in chosen}
            state = self.state_after(chosen)
            after = plan_from(state, open_database(), self._settings, self._plan.scanner, foreseen=foreseen)
            harmful = [trim for trim in chosen if not self._comes_back(trim, after)]
            if not harmful:
                return chosen, after
            for trim in harmful:
                self._keep(trim.file, f"no block could give {trim.target} all of that text")
                chosen.remove(trim)

    def _keep(self, file: OwnFile, reason: str) -> None:
        self.notices.append(f"{self._plan.disk.short(file.path)} keeps its copy: {reason}")

    def _trim_of(self, file: OwnFile) -> Trim | None:
        read = self._plan.gatherer.file(file.path)
        keys = {entry.key for said, entry in file.entries if self._is_copy(said, entry)}
        if read.fault or not keys:
            return None
        text = without_block(read.parts, self._plan.state.written.get(file.path))
        lines = lines_to_remove(text, keys)
        trimmed = without_lines(text, lines)
        if not trimmed.strip() and self._must_have_text(file.path):
            self._keep(file, "emptying it would change what its tool loads")
            return None
        gone = keys - keys_in(trimmed)
        return Trim(file, text, lines, {said for said, entry in file.entries if entry.key in gone}) if lines else None

    def _is_copy(self, said: str, entry: Entry) -> bool:
        if not entry.is_general:
            return False
        if said in self._outdated:
            return True
        source = self._said.get(said)
        if not source or source.id in self._plan.state.deleted:
            return False
        # The same import or link can lead to another file from each folder.
        is_import = bool(entry.original and mentions(entry.original))
        return not is_import and plain(source.text) == plain(entry.text)

    def _must_have_text(self, path: str) -> bool:
        """True for an override, which counts only while it has text, and for a system prompt."""
        tools = self._plan.selected
        special = [tool.file for tool in tools if tool.shadowed] + [tool.setup.system_prompt for tool in tools]
        return path in map(os.path.realpath, filter(None, special))

    def _comes_back(self, trim: Trim, after: SyncPlan) -> bool:
        """True if each tool that loads the file would still get all that the source says of what goes."""
        covered = after.state.covered()
        needed = [self._said[said] for said in trim.statements & self._said.keys()]
        for reader in trim.file.readers:
            own = {os.path.realpath(tool.file) for tool in after.selected if tool.name == reader}
            updates = [update for update in after.updates if update.written.target == reader or update.path in own]
            blocks = plain("\n".join(update.body for update in updates if not update.written.project))
            had = after.gatherer.loaded[reader] | covered if updates else set()
            if any(entry.id not in had and plain(harmless(entry.text)) not in blocks for entry in needed):
                return False
        return True

    def state_after(self, chosen: Sequence[Trim]) -> State:
        """Return the state in which all of the source's text is shared, and the trims count as no one's deletions."""
        state = self._plan.state.copy()
        state.withdrawn = {said: name for said, name in state.withdrawn.items() if said not in self._said}
        for trim in chosen:
            state.readings[path_name(trim.file.path)] = Reading(trim.file.statements - trim.statements)
        return state

    def carry_out(self, writer: SyncWriter, trim: Trim) -> bool:
        """Trim a file, and return whether that worked."""
        path = trim.file.path
        before = writer.state
        try:
            if any(update.path == path for update in self._plan.stale):
                raise Problem("its block is not in step", "")
            # Saved first, so that after a kill the missing text is not taken for a deletion.
            writer.state = before.copy()
            writer.state.readings[path_name(path)] = Reading(trim.file.statements - trim.statements)
            writer.save()
            trims.cut(writer, path, self._plan.gatherer.file(path).content, trim.text, trim.lines)
        except Problem as problem:
            writer.state = before
            self.problems.append(f"{trim.target}: {self._plan.disk.short(path)} is left alone: {problem.cause}")
            return False
        return True
