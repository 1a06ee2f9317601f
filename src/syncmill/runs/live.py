"""The jobs that are working in a project now."""

from typing import NamedTuple

from syncmill.jobs import Jobs
from syncmill.model import run_of
from syncmill.state.project import Project
from syncmill.system.problem import Problem


class LiveJob(NamedTuple):
    """A process that is working on a run, a room, a workflow or the board."""

    kind: str
    id: str
    subject: str
    pid: int


def project_subject(project: Project, kind: str, name: str) -> str:
    """Name a job that is no run, such as a room's, so that `jobs` and `stop` find it."""
    return f"{kind} {name} in {project.id}"


def live_jobs(project: Project) -> list[LiveJob]:
    found = []
    for subject, pid in Jobs(project.database).alive().items():
        match subject.split(" "):
            case ["run", name] if project.run_store.get(name):
                found.append(LiveJob("run", name, subject, pid))
            case [kind, name, "in", project.id]:
                found.append(LiveJob(kind, name, subject, pid))
    return found


def find_live_job(project: Project, name: str | None) -> LiveJob:
    """Find a job by a unique prefix of its id, or its run's owner's. With no name, find the latest run's."""
    prefix = run_of(name or project.run_store.find(None).id)
    jobs = live_jobs(project)
    found = [job for job in jobs if job.id.startswith(prefix)]
    if not found:
        owned_run = project.run_store.latest_of(prefix)
        found = [job for job in jobs if owned_run and job.id == owned_run.id]
    if not found and name is None:  # between its rounds, a watch has no run
        found = [job for job in jobs if job.kind == "watch"]
    if len(found) != 1:
        cause = f"{prefix!r} fits {len(found)} jobs" if found else f"{prefix!r} is not running"
        raise Problem(cause, "`syncmill jobs` lists what is.")
    if found[0].kind == "room":  # its output and its agents are those of the run that it is working on
        for job in live_jobs(project):
            if job.kind == "run" and job.pid == found[0].pid:
                return job
    return found[0]
