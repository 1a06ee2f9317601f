"""Saving what a run owes once it has ended. Nothing here can change its result: a fault is a notice."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from syncmill.model import Run
from syncmill.runs.reports import folders
from syncmill.runs.reports.envelope import envelope
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import one_line


def write_reports(project: Project, run_id: str, say: Callable[[str], None] = lambda _: None) -> None:
    """Save the trace and the envelope of a run that has ended and still owes them. The caller holds the run's job."""
    settings = project.settings.integration
    run_store = project.run_store
    run = run_store.get(run_id)
    if not run or run.state == "running" or not run.owes_records:
        return
    writers: dict[str, Callable[[Project, Run], str | None]] = {}
    if settings.trace.enabled:
        writers["trace"] = _write_trace
    if settings.report.enabled:
        writers["envelope"] = _write_envelope
    for name, write in writers.items():
        try:
            notice = write(project, run_store.find(run_id))
        except (OSError, Problem) as error:
            notice = f"the {name} was not saved: {one_line(str(error), 400)}"
        if notice:
            notices = (*run_store.find(run_id).notices, notice)
            run_store.update_run(run_id, notices=tuple(dict.fromkeys(notices)))
            say(notice)
    run_store.update_run(run_id, owes_records=False)


def _write_trace(project: Project, run: Run) -> str | None:
    """Save a trace for each invocation, and send the latest to any collector. Return a notice if that fails."""
    from syncmill.runs.reports.otlp import traces
    from syncmill.runs.reports.spans import Spans

    settings = project.settings.integration.trace
    spans = Spans(project.run_store, run, settings.tool_name_map)
    *earlier, latest = traces(run, spans, settings.project_name or "syncmill")
    folder = _folder(project, run, folders.traces_directory(project.settings.integration))
    for number, trace in enumerate(earlier, 1):
        folders.save(folder / f"trace-{number}.otlp.json", trace)
    folders.save(folder / folders.TRACE, latest)
    if settings.exporter == "file":
        project.run_store.update_run(run.id, trace="saved")
        return None
    from syncmill.runs.reports.collector import send

    fault = send(latest, settings)
    project.run_store.update_run(run.id, trace="unsent" if fault else "sent")
    return fault and f"the trace was not sent ({one_line(fault)}); it is in {folder / folders.TRACE}"


def _write_envelope(project: Project, run: Run) -> None:
    """Save the envelope, with copies of the preflight's artifacts and of any control plan."""
    folder = _folder(project, run, folders.reports_directory(project.settings.integration))
    artifacts: list[str] = []
    for preflight in run.preflights:
        artifacts += [ruling.artifact for ruling in preflight.rulings if ruling.artifact]
    for name in (*artifacts, "control-plan.json"):
        with suppress(FileNotFoundError):
            files.replace(folder / name, (project.logs(run.id) / name).read_bytes())
    folders.save(folder / folders.ENVELOPE, envelope(project.run_store, Store(project), run))


def _folder(project: Project, run: Run, directory: Path) -> Path:
    """Make the run's folder in a directory, and remove the project's oldest folders there."""
    folder = folders.folder_for(directory, run)
    folders.retain(folder, project.id, project.settings.integration.report.keep_last)
    return folder
