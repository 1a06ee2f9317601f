"""`apply`, `undo`, `discard` and `recover`."""

import click
from msgspec.structs import replace

from syncmill.api.results import AcceptedVerdict, Apply, Discard, Recover, Undo
from syncmill.cli.launch import carry_out, result_of
from syncmill.cli.messages import print_result
from syncmill.cli.options import (
    accept_option,
    allow_risky_option,
    candidate_option,
    detach_option,
    json_option,
    run_argument,
    runs_argument,
    with_project,
    with_project_in_any_state,
)
from syncmill.cli.paths import CommandWithPaths
from syncmill.model.review import HunkChoice
from syncmill.runs.find import find_run
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views import messages

_markers_option = click.option("--markers", is_flag=True, help="On a conflict, write markers for you to resolve.")


def _read_hunks(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[HunkChoice, ...]:
    hunks = []
    for value in values:
        file, _, number = value.rpartition(":")
        if not file or not number.isdecimal():
            raise click.BadParameter(f"{value!r} is not like src/app.py:2.")
        hunks.append(HunkChoice(file, int(number)))
    return tuple(hunks)


@click.command("apply", cls=CommandWithPaths)
@run_argument
@candidate_option
@click.option("--verify", is_flag=True, help="First run the gate on the merged result.")
@accept_option
@allow_risky_option
@_markers_option
@click.option("--exclude", multiple=True, metavar="PATH", help="Leave this path out. Repeatable.")
@click.option("-p", "--patch", "pick", is_flag=True, help="Choose the hunks, one by one.")
@click.option(
    "--hunk",
    "hunks",
    multiple=True,
    metavar="FILE:NUMBER",
    callback=_read_hunks,
    help="Take this hunk, as `diff --json` lists it. Repeatable.",
)
@click.option("--commit", is_flag=True, help="Also commit just the result, with your hooks and signature.")
@click.option("--branch", metavar="NAME", help="Commit to a new branch or update one, and leave the checkout alone.")
@click.option("-m", "--message", "paragraphs", multiple=True, metavar="MESSAGE", help="The commit's message.")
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
    exclude: tuple[str, ...],
    pick: bool,
    hunks: tuple[HunkChoice, ...],
    commit: bool,
    branch: str | None,
    paragraphs: tuple[str, ...],
    paths: tuple[str, ...],
    as_json: bool,
    detached: bool,
) -> None:
    """Merge a result, or a part of it, into your files. Without --commit, nothing is staged."""
    from syncmill.cli.hunks import pick_hunks

    if markers and (verify or accept or branch is not None):
        raise click.UsageError("--markers goes with neither --verify nor --branch.")
    message = "\n\n".join(paragraphs) if paragraphs else None
    action = Apply(
        run_name, candidate, verify, accept, markers, branch, allow_risky, paths, exclude, hunks, commit, message
    )
    if pick:
        chosen, patches = action.on_offer(project)
        hunks = pick_hunks(patches)
        if not hunks:
            raise Problem("no hunk was chosen", "Nothing was changed.")
        action = replace(action, run=chosen.id, candidate=None, paths=(), exclude=(), hunks=hunks)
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
@runs_argument
@json_option
@with_project
def discard_command(project: Project, run_names: tuple[str, ...], as_json: bool) -> None:
    """Retire results that you do not want, so that `clean` can free their space."""
    if len(run_names) > 1:
        _discard_several(project, run_names, as_json)
        return
    run = result_of(project, Discard(*run_names))
    print_result(run, messages.discarded(run), as_json)


def _discard_several(project: Project, run_names: tuple[str, ...], as_json: bool) -> None:
    """Discard each run that can be. A name that fits no run stops the command before it has done anything."""
    discarded = []
    refusals = []
    for run_id in dict.fromkeys([find_run(project, name).id for name in run_names]):
        try:
            discarded.append(result_of(project, Discard(run_id)))
        except Problem as refusal:
            refusals.append(refusal)
    print_result(discarded, [said for run in discarded for said in messages.discarded(run)], as_json)
    if refusals:
        raise Problem("; ".join(refusal.cause for refusal in refusals), " ".join(refusal.hint for refusal in refusals))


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
