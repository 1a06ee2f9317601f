"""The parts that `syncmill sync --all` syncs besides the text, and what each has to say."""

import sqlite3
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from msgspec import to_builtins

from syncmill.cli.sync.carry import change_lines
from syncmill.cli.sync.mcp import step_line
from syncmill.cli.sync.report import remark_lines, row
from syncmill.config.schema import SyncSettings
from syncmill.state.project import open_database
from syncmill.sync.carry.record import Kind, kinds_in_use
from syncmill.sync.disk import Disk
from syncmill.sync.everything.servers import sync_servers
from syncmill.sync.hooks.unread import is_attended, keep_unread
from syncmill.sync.skills.comparison import compare_all
from syncmill.sync.skills.run import sync_skills
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem
from syncmill.system.text import count


@dataclass
class PartReport:
    """What one part did, or would do."""

    lines: list[str] = field(default_factory=list)
    """One for each change."""
    changes: list[object] = field(default_factory=list)
    """The same, for JSON."""
    notices: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    news: list[str] = field(default_factory=list)
    """The changes that a person should hear of even when a hook made them."""

    @property
    def all_lines(self) -> list[str]:
        return [*self.lines, *remark_lines(self.notices, self.problems)]

    @property
    def document(self) -> dict[str, object]:
        return {"ok": not self.problems, "changes": self.changes, "notices": self.notices, "problems": self.problems}


def _skills(settings: SyncSettings, dry_run: bool) -> PartReport:
    if not settings.skills:
        return PartReport()
    plan = sync_skills(settings, dry_run=dry_run)
    report = PartReport(notices=list(plan.notices), problems=list(plan.problems))
    words = ("write", "remove") if dry_run else ("synced", "cleared")
    for step in plan.steps:
        word = words[1] if step.action == "remove" else words[0]
        report.lines.append(row(word, step.copy.kind, f"{plan.disk.short(step.path)}  ({', '.join(step.tools)})"))
        report.changes.append({"action": step.action, "kind": step.copy.kind, "path": step.path, "tools": step.tools})
    for comparison in compare_all(plan.disk, plan.conflicts):
        report.lines += comparison.lines(plan.disk)
    return report


def _servers(settings: SyncSettings, dry_run: bool) -> PartReport:
    database = open_database()
    with nullcontext() if dry_run else writing(database) as writer:
        steps = sync_servers(database, writer, settings, is_attended=is_attended())
    report = PartReport()
    for step in steps:
        remark = f"{step.target}: {step.about(Disk())}"
        if step.is_change:
            report.lines.append(step_line(step, is_done=not dry_run))
            report.changes.append(to_builtins(step))
            if step.target == "registry":
                report.news.append(f"imported the server {step.about(Disk())}")
        elif step.action == "problem":
            report.problems.append(remark)
        elif step.action != "kept":
            report.notices.append(remark)
    return report


def _carried(kind: Kind, settings: SyncSettings, dry_run: bool) -> PartReport:
    from syncmill.sync.carry.verbs import keep_up

    database = open_database()
    with nullcontext() if dry_run else writing(database) as writer:
        carrier = keep_up(kind, database, writer, settings, Disk())
    lines = change_lines(carrier, dry_run=dry_run)
    notices = list(carrier.notices)
    if carrier.held:
        held = count(len({(held.source, held.text) for held in carrier.held}), "rule" if kind == "deny" else "hook")
        notices.append(f"some tools do not get {held}; `syncmill sync carry {kind} --dry-run` says why")
    news = [" ".join(line.split()) for line in lines]
    return PartReport(lines, to_builtins(carrier.steps), notices, carrier.problems, news)


FAILURES = (Problem, OSError, sqlite3.OperationalError)
"""What ends one part, and leaves the others to go on."""


def failure_text(part: str, failure: Exception) -> str:
    if isinstance(failure, Problem):
        return f"{part}: {failure.cause}. {failure.hint}".rstrip()
    return f"{part}: {failure}"


def sync_parts(settings: SyncSettings, *, dry_run: bool) -> dict[str, PartReport]:
    """Sync each part by itself. What they say is kept if nobody is reading it."""
    parts: dict[str, Callable[[SyncSettings, bool], PartReport]] = {"skills": _skills, "servers": _servers}
    parts |= {kind: partial(_carried, kind) for kind in kinds_in_use(open_database())}
    reports = {}
    for part, sync_part in parts.items():
        try:
            reports[part] = sync_part(settings, dry_run)
        except FAILURES as failure:
            reports[part] = PartReport(problems=[failure_text(part, failure)])
    if not (dry_run or is_attended()):
        for report in reports.values():
            keep_unread(open_database(), [*report.news, *report.notices, *report.problems])
    return reports
