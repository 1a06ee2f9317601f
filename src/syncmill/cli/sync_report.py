"""A survey as a person reads it. The lines are plain, so that the stamp can repeat them."""

from collections.abc import Sequence

import click

from syncmill.cli.output import use_color
from syncmill.sync.survey import Survey, Update
from syncmill.sync.takeover.plan import Handover
from syncmill.system.places import state_directory
from syncmill.system.text import count, printable
from syncmill.views.sync import survey_document

_COLORS = {"ok": "green", "synced": "green", "stale": "yellow", "write": "yellow", "remove": "yellow", "problem": "red"}


def file_line(word: str, survey: Survey, update: Update) -> str:
    return f"{word:8}{update.written.target:10} {survey.disk.short(update.path)}"


def takeover_lines(word: str, survey: Survey, handovers: Sequence[Handover]) -> list[str]:
    lines = [f"{word:8}{each.target:10} {survey.disk.short(each.path)} (agent-sync: {each.what})" for each in handovers]
    backups = survey.disk.short(f"{state_directory()}/sync/backups")
    return lines and [*lines, f"note    a sync keeps each of agent-sync's files, as it was, in {backups}"]


def closing_lines(survey: Survey) -> list[str]:
    over = f", over the budget of {survey.settings.budget:,}; see `syncmill sync compact`" * survey.is_over_budget
    return [
        *(f"note    {notice}" for notice in dict.fromkeys(survey.notices)),
        *(f"problem {problem}" for problem in survey.problems),
        f"The canon has {survey.size:,} bytes{over}: {survey.disk.short(survey.places[0].file)}",
    ]


def status_lines(survey: Survey) -> list[str]:
    shown = [update for update in survey.updates if update.body or update.is_stale]
    notes = survey_document(survey)["stale_notes"]
    return [
        *takeover_lines("stale", survey, survey.handovers),
        *(file_line("stale" if update.is_stale else "ok", survey, update) for update in shown),
        *[f"stale   {'notes':10} {count(notes, 'project note')} to add or remove"] * bool(notes),
        *closing_lines(survey),
    ]


def plan_lines(survey: Survey) -> list[str]:
    notes = survey_document(survey)["stale_notes"]
    return [
        *takeover_lines("take", survey, survey.handovers),
        *(file_line("write" if update.body else "remove", survey, update) for update in survey.stale),
        *[f"write   {'notes':10} {count(notes, 'project note')} to add or remove"] * bool(notes),
        *closing_lines(survey),
    ]


def sync_lines(survey: Survey, written: list[Update]) -> list[str]:
    done = [file_line("synced" if update.body else "cleared", survey, update) for update in written]
    return [*(done or ["No file needed a change."]), *closing_lines(survey)]


def as_text(lines: list[str]) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def print_lines(lines: list[str]) -> None:
    for line in as_text(lines).splitlines():
        word = line.partition(" ")[0]
        click.echo(
            line.replace(word, click.style(word, _COLORS[word]), 1) if word in _COLORS else line, color=use_color()
        )
