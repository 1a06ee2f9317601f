"""`completion`."""

import click
from click.shell_completion import get_completion_class


def completion_script(program: click.Command, shell: str) -> str:
    """Make the script that teaches a shell to complete a program's commands."""
    completion = get_completion_class(shell)
    assert completion
    name = program.name or ""
    variable = f"_{name.upper().replace('-', '_')}_COMPLETE"
    return completion(program, {}, name, variable).source()


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print a completion script: eval "$(syncmill completion bash)"."""
    click.echo(completion_script(context.find_root().command, shell))
