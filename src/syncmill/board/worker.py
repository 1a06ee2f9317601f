"""A worker: one process that claims items and runs them, one at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from syncmill.board.assignment import code_needed, plan_for, run_to_resume
from syncmill.board.claims import claim, claim_next, conclude, reclaim_abandoned, requeue, worker_subject
from syncmill.board.item import Item
from syncmill.board.items import Items
from syncmill.board.job_history import add_to_history
from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.jobs import Busy, Job, Jobs, job_log
from syncmill.model import Run, RunRequest
from syncmill.runs import states
from syncmill.runs.notify.announce import announce_endings
from syncmill.runs.plan import RunPlan
from syncmill.runs.start import resume, start
from syncmill.runs.start_point import on_top_of
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import one_line

_POLL_SECONDS = 0.25


class Worker:
    """Runs the board's items in this process, all with one request's agents and limits."""

    def __init__(self, project: Project, request: RunRequest, cluster: Cluster | None, progress: Progress) -> None:
        self._project = project
        self._request = request
        self._cluster = cluster
        self._progress = progress
        self._items = Items(project)
        self._has_announced = False
        self.id = project.run_store.unused_id()
        self.runs: dict[str, str] = {}
        """The runs that it has made or resumed, each with its item."""

    @contextmanager
    def alive(self) -> Iterator[Job]:
        with Jobs(self._project.database).claim(worker_subject(self._project, self.id)) as job:
            yield job

    def announce(self) -> None:
        """Say that this worker's job has begun, unless that is said already."""
        if self._has_announced:
            return
        self._has_announced = True
        self._progress.begin(self.id, f"board job {self.id}")
        if job_log(self.id).exists():  # it is detached
            add_to_history(self._project, self.id)

    def run_item(self, name: str) -> None:
        reclaim_abandoned(self._project)
        self._work(claim(self._project, self.id, name))

    def answer(self, name: str, run: Run, text: str) -> None:
        """Answer the question that blocks an item, and go on with its run."""
        with self._project.database.transaction():
            item = self._items.find(name)
            if item.run != run.id or item.state != "blocked":
                raise Problem(
                    f"item {item.id} no longer waits for run {run.id}", f"See `syncmill board show {item.id}`."
                )
            states.take_answer(self._project, run.id, text, self._request)
            requeue(self._project, replace(item, is_under_way=True, reason=""), "planned", "its question is answered")
            item = claim(self._project, self.id, name)
        self._has_announced = True  # the run is the job that the user knows
        self._work(item)

    def run_ready(self, goal: str | None, *, loop: bool) -> None:
        """Run the oldest item that is ready, or in a loop all of them.

        A loop also waits for other workers, while a queued item needs what they are running.
        """
        while True:
            reclaim_abandoned(self._project)
            with self._project.database.transaction():
                item = claim_next(self._project, self.id, goal)
                more_may_come = item or self._items.awaited("running", goal)
            if item:
                self._work(item)
                announce_endings(self._project, self._progress.say)
            if not (loop and more_may_come):
                return
            if not item:
                self.announce()
                time.sleep(_POLL_SECONDS)

    def _work(self, item: Item) -> None:
        project = self._project
        try:
            run = self._run(item)
        except (Problem, OSError):
            # No agent was called, and the cause is not the item's.
            item = self._items.find(item.id)
            requeue(project, replace(item, is_under_way=run_to_resume(project, item, RunRequest()) is not None))
            raise
        self.runs[run.id] = item.id
        item = self._items.find(item.id)
        if run.state == "interrupted":
            requeue(project, item, "interrupted", f"run {run.id}")
            raise KeyboardInterrupt
        if refusal := self._refusal(run):
            # The next claim goes on from any files that an agent left when it was cut off.
            has_work = any(candidate.is_a_change for candidate in project.run_store.candidates(run.id))
            requeue(
                project,
                replace(item, is_under_way=has_work and run.is_resumable),
                "planned",
                f"run {run.id}: {refusal}",
            )
            raise Problem(f"no agent can work now: {refusal}", f"Item {item.id} is planned again; run it when one can.")
        item = conclude(project, item, run)
        self._progress.say(f"Item {item.id}: {item.state}" + (f" ({one_line(item.reason)})" if item.reason else ""))

    def _run(self, item: Item) -> Run:
        project = self._project
        progress = self._progress
        interrupted = run_to_resume(project, item, self._request)
        plan = plan_for(project, item, self._request, interrupted, self._cluster)
        self.announce()
        progress.say(f"Item {item.id}: {one_line(item.task, 100)}")
        if interrupted:
            self._items.save(item, "running", f"run {interrupted.id}, resumed")
            return self._resume(plan, interrupted.id)

        def link(run: Run) -> None:
            # Whatever vouched for earlier work says nothing of this run.
            fresh = replace(item, is_clean=False, reason="", evidence=(), is_signed_off=False, last_code="none")
            self._items.save(replace(fresh, runs=(*item.runs, run.id), is_under_way=True), "running", f"run {run.id}")

        return start(plan, progress, lambda store: on_top_of(project, store, code_needed(project, item)), link)

    def _resume(self, plan: RunPlan, run_id: str) -> Run:
        while True:
            try:
                return resume(plan, run_id, self._progress)
            except Busy:  # any command may be saving the edits of a run that it found dead
                time.sleep(_POLL_SECONDS)

    def _refusal(self, run: Run) -> str | None:
        """Say why, if every agent is logged out or at its limit. Going on would then only block the queue."""
        if run.is_resumable:
            return run.reason.removeprefix("No agent can work now: ").rstrip(".")
        run_store = self._project.run_store
        # A limit that is reported as an ordinary reply shows only on the candidate.
        by_candidate = {candidate.id: candidate.failure for candidate in run_store.candidates(run.id)}
        failures = [call.failure or by_candidate.get(call.candidate or "") for call in run_store.calls(run.id)]
        refusals = [failure.message for failure in failures if failure and failure.kind in ("auth", "quota")]
        return refusals[-1] if run.state == "failed" and refusals and len(refusals) == len(failures) else None
