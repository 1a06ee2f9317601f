"""`ask`."""

from typing import Any, BinaryIO

import click

from syncmill.api.questions import AskQuestion
from syncmill.cli.launch import carry_out
from syncmill.cli.options import agents_option, detach_option, json_option, prompt_file_option, with_project
from syncmill.cli.remote import remote_option
from syncmill.cli.request import call_options, choice_options, read_prompt
from syncmill.cli.resting import wait_option
from syncmill.model import RunRequest
from syncmill.runs.request import check_prompt
from syncmill.state.project import Project


@click.command("ask")
@click.argument("question", required=False)
@agents_option("Ask this agent, as NAME or NAME:MODEL[:EFFORT]. Repeat to ask several at once.")
@choice_options
@click.option("--team", metavar="NAME", help="Ask each of this team's agents.")
@remote_option
@prompt_file_option
@wait_option
@call_options
@json_option
@detach_option
@with_project
def ask_command(
    project: Project, question: str | None, prompt_file: BinaryIO | None, as_json: bool, detached: bool, **options: Any
) -> None:
    """Ask agents about the project. They only read, so there is nothing to apply."""
    text = read_prompt(question, prompt_file)
    check_prompt(text)
    carry_out(project, AskQuestion(RunRequest(text, **options)), as_json, detached=detached)
