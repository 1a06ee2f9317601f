"""Comparing what each file's block should hold with what it holds."""

import os
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from syncmill.sync.disk import Disk
from syncmill.sync.instructions.edits import entry_mark
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.outputs import Output, Update, merged, outputs_for
from syncmill.sync.instructions.projects import Projects
from syncmill.sync.instructions.rendering import Renderer, closing_heading
from syncmill.sync.records import Entry, State, Written, digest
from syncmill.sync.repository import EXCLUDE, exclusion, why_unsafe, writes_in_checkout
from syncmill.sync.targets import InstalledTarget
from syncmill.system.text import name_some


class UpdatePlanner:
    """Makes an Update for each file. The marks of the entries that it places go into the state."""

    def __init__(
        self, disk: Disk, state: State, projects: Projects, gatherer: Gatherer, displaced: Mapping[str, str]
    ) -> None:
        self._disk = disk
        self._state = state
        self._projects = projects
        self._gatherer = gatherer
        self._displaced = displaced
        self._renderer = Renderer()
        self._marks: dict[Entry, str] = {}
        self.notices: list[str] = []
        self.problems: list[str] = []

    def plan(
        self, canon: Sequence[Entry], selected: Sequence[InstalledTarget], *, skipped: Collection[str], is_partial: bool
    ) -> list[Update]:
        """List the updates in the order in which to make them. A partial sync changes only the selected targets."""
        outputs = self._wanted_outputs(canon, selected)

        # A file that we wrote and no longer want, as when a variable has moved its tool, loses its block.
        names = {tool.name for tool in selected}
        for path, written in self._state.written.items():
            if path in outputs or written.target == EXCLUDE:
                continue
            is_left_alone = is_partial or written.target in skipped
            if written.target in names or not is_left_alone:
                outputs[path] = Output(path, written.target, [], written.project, written.rule)

        updates = []
        for path, output in outputs.items():
            update = self._update(path, output)
            if update:
                updates.append(update)
        self._warn_of_large_files(updates, selected)
        self._warn_of_conditional_rules(canon)
        # The exclusions come first, so that git never sees a project's file.
        return [*self._exclusions(updates), *updates]

    def _wanted_outputs(self, canon: Sequence[Entry], selected: Sequence[InstalledTarget]) -> dict[str, Output]:
        wanted = []
        for tool in selected:
            for output in outputs_for(tool, canon, self._gatherer.loaded[tool.name], self._projects):
                reason = self._why_unsafe(tool, output)
                if reason:
                    path = self._disk.short(output.path)
                    self.notices.append(f"{output.target} gets no project facts in {path}: {reason}")
                else:
                    wanted.append(output)
        return merged(wanted)

    def _why_unsafe(self, tool: InstalledTarget, output: Output) -> str | None:
        checkout = self._projects.checkouts.get(output.project)
        if checkout and writes_in_checkout(tool.target):
            return why_unsafe(self._disk, checkout, output.path)
        return None

    def _update(self, path: str, output: Output) -> Update | None:
        file = self._gatherer.file(output.path)
        short_path = self._disk.short(output.path)
        if file.fault:
            self.problems.append(f"{output.target}: {short_path} is left alone: {file.fault}")
            return None
        outside = file.parts.before + file.parts.after
        closing = closing_heading(file.parts.before, file.parts.after)
        body, kept, left_out = self._renderer.fit(output, outside or output.preamble, closing)
        if left_out:
            self.notices.append(f"{output.target} has no room in {short_path} for: {name_some(left_out, 12)}")
        written = replace(
            self._state.written.get(path) or Written(output.target),
            target=output.target,
            project=output.project,
            rule=output.rule,
            digest=digest(body),
            marks=self._marks_of(kept),
        )
        return Update(path, file.parts, body, written, self._displaced.get(path, ""), output.preamble)

    def _marks_of(self, entries: Sequence[Entry]) -> str:
        marks = []
        for entry in entries:
            mark = self._marks.get(entry)
            if mark is None:
                mark = self._marks[entry] = entry_mark(entry)
                self._state.marks[mark] = entry.id
            marks.append(mark)
        return " ".join(marks)

    def _exclusions(self, updates: Sequence[Update]) -> list[Update]:
        """Plan the block of each repository's `info/exclude`, which lists our files in its checkout."""
        recorded = self._state.written
        patterns: dict[str, list[str]] = {path: [] for path, written in recorded.items() if written.target == EXCLUDE}
        planned = {update.path: update for update in updates}
        for path, written in (recorded | {update.path: update.written for update in updates}).items():
            checkout = self._projects.checkouts.get(written.project)
            if not checkout or (path in planned and planned[path].leaves_nothing):
                continue
            excluded = exclusion(checkout, path)
            if excluded:
                patterns.setdefault(excluded.file, []).append(excluded.pattern)

        exclusions = []
        for path, listed in patterns.items():
            file = self._gatherer.file(path)
            if not file.fault:
                body = "\n".join(sorted(listed))
                written = replace(recorded.get(path) or Written(EXCLUDE), digest=digest(body))
                exclusions.append(Update(path, file.parts, body, written))
        return exclusions

    def _warn_of_large_files(self, updates: Sequence[Update], selected: Sequence[InstalledTarget]) -> None:
        sizes = {update.path: len((update.old.before + update.body + update.old.after).encode()) for update in updates}
        for tool in selected:
            limit = tool.target.warns_above_bytes
            if limit and sizes.get(os.path.realpath(tool.file), 0) > limit:
                path = self._disk.short(tool.file)
                self.notices.append(f"{tool.name} loads all of {path}, but warns above {limit:,} bytes")

    def _warn_of_conditional_rules(self, canon: Sequence[Entry]) -> None:
        rules = sorted({entry.rule.name for entry in canon if entry.rule})
        if rules:
            self.notices.append(f"conditional rules go only to tools that can keep their condition: {name_some(rules)}")
