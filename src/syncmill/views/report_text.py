"""A report in words, the same for `report show` and the terminal UI."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import convert

from syncmill.model import Objection, tests_in_words
from syncmill.system.text import count
from syncmill.views.figures import cost, duration, time_taken, tokens
from syncmill.views.runs import Document
from syncmill.views.spending import Spending

SUMMARY_HEADER = ("RUN", "STATE", "STRATEGY", "RESULT BY", "VERDICT", "FILES", "STARTED", "PART OF")


class Section(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def _local(moment: str, form: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(form)


def summary_row(report: Document) -> tuple[str, ...]:
    return (
        *(report["id"], report["state"], report["strategy"], report["agent"] or "-", report["verdict"] or "-"),
        *(str(report["files_changed"]), _local(report["created"]), report["owner"] or ""),
    )


def report_facts(report: Document) -> list[tuple[str, str]]:
    """Each with its label."""
    result = report["applied"] or report["winner"]
    lasted = "" if report["state"] == "running" else f", for {duration(report['seconds'])}"
    files = count(report["files_changed"], "file")
    spent = convert(report, Spending)
    facts = {
        "Project": report["project"],
        "Part of": report["owner"],
        "Follows": report["parent"],
        "Strategy": f"{report['strategy']} with {', '.join(report['agents'])}",
        "Team": report["team"],
        "Started": _local(report["created"], "%Y-%m-%d %H:%M:%S") + lasted,
        "Result": f"{result} by {report['agent']}: {report['verdict']}, {files}" if result else "none",
        "Spent": f"{count(len(report['calls']), 'call')}, tokens {tokens(spent)}, cost {cost(spent)}",
        "Notices": report["notices"] and f"{report['notices']}, which `syncmill runs show {report['id']}` shows",
        "Preflight": report["preflight"],
        "Trace": report["trace"],
        "Prompt": report["prompt_digest"],
        "Patch": report["patch_digest"],
    }
    return [(label, text) for label, text in facts.items() if text]


def _objections(ruling: Document) -> str:
    exposures = [count(ruling["exposures"], "exposure")] if ruling["exposures"] else []
    return ", ".join([*(Objection(**each).in_words for each in ruling["objections"]), *exposures])


def _verdict(candidate: Document) -> str:
    word = str(candidate["verdict"] if candidate["status"] == "completed" else candidate["status"])
    # An envelope that an earlier release saved has no counts.
    if counts := candidate.get("tests"):
        return f"{word} ({tests_in_words(**counts)})"
    return word


def report_sections(report: Document) -> list[Section]:
    began = datetime.fromisoformat(report["created"])
    candidates = [
        (
            *(each["id"], each["agent"], each["step"], _verdict(each)),
            *(
                str(each["files_changed"]),
                time_taken(each["seconds"]),
                cost(convert(each, Spending)),
                each["failure"] or "",
            ),
        )
        for each in report["candidates"]
    ]
    events = [
        (duration((datetime.fromisoformat(each["time"]) - began).total_seconds()), each["kind"], each["subject"])
        for each in report["events"]
    ]
    rulings = [
        (str(each["number"]), each["preflight"]["mode"], ruling["subject"], ruling["decision"], _objections(ruling))
        for each in report["invocations"]
        if each["preflight"]
        for ruling in each["preflight"]["rulings"]
    ]
    sections = [
        Section("Preflight", ("INVOCATION", "MODE", "PREFLIGHT OF", "DECISION", "OBJECTIONS"), rulings),
        Section(
            "Candidates", ("CANDIDATE", "AGENT", "STEP", "VERDICT", "FILES", "TIME", "COST", "FAILURE"), candidates
        ),
        Section("Events", ("AFTER", "EVENT", "OF"), events),
    ]
    return [section for section in sections if section.rows]
