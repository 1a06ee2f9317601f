"""Jobs, and what their agents are doing. Each costs little enough to be polled."""

import time
from contextlib import suppress
from pathlib import Path

from syncmill.board.shifts import shifts
from syncmill.jobs import JOB_DOCUMENT, is_held, job_log
from syncmill.runs.live import live_jobs
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.views.runs import Document

_TAIL_BYTES = 256 << 10
_TAIL_LINES = 300


def live_job_documents(project: Project) -> list[Document]:
    return [{"id": job.id, "kind": job.kind, "pid": job.pid} for job in live_jobs(project)]


def job_documents(project: Project, limit: int) -> list[Document]:
    """Those alive, then the detached among the board's and the latest runs, by when they last printed."""
    live = {job["id"]: job for job in live_job_documents(project)}
    kinds = dict.fromkeys(shifts(project), "board") | {run.id: "run" for run in project.run_store.runs(limit=limit)}
    printed = {}
    for name in kinds.keys() - live.keys():
        with suppress(FileNotFoundError):
            printed[name] = job_log(name).stat().st_mtime
    documents = []
    for name in (*live, *sorted(printed, key=printed.__getitem__, reverse=True)):
        run = project.run_store.get(name) or project.run_store.latest_of(name)
        job = live.get(name) or {"id": name, "kind": kinds[name], "pid": None}
        state = "running" if name in live else run.state if run else "ended"
        documents.append(job | {"state": state, "run": run and run.id, "prompt": run.prompt if run else ""})
    return documents


def _last_lines(path: Path) -> list[str]:
    try:
        lines = JOB_DOCUMENT.sub("", files.tail(path, _TAIL_BYTES)).removesuffix("\n").split("\n")
        is_cut = len(lines) > _TAIL_LINES or path.stat().st_size > _TAIL_BYTES
    except FileNotFoundError:
        return []
    notice = [f"[only the end is shown; all of it is in {path}]"] * is_cut
    return [] if lines == [""] else notice + lines[-_TAIL_LINES:]


def job_output(name: str) -> list[str]:
    """Empty for a job that runs in a terminal."""
    return _last_lines(job_log(name))


def is_in_background(name: str) -> bool:
    """A detached job holds its log until it has said how it ended, which is after it lets go of its subject."""
    return is_held(job_log(name))


def job_error(name: str) -> str:
    """The error that ended a detached job, with its hint."""
    _, label, error = "\n".join(["", *job_output(name)]).rpartition("\nError: ")
    return f"Error: {error}" if label else ""


def activities(project: Project, run_id: str) -> list[Document]:
    """What the agent of each call has done so far."""
    return [
        {
            "agent": call.agent,
            "step": call.step,
            "candidate": call.candidate,
            "status": call.status,
            "seconds": time.time() - call.started if call.status == "running" else call.seconds,
            "lines": _last_lines(project.logs(run_id) / f"call-{call.number}.activity"),
        }
        for call in project.run_store.calls(run_id)
    ]
