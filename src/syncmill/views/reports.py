"""Reports: each run's envelope as it stands now, and those that were saved of pruned runs and other projects."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from syncmill.config.schema import Settings
from syncmill.model import Run
from syncmill.runs.reports.envelope import KIND, Envelope, envelope, headline
from syncmill.runs.reports.folders import ENVELOPE, reports_directory
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.envelopes import ReportSummary, ReportView
from syncmill.views.report_text import report_facts, report_sections, summary_row

_ENVELOPE_MAX_BYTES = 16 << 20

View = TypeVar("View", bound=ReportSummary, covariant=True)


@dataclass(frozen=True)
class Report(Generic[View]):
    """An envelope, or only its headline, both as a view and as it was written."""

    view: View
    written: Envelope
    """What `--json` prints. A saved one may have fields that this release does not know."""


def report_summaries(project: Project, limit: int | None = None) -> list[Report[ReportSummary]]:
    """List this project's runs, newest first. The cost is that of `limit` runs, however many there are."""
    reports = []
    for run in project.run_store.runs(limit=limit or -1):
        written = headline(run, project.run_store.candidates(run.id))
        reports.append(Report(msgspec.convert(written, ReportSummary), written))
    return reports


def run_report(project: Project, run: Run) -> Report[ReportView]:
    written = envelope(project.run_store, Store(project), run)
    return Report(msgspec.convert(written, ReportView), written)


def all_reports(project: Project | None, settings: Settings) -> list[Report[ReportSummary]]:
    """List the saved envelopes of every project, and this one's runs as they are now, newest first."""
    found: list[Report[ReportSummary]] = [*_saved_reports(settings)]
    if project:
        found += report_summaries(project)
    return _distinct_newest_first(found)


def saved_report(settings: Settings, prefix: str | None) -> Report[ReportView] | None:
    """Find a saved envelope by a prefix of its id. With no prefix, or where an id has come round again, the latest."""
    saved = _distinct_newest_first(_saved_reports(settings))
    found = [report for report in saved if report.view.id.startswith((prefix or "").lower())]
    ids = {report.view.id for report in found}
    if prefix and len(ids) > 1:
        raise Problem(f"{prefix!r} fits {', '.join(sorted(ids)[:8])}", "Type more of the id.")
    return found[0] if found else None


def _distinct_newest_first(reports: list[Report[View]]) -> list[Report[View]]:
    """Sort reports, and of several about one run keep the last that is given."""
    distinct = {(report.view.created, report.view.project, report.view.id): report for report in reports}
    return [distinct[key] for key in sorted(distinct, reverse=True)]


def _saved_reports(settings: Settings) -> list[Report[ReportView]]:
    """Read the saved envelopes. Others may write there too, so whatever cannot be shown as one is passed over."""
    reports = []
    for path in reports_directory(settings.integration).glob(f"*/{ENVELOPE}"):
        try:
            report = _read_saved(path)
        except (OSError, ValueError, TypeError, ArithmeticError, RecursionError, msgspec.ValidationError):
            continue
        if report:
            reports.append(report)
    return reports


def _read_saved(path: Path) -> Report[ReportView] | None:
    if not path.is_file() or path.stat().st_size > _ENVELOPE_MAX_BYTES:
        return None
    written = json.loads(path.read_bytes())
    view = msgspec.convert(written, ReportView)
    if view.kind != KIND or view.schema_version != 1:
        return None
    # A field can have the right type and still be unfit, as a time that is none. These then raise.
    summary_row(view)
    report_facts(view)
    report_sections(view)
    return Report(view, written)
