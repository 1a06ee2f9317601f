"""Runs whose process is gone: their edits become candidates, and they become `interrupted`."""

from contextlib import suppress

from msgspec.structs import replace

from syncmill.jobs import Busy, Jobs
from syncmill.model import Candidate, Run, RunState
from syncmill.runs import states
from syncmill.state.project import Project


def run_subject(run_id: str) -> str:
    return f"run {run_id}"


def recover_dead_runs(project: Project) -> list[Run]:
    settled = []
    for run in project.run_store.runs("running"):
        with suppress(Busy), Jobs(project.database).claim(run_subject(run.id)):
            if (current := project.run_store.get(run.id)) and current.state == "running":
                settled.append(close_interrupted(project, run.id))
    if project.settings.integration.keeps_records:
        _keep_owed_records(project)
    return settled


def _keep_owed_records(project: Project) -> None:
    from syncmill.runs.reports.export import write_reports

    for run in project.run_store.owing_records():
        with suppress(Busy), Jobs(project.database).claim(run_subject(run.id)):
            write_reports(project, run.id)


def close_interrupted(project: Project, run_id: str, state: RunState = "interrupted", reason: str = "") -> Run:
    """The caller holds the run's job, so none of its agents is still alive."""
    from syncmill.snapshots.store import Store
    from syncmill.workspaces.edits import save_edits, with_commit
    from syncmill.workspaces.pool import Pool

    run_store, store = project.run_store, Store(project)
    run = run_store.find(run_id)
    events = run_store.events(run_id)
    starts = [event.time for event in events if event.kind == "run.running"]
    last_seen = max([events[-1].time, *(log.stat().st_mtime for log in project.logs(run_id).glob("*"))])
    seconds = run.seconds + last_seen - (starts[-1] if len(starts) > 1 else run.created)
    for candidate in run_store.candidates(run_id):
        if candidate.status == "running" and run.is_remote:  # its edits are with a worker
            run_store.save_candidate(
                with_commit(store, replace(candidate, status="interrupted"), candidate.commit, run.base)
            )
        elif candidate.status == "running":
            workspace = Pool(project, store).reclaim(candidate.workspace)
            with workspace.lock, store.in_use():
                saved = save_edits(store, workspace, replace(candidate, status="interrupted"), run.base)
                if _was_answered(project, saved) and store.differences(candidate.commit, saved.commit):
                    is_idle = run.start is not None and not store.differences(run.start, saved.commit)
                    saved = replace(saved, status="completed", is_idle=is_idle)
                run_store.save_candidate(saved)
    for call in run_store.calls(run_id):
        if call.status == "running":
            run_store.save_call(replace(call, status="interrupted"))
    return states.end_early(project, run_id, state, reason, seconds)


def _was_answered(project: Project, candidate: Candidate) -> bool:
    """Then only the saving of its edits was cut short, and a resume need not pay for it again."""
    calls = [call for call in project.run_store.calls(candidate.run) if call.candidate == candidate.id]
    return not candidate.failure and len(calls) > candidate.repairs and calls[-1].status == "completed"
