"""`gate` and `select`: the user's say in a finished run."""

import sys

import click

from syncmill.cli.options import candidate_argument, gate_options, json_option, with_project
from syncmill.cli.output import note, print_json, say
from syncmill.cli.progress import progress_display
from syncmill.cli.run_text import print_run
from syncmill.model import Run
from syncmill.runs.find import find_candidate, find_named
from syncmill.runs.select import select
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.runs import run_view


@click.command("gate")
@candidate_argument(required=False)
@gate_options
@json_option
@with_project
def gate_command(
    project: Project, name: str | None, gate: tuple[str, ...], may_change_tests: bool, as_json: bool
) -> None:
    """Run the gate again, and call no agent. Default: on the winner, or on every change if there is none."""
    from syncmill.runs.regate import gate_again

    run, candidate_name = find_named(project, name)
    if run.state == "running":
        raise Problem(f"run {run.id} is still running", "Wait for it to finish.")
    candidates = [
        made for made in project.run_store.candidates(run.id) if made.is_a_change and made.status == "completed"
    ]
    if candidate_name or run.state in ("pending", "applied") or not candidates:
        candidates = [find_candidate(project, run, candidate_name)]
    with progress_display() as progress:
        run = gate_again(project, run, candidates, progress, commands=gate, may_change_tests=may_change_tests)
    _print(project, run, as_json)
    wanted = {candidate.id for candidate in candidates}
    gated = [candidate for candidate in project.run_store.candidates(run.id) if candidate.id in wanted]
    sys.exit(0 if any(candidate.eligible for candidate in gated) else 1)


@click.command("select")
@candidate_argument(required=True)
@json_option
@with_project
def select_command(project: Project, name: str, as_json: bool) -> None:
    """Overrule the winner: make this candidate the one that diff, continue and apply take."""
    run, candidate_name = find_named(project, name)
    if candidate_name is None:
        labels = ", ".join(candidate.label for candidate in project.run_store.candidates(run.id))
        raise Problem(
            f"{name!r} names a run, not a candidate", f"Name one of its candidates: {labels or 'it has none'}."
        )
    candidate = find_candidate(project, run, candidate_name)
    with progress_display(live=False) as progress:
        if run.owner and run.owner.kind == "room":
            from syncmill.rooms import decision

            decision.select(project, run.owner.id, candidate.id, "", decision.Expected(None, None), progress)
            run = project.run_store.find(run.id)
        else:
            run = select(project, candidate, progress)
    if candidate.doubts or not candidate.eligible:
        note(f"{candidate.label}: {candidate.outcome}")
    if as_json:
        print_json(run_view(project, run))
    else:
        say(f"Selected {candidate.label}.")
        say(f"Next: syncmill diff {run.id}, then syncmill apply {run.id}", bold=True)


def _print(project: Project, run: Run, as_json: bool) -> None:
    document = run_view(project, run)
    if as_json:
        print_json(document)
    else:
        print_run(document)
