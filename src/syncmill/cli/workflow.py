"""`workflow` and its verbs."""

import time
from collections import deque
from typing import Any, BinaryIO

import click
from msgspec.structs import replace

from syncmill.api.cluster import open_cluster
from syncmill.api.workflows import CancelWorkflow, PlanWorkflow, ResumeWorkflow, RunWorkflow, StoreWorkflow
from syncmill.cli.dry_run import print_run_plan
from syncmill.cli.jobs import follow
from syncmill.cli.launch import carry_out, result_of
from syncmill.cli.options import complete_agent, detach_option, json_option, with_project
from syncmill.cli.output import print_json, say, table
from syncmill.cli.remote import offered_option, remote_option
from syncmill.cli.request import limit_options, read_prompt
from syncmill.cli.review import print_sections
from syncmill.cli.workflow_report import print_plan, print_status
from syncmill.model import RunRequest
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.live import LiveJob
from syncmill.state.project import Project
from syncmill.system.text import count
from syncmill.views.logs import LogSection
from syncmill.views.workflows import find_node, without_prompts, workflow_logs, workflow_summary, workflow_view
from syncmill.workflows import lifecycle
from syncmill.workflows.planning import resolve_planning
from syncmill.workflows.reading import FILE_MAX_BYTES
from syncmill.workflows.records import Workflow, Workflows

_WATCH_SECONDS = 0.3
_COUNT = click.IntRange(0, 10**9)

_workflow_argument = click.argument("name", metavar="[WORKFLOW]", required=False)
_team_option = click.option("--team", metavar="NAME", help="Allow only this team's agents.")


@click.group("workflow")
def workflow_command() -> None:
    """Plan a graph of agent calls, read it, and then run it."""


@workflow_command.command("plan")
@click.argument("goal", required=False)
@click.option("--file", type=click.File("rb"), help="Take a plan in JSON, and call no planner; - is stdin.")
@click.option("--planner", metavar="NAME", shell_complete=complete_agent, help="The agent that plans.")
@_team_option
@offered_option
@json_option
@with_project
def plan_workflow(
    project: Project,
    goal: str | None,
    file: BinaryIO | None,
    planner: str | None,
    team: str | None,
    remote: bool,
    as_json: bool,
) -> None:
    """Store a plan for a goal. Nothing runs yet.

    A file has `goal`, `final_node` and `nodes`. A node has `id`, `agent` and `prompt`, and may have `needs`,
    `timeout_seconds` and `max_attempts`.
    """
    if (goal is None) == (file is None) or (file and planner):
        raise click.UsageError("Give either a goal for the planner, or a plan with --file.")
    if file:
        carry_out(project, StoreWorkflow(file.name, file.read(FILE_MAX_BYTES + 1), team, remote), as_json, live=False)
    else:
        plan_goal(project, RunRequest(read_prompt(goal, None), team=team, remote=remote), planner, as_json)


def plan_goal(
    project: Project,
    request: RunRequest,
    planner: str | None,
    as_json: bool,
    *,
    dry_run: bool = False,
    detached: bool = False,
) -> None:
    """Have an agent plan a workflow, for `workflow plan` and for a `millflow:` prompt."""
    if dry_run:
        print_run_plan(resolve_planning(project, request, planner, open_cluster(project, request.remote)), as_json)
    else:
        carry_out(project, PlanWorkflow(request, planner), as_json, detached=detached)


def _show(project: Project, workflow: Workflow, as_json: bool, *, prompts: bool) -> None:
    document = workflow_view(project, workflow)
    if not as_json:
        print_plan(document, prompts=prompts)
        return
    print_json(document if prompts else without_prompts(document))


@workflow_command.command("show")
@_workflow_argument
@click.option("--prompts/--no-prompts", default=True, help="With or without each node's prompt.")
@click.option("--plan", "plan_only", is_flag=True, help="Only the plan, to edit for `workflow plan --file`.")
@json_option
@with_project
def show_workflow(project: Project, name: str | None, prompts: bool, plan_only: bool, as_json: bool) -> None:
    """Draw a workflow's graph."""
    workflow = Workflows(project).find(name)
    if plan_only:
        print_json(workflow.plan)
    else:
        _show(project, workflow, as_json, prompts=prompts)


@workflow_command.command("run")
@_workflow_argument
@_team_option
@remote_option
@limit_options
@json_option
@detach_option
@with_project
def run_workflow(project: Project, name: str | None, as_json: bool, detached: bool, **limits: Any) -> None:
    """Carry out a stored plan, on your files as they are now."""
    carry_out(project, RunWorkflow(name, RunRequest(**limits)), as_json, detached=detached)


@workflow_command.command("resume")
@_workflow_argument
@_team_option
@click.option("--remote/--local", default=None, help="On workers, or here. Default: where it ran before.")
@limit_options
@json_option
@detach_option
@with_project
def resume_workflow(
    project: Project, name: str | None, remote: bool | None, as_json: bool, detached: bool, **limits: Any
) -> None:
    """Go on after a failure or an interruption. Finished nodes are not run again."""
    carry_out(project, ResumeWorkflow(name, RunRequest(**limits), remote), as_json, detached=detached)


@workflow_command.command("status")
@_workflow_argument
@click.option("--watch", is_flag=True, help="Print each change until it stops; with --json, only the end.")
@json_option
@with_project
def workflow_status(project: Project, name: str | None, watch: bool, as_json: bool) -> None:
    """Show each node's state, attempts, cost and error."""
    workflows = Workflows(project)
    shown = None
    while True:
        document = workflow_view(project, workflows.find(name))
        if not as_json and document != shown:
            if shown:
                say()
            print_status(document)
        if not watch or document.state not in ("running", "cancelling"):
            break
        name = document.id
        shown = document
        time.sleep(_WATCH_SECONDS)
    if as_json:
        print_json(document)


@workflow_command.command("logs")
@_workflow_argument
@click.option("--node", "node_name", metavar="ID", help="Only this node's.")
@click.option("-f", "--follow", "following", is_flag=True, help="Keep printing until it stops.")
@click.option("--tail", type=_COUNT, metavar="N", help="Only the last N lines of each log.")
@click.option("--raw", is_flag=True, help="Everything that the agents printed, uncut.")
@json_option
@with_project
def show_logs(
    project: Project,
    name: str | None,
    node_name: str | None,
    following: bool,
    tail: int | None,
    raw: bool,
    as_json: bool,
) -> None:
    """Show what the planner and the nodes did, and the gate's output."""
    if following and (as_json or raw):
        raise click.UsageError("--follow goes with neither --json nor --raw.")
    workflows = Workflows(project)
    workflow = workflows.find(name)
    node = find_node(workflow, node_name) if node_name else None
    if following and workflow.run and workflows.state(workflow) in ("running", "cancelling"):
        follow(project, LiveJob("run", workflow.run, run_subject(workflow.run), 0), node.step if node else None, tail)
        say(f"Workflow {workflow.id}: {workflows.state(workflows.find(workflow.id))}", bold=True)
        return
    sections = workflow_logs(project, workflow, node, raw=raw)
    print_sections([_last_lines(section, tail) for section in sections], as_json)


def _last_lines(section: LogSection, tail: int | None) -> LogSection:
    lines = deque(section.text.splitlines(keepends=True), tail)
    return replace(section, text="".join(lines))


@workflow_command.command("cancel")
@_workflow_argument
@click.option("--force", is_flag=True, help="Kill it rather than ask.")
@json_option
@with_project
def cancel_workflow(project: Project, name: str | None, force: bool, as_json: bool) -> None:
    """End a workflow for good. Its edits so far are kept; `syncmill stop RUN` leaves it resumable."""
    summary = result_of(project, CancelWorkflow(name, force))
    if as_json:
        print_json(summary)
    else:
        kept = f" Its edits are kept; see `syncmill runs show {summary.run}`." if summary.run else ""
        say(f"Workflow {summary.id} is {summary.state}.{kept}")


@workflow_command.command("list")
@json_option
@with_project
def list_workflows(project: Project, as_json: bool) -> None:
    """List workflows, newest first."""
    summaries = [workflow_summary(project, workflow) for workflow in Workflows(project).every()]
    if as_json:
        print_json(summaries)
    elif summaries:
        rows = [(row.id, row.state, row.run or "-", row.run_state or "-", row.goal) for row in summaries]
        table(("WORKFLOW", "STATE", "RUN", "RESULT", "GOAL"), rows)
    else:
        say('No workflows yet. Plan one with `syncmill workflow plan "your goal"`.')


@workflow_command.command("prune")
@click.option("--keep", type=_COUNT, help="Finished workflows to keep. Default: workflow.keep_workflows.")
@click.option("--retention-days", type=_COUNT, help="Keep none that is older. Default: workflow.retention_days.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@json_option
@with_project
def prune_workflows(
    project: Project, keep: int | None, retention_days: int | None, dry_run: bool, as_json: bool
) -> None:
    """Delete old finished workflows with their runs. One with a pending result always stays."""
    doomed = lifecycle.prunable(project, keep, retention_days)
    summaries = [workflow_summary(project, workflow) for workflow in doomed]
    if not dry_run:
        lifecycle.prune(project, doomed)
    if as_json:
        print_json(summaries)
    else:
        names = f": {', '.join(workflow.id for workflow in doomed)}" if doomed else ""
        say(f"{'Would prune' if dry_run else 'Pruned'} {count(len(doomed), 'workflow')}{names}.")
