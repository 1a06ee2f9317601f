"""A report in words, the same for `report show` and the terminal UI."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import asdict

from syncmill.model import Objection, tests_in_words
from syncmill.system.text import count
from syncmill.views.envelopes import ReportCandidate, ReportRuling, ReportSummary, ReportView
from syncmill.views.figures import cost, duration, time_taken, tokens

SUMMARY_HEADER = ("RUN", "STATE", "STRATEGY", "RESULT BY", "VERDICT", "FILES", "STARTED", "PART OF")


class ReportTable(NamedTuple):
    """One of the tables below a report's facts."""

    title: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def _local_time(moment: str, form: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(form)


def summary_row(report: ReportSummary) -> tuple[str, ...]:
    """Give the cells under `SUMMARY_HEADER`."""
    return (
        report.id,
        report.state,
        report.strategy,
        report.agent or "-",
        report.verdict or "-",
        str(report.files_changed),
        _local_time(report.created),
        report.owner or "",
    )


def report_facts(report: ReportView) -> list[tuple[str, str]]:
    """List a report's main facts, each with its label."""
    started = _local_time(report.created, "%Y-%m-%d %H:%M:%S")
    if report.state != "running":
        started += f", for {duration(report.seconds)}"
    result = report.applied or report.winner
    files = count(report.files_changed, "file")
    facts = {
        "Project": report.project,
        "Part of": report.owner,
        "Follows": report.parent,
        "Strategy": f"{report.strategy} with {', '.join(report.agents)}",
        "Team": report.team,
        "Started": started,
        "Result": f"{result} by {report.agent}: {report.verdict}, {files}" if result else "none",
        "Spent": f"{count(len(report.calls), 'call')}, tokens {tokens(report)}, cost {cost(report)}",
        "Notices": f"{report.notices}, which `syncmill runs show {report.id}` shows" if report.notices else None,
        "Preflight": report.preflight,
        "Trace": report.trace,
        "Prompt": report.prompt_digest,
        "Patch": report.patch_digest,
    }
    return [(label, text) for label, text in facts.items() if text]


def report_sections(report: ReportView) -> list[ReportTable]:
    """Tabulate a report's preflights, candidates and events. A table with no rows is left out."""
    tables = [_preflight_table(report), _candidate_table(report), _event_table(report)]
    return [table for table in tables if table.rows]


def _preflight_table(report: ReportView) -> ReportTable:
    rows = []
    for invocation in report.invocations:
        preflight = invocation.preflight
        if not preflight:
            continue
        for ruling in preflight.rulings:
            rows.append((str(invocation.number), preflight.mode, ruling.subject, ruling.decision, _objections(ruling)))
    return ReportTable("Preflight", ("INVOCATION", "MODE", "PREFLIGHT OF", "DECISION", "OBJECTIONS"), rows)


def _objections(ruling: ReportRuling) -> str:
    phrases = [Objection(**asdict(objection)).in_words for objection in ruling.objections]
    if ruling.exposures:
        phrases.append(count(ruling.exposures, "exposure"))
    return ", ".join(phrases)


def _candidate_table(report: ReportView) -> ReportTable:
    header = ("CANDIDATE", "AGENT", "STEP", "VERDICT", "FILES", "TIME", "COST", "FAILURE")
    rows = [
        (
            candidate.id,
            candidate.agent,
            candidate.step,
            _verdict(candidate),
            str(candidate.files_changed),
            time_taken(candidate.seconds),
            cost(candidate),
            candidate.failure or "",
        )
        for candidate in report.candidates
    ]
    return ReportTable("Candidates", header, rows)


def _verdict(candidate: ReportCandidate) -> str:
    verdict = candidate.verdict if candidate.status == "completed" else candidate.status
    tests = candidate.tests
    if not tests:
        return verdict
    return f"{verdict} ({tests_in_words(tests.fixed, tests.broken, tests.still_failing)})"


def _event_table(report: ReportView) -> ReportTable:
    began = datetime.fromisoformat(report.created)
    rows = []
    for event in report.events:
        elapsed = datetime.fromisoformat(event.time) - began
        rows.append((duration(elapsed.total_seconds()), event.kind, event.subject))
    return ReportTable("Events", ("AFTER", "EVENT", "OF"), rows)
