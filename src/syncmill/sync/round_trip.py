"""The verbs that write: sync, compact and revert."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from syncmill.config.schema import Settings
from syncmill.sync import archive
from syncmill.sync.canon import canon_bytes
from syncmill.sync.ladder import Ladder
from syncmill.sync.outputs import Update
from syncmill.sync.packs.lockfile import Lockfile
from syncmill.sync.records import Entry, Written
from syncmill.sync.repository import EXCLUDE, exclusion, is_ignored
from syncmill.sync.revision import Revision
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.scribe import Scribe
from syncmill.sync.survey import Survey
from syncmill.sync.synthesis import Cut, fold, plan_cuts, rewrite, shorten
from syncmill.sync.takeover.carry_out import carry_out
from syncmill.sync.takeover.plan import Handover
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly

_CLOCK_TICK_SECONDS = 0.025


def budget_cuts(survey: Survey) -> list[Cut]:
    """Only a model's own text is trimmed, and never to make room for memories that are still raw."""
    curated = [entry for entry in survey.canon if not entry.is_memory]
    return plan_cuts([entry for entry in curated if entry.fold], canon_bytes(curated) - survey.settings.budget)


def compaction_cuts(survey: Survey, *, force: bool) -> list[Cut]:
    deficit = survey.size - survey.settings.budget
    curated = [entry for entry in survey.canon if entry.is_general and not entry.is_memory]
    return plan_cuts(curated, max(deficit, survey.size // 4) if force else deficit)


def _went_with_its_project(path: str, written: Written) -> bool:
    return bool(written.project) and path.startswith(f"{written.project}/") and not os.path.isdir(written.project)


def _as_own_text(entry: Entry) -> str:
    tools = [
        f"<!-- syncmill:{kind} {','.join(names)} -->"
        for kind, names in (("only", entry.only), ("skip", entry.skip))
        if names
    ]
    return "\n".join([f"## {entry.heading}", *tools, "", entry.text])


class RoundTrip:
    def __init__(
        self,
        scribe: Scribe,
        settings: Settings,
        say: Callable[[str], None],
        beat: Callable[[str], None] = lambda _: None,
        only_gather: str | None = None,
    ) -> None:
        self._scribe, self._settings, self._say, self._only_gather = scribe, settings, say, only_gather
        self._scanner = SecretScanner()
        self.ladder = Ladder(settings, scribe.directory / "scratch", scribe.job, self._scanner, say, beat)
        self.written: list[Update] = []
        self.archived: list[str] = []
        self.taken_over: list[Handover] = []
        self.got_no_answer = False
        self._refused: list[str] = []
        self._first_notices: list[str] = []
        self.survey = self._survey()

    def _survey(self) -> Survey:
        return Survey(self._scribe.database, self._settings, self._scribe.state, self._scanner, self._only_gather)

    def _install(self, revisions: Sequence[Revision | None]) -> None:
        """The model took time, so look again. An edit made meanwhile wins over an answer that never saw it."""
        self.survey = self._survey()
        present = {entry.id for entry in self.survey.canon}
        for revision in filter(None, revisions):
            if all(entry.id in present for entry in revision.replaced):
                revision.install(self._scribe.state)
            else:
                self._say("The text changed while the model ran, so its answer is dropped. Sync again to fold it.")
        if not any(revisions):
            self.got_no_answer = True
            self._say("No model gave a usable answer, so the deterministic merge stands.")
        self.survey = self._survey()

    def _take_over(self) -> None:
        """Before any model is called, since its CLI may load these files."""
        self.taken_over, self._refused = carry_out(self._scribe, self.survey)
        self._first_notices = self.survey.takeover_notices

    def sync(self) -> None:
        self._take_over()
        settings = self._settings.sync
        if self.ladder.rungs and settings.rewrite and self.survey.canon:
            self._install([run_interruptibly(rewrite(self.ladder, self.survey.canon))])
        elif self.ladder.rungs and self.survey.unfolded:
            self._install([run_interruptibly(fold(self.ladder, self.survey.canon, self.survey.unfolded))])
        else:
            if settings.rewrite and not self.ladder.rungs and settings.synthesizer == "auto":
                self._say("A rewrite needs claude or codex, so the deterministic merge stands.")
            self._write()
            return
        if settings.compact and (cuts := budget_cuts(self.survey)):
            self._install(run_interruptibly(shorten(self.ladder, cuts)))
        self._write()

    def compact(self, *, force: bool, jobs: int, keep_all: bool) -> None:
        self._take_over()
        if self.survey.unfolded:
            self._install([run_interruptibly(fold(self.ladder, self.survey.canon, self.survey.unfolded))])
        if cuts := compaction_cuts(self.survey, force=force):
            self._install(run_interruptibly(shorten(self.ladder, cuts, jobs=jobs, keep_all=keep_all)))
        self.archived = archive.archive_folded(self._scribe, self.survey)
        self.survey = self._survey()
        self._write()

    def _write(self) -> None:
        survey, state = self.survey, self._scribe.state
        with suppress(Problem):  # the survey has named it, or agent-sync's files go on serving
            Lockfile(survey.disk).take_over(self._scribe)
        survey.problems += self._refused
        survey.notices += self._first_notices
        # First, so that an edit taken from a block is safe before that block is rewritten.
        self._scribe.save()
        for update in survey.updates:
            if update.is_stale:
                self._update(update)
            elif update.body:
                state.written[update.path] = update.written
            elif not _went_with_its_project(update.path, update.written):
                self._scribe.forget(update.path)
        for changes in survey.note_changes:
            try:
                changes.carry_out()
            except Problem as problem:
                survey.problems.append(f"notes: {problem.cause}")
        self._scribe.save()

    def _update(self, update: Update) -> None:
        checkout = self.survey.projects.checkouts.get(update.written.project)
        try:
            if update.body and checkout and exclusion(checkout, update.path) and not is_ignored(checkout, update.path):
                raise Problem("git would pick it up", "")
            self._scribe.update(update)
            self.written.append(update)
        except Problem as problem:
            self.survey.problems.append(
                f"{update.written.target}: {self.survey.disk.short(update.path)} is left alone: {problem.cause}"
            )

    def settled(self) -> Survey | None:
        """A survey that finds nothing left to do, if there is one."""
        survey = self.survey
        if not survey.problems and (self.written or survey.note_changes or not survey.can_be_stamped):
            time.sleep(_CLOCK_TICK_SECONDS)
            survey = self._survey()
        return survey if survey.can_be_stamped and not (survey.problems or survey.is_stale) else None

    def revert(self) -> None:
        """What a person typed inside a block stays, in the file where it was typed."""
        state, survey = self._scribe.state, self.survey
        typed = [entry for entry in state.typed if not entry.stands_for]
        updates = {update.path: update for update in survey.updates}
        for path, written in sorted(
            (state.written | {p: u.written for p, u in updates.items()}).items(),
            key=lambda item: item[1].target == EXCLUDE,
        ):
            file = survey.gatherer.file(path)
            own = [
                entry
                for entry in typed
                if (entry.origin, entry.project, entry.rule) == (written.target, written.project, written.rule)
            ]
            # A revert that was cut short may have put some there already.
            texts = [text for text in map(_as_own_text, own) if text not in file.parts.outside]
            kept = "\n\n".join(filter(None, [*texts, updates[path].displaced if path in updates else ""]))
            if file.fault and path in state.written and path not in updates:
                survey.problems.append(f"{written.target}: {survey.disk.short(path)} is left alone: {file.fault}")
            elif file.parts.block or (kept and file.content is not None):
                self._update(Update(path, file.parts, "", written, kept))
                state.typed = [entry for entry in state.typed if entry not in own or path in state.written]
            elif not file.fault:
                if _went_with_its_project(path, written):
                    survey.problems.append(
                        f"{survey.disk.short(path)} is gone; if its project has moved, remove it there"
                    )
                self._scribe.forget(path)
        survey.problems += archive.restore(self._scribe)
        survey.note_bridge.remove_synced()
        state.sources, state.folded, state.folds, state.declined, state.deleted = {}, [], {}, set(), set()
        self._scribe.save()
