"""Planning a sync: everything that it would do, worked out without writing to any agent's file."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from syncmill.config.schema import Settings, SyncSettings
from syncmill.state.database import Database
from syncmill.state.project import open_database
from syncmill.sync.copies.withdrawals import Withdrawals
from syncmill.sync.disk import Disk
from syncmill.sync.exposure import Exposure
from syncmill.sync.instructions.canon import canon_bytes, compose
from syncmill.sync.instructions.edits import absorb
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.history import unedited_body
from syncmill.sync.instructions.notes import NoteBridge, NoteChanges
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.projects import Projects
from syncmill.sync.instructions.renaming import Renaming
from syncmill.sync.instructions.updates import UpdatePlanner
from syncmill.sync.packs.entries import gather_packs
from syncmill.sync.records import Entry, Source, State, Written, load_state
from syncmill.sync.repository import EXCLUDE
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.sharing.facts import FileChange
from syncmill.sync.sharing.machines import Machines
from syncmill.sync.takeover.entry import TakeoverPlan, plan_takeover
from syncmill.sync.targets import ALIASES, CANON, InstalledTarget, Target, locate_all, named
from syncmill.system.places import config_file
from syncmill.system.problem import nearest
from syncmill.system.text import path_name


@dataclass
class SyncPlan:
    """What a sync found, and what it would change."""

    settings: SyncSettings
    canon: list[Entry]
    canon_file: str
    size: int
    """The bytes of the canon that count against the budget."""
    selected: list[InstalledTarget]
    """The targets that are written to."""
    updates: list[Update]
    """One for each file that has or gets a block, whether or not it needs a change."""
    note_changes: list[NoteChanges]
    shared_changes: list[FileChange]
    """The files to write in the shared folder."""
    takeover: TakeoverPlan
    state: State
    """The records as they should be saved: with the sources just gathered, and the hand edits taken in."""
    notices: list[str]
    problems: list[str]
    can_be_stamped: bool
    """Any change that would outdate this plan will show in the `stat` of a path that it looked at."""

    # What did the reading. The writing goes by the same view of each file.
    disk: Disk
    scanner: SecretScanner
    projects: Projects
    gatherer: Gatherer
    note_bridge: NoteBridge
    machines: Machines

    @property
    def stale(self) -> list[Update]:
        return [update for update in self.updates if update.is_stale]

    def target_of(self, update: Update) -> Target | None:
        """The target whose block this is, if it is among those that are written to."""
        return next((tool.target for tool in self.selected if tool.name == update.written.target), None)

    @property
    def stale_notes(self) -> int:
        return sum(len(changes.put) + len(changes.delete) for changes in self.note_changes)

    @property
    def is_stale(self) -> bool:
        return bool(self.stale or self.note_changes or self.shared_changes or self.takeover.handovers)

    @property
    def is_over_budget(self) -> bool:
        return self.size > self.settings.budget

    @property
    def is_ok(self) -> bool:
        return not (self.is_stale or self.problems or self.is_over_budget)

    @property
    def unfolded(self) -> list[Entry]:
        """The memories that a model should be asked to fold in."""
        memories = [entry for entry in self.canon if entry.is_memory and entry.is_general]
        return [entry for entry in memories if entry.id not in self.state.declined]


def plan_sync(settings: Settings, only_gather: str | None = None) -> SyncPlan:
    """Plan a sync from the stored records. It writes nothing, and so needs no lock."""
    database = open_database()
    return plan_from(load_state(database), database, settings, SecretScanner(), only_gather)


def plan_from(
    recorded: State,
    database: Database,
    settings: Settings,
    scanner: SecretScanner,
    only_gather: str | None = None,
    foreseen: dict[str, bytes] | None = None,
) -> SyncPlan:
    """Plan a sync from these records, which are left as they are: the plan's `state` is a changed copy.

    With `only_gather`, the files of every other target count as they were at the last sync. The `foreseen` files,
    by real path, are read as if they had that content.
    """
    state = recorded.copy()
    _drop_unused_marks(state)
    disk = Disk()
    disk.exists(config_file())
    targets = locate_all(disk, settings.sync)
    choice = _choose(settings.sync, targets)
    targets = [target for target in targets if not target.target.text_through]
    takeover = plan_takeover(disk, settings.sync, targets, only=choice.only, skipped=choice.skipped)
    disk.foreseen = takeover.contents | (foreseen or {})

    projects = Projects(disk, settings, targets)
    frozen = {target.name for target in targets} - {only_gather} if only_gather else set()
    gatherer = Gatherer(disk, settings.sync, state, projects, scanner, frozen)
    note_bridge = NoteBridge(database, disk, settings, state, gatherer)
    gatherer.gather_targets(choice.present)
    gatherer.gather_archive(choice.skipped)
    note_bridge.gather(projects)
    pack_problems = gather_packs(disk, state, gatherer)
    gatherer.gather_project_files(choice.present)
    displaced: dict[str, str] = {}
    planner = UpdatePlanner(disk, state, projects, gatherer, displaced)
    machines = Machines(disk, settings.sync, planner.router.exposure, state, gatherer, scanner)
    machines.exchange.gather_memories(gatherer)

    withdrawals = Withdrawals(disk, state, gatherer)
    withdrawals.track()
    sources = _record_sources(state, gatherer, choice.skipped)
    without_channel = {route.tool.name for route in planner.routes(choice.selected) if not route.place}
    stay_deleted = machines.take_in(choice.present, without_channel, choice.skipped)
    displaced |= machines.blocks.take_in_untracked()
    exposure = planner.router.exposure
    displaced |= _absorb_edits(state, gatherer, machines, exposure, scanner, targets, choice.skipped, sources.dormant)
    machines.blocks.keep_former_typing()
    state.deleted -= sources.written_anew - stay_deleted
    canon = compose(machines.blocks.with_typed(gatherer.entries), state, sources.dormant)
    note_changes = note_bridge.changes(canon)
    shared_changes = machines.exchange.changes(gatherer.entries, sources.dormant)

    is_partial = bool(settings.sync.only)
    tracked_updates = machines.blocks.plan({tool.name for tool in choice.selected} if is_partial else None)
    updates = planner.plan(
        canon,
        choice.selected,
        skipped=choice.skipped,
        is_partial=is_partial,
        carried=machines.blocks.carried,
        kept_up=machines.blocks.blocks,
    )

    secret_notices = [
        f"held back a secret typed into the block of {disk.short(path)}; it moves below the block" for path in displaced
    ]
    return SyncPlan(
        settings=settings.sync,
        canon=canon,
        canon_file=planner.router.route(targets[0]).file,
        size=canon_bytes(canon),
        selected=choice.selected,
        updates=[*updates, *tracked_updates],
        note_changes=note_changes,
        shared_changes=shared_changes,
        takeover=takeover,
        state=state,
        notices=[
            *takeover.notices,
            *gatherer.notices,
            *withdrawals.notices(),
            *secret_notices,
            *machines.notices,
            *planner.notices,
            *projects.stores.notices,
        ],
        problems=[*choice.problems, *pack_problems, *planner.problems],
        can_be_stamped=not (note_bridge.is_broken or takeover.contents) and disk.is_settled,
        disk=disk,
        scanner=scanner,
        projects=projects,
        gatherer=gatherer,
        note_bridge=note_bridge,
        machines=machines,
    )


def _drop_unused_marks(state: State) -> None:
    in_use = set[str]()
    for written in state.written.values():
        in_use.update(written.marks.split())
    state.marks = {mark: entry_id for mark, entry_id in state.marks.items() if mark in in_use}


class _Choice(NamedTuple):
    only: set[str]
    skipped: set[str]
    present: list[InstalledTarget]
    """The targets that are read."""
    selected: list[InstalledTarget]
    """The targets that are written to."""
    problems: list[str]


def _choose(settings: SyncSettings, targets: Sequence[InstalledTarget]) -> _Choice:
    """Apply `only` and `skip`.

    A typo in `only` just writes less. One in `skip` would share what was to be kept out, so it stops everything.
    """
    known = {target.name for target in targets}
    wanted = {ALIASES.get(name, name) for name in settings.only}
    problems = [f"unknown target {name!r}; did you mean `{nearest(name, known)}`?" for name in sorted(wanted - known)]
    only = {target.target.text_through or target.name for target in targets if target.name in wanted}
    skipped = named(settings, settings.skip)

    present = [target for target in targets if target.installed and target.name not in skipped]
    present = [target for target in present if not target.target.text_through]
    if not settings.only:
        selected = present
    elif only:
        selected = [target for target in present if target.name in only or target.name == CANON]
    else:
        selected = []
    return _Choice(only, skipped, present, selected, problems)


class _SourceChanges(NamedTuple):
    written_anew: set[str]
    """The ids of what a person has just written. That brings back what was deleted."""
    dormant: set[str]
    """The ids of the skipped targets' entries, which are absent but not gone."""


def _record_sources(state: State, gatherer: Gatherer, skipped: Collection[str]) -> _SourceChanges:
    """Put the gathered sources in the state. Those of skipped targets stay as they were."""
    old = state.sources
    new = {path_name(name): source for name, source in gatherer.sources.items()}
    unread: dict[str, Source] = {}
    dormant = set[str]()
    for name, source in old.items():
        if source.origin in skipped and name not in new:
            unread[name] = source
            dormant.update(entry.id for entry in source.entries)
    state.sources = new | unread
    renaming = Renaming(old, new)
    renaming.apply(state, gatherer.entries)

    written_anew = set[str]()
    for name, source in new.items():
        before = old.get(name)
        if source is not before:
            had = {entry.id for entry in before.entries} if before else set()
            fresh = [entry for entry in source.entries if not entry.is_memory and entry.key not in renaming.new_keys]
            written_anew |= {entry.id for entry in fresh} - had
    return _SourceChanges(written_anew, dormant)


def _absorb_edits(
    state: State,
    gatherer: Gatherer,
    machines: Machines,
    exposure: Exposure,
    scanner: SecretScanner,
    targets: Sequence[InstalledTarget],
    skipped: Collection[str],
    dormant: Collection[str],
) -> dict[str, str]:
    """Take each block's hand edits into the state. Return, by path, the typed text that has a secret."""
    displaced = {}
    canon: dict[str, Entry] = {}
    usual_files = {os.path.realpath(target.file): Written(target.name) for target in targets if target.installed}
    for path, written in (usual_files | state.written).items():
        if written.target in skipped or written.target == EXCLUDE:
            continue
        parts = gatherer.file(path).parts
        if not parts.is_edited:
            continue
        if not canon:
            gathered = machines.blocks.with_typed(gatherer.entries)
            canon = {entry.id: entry for entry in compose(gathered, state, dormant)}
        secret_lines = scanner.lines(parts.body)
        unedited = "" if parts.stated == written.digest else unedited_body(exposure.of(path), parts.stated)
        state.written[path], secret = absorb(
            parts.body, parts.stated, written, canon, state, secret_lines, path, unedited
        )
        if secret:
            displaced[path] = secret
    return displaced
