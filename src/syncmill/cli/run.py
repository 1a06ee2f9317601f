"""`run`."""

import sys
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click

from syncmill.api.cluster import open_cluster
from syncmill.api.runs import StartRun, issue_request, workflow_request
from syncmill.cli.draft import prompt_or_draft
from syncmill.cli.follow_up import patch_option
from syncmill.cli.launch import carry_out, misuse_as_usage_error
from syncmill.cli.options import (
    agents_option,
    complete_agent,
    detach_option,
    json_option,
    prompt_file_option,
    with_project,
)
from syncmill.cli.remote import remote_option
from syncmill.cli.request import choice_options, limit_options
from syncmill.cli.resting import wait_option
from syncmill.config.schema import SelectionMode
from syncmill.model import RunRequest
from syncmill.runs.plan import resolve
from syncmill.runs.request import check_prompt
from syncmill.state.project import Project
from syncmill.strategies.table import STRATEGIES


@click.command("run")
@click.argument("prompt", required=False)
@click.option(
    "--issue", "issue_name", metavar="N", help="Resolve this issue: a number or an address. PROMPT adds to it."
)
@click.option(
    "-s",
    "--strategy",
    metavar="NAME",
    shell_complete=lambda _, __, typed: [name for name in STRATEGIES if name.startswith(typed)],
    help=f"{', '.join(STRATEGIES)}.",
)
@agents_option("Use this agent, as NAME or NAME:MODEL[:EFFORT]. Repeat for more; twice gives two attempts.")
@choice_options
@click.option(
    "-x",
    "--exclude",
    "excluded",
    multiple=True,
    metavar="NAME",
    shell_complete=complete_agent,
    help="Leave this agent out.",
)
@click.option("--team", metavar="NAME", help="Use this team's agents and strategy.")
@click.option(
    "-c", "--capability", "capabilities", multiple=True, metavar="TAG", help="Put agents with this tag first."
)
@click.option("--selection", type=click.Choice(get_args(SelectionMode)), help="How the winner is chosen.")
@click.option("--role", "roles", multiple=True, metavar="TEXT", help="The role of a pipeline's next stage.")
@click.option("--review", is_flag=True, help="Have other agents review the winner; confirmed tests vote on its rivals.")
@click.option(
    "--reviewer",
    "reviewers",
    multiple=True,
    metavar="NAME",
    shell_complete=complete_agent,
    help="Have this agent review it. Repeat for more.",
)
@click.option("--no-continue", is_flag=True, help="Neither record nor resume the agents' own sessions.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and start nothing.")
@remote_option
@prompt_file_option
@patch_option
@wait_option
@limit_options
@json_option
@click.option("--monitor/--no-monitor", "monitored", default=None, help="Watch the agents in tmux.")
@detach_option
@with_project
def run_command(
    project: Project,
    prompt: str | None,
    issue_name: str | None,
    prompt_file: BinaryIO | None,
    emit_patch: Path | None,
    dry_run: bool,
    as_json: bool,
    monitored: bool | None,
    detached: bool,
    **options: Any,
) -> None:
    """Give a task to agents. Your files stay as they are until you apply.

    With no prompt, on a terminal, your editor opens for it.

    A prompt that starts with `millflow:` is planned as a workflow instead, and nothing runs yet.
    """
    if monitored and detached:
        raise click.UsageError("Give --monitor or --detach; `syncmill monitor` shows a detached run.")
    if issue_name is not None and prompt is None and prompt_file is None:
        prompt = ""
    with prompt_or_draft(project, prompt, prompt_file, is_dry_run=dry_run) as text:
        request = RunRequest(text, **options)
        if issue_name is not None:
            with misuse_as_usage_error():
                request = issue_request(project, request, issue_name)
        _start(project, request, emit_patch, monitored, dry_run=dry_run, as_json=as_json, detached=detached)


def _start(
    project: Project,
    request: RunRequest,
    emit_patch: Path | None,
    monitored: bool | None,
    *,
    dry_run: bool,
    as_json: bool,
    detached: bool,
) -> None:
    with misuse_as_usage_error():
        to_plan = workflow_request(request, saves_patch=emit_patch is not None)
    if to_plan is not None:
        from syncmill.cli.workflow import plan_goal

        plan_goal(project, to_plan, None, as_json, dry_run=dry_run, detached=detached)
        return
    check_prompt(request.prompt)
    action = StartRun(request, str(emit_patch) if emit_patch else None)
    if dry_run:
        from syncmill.cli.dry_run import print_run_plan

        print_run_plan(resolve(project, request, open_cluster(project, request.remote), is_dry_run=True), as_json)
        return
    if monitored is None:
        # The setting is for a person at a terminal, and not for their scripts.
        monitored = project.settings.monitor.enabled and sys.stdout.isatty()
    if monitored and not detached:
        from syncmill.cli.monitor import can_monitor, run_monitored

        if can_monitor():
            run_monitored(project, action, as_json)
            return
    carry_out(project, action, as_json, detached=detached)
