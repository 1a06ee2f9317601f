"""`gate` and `select`: the user's say in a finished run."""

import click

from syncmill.api.runs import GateAgain, SelectCandidate
from syncmill.cli.launch import carry_out, result_of
from syncmill.cli.messages import print_result
from syncmill.cli.options import candidate_argument, json_option, with_project
from syncmill.cli.request import gate_options
from syncmill.state.project import Project
from syncmill.views import messages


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
    print_result(run, messages.selected(run), as_json)
