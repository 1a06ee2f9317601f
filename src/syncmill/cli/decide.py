"""`gate` and `select`: the user's say in a finished run."""

import click

from syncmill.api.runs import GateAgain, SelectCandidate
from syncmill.cli.launch import carry_out, result_of
from syncmill.cli.options import candidate_argument, json_option, with_project
from syncmill.cli.output import note, print_json, say
from syncmill.cli.request import gate_options
from syncmill.state.project import Project


@click.command("gate")
@candidate_argument(required=False)
@gate_options
@json_option
@with_project
def gate_command(
    project: Project, name: str | None, gate: tuple[str, ...], may_change_tests: bool, as_json: bool
) -> None:
    """Run the gate again, and call no agent. Default: on the winner, or on every change if there is none."""
    carry_out(project, GateAgain(name, gate, may_change_tests), as_json)


@click.command("select")
@candidate_argument(required=True)
@json_option
@with_project
def select_command(project: Project, name: str, as_json: bool) -> None:
    """Overrule the winner: make this candidate the one that diff, continue and apply take."""
    run = result_of(project, SelectCandidate(name))
    chosen = run.result
    assert chosen
    if chosen.doubts or chosen.failure or chosen.verdict == "failed":
        note(f"{chosen.id} {chosen.agent}: {chosen.outcome}")
    if as_json:
        print_json(run)
    else:
        say(f"Selected {chosen.id} {chosen.agent}.")
        say(f"Next: syncmill diff {run.id}, then syncmill apply {run.id}", bold=True)
