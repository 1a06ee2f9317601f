"""`apply`, `undo`, `discard` and `recover`."""

import sys
from pathlib import Path

import click
from msgspec.structs import asdict

from syncmill.cli.detach import detachable
from syncmill.cli.options import (
    accept_option,
    candidate_option,
    json_option,
    run_argument,
    with_project,
    with_project_in_any_state,
)
from syncmill.cli.output import note, print_json, say
from syncmill.cli.progress import progress_display
from syncmill.cli.remote import call_off
from syncmill.engine.progress import Progress
from syncmill.model import Candidate
from syncmill.runs.apply import Applied, apply, apply_to_branch, require_applicable
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.find import find_candidate, find_run, named_candidate
from syncmill.runs.prune import discard
from syncmill.runs.recover import changing_checkout
from syncmill.runs.undo import last_applied, undo
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import count, name_some
from syncmill.views.decision import doubts_at_apply
from syncmill.views.runs import run_summary
from syncmill.workspaces.edits import rescued_workspaces

_markers_option = click.option("--markers", is_flag=True, help="On a conflict, write markers for you to resolve.")


@click.command("apply")
@run_argument
@candidate_option
@click.option("--verify", is_flag=True, help="First run the gate on the merged result.")
@accept_option
@_markers_option
@click.option("--branch", metavar="NAME", help="Commit the result to a new branch, and leave the checkout alone.")
@json_option
@detachable
@with_project
def apply_command(
    project: Project,
    run_name: str | None,
    candidate: str | None,
    verify: bool,
    accept: tuple[str, ...],
    markers: bool,
    branch: str | None,
    as_json: bool,
) -> None:
    """Merge a result into your files as they are now. Nothing is staged or committed."""
    if markers and (verify or accept or branch is not None):
        raise click.UsageError("--markers goes with neither --verify nor --branch.")
    run_name, candidate = named_candidate(run_name, candidate)
    run = find_run(project, run_name)
    if (
        run_name is None
        and branch is None
        and Path(run.checkout).is_dir()
        and run.checkout != str(project.checkout.root)
    ):
        raise Problem(
            f"the latest run, {run.id}, was made in {run.checkout}",
            f"`syncmill apply {run.id}` applies it to this worktree all the same.",
        )
    require_applicable(project, run, named=candidate is not None)
    apply_and_report(project, find_candidate(project, run, candidate), verify, accept, markers, branch, as_json)


def apply_and_report(
    project: Project,
    chosen: Candidate,
    verify: bool,
    accepted: tuple[str, ...],
    markers: bool,
    branch: str | None,
    as_json: bool,
) -> None:
    verify = verify or bool(accepted)
    with progress_display(live=verify) as progress:
        if branch is None:
            applied = apply(project, chosen, progress, verify=verify, accepted=accepted, markers=markers)
        else:
            applied = apply_to_branch(project, chosen, branch, progress, verify=verify, accepted=accepted)
    doubts = doubts_at_apply(applied.run, chosen, is_tested=applied.is_tested)
    for doubt in doubts:
        note(doubt)
    where = f" to the new branch {branch}" if branch else ""
    _report(applied, f"Applied {chosen.label}{where}", as_json, tested=applied.is_tested, doubts=doubts)
    if not as_json:
        say(f"`syncmill undo {chosen.run}` takes it back.")
    sys.exit(1 if applied.conflicts else 0)


@click.command("undo")
@run_argument
@_markers_option
@json_option
@with_project_in_any_state
def undo_command(project: Project, run_name: str | None, markers: bool, as_json: bool) -> None:
    """Take an apply back, keeping your later edits. Default: the last one."""
    run = find_run(project, run_name) if run_name else last_applied(project)
    with progress_display(live=False) as progress:
        undone = undo(project, run.id, progress, markers=markers)
    what = f"Removed the branch {run.branch} of run {run.id}" if run.branch else f"Took back run {run.id}"
    _report(undone, what, as_json)
    sys.exit(1 if undone.conflicts else 0)


def _report(applied: Applied, headline: str, as_json: bool, **more: object) -> None:
    if as_json:
        details = {"applied": applied.run.applied, "branch": applied.run.branch, **more}
        print_json(
            asdict(run_summary(applied.run)) | details | {"files": applied.files, "conflicts": applied.conflicts}
        )
        return
    say(f"{headline}: {count(len(applied.files), 'file')} changed." if applied.files else f"{headline}.")
    for name in applied.files[:20]:
        say(f"  {name_some([name])}")
    if applied.conflicts:
        say(f"Conflicts to resolve: {name_some(applied.conflicts, 200)}", fg="yellow")
        say("Text that both sides changed has markers. A file that only one side kept is there; a binary is yours.")


@click.command("discard")
@run_argument
@json_option
@with_project
def discard_command(project: Project, run_name: str | None, as_json: bool) -> None:
    """Retire a result that you do not want, so that it can be pruned."""
    with progress_display(live=False) as progress:
        run = discard(project, find_run(project, run_name).id, progress)
    call_off(project, [run.id])
    if as_json:
        print_json(run_summary(run))
    else:
        say(f"Discarded run {run.id}.")


class _Collected(Progress):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, text: str) -> None:
        self.lines.append(text)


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
    if run_name:
        project.run_store.find(run_name)
    kept = {path.name: path for path in sorted(rescued_workspaces(Store(project)).glob("*"))}
    report = _Collected()
    if unwanted is not None:
        if unwanted not in kept:
            raise Problem(f"no workspace {unwanted!r} is kept", "`syncmill recover --list` names them.")
        files.remove(kept.pop(unwanted))
        report.say(f"Deleted the workspace {unwanted}.")
    elif not only_list:
        with changing_checkout(project, project.checkout.root, report):
            for run in recover_dead_runs(project):
                report.say(f"Run {run.id} was interrupted; its edits are kept. See `syncmill runs show {run.id}`.")
    if as_json:
        print_json({"settled": report.lines, "kept": {name: str(path) for name, path in kept.items()}})
    else:
        say(
            "\n".join([*report.lines, *(f"Kept: {name} in {path}" for name, path in kept.items())])
            or "Nothing to recover."
        )
