"""Reports: each run's envelope as it stands now, and those that were saved of pruned runs and other projects."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from syncmill.config.schema import Settings
from syncmill.model import Run
from syncmill.runs.reports.envelope import KIND, envelope, headline
from syncmill.runs.reports.folders import ENVELOPE, reports_directory
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.report_text import report_facts, report_sections, summary_row
from syncmill.views.runs import Document

_ENVELOPE_MAX_BYTES = 16 << 20


def report_summaries(project: Project, limit: int | None = None) -> list[Document]:
    """Newest first. The cost is that of `limit` runs, however many there are."""
    return [headline(run, project.run_store.candidates(run.id)) for run in project.run_store.runs(limit=limit or -1)]


def report_document(project: Project, run: Run) -> Document:
    return envelope(project.run_store, Store(project), run)


def all_reports(project: Project | None, settings: Settings) -> list[Document]:
    """Newest first: the saved envelopes of every project, and this one's runs as they are now."""
    found = [*_saved(reports_directory(settings.integration)), *(report_summaries(project) if project else ())]
    distinct = {(each["created"], each["project"], each["id"]): each for each in found}
    return [distinct[key] for key in sorted(distinct, reverse=True)]


def saved_report(settings: Settings, prefix: str | None) -> Document | None:
    """With no prefix, or where an id has come round again, the latest."""
    found = [each for each in all_reports(None, settings) if each["id"].startswith((prefix or "").lower())]
    if prefix and len(names := {each["id"] for each in found}) > 1:
        raise Problem(f"{prefix!r} fits {', '.join(sorted(names)[:8])}", "Type more of the id.")
    return next(iter(found), None)


def _saved(directory: Path) -> Iterator[Document]:
    """Others may write there too, so whatever cannot be shown as an envelope is passed over."""
    for path in directory.glob(f"*/{ENVELOPE}"):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            if path.is_file() and path.stat().st_size <= _ENVELOPE_MAX_BYTES:
                report = json.loads(path.read_bytes())
                names = "".join(report[name] for name in ("id", "project", "state"))
                is_ours = names and (report["kind"], report["schema_version"]) == (KIND, 1)
                if is_ours and all((summary_row(report), report_facts(report), report_sections(report))):
                    yield report
