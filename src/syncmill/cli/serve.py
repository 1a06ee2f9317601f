"""`serve`. Help imports this module too, so the slow MCP SDK is imported only once there is something to serve."""

import shlex
from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource

from syncmill.cli.options import open_if_in_checkout, repo_option
from syncmill.cli.output import color_option, note
from syncmill.gateway.endpoint import TOKEN_VARIABLE, open_endpoint, own_token_file, read_token
from syncmill.gateway.shared import SharedNotes


@click.command("serve")
@click.option(
    "--allow",
    "allowed",
    multiple=True,
    type=click.Choice(["runs", "apply", "notes"]),
    help="Add tools that start runs, apply their results, or save notes. Repeatable.",
)
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address. Past loopback, give a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one.")
@click.option("--allow-host", metavar="NAME", multiple=True, help="A name by which clients reach it. Repeatable.")
@click.option(
    "--token-file",
    type=click.Path(path_type=Path),
    help=f"Holds the bearer token. Default: ${TOKEN_VARIABLE}, or else one that is made and kept.",
)
@click.option("--no-token", is_flag=True, help="Ask for no token, so that every user of this machine can read.")
@repo_option
@color_option
def serve_command(
    allowed: tuple[str, ...],
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    token_file: Path | None,
    no_token: bool,
    repo: Path | None,
) -> None:
    """Let MCP clients read the shared notes and the board and, if you allow it, start runs."""
    if not http:
        _refuse_http_options()
    if no_token and token_file:
        raise click.UsageError("--no-token and --token-file do not go together.")
    if no_token and allowed:
        raise click.UsageError("--allow needs a token, so it does not go with --no-token.")
    project, settings = open_if_in_checkout(repo)
    from syncmill.workspaces.secrets import project_secrets

    notes = SharedNotes(settings.memory, project.id if project else None, lambda: project_secrets(project))
    subject = f"the shared notes of {project.name}" if project else "your global shared notes alone (no repository)"
    if project:
        project.database.close()
    from syncmill.gateway.tools import build_server

    allowance = f"\nAllowed: {', '.join(dict.fromkeys(allowed))}" if allowed else ""
    if http:
        token = None if no_token else read_token(token_file)
        endpoint = open_endpoint(host, port, allow_host, token, acts=bool(allowed))
        advice = ""
        if not (endpoint.token or no_token):
            own_file = own_token_file()
            endpoint = replace(endpoint, token=read_token(own_file))
            header = f'"Authorization: Bearer $(cat {shlex.quote(str(own_file))})"'
            advice = f"\nThe token is in {own_file}\nA client passes it as a header: --header {header}"
        from syncmill.gateway.http import serve_http

        ready = f"Serving {subject} at {endpoint.url}\nAccepted host names: {', '.join(endpoint.names)}{advice}"
        serve_http(build_server(notes, project, allowed), endpoint, lambda: note(ready + allowance))
    else:
        from syncmill.gateway.stdio import serve_stdio

        serve_stdio(build_server(notes, project, allowed), lambda: note(f"Serving {subject} on stdio{allowance}"))


def _refuse_http_options() -> None:
    """Raise a usage error if an option that only HTTP uses was given."""
    context = click.get_current_context()
    for name in ("host", "port", "allow_host", "token_file", "no_token"):
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --http.")
