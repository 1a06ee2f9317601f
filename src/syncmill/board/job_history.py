"""Which detached jobs have worked on a project's board. They have no row once they end, so each leaves a file."""

import time

from syncmill.jobs import forget_job, is_held, job_log
from syncmill.state.project import Project
from syncmill.system import files

_KEPT = 20


def job_history(project: Project) -> list[str]:
    return [path.suffix[1:] for path in project.directory.glob("shifts/*")]


def add_to_history(project: Project, job: str) -> None:
    """Note a job. The oldest that have ended go, with their logs."""
    directory = files.private_directory(project.directory / "shifts")
    (directory / f"{time.time_ns()}.{job}").touch()
    for path in sorted(directory.iterdir())[:-_KEPT]:
        name = path.suffix[1:]
        if not is_held(job_log(name)):
            forget_job(name)
            path.unlink(missing_ok=True)
