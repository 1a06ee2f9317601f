"""The verbs that write: sync, compact and revert."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from syncmill.config.schema import Settings
from syncmill.sync.instructions import archive
from syncmill.sync.instructions.canon import canon_bytes
from syncmill.sync.instructions.fallback import ModelFallback
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.instructions.revision import Revision
from syncmill.sync.instructions.synthesis import Cut, fold, plan_cuts, rewrite, shorten
from syncmill.sync.packs.lockfile import Lockfile
from syncmill.sync.records import Entry, Written
from syncmill.sync.repository import EXCLUDE, exclusion, is_ignored
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.takeover.carry_out import carry_out
from syncmill.sync.takeover.plan import Handover
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly

_CLOCK_TICK_SECONDS = 0.025


def budget_cuts(plan: SyncPlan) -> list[Cut]:
    """Only a model's own text is trimmed, and never to make room for memories that are still raw."""
    curated = [entry for entry in plan.canon if not entry.is_memory]
    return plan_cuts([entry for entry in curated if entry.fold], canon_bytes(curated) - plan.settings.budget)


def compaction_cuts(plan: SyncPlan, *, force: bool) -> list[Cut]:
    deficit = plan.size - plan.settings.budget
    curated = [entry for entry in plan.canon if entry.is_general and not entry.is_memory]
    return plan_cuts(curated, max(deficit, plan.size // 4) if force else deficit)


def _went_with_its_project(path: str, written: Written) -> bool:
    return bool(written.project) and path.startswith(f"{written.project}/") and not os.path.isdir(written.project)


def _as_own_text(entry: Entry) -> str:
    tools = [
        f"<!-- syncmill:{kind} {','.join(names)} -->"
        for kind, names in (("only", entry.only), ("skip", entry.skip))
        if names
    ]
    return "\n".join([f"## {entry.heading}", *tools, "", entry.text])


class SyncRun:
    def __init__(
        self,
        writer: SyncWriter,
        settings: Settings,
        say: Callable[[str], None],
        beat: Callable[[str], None] = lambda _: None,
        only_gather: str | None = None,
    ) -> None:
        self._writer, self._settings, self._say, self._only_gather = writer, settings, say, only_gather
        self._scanner = SecretScanner()
        self.fallback = ModelFallback(settings, writer.directory / "scratch", writer.job, self._scanner, say, beat)
        self.written: list[Update] = []
        self.archived: list[str] = []
        self.taken_over: list[Handover] = []
        self.got_no_answer = False
        self._refused: list[str] = []
        self._first_notices: list[str] = []
        self.plan = self._plan()

    def _plan(self) -> SyncPlan:
        return SyncPlan(self._writer.database, self._settings, self._writer.state, self._scanner, self._only_gather)

    def _install(self, revisions: Sequence[Revision | None]) -> None:
        """The model took time, so look again. An edit made meanwhile wins over an answer that never saw it."""
        self.plan = self._plan()
        present = {entry.id for entry in self.plan.canon}
        for revision in filter(None, revisions):
            if all(entry.id in present for entry in revision.replaced):
                revision.install(self._writer.state)
            else:
                self._say("The text changed while the model ran, so its answer is dropped. Sync again to fold it.")
        if not any(revisions):
            self.got_no_answer = True
            self._say("No model gave a usable answer, so the deterministic merge stands.")
        self.plan = self._plan()

    def _take_over(self) -> None:
        """Before any model is called, since its CLI may load these files."""
        self.taken_over, self._refused = carry_out(self._writer, self.plan)
        self._first_notices = self.plan.takeover_notices

    def sync(self) -> None:
        self._take_over()
        settings = self._settings.sync
        if self.fallback.models and settings.rewrite and self.plan.canon:
            self._install([run_interruptibly(rewrite(self.fallback, self.plan.canon))])
        elif self.fallback.models and self.plan.unfolded:
            self._install([run_interruptibly(fold(self.fallback, self.plan.canon, self.plan.unfolded))])
        else:
            if settings.rewrite and not self.fallback.models and settings.synthesizer == "auto":
                self._say("A rewrite needs claude or codex, so the deterministic merge stands.")
            self._write()
            return
        if settings.compact and (cuts := budget_cuts(self.plan)):
            self._install(run_interruptibly(shorten(self.fallback, cuts)))
        self._write()

    def compact(self, *, force: bool, jobs: int, keep_all: bool) -> None:
        self._take_over()
        if self.plan.unfolded:
            self._install([run_interruptibly(fold(self.fallback, self.plan.canon, self.plan.unfolded))])
        if cuts := compaction_cuts(self.plan, force=force):
            self._install(run_interruptibly(shorten(self.fallback, cuts, jobs=jobs, keep_all=keep_all)))
        self.archived = archive.archive_folded(self._writer, self.plan)
        self.plan = self._plan()
        self._write()

    def _write(self) -> None:
        plan, state = self.plan, self._writer.state
        with suppress(Problem):  # the plan has named it, or agent-sync's files go on serving
            Lockfile(plan.disk).take_over(self._writer)
        plan.problems += self._refused
        plan.notices += self._first_notices
        # First, so that an edit taken from a block is safe before that block is rewritten.
        self._writer.save()
        for update in plan.updates:
            if update.is_stale:
                self._update(update)
            elif update.body:
                state.written[update.path] = update.written
            elif not _went_with_its_project(update.path, update.written):
                self._writer.forget(update.path)
        for changes in plan.note_changes:
            try:
                changes.carry_out()
            except Problem as problem:
                plan.problems.append(f"notes: {problem.cause}")
        self._writer.save()

    def _update(self, update: Update) -> None:
        checkout = self.plan.projects.checkouts.get(update.written.project)
        try:
            if update.body and checkout and exclusion(checkout, update.path) and not is_ignored(checkout, update.path):
                raise Problem("git would pick it up", "")
            self._writer.update(update)
            self.written.append(update)
        except Problem as problem:
            self.plan.problems.append(
                f"{update.written.target}: {self.plan.disk.short(update.path)} is left alone: {problem.cause}"
            )

    def settled(self) -> SyncPlan | None:
        """A plan that finds nothing left to do, if there is one."""
        plan = self.plan
        if not plan.problems and (self.written or plan.note_changes or not plan.can_be_stamped):
            time.sleep(_CLOCK_TICK_SECONDS)
            plan = self._plan()
        return plan if plan.can_be_stamped and not (plan.problems or plan.is_stale) else None

    def revert(self) -> None:
        """What a person typed inside a block stays, in the file where it was typed."""
        state, plan = self._writer.state, self.plan
        typed = [entry for entry in state.typed if not entry.stands_for]
        updates = {update.path: update for update in plan.updates}
        for path, written in sorted(
            (state.written | {p: u.written for p, u in updates.items()}).items(),
            key=lambda item: item[1].target == EXCLUDE,
        ):
            file = plan.gatherer.file(path)
            own = [
                entry
                for entry in typed
                if (entry.origin, entry.project, entry.rule) == (written.target, written.project, written.rule)
            ]
            # A revert that was cut short may have put some there already.
            texts = [text for text in map(_as_own_text, own) if text not in file.parts.outside]
            kept = "\n\n".join(filter(None, [*texts, updates[path].displaced if path in updates else ""]))
            if file.fault and path in state.written and path not in updates:
                plan.problems.append(f"{written.target}: {plan.disk.short(path)} is left alone: {file.fault}")
            elif file.parts.block or (kept and file.content is not None):
                self._update(Update(path, file.parts, "", written, kept))
                state.typed = [entry for entry in state.typed if entry not in own or path in state.written]
            elif not file.fault:
                if _went_with_its_project(path, written):
                    plan.problems.append(f"{plan.disk.short(path)} is gone; if its project has moved, remove it there")
                self._writer.forget(path)
        plan.problems += archive.restore(self._writer)
        plan.note_bridge.remove_synced()
        state.sources, state.folded, state.folds, state.declined, state.deleted = {}, [], {}, set(), set()
        self._writer.save()
