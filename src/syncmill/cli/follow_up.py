"""`continue`."""

from pathlib import Path
from typing import Any, BinaryIO

import click

from syncmill.api.runs import ContinueRun
from syncmill.cli.launch import carry_out, detach_option
from syncmill.cli.options import candidate_option, json_option, prompt_file_option, run_argument, with_project
from syncmill.cli.request import limit_options, read_prompt
from syncmill.model import RunRequest
from syncmill.runs.request import check_prompt
from syncmill.state.project import Project

patch_option = click.option(
    "--emit-patch", type=click.Path(dir_okay=False, path_type=Path), help="Also save the winner's patch."
)


@click.command("continue")
@run_argument
@click.argument("prompt", required=False)
@candidate_option
@click.option("--fork", is_flag=True, help="Branch off: the earlier run and its conversation stay as they are.")
@prompt_file_option
@patch_option
@limit_options
@json_option
@detach_option
@with_project
def continue_command(
    project: Project,
    run_name: str | None,
    prompt: str | None,
    prompt_file: BinaryIO | None,
    candidate: str | None,
    emit_patch: Path | None,
    as_json: bool,
    detached: bool,
    **options: Any,
) -> None:
    """Send a follow-up to a run's agent. The new result includes the earlier one."""
    # A lone argument is the prompt, unless it is a single word, which is an id without one.
    if prompt is None and prompt_file is None and run_name and len(run_name.split()) > 1:
        prompt = run_name
        run_name = None
    text = read_prompt(prompt, prompt_file)
    check_prompt(text)
    action = ContinueRun(RunRequest(text, **options), run_name, candidate, str(emit_patch) if emit_patch else None)
    carry_out(project, action, as_json, detached=detached)
