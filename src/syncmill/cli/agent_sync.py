"""`agent-sync`: the verbs of `syncmill sync` as commands of their own."""

import click

from syncmill import __version__
from syncmill.cli.completion import completion_command
from syncmill.cli.output import color_option, say
from syncmill.cli.sync.command import sync_command


@click.group(
    "agent-sync", commands=dict(sync_command.commands), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="syncmill %(version)s")
@color_option
def agent_sync_command() -> None:
    """One memory for every coding agent. `agent-sync sync` does the round trip; these are `syncmill sync`'s verbs."""


agent_sync_command.add_command(completion_command)


@agent_sync_command.command("version", hidden=True)
def version_verb() -> None:
    say(f"syncmill {__version__}")


@agent_sync_command.command("help", hidden=True)
@click.argument("verbs", nargs=-1)
def help_verb(verbs: tuple[str, ...]) -> None:
    agent_sync_command.main([*verbs, "--help"], "agent-sync", standalone_mode=False)
