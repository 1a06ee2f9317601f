"""`continue`."""

import re
from pathlib import Path
from typing import Any, BinaryIO

import click
from msgspec.structs import replace

from syncmill.api.runs import ContinueRun
from syncmill.cli.launch import carry_out, misuse_as_usage_error
from syncmill.cli.options import (
    agents_option,
    candidate_option,
    detach_option,
    json_option,
    prompt_file_option,
    run_argument,
    with_project,
)
from syncmill.cli.request import choice_options, limit_options, read_prompt
from syncmill.cli.resting import wait_option
from syncmill.model import RunRequest, run_of
from syncmill.runs.request import check_prompt
from syncmill.state.project import Project

_ID = re.compile(r"[a-z\d]+(?:-\d+)?")

patch_option = click.option(
    "--emit-patch", type=click.Path(dir_okay=False, path_type=Path), help="Also save the winner's patch."
)


@click.command("continue")
@run_argument
@click.argument("prompt", required=False)
@candidate_option
@agents_option("This agent takes the work over: NAME, or NAME:MODEL[:EFFORT].")
@choice_options
@click.option("--comment", is_flag=True, help="Open the patch in your editor, to type comments under its lines.")
@click.option("--from-pr", is_flag=True, help="Take up its pull request's new comments and failed checks.")
@click.option("--edit", is_flag=True, help="Let the follow-up to an `ask` change files.")
@click.option("--fork", is_flag=True, help="Branch off: the earlier run and its conversation stay as they are.")
@prompt_file_option
@patch_option
@wait_option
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
    comment: bool,
    from_pr: bool,
    edit: bool,
    as_json: bool,
    detached: bool,
    **options: Any,
) -> None:
    """Send a follow-up to a run's agent, or answer its question. The new result includes the earlier one.

    With `-a`, another agent takes the work over, and needs no prompt. Nor does `--from-pr`, which starts from the
    branch of the run's pull request as it is now.
    """
    may_lack_prompt = bool(options["agents"] or options["wait"] or comment or from_pr)
    if prompt is None and prompt_file is None and run_name and not _names_a_run(project, run_name, may_lack_prompt):
        prompt = run_name
        run_name = None
    text = ""
    if prompt is not None or prompt_file or not may_lack_prompt:
        text = read_prompt(prompt, prompt_file)
        check_prompt(text)
    patch_file = str(emit_patch) if emit_patch else None
    if from_pr:
        from syncmill.api.pull_feedback import ContinueFromPull

        if candidate or comment or edit:
            raise click.UsageError("--from-pr goes on from what was pushed: drop --candidate, --comment and --edit.")
        with misuse_as_usage_error():
            from_pull = ContinueFromPull(RunRequest(text, **options), run_name, patch_file)
        carry_out(project, from_pull, as_json, detached=detached)
        return
    action = ContinueRun(RunRequest(text, **options), run_name, candidate, patch_file, edit)
    if not comment:
        carry_out(project, action, as_json, detached=detached)
        return
    from syncmill.cli.comments import comments_from_editor

    with comments_from_editor(project, run_name, candidate) as (commented, comments):
        action = replace(action, run=commented, candidate=None, comments=comments)
        carry_out(project, action, as_json, detached=detached)


def _names_a_run(project: Project, word: str, may_be_a_prefix: bool) -> bool:
    """True if a lone argument is an id. Where a prompt is due, only a whole one counts, since `no` may begin an id."""
    if not _ID.fullmatch(word):
        return False
    name = run_of(word)
    if may_be_a_prefix:
        return any(run.id.startswith(name) for run in project.run_store.runs())
    return project.run_store.get(name) is not None
