"""Comparing what each file's block should hold with what it holds."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from syncmill.sync.disk import Disk
from syncmill.sync.exposure import Standing
from syncmill.sync.instructions import setting_block
from syncmill.sync.instructions.audience import Audiences
from syncmill.sync.instructions.edits import entry_mark
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.history import first_padding
from syncmill.sync.instructions.outputs import Output, Place, Update, is_for, merged, outputs_for
from syncmill.sync.instructions.projects import Projects
from syncmill.sync.instructions.rendering import Renderer, closing_heading
from syncmill.sync.instructions.routes import Route, Router
from syncmill.sync.records import Entry, State, Written, digest
from syncmill.sync.repository import EXCLUDE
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
        self._follow_new_links()
        self._audiences = Audiences(disk, state, gatherer)
        self.router = Router(disk, state, gatherer)
        self._marks: dict[Entry, str] = {}
        self.notices: list[str] = []
        self.problems: list[str] = []

    def _follow_new_links(self) -> None:
        """Move the record of each file that a link has replaced, as when it was adopted into the dotfiles."""
        recorded = self._state.written
        for path in list(recorded):
            real = os.path.realpath(path)
            if real == path:
                continue
            written = recorded.pop(path)
            if self._gatherer.file(real).parts.stated == written.digest:
                recorded[real] = replace(written, created=False)

    def routes(self, selected: Sequence[InstalledTarget]) -> list[Route]:
        """Say for each tool whether git can take its usual file, and where its block goes."""
        return [self.router.route(tool) for tool in selected]

    def plan(
        self,
        canon: Sequence[Entry],
        selected: Sequence[InstalledTarget],
        *,
        skipped: Collection[str],
        is_partial: bool,
        carried: Mapping[str, Collection[str]] | None = None,
        kept_up: Collection[str] = (),
    ) -> list[Update]:
        """List the updates in the order in which to make them. A partial sync changes only the selected targets.

        `carried` has, by target, the ids of the entries that it gets through a repository block. `kept_up` has the real
        paths of the files that get one. Such a file has no update here, nor has one that already holds such a block.
        """
        routes = self.routes(selected)
        outputs = merged(self._wanted_outputs(canon, routes, carried or {}))

        # A file that we wrote and no longer want, as when a variable has moved its tool, loses its block.
        names = {tool.name for tool in selected}
        for path, written in (self._committed_elsewhere(routes) | self._state.written).items():
            if path in outputs or written.target == EXCLUDE:
                continue
            is_left_alone = is_partial or written.target in skipped
            if written.target in names or not is_left_alone:
                self._tell_of_history(path)
                if path not in kept_up and not self._has_repository_block(path):
                    outputs[path] = Output(path, written.target, [], written.project, written.rule)

        updates = []
        for path, output in outputs.items():
            update = self._update(path, output)
            if update:
                updates.append(update)
        self._warn_of_large_files(updates, selected)
        self._warn_of_conditional_rules(canon)
        return updates

    def _wanted_outputs(
        self, canon: Sequence[Entry], routes: Sequence[Route], carried: Mapping[str, Collection[str]]
    ) -> list[Output]:
        wanted = []
        loaded = {route.tool.name: {*self._gatherer.loaded[route.tool.name]} for route in routes}
        # A channel that several tools load comes first, so that their own blocks do not repeat it.
        for route in sorted(routes, key=lambda route: not (route.place and route.place.other_readers)):
            has = loaded[route.tool.name].union(carried.get(route.tool.name, ()))
            for output in outputs_for(route.tool, canon, has, self._projects):
                placed = self._placed_general(route, output) if output.is_general else self._placed_other(output)
                if placed:
                    wanted.append(placed)
                if placed and output.is_general and route.place:
                    for reader in loaded.keys() & route.place.other_readers:
                        loaded[reader].update(entry.id for entry in placed.entries)
        return _with_shared_channels_joined(wanted, routes)

    def _placed_general(self, route: Route, output: Output) -> Output | None:
        """Aim a tool's general block at its place, and name what cannot go there."""
        place = route.place
        entries = []
        missing = []
        for entry in output.entries:
            if place and all(is_for(reader, entry) for reader in place.other_readers):
                entries.append(setting_block.quotable(entry) if place.setting else entry)
            else:
                missing.append(entry.heading)
        if missing:
            self.notices.append(self._going_without(route, place, list(dict.fromkeys(missing))))
        if not place:
            return None
        return output._replace(
            path=place.path, entries=entries, preamble=place.preamble, setting=place.setting, pointer=place.pointer
        )

    def _going_without(self, route: Route, place: Place | None, sections: Sequence[str]) -> str:
        if place:
            cause = f"{name_some(place.other_readers)} would read them too in {self._disk.short(place.path)}"
        else:
            cause = f"nothing private goes in {self._disk.short(route.tool.file)}, since {route.usual.reason}"
        return f"{route.tool.name} goes without {name_some(sections, 12)}: {cause}"

    def _placed_other(self, output: Output) -> Output | None:
        placed, reason = self.router.reroute(output)
        if not placed:
            what = f"goes without the rule {output.rule.name}" if output.rule else "gets no project facts"
            self.notices.append(f"{output.target} {what} in {self._disk.short(output.path)}: {reason}")
        return placed

    def _committed_elsewhere(self, routes: Sequence[Route]) -> dict[str, Written]:
        """Find the exposed files with a private block that we have no record of, as one from another machine."""
        found = {}
        for path in self._gatherer.gathered:
            parts = self._gatherer.file(path).parts if os.path.isabs(path) else None
            # Without a record, a hand edit is taken in only from a tool's usual file.
            if parts and parts.block and not parts.is_edited and path not in self._state.written:
                found[path] = self._gatherer.sources[path].origin
        found = {path: target for path, target in found.items() if self.router.exposure.of(path).is_exposed}
        for route in routes:
            if route.usual.is_exposed and self._gatherer.file(route.tool.file).parts.block:
                found[route.usual.path] = route.tool.name
        return {path: Written(target) for path, target in found.items()}

    def _has_repository_block(self, path: str) -> bool:
        return self._gatherer.file(path).parts.is_repository_block

    def _tell_of_history(self, path: str) -> None:
        """Warn that a private block, which is about to leave a tracked file, may have been committed."""
        if not self._gatherer.file(path).parts.block or self._has_repository_block(path):
            return
        standing = self.router.exposure.of(path)
        if standing.is_tracked:
            self.notices.append(
                f"the private block leaves {self._disk.short(path)}, which git tracks. Commit that change. "
                f"The history may still hold the text; to see, run: {_history_command(standing)}"
            )

    def _update(self, path: str, output: Output) -> Update | None:
        file = self._gatherer.file(output.path)
        short_path = self._disk.short(output.path)
        if file.fault:
            self.problems.append(f"{output.target}: {short_path} is left alone: {file.fault}")
            return None
        outside = file.parts.before + file.parts.after
        around = setting_block.text_around(file.parts) if output.setting else (file.parts.before, file.parts.after)
        closing = closing_heading(*around)
        body, kept, left_out = self._renderer.fit(output, outside or output.preamble, closing)
        if left_out:
            self.notices.append(f"{output.target} has no room in {short_path} for: {name_some(left_out, 12)}")
        # A block that we have no record of is taken to have had a blank line put before it.
        has_blank_line = bool(file.parts.block) and file.parts.before.endswith(("\n\n", "\n\r\n"))
        written = replace(
            self._state.written.get(path) or Written(output.target, padding=int(has_blank_line)),
            target=output.target,
            project=output.project,
            rule=output.rule,
            digest=digest(body),
            marks=self._marks_of(kept),
        )
        if has_blank_line and not (body or written.padding):
            # Each machine must leave the same bytes, or git finds a conflict.
            written = replace(written, padding=first_padding(self.router.exposure.of(path)))
        update = Update(path, file.parts, body, written, self._displaced.get(path, ""), output.preamble, output.setting)
        if not body:
            return update
        must_tighten = self._audiences.would_widen(path, output.entries)
        if must_tighten:
            self.notices.append(f"{short_path} becomes readable by you alone, since it gets text from a private file")
        lacks_pointer = bool(output.pointer and not self._disk.exists(output.pointer.file))
        is_unprepared = lacks_pointer or not self.router.exposure.of(path).is_safe
        return update._replace(
            pointer=output.pointer, is_private=True, must_tighten=must_tighten, is_unprepared=is_unprepared
        )

    def _marks_of(self, entries: Sequence[Entry]) -> str:
        marks = []
        for entry in entries:
            mark = self._marks.get(entry)
            if mark is None:
                mark = self._marks[entry] = entry_mark(entry)
                self._state.marks[mark] = entry.id
            marks.append(mark)
        return " ".join(marks)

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


def _with_shared_channels_joined(outputs: Sequence[Output], routes: Sequence[Route]) -> list[Output]:
    """Where two tools have the same channel, the second adds what it still lacks to the first one's block."""
    shared = {route.place.path for route in routes if route.place and route.place.other_readers}
    joined: dict[str | int, Output] = {}
    for position, output in enumerate(outputs):
        key = output.path if output.path in shared else position
        first = joined.get(key)
        joined[key] = first._replace(entries=[*first.entries, *output.entries]) if first else output
    return list(joined.values())


def _history_command(standing: Standing) -> str:
    """Write the command that shows each commit which added or removed a block in a file."""
    assert standing.repository
    words = ["git", "-C", standing.repository.root]
    if standing.repository.git_dir != f"{standing.repository.root}/.git":
        words.append(f"--git-dir={standing.repository.git_dir}")
    return shlex.join([*words, "log", "--all", "-p", "-G", "syncmill:begin [0-9a-f]{16}", "--", standing.relative])
