"""`syncmill sync project`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from syncmill.cli.options import json_option, repo_option
from syncmill.cli.output import color_option, print_json
from syncmill.cli.sync.options import DRY_RUN
from syncmill.cli.sync.report import print_lines, remark_lines
from syncmill.config.load import comma_list
from syncmill.system.text import count, name_some

if TYPE_CHECKING:
    from syncmill.sync.project.plan import ProjectPlan

_DONE = {"add": "added", "update": "updated", "remove": "removed"}


def _choice(_: click.Context, __: click.Parameter, value: str | None) -> tuple[str, ...] | None:
    return None if value is None else tuple(comma_list(value))


@click.command("project")
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a copy is stale. For CI.")
@DRY_RUN
@click.option("--revert", is_flag=True, help="Take every copy out again.")
@click.option("--only", metavar="LIST", callback=_choice, help="From now on write for these tools alone; '' resets.")
@click.option("--also", metavar="LIST", callback=_choice, help="From now on write for these tools too.")
@click.option("--skip", metavar="LIST", callback=_choice, help="From now on neither read nor write these tools.")
@click.option("--leave", metavar="LIST", callback=_choice, help="From now on copy nothing that has these names.")
@repo_option
@json_option
@color_option
def project_verb(
    check: bool, dry_run: bool, revert: bool, repo: Path | None, as_json: bool, **choices: tuple[str, ...] | None
) -> None:
    """Give every tool a repository's instructions, rules, servers, skills, commands and subagents."""
    from syncmill.sync.project.planning import plan_project, plan_revert
    from syncmill.sync.project.writing import carry_out
    from syncmill.views.sync_project import project_sync_view

    if revert and (check or any(value is not None for value in choices.values())):
        raise click.UsageError("--revert takes out everything, so it goes with neither --check nor a choice.")
    directory = repo or Path()
    make_plan = partial(plan_revert, directory) if revert else partial(plan_project, directory, **choices)
    is_written = not (check or dry_run)
    plan = carry_out(make_plan) if is_written else make_plan()

    has_failed = plan.has_problems or (check and bool(plan.edits))
    if as_json:
        print_json(project_sync_view(plan, ok=not has_failed, is_written=is_written))
    else:
        print_lines([*_step_lines(plan, is_written), *_remarks(plan), _last_line(plan, is_written, check)])
    if has_failed:
        sys.exit(1)


def _step_lines(plan: "ProjectPlan", is_written: bool) -> list[str]:
    """List the changes, with the servers of one file on one line."""
    names: dict[tuple[str, str, str], list[str]] = {}
    for action, path, subject in plan.steps:
        if subject.kind == "server":
            names.setdefault((path, action, "servers: "), []).append(subject.name)
        else:
            names[path, action, "from "] = [subject.source]
    lines = []
    for (path, verb, lead), listed in sorted(names.items()):
        word = _DONE[verb] if is_written else verb
        lines.append(f"{word:8}{name_some([path])} ({lead}{name_some(listed)})")
    return lines


def _remarks(plan: "ProjectPlan") -> list[str]:
    lines = remark_lines(plan.notices, plan.problems)
    for conflict in plan.conflicts:
        lines += remark_lines([], [conflict.text])
        width = max(len(version.path) for version in conflict.versions)
        for path, shown in conflict.versions:
            for number, line in enumerate(shown):
                lines.append(f"{'':10}{'' if number else path:{width}} | {line}")
    return lines


def _last_line(plan: "ProjectPlan", is_written: bool, check: bool) -> str:
    files = count(len(plan.edits), "file")
    if not plan.edits:
        return "No file needed a change."
    if is_written:
        return f"Changed {files}. Look them over with `git status`, and commit them together."
    if check:
        return f"{files} would change. Run `syncmill sync project`, and commit the result."
    return f"{files} would change."
