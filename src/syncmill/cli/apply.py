"""`apply`, `undo`, `discard` and `recover`."""

import click

from syncmill.api.results import AcceptedVerdict, Apply, Discard, Recover, Undo
from syncmill.cli.launch import carry_out, detach_option, result_of
from syncmill.cli.messages import print_result
from syncmill.cli.options import (
    accept_option,
    allow_risky_option,
    candidate_option,
    json_option,
    run_argument,
    with_project,
    with_project_in_any_state,
)
from syncmill.state.project import Project
from syncmill.views import messages

_markers_option = click.option("--markers", is_flag=True, help="On a conflict, write markers for you to resolve.")


@click.command("apply")
@run_argument
@candidate_option
@click.option("--verify", is_flag=True, help="First run the gate on the merged result.")
@accept_option
@allow_risky_option
@_markers_option
@click.option("--branch", metavar="NAME", help="Commit the result to a new branch, and leave the checkout alone.")
@json_option
@detach_option
@with_project
def apply_command(
    project: Project,
    run_name: str | None,
    candidate: str | None,
    verify: bool,
    accept: tuple[AcceptedVerdict, ...],
    allow_risky: bool,
    markers: bool,
    branch: str | None,
    as_json: bool,
    detached: bool,
) -> None:
    """Merge a result into your files as they are now. Nothing is staged or committed."""
    if markers and (verify or accept or branch is not None):
        raise click.UsageError("--markers goes with neither --verify nor --branch.")
    action = Apply(run_name, candidate, verify, accept, markers, branch, allow_risky)
    carry_out(project, action, as_json, detached=detached, live=verify or bool(accept))


@click.command("undo")
@run_argument
@_markers_option
@json_option
@with_project_in_any_state
def undo_command(project: Project, run_name: str | None, markers: bool, as_json: bool) -> None:
    """Take an apply back, keeping your later edits. Default: the last one in this checkout."""
    carry_out(project, Undo(run_name, markers), as_json, live=False)


@click.command("discard")
@run_argument
@json_option
@with_project
def discard_command(project: Project, run_name: str | None, as_json: bool) -> None:
    """Retire a result that you do not want, so that it can be pruned."""
    run = result_of(project, Discard(run_name))
    print_result(run, messages.discarded(run), as_json)


@click.command("recover")
@run_argument
@click.option("--list", "only_list", is_flag=True, help="List the files kept from workspaces, which no run holds.")
@click.option("--discard", "unwanted", metavar="NAME", help="Delete one of those.")
@json_option
@with_project_in_any_state
def recover_command(
    project: Project, run_name: str | None, only_list: bool, unwanted: str | None, as_json: bool
) -> None:
    """Settle whatever a crash interrupted: an apply, an undo or a run."""
    recovery = result_of(project, Recover(run_name, only_list, unwanted))
    print_result(recovery, messages.recovered(recovery), as_json)
