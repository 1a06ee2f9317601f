"""Runs whose process is gone: their edits become candidates, and they become `interrupted`."""

from contextlib import suppress

from msgspec.structs import replace

from syncmill.jobs import Busy, Jobs
from syncmill.model import Call, Candidate, Run, RunState
from syncmill.runs import states
from syncmill.runs.notify.announce import announce_endings
from syncmill.state.project import Project


def run_subject(run_id: str) -> str:
    """Return the name of a run's job."""
    return f"run {run_id}"


def recover_dead_runs(project: Project) -> list[Run]:
    """Close the runs that say `running` and whose job is gone, and return them."""
    settled = []
    for run in project.run_store.runs("running"):
        with suppress(Busy), Jobs(project.database).claim(run_subject(run.id)):
            current = project.run_store.get(run.id)
            if current and current.state == "running":
                settled.append(close_interrupted(project, run.id))
    if project.settings.integration.keeps_records:
        _keep_owed_records(project)
    announce_endings(project)
    return settled


def _keep_owed_records(project: Project) -> None:
    from syncmill.runs.reports.export import write_reports

    for run in project.run_store.owing_records():
        with suppress(Busy), Jobs(project.database).claim(run_subject(run.id)):
            write_reports(project, run.id)


def close_interrupted(project: Project, run_id: str, state: RunState = "interrupted", reason: str = "") -> Run:
    """Save what a run's agents left, and end the run. The caller holds its job, so none of them is still alive."""
    run_store = project.run_store
    run = run_store.find(run_id)
    seconds = _seconds_worked(project, run)
    for candidate in run_store.candidates(run_id):
        if candidate.status == "running":
            _save_interrupted(project, run, replace(candidate, status="interrupted"))
    for call in run_store.calls(run_id):
        if call.status == "running":
            run_store.save_call(replace(call, status="interrupted"))
    return states.end_early(project, run_id, state, reason, seconds)


def _seconds_worked(project: Project, run: Run) -> float:
    """Work out how long a run lasted, up to its last sign of life."""
    events = project.run_store.events(run.id)
    starts = [event.time for event in events if event.kind == "run.running"]
    last_start = starts[-1] if len(starts) > 1 else run.created
    log_times = [log.stat().st_mtime for log in project.logs(run.id).glob("*")]
    last_seen = max([events[-1].time, *log_times])
    return run.seconds + last_seen - last_start


def _save_interrupted(project: Project, run: Run, candidate: Candidate) -> None:
    # These are slow to import, and most commands find no dead run.
    from syncmill.snapshots.store import Store
    from syncmill.workspaces.capture.edits import save_edits, with_commit
    from syncmill.workspaces.pool import Pool

    store = Store(project)
    if run.is_remote:  # its edits are with a worker
        project.run_store.save_candidate(with_commit(store, candidate, candidate.commit, run.base))
        return
    workspace = Pool(project, store).reclaim(candidate.workspace)
    with workspace.lock, store.in_use():
        saved = save_edits(store, workspace, candidate, run.base)
        call = _last_call(project, saved)
        if call and call.status == "completed" and store.differences(candidate.commit, saved.commit):
            is_idle = run.start is not None and not store.differences(run.start, saved.commit)
            saved = replace(saved, status="completed", is_idle=is_idle)
        elif call and call.failure and call.failure.cuts_off:
            saved = replace(saved, status="failed", failure=call.failure, cut_off_by=call.failure)
        project.run_store.save_candidate(saved)


def _last_call(project: Project, candidate: Candidate) -> Call | None:
    """Return the call that left its edits. If that has ended, only their saving was cut short, and it is not redone."""
    calls = [call for call in project.run_store.calls(candidate.run) if call.candidate == candidate.id]
    return calls[-1] if not candidate.failure and len(calls) > candidate.repairs else None
