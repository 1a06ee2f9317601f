"""`say`."""

from typing import BinaryIO

import click

from syncmill.api.say import Say
from syncmill.cli.launch import result_of
from syncmill.cli.options import json_option, prompt_file_option, run_argument, with_project
from syncmill.cli.output import print_json, say
from syncmill.cli.request import read_prompt
from syncmill.model import run_of
from syncmill.state.project import Project
from syncmill.views.said import sent_in_words


@click.command("say")
@run_argument
@click.argument("text", required=False)
@click.option("-a", "--agent", metavar="NAME", help="Tell only this agent.")
@prompt_file_option
@json_option
@with_project
def say_command(
    project: Project,
    run_name: str | None,
    text: str | None,
    agent: str | None,
    prompt_file: BinaryIO | None,
    as_json: bool,
) -> None:
    """Send a message to the agents that are working now. Their edits are kept.

    RUN may also be a candidate, to tell only its agent, or a room, a workflow or a board item.
    """
    if text is None and prompt_file is None:
        if run_name is None or project.run_store.get(run_of(run_name)):
            raise click.UsageError('Give the message, as in `syncmill say "Use tabs."`.')
        run_name, text = None, run_name
    message = result_of(project, Say(read_prompt(text, prompt_file), run_name, agent))
    if as_json:
        print_json(message)
    else:
        say(sent_in_words(message))
