"""Jobs, and what their agents are doing. Each costs little enough to be polled."""

import re
import time
from pathlib import Path

from syncmill.jobs import job_log
from syncmill.runs.live import live_jobs
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.views.runs import Document

_TAIL_BYTES = 256 << 10
_TAIL_LINES = 300
# What a detached command that was given `--json` prints last.
_DOCUMENT = re.compile(r"^\{\n.*?^\}\n", re.MULTILINE | re.DOTALL)


def live_job_documents(project: Project) -> list[Document]:
    return [{"id": job.id, "kind": job.kind, "pid": job.pid} for job in live_jobs(project)]


def job_documents(project: Project, known: dict[str, str], limit: int) -> list[Document]:
    """Those alive, then those `known` by id and kind, then the detached among the latest runs."""
    live = {job["id"]: job for job in live_job_documents(project)}
    detached = {run.id: "run" for run in project.ledger.runs(limit=limit) if job_log(run.id).exists()}
    documents = []
    for name, kind in ({name: job["kind"] for name, job in live.items()} | known | detached).items():
        run = project.ledger.get(name) or project.ledger.latest_of(name)
        if name in live or job_log(name).exists():
            job = live.get(name) or {"id": name, "kind": kind, "pid": None}
            state = "running" if name in live else run.state if run else "ended"
            documents.append(job | {"state": state, "run": run and run.id, "prompt": run.prompt if run else ""})
    return documents


def _last_lines(path: Path) -> list[str]:
    try:
        lines = _DOCUMENT.sub("", files.tail(path, _TAIL_BYTES)).removesuffix("\n").split("\n")
        is_cut = len(lines) > _TAIL_LINES or path.stat().st_size > _TAIL_BYTES
    except FileNotFoundError:
        return []
    notice = [f"[only the end is shown; all of it is in {path}]"] * is_cut
    return [] if lines == [""] else notice + lines[-_TAIL_LINES:]


def job_output(name: str) -> list[str]:
    """Empty for a job that runs in a terminal."""
    return _last_lines(job_log(name))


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
        for call in project.ledger.calls(run_id)
    ]
