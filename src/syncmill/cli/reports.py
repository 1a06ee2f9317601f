"""`report list` and `report show`."""

from pathlib import Path

import click

from syncmill.cli.options import json_option, open_if_in_checkout, repo_option, run_argument
from syncmill.cli.output import color_option, print_json, say, table
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.find import find_run
from syncmill.system.problem import Problem
from syncmill.views.colors import COLORS
from syncmill.views.envelopes import ReportView
from syncmill.views.report_text import SUMMARY_HEADER, report_facts, report_sections, summary_row
from syncmill.views.reports import Report, all_reports, report_summaries, run_report, saved_report


@click.group("report")
def report_command() -> None:
    """Show who did what in each run, with no prompt or code."""


@report_command.command("list")
@click.option("--all", "all_projects", is_flag=True, help="Add the saved reports of pruned runs and of other projects.")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), help="Only the newest N.")
@json_option
@repo_option
@color_option
def list_reports(repo: Path | None, all_projects: bool, limit: int | None, as_json: bool) -> None:
    """List this project's reports, newest first. Outside a repository, all that are saved."""
    project, settings = open_if_in_checkout(repo)
    if project:
        recover_dead_runs(project)
    is_local = project is not None and not all_projects
    reports = report_summaries(project, limit) if project and is_local else all_reports(project, settings)[:limit]
    if as_json:
        print_json([report.written for report in reports])
    elif not reports:
        say("No reports yet. Each run has one, and `[integration.report] enabled = true` saves them.")
    elif is_local:
        table(SUMMARY_HEADER, [summary_row(report.view) for report in reports])
    else:
        table(("PROJECT", *SUMMARY_HEADER), [(report.view.project, *summary_row(report.view)) for report in reports])


@report_command.command("show")
@run_argument
@json_option
@repo_option
@color_option
def show_report(repo: Path | None, run_name: str | None, as_json: bool) -> None:
    """Show a run's report: as it is now, or else as it was saved."""
    report = _find(repo, run_name)
    if as_json:
        print_json(report.written)
        return
    view = report.view
    say(f"Run {view.id}: {view.state}", fg=COLORS.get(view.state), bold=True)
    for label, text in report_facts(view):
        say(f"{label + ':':11}{text}")
    for section in report_sections(view):
        say()
        table(section.header, section.rows)


def _find(repo: Path | None, name: str | None) -> Report[ReportView]:
    """Make the report of one of this project's runs, or else find a saved one."""
    project, settings = open_if_in_checkout(repo)
    if project:
        try:
            return run_report(project, find_run(project, name, or_ask=True))
        except Problem:
            # A saved report must not settle a prefix that fits several of this project's runs.
            if name is None or any(run.id.startswith(name.lower()) for run in project.run_store.runs()):
                raise
    report = saved_report(settings, name)
    if report:
        return report
    cause = f"there is no report {name!r}" if name else "no report is saved"
    raise Problem(cause, "`syncmill report list --all` lists them.")
