"""`jobs` and `stop`, and following a job's output."""

import time
from collections import deque
from pathlib import Path

import click

from syncmill.cli.options import json_option, run_argument, with_project
from syncmill.cli.output import print_json, say, table
from syncmill.cli.remote import call_off
from syncmill.jobs import Jobs, is_held, job_log
from syncmill.runs.dead_runs import recover_dead_runs, run_subject
from syncmill.runs.find import find_run
from syncmill.runs.live import LiveJob, find_live_job
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.jobs import live_job_documents

_POLL_SECONDS = 0.2


@click.command("jobs")
@json_option
@with_project
def jobs_command(project: Project, as_json: bool) -> None:
    """List what is working in this project now."""
    jobs = live_job_documents(project)
    if as_json:
        print_json(jobs)
    elif jobs:
        table(("JOB", "KIND", "PROCESS"), [(job["id"], job["kind"], job["pid"]) for job in jobs])
    else:
        say("Nothing is running.")


@click.command("stop")
@run_argument
@click.option("--force", is_flag=True, help="Kill it rather than ask.")
@json_option
@with_project
def stop_command(project: Project, run_name: str | None, force: bool, as_json: bool) -> None:
    """End a job and its agents. Their edits so far are kept."""
    was_running = [
        run.id for run in project.run_store.runs("running") if Jobs(project.database).is_alive(run_subject(run.id))
    ]
    try:
        job = find_live_job(project, run_name)
    except Problem:
        if not (left := _left_with_workers(project, run_name)):
            raise
        job = left
    else:
        Jobs(project.database).stop(job.subject, force=force)
        recover_dead_runs(project)
        call_off(project, was_running)
    run = project.run_store.get(job.id)
    if as_json:
        print_json({"id": job.id, "state": run.state if run else "stopped"})
    else:
        say(f"Stopped {job.subject}." + (f" Its edits are kept; see `syncmill runs show {run.id}`." if run else ""))


def _left_with_workers(project: Project, name: str | None) -> LiveJob | None:
    """Stop a run whose process is gone, while its agents work on."""
    try:
        run = project.run_store.latest_of(name or "") or find_run(project, name)
    except Problem:
        return None
    recover_dead_runs(project)
    return LiveJob("run", run.id, run_subject(run.id), 0) if call_off(project, [run.id]) else None


def follow(project: Project, job: LiveJob, step: str | None = None, tail: int | None = None) -> None:
    """Print what a job or one step has done so far, or its last lines, and go on until it ends or Ctrl-C."""
    jobs, offsets, alive = Jobs(project.database), dict[Path, int](), True
    while alive:
        # A detached job says how it ended only after it has let go of its subject.
        alive = jobs.is_alive(job.subject) or is_held(job_log(job.id))
        sources = {job_log(job.id): ""}
        if step or not job_log(job.id).exists():  # a job in a terminal has only its calls' own logs
            logs, calls = project.logs(job.id), project.run_store.calls(job.id)
            calls = [call for call in calls if step in (None, call.step.removesuffix("/repair"))]
            sources = {logs / f"call-{c.number}.activity": f"[{c.candidate or c.step} {c.agent}] " for c in calls}
        lines = (label + line for path, label in sources.items() for line in new_lines(path, offsets))
        for line in deque(lines, tail):
            say(line)
        tail = None
        time.sleep(_POLL_SECONDS * alive)


def new_lines(path: Path, offsets: dict[Path, int]) -> list[str]:
    try:
        with path.open("rb") as file:
            file.seek(offsets.get(path, 0))
            whole, end, _ = file.read().rpartition(b"\n")
    except FileNotFoundError:
        return []
    offsets[path] = offsets.get(path, 0) + len(whole + end)
    return whole.decode(errors="replace").split("\n") if end else []
