"""A plan as a person reads it. The lines are plain, so that the stamp can repeat them."""

import sys
from collections.abc import Sequence

import click

from syncmill.cli.output import print_json, use_color
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.takeover.plan import Handover
from syncmill.system.places import state_directory
from syncmill.system.text import count, printable
from syncmill.views.sync import plan_document

_COLORS = {"ok": "green", "synced": "green", "stale": "yellow", "write": "yellow", "remove": "yellow", "problem": "red"}


def file_line(word: str, plan: SyncPlan, update: Update) -> str:
    return f"{word:8}{update.written.target:10} {plan.disk.short(update.path)}"


def notes_lines(word: str, plan: SyncPlan) -> list[str]:
    notes = plan.stale_notes
    return [f"{word:8}{'notes':10} {count(notes, 'project note')} to add or remove"] * bool(notes)


def remark_lines(notices: Sequence[str], problems: Sequence[str] = ()) -> list[str]:
    return [*(f"notice  {each}" for each in dict.fromkeys(notices)), *(f"problem {each}" for each in problems)]


def takeover_lines(word: str, plan: SyncPlan, handovers: Sequence[Handover]) -> list[str]:
    lines = [f"{word:8}{each.target:10} {plan.disk.short(each.path)} (agent-sync: {each.what})" for each in handovers]
    backups = plan.disk.short(f"{state_directory()}/sync/backups")
    return lines and [*lines, *remark_lines([f"a sync keeps each of agent-sync's files, as it was, in {backups}"])]


def closing_lines(plan: SyncPlan) -> list[str]:
    over = f", over the budget of {plan.settings.budget:,}; see `syncmill sync compact`" * plan.is_over_budget
    return [
        *remark_lines(plan.notices, plan.problems),
        f"The canon has {plan.size:,} bytes{over}: {plan.disk.short(plan.places[0].file)}",
    ]


def status_lines(plan: SyncPlan) -> list[str]:
    shown = [update for update in plan.updates if update.body or update.is_stale]
    return [
        *takeover_lines("stale", plan, plan.handovers),
        *(file_line("stale" if update.is_stale else "ok", plan, update) for update in shown),
        *notes_lines("stale", plan),
        *closing_lines(plan),
    ]


def plan_lines(plan: SyncPlan) -> list[str]:
    return [
        *takeover_lines("take", plan, plan.handovers),
        *(file_line("write" if update.body else "remove", plan, update) for update in plan.stale),
        *notes_lines("write", plan),
        *closing_lines(plan),
    ]


def sync_lines(plan: SyncPlan, written: list[Update]) -> list[str]:
    done = [file_line("synced" if update.body else "cleared", plan, update) for update in written]
    return [*(done or ["No file needed a change."]), *closing_lines(plan)]


def as_text(lines: list[str]) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def print_lines(lines: list[str]) -> None:
    for line in as_text(lines).splitlines():
        word = line.partition(" ")[0]
        click.echo(
            line.replace(word, click.style(word, _COLORS[word]), 1) if word in _COLORS else line, color=use_color()
        )


def finish(plan: SyncPlan, lines: list[str], as_json: bool, *, failed: bool = False, **details: object) -> None:
    if as_json:
        print_json(plan_document(plan) | details)
    else:
        print_lines(lines)
    sys.exit(1 if failed or plan.problems else 0)
