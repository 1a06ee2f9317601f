"""`jobs` and `stop`, and following a job's output."""

import time
from collections import deque
from pathlib import Path

import click

from syncmill.api.jobs import outcome_of
from syncmill.api.runs import StopJob
from syncmill.cli.launch import result_of
from syncmill.cli.messages import print_result
from syncmill.cli.options import json_option, run_argument, with_project
from syncmill.cli.output import note, print_json, say, table
from syncmill.cli.results import print_outcome
from syncmill.jobs import Jobs, is_held, job_log, read_ending
from syncmill.runs.live import LiveJob
from syncmill.state.project import Project
from syncmill.views import messages
from syncmill.views.jobs import WorkingJob, working_jobs
from syncmill.views.overview import age

_POLL_SECONDS = 0.2


@click.command("jobs")
@json_option
@with_project
def jobs_command(project: Project, as_json: bool) -> None:
    """List what is working in this project now."""
    jobs = working_jobs(project)
    if as_json:
        print_json(jobs)
    elif jobs:
        _print_jobs(jobs)
    else:
        say("Nothing is running.")


def _print_jobs(jobs: list[WorkingJob]) -> None:
    """Print one row for each piece of work, under the job of its run if it has one."""
    by_work: dict[str, WorkingJob] = {}
    for job in sorted(jobs, key=lambda job: job.kind != "run"):
        if job.work:
            by_work.setdefault(job.work, job)
    rows = []
    for job in by_work.values():
        kind = job.kind if job.work == job.id else f"{job.work_kind} {job.work}"
        rows.append((job.id, kind, job.pid, ", ".join(job.agents) or "-", age(job.age_seconds), job.task or "-"))
    board_jobs = [job for job in jobs if job.kind == "board"]
    if not rows:
        rows = [(job.id, job.kind, job.pid, "-", age(job.age_seconds), "-") for job in board_jobs]
    table(("JOB", "KIND", "PROCESS", "AGENT", "AGE", "TASK"), rows)
    for job in board_jobs:
        if by_work and job_log(job.id).exists():
            note(f"The board goes on in the background; `syncmill stop {job.id}` ends that.")


@click.command("stop")
@run_argument
@click.option("--force", is_flag=True, help="Kill it rather than ask.")
@json_option
@with_project
def stop_command(project: Project, run_name: str | None, force: bool, as_json: bool) -> None:
    """End a job and its agents. Their edits so far are kept."""
    stopped = result_of(project, StopJob(run_name, force))
    print_result(stopped, messages.stopped(stopped), as_json)


def follow(project: Project, job: LiveJob, step: str | None = None, tail: int | None = None) -> None:
    """Print what a job or one step has done so far, or its last lines, and go on until it ends or Ctrl-C."""
    jobs = Jobs(project.database)
    offsets: dict[Path, int] = {}
    while True:
        # A detached job says how it ended only after it has let go of its subject.
        is_alive = jobs.is_alive(job.subject) or is_held(job_log(job.id))
        lines: deque[str] = deque(maxlen=tail)
        for path, label in _sources(project, job, step).items():
            lines.extend(label + line for line in new_lines(path, offsets))
        for line in lines:
            say(line)
        if not is_alive:
            return
        tail = None
        time.sleep(_POLL_SECONDS)


def _sources(project: Project, job: LiveJob, step: str | None) -> dict[Path, str]:
    """Return the files to follow, each with the label for its lines. A job in a terminal has only its calls' logs."""
    if not step and job_log(job.id).exists():
        return {job_log(job.id): ""}
    sources = {}
    for call in project.run_store.calls(job.id):
        if step in (None, call.step.removesuffix("/repair").removesuffix("/message")):
            path = project.logs(job.id) / f"call-{call.number}.activity"
            sources[path] = f"[{call.candidate or call.step} {call.agent}] "
    return sources


def print_ending(name: str) -> bool:
    """Print the result and the error of a detached job that has ended, and say whether it failed."""
    ending = read_ending(name)
    if ending is None:
        return False
    print_outcome(outcome_of(ending), ending.prints_json)
    if ending.error:
        say(f"Error: {ending.error.cause}\nHint: {ending.error.hint}")
    return ending.exit_code != 0


def new_lines(path: Path, offsets: dict[Path, int]) -> list[str]:
    """Read the whole lines that a file has gained since its offset, and move the offset on."""
    try:
        with path.open("rb") as file:
            file.seek(offsets.get(path, 0))
            whole, end, _ = file.read().rpartition(b"\n")
    except FileNotFoundError:
        return []
    offsets[path] = offsets.get(path, 0) + len(whole + end)
    return whole.decode(errors="replace").split("\n") if end else []
