"""Noticing that work has ended, or has come to need a person, wherever it was started."""

import time
from typing import NamedTuple

from syncmill.model import Run
from syncmill.state.project import Project
from syncmill.system.text import one_line
from syncmill.views.jobs import is_in_background, job_error, live_job_views

_LATEST_RUNS = 20


class Notice(NamedTuple):
    """Something to tell the user."""

    text: str
    severity: str = "information"


class News:
    """Compares the jobs and the runs with how they were. Only the reader's thread uses it."""

    def __init__(self) -> None:
        self._since = time.time()
        self._jobs: set[str] = set()
        """The detached jobs whose end is still to be told."""
        self._running: set[str] = set()
        self._seen: set[str] = set()
        self.untold: list[Notice] = []
        self.live_jobs = 0
        self.rings = True
        """Whether the user wants the bell."""

    def expect(self, project: Project, job: str) -> None:
        """Tell of this job's end, even if it is over before the next look."""
        self._jobs.add(job)

    def look(self, project: Project) -> None:
        """Add what has happened since the last look to `untold`."""
        self.rings = project.settings.notify.bell
        live = live_job_views(project)
        self.live_jobs = len({job.pid for job in live})
        working = {name for name in self._jobs | {job.id for job in live} if is_in_background(name)}
        ended = self._jobs - working
        self._jobs = working

        runs = project.run_store
        new = {run.id for run in runs.runs(limit=_LATEST_RUNS) if run.created >= self._since} - self._seen
        self._seen |= new
        running = {run.id for run in runs.runs("running")}
        # A run with a job of its own is told of when that ends, since the job may yet fail.
        ended |= (self._running | new) - running - working
        self._running = running
        for name in sorted(ended):
            run = runs.get(name)
            if not (run and run.request.part_of):
                self.untold.append(_ending(name, run))


def _ending(name: str, run: Run | None) -> Notice:
    error = job_error(name)
    if error:
        return Notice(error, "error")
    if run is None:
        return Notice(f"Job {name} has ended.")
    if run.state == "needs_input":
        return Notice(f"Run {name} needs an answer.\n{one_line(run.question or '', 200)}", "warning")
    if run.kind.is_review and run.state == "no_changes":
        return Notice(f"Review {name} has ended.\n{one_line(run.reason, 120)}")
    ending = "has its answer" if run.state == "no_changes" and run.kind.only_answers else f"is {run.state}"
    return Notice(f"Run {name} {ending}.\n{one_line(run.prompt, 50)}")
