"""Jobs, and what their agents are doing. Each view costs little enough to be polled."""

import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from syncmill.board.job_history import job_history
from syncmill.jobs import Jobs, is_held, job_log, read_ending
from syncmill.pulls.watch_records import watches
from syncmill.runs.live import live_jobs
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.views.overview import work_of_run

_TAIL_BYTES = 256 << 10
_TAIL_LINES = 300


class LiveJobView(Struct, frozen=True):
    """A process that is working in the project."""

    id: str
    """Its id, which for a run's job is the run's."""
    kind: str
    """What it works on, such as `run`, `room` or `board`."""
    pid: int | None
    """Its process, while it is alive."""


class WorkingJob(LiveJobView, frozen=True):
    """A process that is working in the project, and what it works on."""

    work: str | None
    """The id of the run, room, workflow or item. Jobs may share one, and an idle board job has none."""
    work_kind: str
    """Which of these that is, or else the job's own kind."""
    task: str
    """The task."""
    agents: tuple[str, ...]
    """The agents that are at it."""
    age_seconds: float
    """How long ago the job began."""


class JobView(LiveJobView, frozen=True):
    """A job that is alive, or a detached one that has ended."""

    state: str
    """`running`, or else the state of its run, or `ended`."""
    run: str | None
    """The run that it works or worked on."""
    prompt: str
    """That run's task."""


class Activity(Struct, frozen=True):
    """What the agent of one call has done so far."""

    agent: str
    step: str
    candidate: str | None
    status: str
    seconds: float
    lines: list[str]


def live_job_views(project: Project) -> list[LiveJobView]:
    return [LiveJobView(job.id, job.kind, job.pid) for job in live_jobs(project)]


def working_jobs(project: Project) -> list[WorkingJob]:
    """List the live jobs. A room's, a workflow's or a worker's is described by the run that its process plays."""
    jobs = live_jobs(project)
    runs = {job.pid: project.run_store.get(job.id) for job in jobs if job.kind == "run"}
    watching = {watch.id: watch for watch in watches(project)}
    views = []
    for job in jobs:
        run = project.run_store.get(job.id) if job.kind == "run" else runs.get(job.pid)
        began = Jobs(project.database).time_of_claim(job.subject) or time.time()
        age = round(max(time.time() - began, 0), 3)
        if watch := watching.get(job.id):
            views.append(WorkingJob(job.id, job.kind, job.pid, job.id, job.kind, watch.task, (), age))
        elif run:
            work = work_of_run(project, run)
            views.append(WorkingJob(job.id, job.kind, job.pid, work.id, work.kind, work.task, work.agents, age))
        else:
            subject = None if job.kind == "board" else job.id
            views.append(WorkingJob(job.id, job.kind, job.pid, subject, job.kind, "", (), age))
    return views


def job_views(project: Project, limit: int) -> list[JobView]:
    """List the jobs that are alive, then the detached among the board's and the latest runs, latest to print first."""
    live = {job.id: job for job in live_job_views(project)}
    kinds = dict.fromkeys(job_history(project), "board")
    kinds |= {watch.id: "watch" for watch in watches(project)}
    kinds |= {run.id: "run" for run in project.run_store.runs(limit=limit)}
    printed = {}
    for name in kinds.keys() - live.keys():
        with suppress(FileNotFoundError):
            printed[name] = job_log(name).stat().st_mtime
    views = []
    for name in (*live, *sorted(printed, key=printed.__getitem__, reverse=True)):
        run = project.run_store.get(name) or project.run_store.latest_of(name)
        job = live.get(name) or LiveJobView(name, kinds[name], None)
        state = run.state if run else "ended"
        if name in live:
            state = "running"
        views.append(
            JobView(job.id, job.kind, job.pid, state, run.id if run else None, run.titled_prompt if run else "")
        )
    return views


def _last_lines(path: Path) -> list[str]:
    try:
        text = files.tail(path, _TAIL_BYTES)
        size = path.stat().st_size
    except FileNotFoundError:
        return []
    lines = text.removesuffix("\n").split("\n") if text else []
    if len(lines) > _TAIL_LINES or size > _TAIL_BYTES:
        return [f"[only the end is shown; all of it is in {path}]", *lines[-_TAIL_LINES:]]
    return lines


def job_output(name: str) -> list[str]:
    """Return the end of a detached job's progress, and its error. A job that runs in a terminal has none."""
    return [*_last_lines(job_log(name)), *job_error(name).splitlines()]


def is_in_background(name: str) -> bool:
    """True until a detached job has said how it ended, which is after it lets go of its subject."""
    return is_held(job_log(name))


def job_error(name: str) -> str:
    """Return the error that ended a detached job, with its hint, or nothing."""
    ending = read_ending(name)
    if ending is None or ending.error is None:
        return ""
    return f"Error: {ending.error.cause}\nHint: {ending.error.hint}"


def activities(project: Project, run_id: str) -> list[Activity]:
    found = []
    for call in project.run_store.calls(run_id):
        seconds = time.time() - call.started if call.status == "running" else call.seconds
        lines = _last_lines(project.logs(run_id) / f"call-{call.number}.activity")
        found.append(Activity(call.agent, call.step, call.candidate, call.status, seconds, lines))
    return found
