"""`report list` and `report show`."""

import click

from syncmill.cli.options import json_option, run_argument, with_project
from syncmill.cli.output import COLORS, print_json, say, table
from syncmill.runs.abandoned import settle_abandoned
from syncmill.runs.find import find_run
from syncmill.state.project import Project
from syncmill.views.report_text import SUMMARY_HEADER, report_facts, report_sections, summary_row
from syncmill.views.reports import report_document, report_summaries


@click.group("report")
def report_command() -> None:
    """Show who did what in each run, with no prompt or code."""


@report_command.command("list")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), help="Only the newest N.")
@json_option
@with_project
def list_reports(project: Project, limit: int | None, as_json: bool) -> None:
    """List reports, newest first."""
    settle_abandoned(project)
    reports = report_summaries(project, limit)
    if as_json:
        print_json(reports)
    elif reports:
        table(SUMMARY_HEADER, [*map(summary_row, reports)])
    else:
        say('No reports yet. Each run has one: `syncmill run "your task"`.')


@report_command.command("show")
@run_argument
@json_option
@with_project
def show_report(project: Project, run_name: str | None, as_json: bool) -> None:
    """Show a run's report."""
    report = report_document(project, find_run(project, run_name))
    if as_json:
        print_json(report)
        return
    say(f"Run {report['id']}: {report['state']}", fg=COLORS.get(report["state"]), bold=True)
    for label, text in report_facts(report):
        say(f"{label + ':':11}{text}")
    for section in report_sections(report):
        say()
        table(section.header, section.rows)
