"""Carrying a plan out: take over, ask the models, and write the blocks and notes."""

import os
import time
from collections.abc import Callable, Sequence

from syncmill.config.schema import Settings
from syncmill.sync.exposure import Exposure
from syncmill.sync.instructions import archive
from syncmill.sync.instructions.canon import canon_bytes
from syncmill.sync.instructions.fallback import ModelFallback
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.plan import SyncPlan, plan_from
from syncmill.sync.instructions.rendering import own_texts
from syncmill.sync.instructions.revision import Revision
from syncmill.sync.instructions.synthesis import Cut, fold, plan_cuts, rewrite, shorten
from syncmill.sync.records import Entry, Written, plain
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.takeover.entry import TakeoverResult
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly

_CLOCK_TICK_SECONDS = 0.025

Say = Callable[[str], None]


def silent(_: str) -> None:
    """Say nothing."""


def compaction_cuts(plan: SyncPlan, *, force: bool) -> list[Cut]:
    """Choose the sections that `compact` shortens. With `force`, it aims to save at least a quarter."""
    deficit = plan.size - plan.settings.budget
    if force:
        deficit = max(deficit, plan.size // 4)
    curated = [entry for entry in plan.canon if entry.is_general and not entry.is_memory]
    return plan_cuts(curated, deficit)


def _budget_cuts(plan: SyncPlan) -> list[Cut]:
    """Choose the sections that an ordinary sync shortens.

    Only a model's own text is trimmed, and never to make room for memories that are still raw.
    """
    curated = [entry for entry in plan.canon if not entry.is_memory]
    deficit = canon_bytes(curated) - plan.settings.budget
    return plan_cuts([entry for entry in curated if entry.fold], deficit)


class SyncRun:
    """One sync, compaction or revert of the blocks, made under the writer's lock.

    `say` gets lines of progress, and `beat` the dots that show that a model is still at work.
    """

    def __init__(
        self,
        writer: SyncWriter,
        settings: Settings,
        say: Say = silent,
        beat: Say = silent,
        only_gather: str | None = None,
    ) -> None:
        self._writer = writer
        self._settings = settings
        self._say = say
        self._only_gather = only_gather
        self._scanner = SecretScanner()
        self._fallback = ModelFallback(settings, writer.directory / "scratch", writer.job, self._scanner, say, beat)
        self._got_no_answer = False
        self.written: list[Update] = []
        self.archived: list[str] = []
        self.takeover = TakeoverResult()
        self._replan()

    def _make_plan(self) -> SyncPlan:
        return plan_from(self._writer.state, self._writer.database, self._settings, self._scanner, self._only_gather)

    def _replan(self) -> None:
        """Look at the files again, and make the new plan's state the one that the writer saves."""
        self.plan: SyncPlan = self._make_plan()
        self._writer.state = self.plan.state

    def sync(self) -> None:
        """Have a model fold or rewrite the canon, if there is one and it has work; then write."""
        self._take_over()
        settings = self._settings.sync
        has_model = bool(self._fallback.models)
        if has_model and settings.rewrite and self.plan.canon:
            self._install([run_interruptibly(rewrite(self._fallback, self.plan.canon))])
            self._trim_to_budget()
        elif has_model and self.plan.unfolded:
            self._fold()
            self._trim_to_budget()
        elif not has_model and settings.rewrite and settings.synthesizer == "auto":
            self._say("A rewrite needs claude or codex, so the deterministic merge stands.")
        self._write()

    def compact(self, *, force: bool, jobs: int, keep_all: bool) -> None:
        """Fold the memories, shorten the largest sections, archive the folded files, and write."""
        self._take_over()
        if self.plan.unfolded:
            self._fold()
        cuts = compaction_cuts(self.plan, force=force)
        if cuts:
            self._install(run_interruptibly(shorten(self._fallback, cuts, jobs=jobs, keep_all=keep_all)))
        self.archived = archive.archive_folded(self._writer, self.plan)
        self._replan()
        self._write()
        if self.plan.is_over_budget:
            self.plan.problems.append("the canon is still over its budget")
        elif self._got_no_answer:
            self.plan.problems.append("not all was compacted, since no model gave a usable answer")

    def _take_over(self) -> None:
        """Change agent-sync's files. It comes before any model is called, since its CLI may load them."""
        self.takeover = self.plan.takeover.carry_out(self._writer, self.plan.disk)

    def _fold(self) -> None:
        self._install([run_interruptibly(fold(self._fallback, self.plan.canon, self.plan.unfolded))])

    def _trim_to_budget(self) -> None:
        cuts = _budget_cuts(self.plan) if self._settings.sync.compact else []
        if cuts:
            self._install(run_interruptibly(shorten(self._fallback, cuts)))

    def _install(self, revisions: Sequence[Revision | None]) -> None:
        """Take the models' answers into the state. An edit made meanwhile wins over an answer that never saw it."""
        self._replan()
        present = {entry.id for entry in self.plan.canon}
        for revision in filter(None, revisions):
            if all(entry.id in present for entry in revision.replaced):
                revision.install(self._writer.state)
            else:
                self._say("The text changed while the model ran, so its answer is dropped. Sync again to fold it.")
        if not any(revisions):
            self._got_no_answer = True
            self._say("No model gave a usable answer, so the deterministic merge stands.")
        self._replan()

    def _write(self) -> None:
        plan = self.plan
        plan.problems += self.takeover.problems
        plan.notices += self.takeover.notices
        plan.machines.note_suggestion()
        # First, so that an edit taken from a block is safe before that block is rewritten.
        self._writer.save()
        for update in plan.updates:
            if update.is_stale:
                self._update(update)
            elif update.body:
                self._writer.state.written[update.path] = update.written
            elif not _went_with_its_project(update.path, update.written):
                self._writer.forget(update.path)
        for update in self.written:
            plan.machines.blocks.note_written(update.path)
        self._write_shared_files()
        for changes in plan.note_changes:
            try:
                changes.carry_out()
            except Problem as problem:
                plan.problems.append(f"notes: {problem.cause}")
        self._writer.save()

    def _write_shared_files(self) -> None:
        """Write to the shared folder, up to the first failure: a file is emptied only once its successor is there."""
        for change in self.plan.shared_changes:
            try:
                self._writer.replace(change.path, change.old, change.new)
            except Problem as problem:
                self._left_alone("shared", change.path, problem.cause)
                return

    def _update(self, update: Update) -> None:
        """Write one block. A failure becomes one of the plan's problems."""
        try:
            self._writer.update(update)
            self.written.append(update)
        except Problem as problem:
            self._left_alone(update.written.target, update.path, problem.cause)

    def _left_alone(self, target: str, path: str, cause: str) -> None:
        self.plan.problems.append(f"{target}: {self.plan.disk.short(path)} is left alone: {cause}")

    def settled_plan(self) -> SyncPlan | None:
        """Return a plan that finds nothing left to do and can be stamped, if there is one."""
        plan = self.plan
        if plan.problems:
            return None
        if self.written or plan.note_changes or plan.shared_changes or not plan.can_be_stamped:
            time.sleep(_CLOCK_TICK_SECONDS)
            plan = self._make_plan()
        if plan.problems or plan.is_stale or not plan.can_be_stamped:
            return None
        return plan

    def revert(self) -> None:
        """Remove the blocks and the synced notes, and put the archived files back.

        What a person typed inside a block stays, in the file where it was typed.
        """
        state = self._writer.state
        typed = [entry for entry in state.typed if not entry.stands_for]
        updates = {update.path: update for update in self.plan.updates}
        files = state.written | {path: update.written for path, update in updates.items()}
        exposure = Exposure(self.plan.disk)
        for path, written in files.items():
            typed_here = [entry for entry in typed if _was_typed_in(entry, written)]
            # What was typed in a tool's channel must not turn up in its tracked file.
            if typed_here and exposure.of(path, is_ours=written.created).is_exposed:
                body = plain(self.plan.gatherer.file(path).parts.body)
                typed_here = [entry for entry in typed_here if plain(entry.text) in body]
            typed_here += self.plan.machines.blocks.typed_only_in(path, typed_here)
            self._remove_block(path, written, typed_here, updates.get(path))
        self.plan.problems += archive.restore(self._writer)
        self.plan.note_bridge.remove_synced()
        state.forget_gathered()
        self.plan.machines.exchange.forget()
        self._writer.save()

    def _remove_block(self, path: str, written: Written, typed: Sequence[Entry], planned: Update | None) -> None:
        state = self._writer.state
        file = self.plan.gatherer.file(path)
        # A revert that was cut short may have put some there already.
        texts = [text for text in own_texts(typed) if text not in file.parts.outside]
        if planned and planned.displaced:
            texts.append(planned.displaced)
        kept = "\n\n".join(texts)

        if file.fault:
            if path in state.written and not planned:
                self._left_alone(written.target, path, file.fault)
        elif file.parts.block or (kept and file.content is not None):
            self._update(Update(path, file.parts, "", written, kept))
            if path not in state.written:  # the block is gone
                state.typed = [entry for entry in state.typed if entry not in typed]
        else:
            if _went_with_its_project(path, written):
                short_path = self.plan.disk.short(path)
                self.plan.problems.append(f"{short_path} is gone; if its project has moved, remove it there")
            self._writer.forget(path)


def _went_with_its_project(path: str, written: Written) -> bool:
    """True if the file was inside a project's directory, and that is no longer there."""
    is_inside = bool(written.project) and path.startswith(f"{written.project}/")
    return is_inside and not os.path.isdir(written.project)


def _was_typed_in(entry: Entry, written: Written) -> bool:
    return entry.origin == written.target and entry.project == written.project and entry.rule == written.rule
