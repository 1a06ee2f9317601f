"""A plan: everything that a sync would do, worked out without writing to any agent's file."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.config.schema import Settings
from syncmill.state.database import Database
from syncmill.state.project import open_database
from syncmill.sync.disk import Disk
from syncmill.sync.instructions.canon import canon_bytes, compose
from syncmill.sync.instructions.edits import absorb, mark
from syncmill.sync.instructions.formats import Context
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.notes import NoteBridge
from syncmill.sync.instructions.outputs import Fitter, Output, Update, merged, outputs_for, project_files
from syncmill.sync.instructions.projects import Projects
from syncmill.sync.packs.entries import gather_packs
from syncmill.sync.records import Entry, State, Written, digest, load_state
from syncmill.sync.repository import EXCLUDE, exclusion, why_unsafe
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.takeover.plan import Takeover
from syncmill.sync.targets import ALIASES, CANON, InstalledTarget, locate_all, named
from syncmill.system.places import config_file
from syncmill.system.problem import nearest
from syncmill.system.text import name_some, path_name


class SyncPlan:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        state: State,
        scanner: SecretScanner,
        only_gather: str | None = None,
    ) -> None:
        self.disk, self.state, self.settings, self.scanner = Disk(), state, settings.sync, scanner
        self.disk.exists(config_file())
        in_use = {mark for written in state.written.values() for mark in written.marks.split()}
        state.marks = {mark: name for mark, name in state.marks.items() if mark in in_use}
        self.places = locate_all(self.disk, settings.sync)
        self.problems: list[str] = []
        self.projects = Projects(self.disk, settings, self.places)
        self.gatherer = Gatherer(self.disk, settings.sync, state, self.projects, scanner)
        self.notices = self.gatherer.notices
        only, self.skipped = self._known(settings.sync.only), named(settings.sync, settings.sync.skip)
        present = [place for place in self.places if place.installed and place.name not in self.skipped]
        self.selected = [p for p in present if not settings.sync.only or p.name in only or (p.name == CANON and only)]
        if only_gather:
            self.gatherer.frozen = {place.name for place in self.places} - {only_gather}
        takeover = Takeover(self.disk, settings.sync, self.places, self.skipped)
        self.disk.foreseen = {os.path.realpath(each.path): each.new for each in takeover.handovers}
        self.handovers = [each for each in takeover.handovers if not settings.sync.only or each.target in only]
        self.takeover_notices = takeover.notices
        self.notices += takeover.notices

        self.note_bridge = bridge = NoteBridge(database, self.disk, settings, state, self.gatherer)
        self._gather(present, bridge)
        written_anew = self._keep_sources()
        self._displaced = self._absorb_edits()
        state.deleted -= written_anew
        self.canon = compose(self.gatherer.entries, state, self._dormant)
        self.size = canon_bytes(self.canon)
        self.note_changes = bridge.changes(self.canon)
        self.updates = self._plan()
        self.can_be_stamped = not (bridge.is_broken or takeover.handovers) and self.disk.is_settled

    def _known(self, names: Sequence[str]) -> set[str]:
        """A typo in `only` just writes less. One in `skip` would share what was to be kept out, so it stops all."""
        known = {place.name for place in self.places}
        wanted = {ALIASES.get(name, name) for name in names}
        self.problems += [
            f"unknown target {name!r}; did you mean `{nearest(name, known)}`?" for name in sorted(wanted - known)
        ]
        return wanted & known

    def _gather(self, present: Sequence[InstalledTarget], bridge: NoteBridge) -> None:
        # An agent's own file is that agent's, even if it also serves as the canon's.
        for place in sorted(
            present, key=lambda place: place.name == CANON and place.file in {p.file for p in present[1:]}
        ):
            self.gatherer.gather(place)
        for name, source in self.state.archived.items():
            if source.origin not in self.skipped and self.disk.exists(name):
                self.gatherer.add(name, source)
        bridge.gather(self.projects)
        self.problems += gather_packs(self.disk, self.state, self.gatherer)
        for root in [root for root in self.projects.checkouts if self.projects.of_directory(root) == root]:
            for place in (place for place in present if "{root}" in (place.target.project_file or "")):
                (path,) = project_files(place, root, self.projects)
                if self.disk.exists(path) and not why_unsafe(self.disk, self.projects.checkouts[root], path):
                    self.gatherer.take(place, Context(path, place.name, "rules", root))

    def _keep_sources(self) -> set[str]:
        """Return the ids of what a person has just written: that brings back what was deleted."""
        old, new = self.state.sources, {path_name(name): source for name, source in self.gatherer.sources.items()}
        skipped = {name: source for name, source in old.items() if source.origin in self.skipped and name not in new}
        self._dormant = {entry.id for source in skipped.values() for entry in source.entries}
        self.state.sources = new | skipped
        anew = set[str]()
        for name, source in new.items():
            if source is not (before := old.get(name)):
                had = {entry.id for entry in before.entries} if before else set()
                anew |= {entry.id for entry in source.entries if not entry.is_memory} - had
        return anew

    def _absorb_edits(self) -> dict[str, str]:
        displaced, canon = {}, None
        homes = {os.path.realpath(place.file): Written(place.name) for place in self.places if place.installed}
        for path, written in (homes | self.state.written).items():
            if written.target in (*self.skipped, EXCLUDE) or not (parts := self.gatherer.file(path).parts).is_edited:
                continue
            canon = canon or {entry.id: entry for entry in compose(self.gatherer.entries, self.state, self._dormant)}
            secret_lines = self.scanner.lines(parts.body)
            self.state.written[path], displaced[path] = absorb(
                parts.body, parts.stated, written, canon, self.state, secret_lines
            )
            if displaced[path]:
                self.notices.append(
                    f"held back a secret typed into the block of {self.disk.short(path)}; it moves below the block"
                )
        return displaced

    def _plan(self) -> list[Update]:
        wanted = [
            output
            for place in self.selected
            for output in outputs_for(place, self.canon, self.gatherer.loaded[place.name], self.projects)
            if self._is_safe(output)
        ]
        outputs, names = dict(merged(wanted)), {place.name for place in self.selected}
        # A file that we wrote and no longer want, as when a variable has moved its tool, loses its block.
        for path, written in self.state.written.items():
            is_ours_to_change = written.target in names or not (self.settings.only or written.target in self.skipped)
            if path not in outputs and written.target != EXCLUDE and is_ours_to_change:
                outputs[path] = Output(path, written.target, [], written.project, written.rule)
        fitter, marks = Fitter(), dict[str, str]()
        updates = [update for path, output in outputs.items() if (update := self._update(path, output, fitter, marks))]
        self._warn(updates)
        return [*self._exclusions(updates), *updates]

    def _is_safe(self, output: Output) -> bool:
        checkout = self.projects.checkouts.get(output.project)
        place = next(place for place in self.places if place.name == output.target)
        if (
            checkout
            and "{root}" in (place.target.project_file or "")
            and (why := why_unsafe(self.disk, checkout, output.path))
        ):
            self.notices.append(f"{output.target} gets no project facts in {self.disk.short(output.path)}: {why}")
            return False
        return True

    def _update(self, path: str, output: Output, fitter: Fitter, marks: dict[str, str]) -> Update | None:
        file = self.gatherer.file(output.path)
        if file.fault:
            self.problems.append(f"{output.target}: {self.disk.short(output.path)} is left alone: {file.fault}")
            return None
        body, kept, left_out = fitter.fit(output, file.parts.before + file.parts.after or output.preamble)
        if left_out:
            self.notices.append(
                f"{output.target} has no room in {self.disk.short(output.path)} for: {name_some(left_out, 12)}"
            )
        for entry in (entry for entry in kept if entry.id not in marks):
            marks[entry.id] = mark(entry.project, entry.heading, entry.text)
            self.state.marks[marks[entry.id]] = entry.id
        written = replace(
            self.state.written.get(path) or Written(output.target),
            target=output.target, project=output.project, rule=output.rule, digest=digest(body),
            marks=" ".join(marks[entry.id] for entry in kept),
        )  # fmt: skip
        displaced = self._displaced.get(path, "")
        return Update(path, file.parts, body, written, displaced, output.preamble)

    def _exclusions(self, updates: Sequence[Update]) -> list[Update]:
        """They come first, so that git never sees a project's file."""
        inside: dict[str, list[str]] = {path: [] for path, each in self.state.written.items() if each.target == EXCLUDE}
        planned = {update.path: update for update in updates}
        for path, written in (self.state.written | {update.path: update.written for update in updates}).items():
            checkout, update = self.projects.checkouts.get(written.project), planned.get(path)
            remains = not update or update.body or (update.old.before + update.old.after).strip()
            if checkout and remains and (found := exclusion(checkout, path)):
                inside.setdefault(found[0], []).append(found[1])
        exclusions = []
        for path, patterns in inside.items():
            file, body = self.gatherer.file(path), "\n".join(sorted(patterns))
            written = replace(self.state.written.get(path) or Written(EXCLUDE), digest=digest(body))
            exclusions += [] if file.fault else [Update(path, file.parts, body, written)]
        return exclusions

    def _warn(self, updates: Sequence[Update]) -> None:
        sizes = {update.path: len((update.old.before + update.body + update.old.after).encode()) for update in updates}
        for place in self.selected:
            if (limit := place.target.warns_above_bytes) and sizes.get(os.path.realpath(place.file), 0) > limit:
                self.notices.append(
                    f"{place.name} loads all of {self.disk.short(place.file)}, but warns above {limit:,} bytes"
                )
        if rules := sorted({entry.rule.name for entry in self.canon if entry.rule}):
            self.notices.append(f"conditional rules go only to tools that can keep their condition: {name_some(rules)}")

    @property
    def stale(self) -> list[Update]:
        return [update for update in self.updates if update.is_stale]

    @property
    def stale_notes(self) -> int:
        return sum(len(changes.put) + len(changes.delete) for changes in self.note_changes)

    @property
    def is_stale(self) -> bool:
        return bool(self.stale or self.note_changes or self.handovers)

    @property
    def is_ok(self) -> bool:
        return not (self.is_stale or self.problems or self.is_over_budget)

    @property
    def unfolded(self) -> list[Entry]:
        return [
            entry
            for entry in self.canon
            if entry.is_memory and entry.is_general and entry.id not in self.state.declined
        ]

    @property
    def is_over_budget(self) -> bool:
        return self.size > self.settings.budget


def plan_sync(settings: Settings, only_gather: str | None = None) -> SyncPlan:
    """For a command that writes nothing, and so needs no lock."""
    database = open_database()
    return SyncPlan(database, settings, load_state(database), SecretScanner(), only_gather)
