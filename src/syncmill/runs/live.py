"""The jobs that are working in a project now."""

from typing import NamedTuple

from syncmill.jobs import Jobs
from syncmill.model import run_of
from syncmill.state.project import Project
from syncmill.system.problem import Problem


class LiveJob(NamedTuple):
    kind: str
    id: str
    subject: str
    pid: int


def project_subject(project: Project, kind: str, name: str) -> str:
    """For a job that is no run, such as a room's, so that `jobs` and `stop` find it."""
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
    """By a unique prefix; with none, the latest run's."""
    prefix = run_of(name or project.run_store.find(None).id)
    jobs, owned = live_jobs(project), project.run_store.latest_of(prefix)
    found = [job for job in jobs if job.id.startswith(prefix)] or [job for job in jobs if owned and job.id == owned.id]
    if len(found) != 1:
        cause = f"{prefix!r} fits {len(found)} jobs" if found else f"{prefix!r} is not running"
        raise Problem(cause, "`syncmill jobs` lists what is.")
    if found[0].kind == "room":  # its output and its agents are those of the run that it is working on
        return next((job for job in live_jobs(project) if (job.kind, job.pid) == ("run", found[0].pid)), found[0])
    return found[0]
