"""`run` and `continue`."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click
from msgspec.structs import replace

from syncmill.cli.detach import detachable
from syncmill.cli.dry_run import print_run_plan
from syncmill.cli.monitor import monitorable
from syncmill.cli.options import (
    Callback,
    agents_option,
    candidate_option,
    complete_agent,
    gate_options,
    json_option,
    prompt_file_option,
    run_argument,
    with_project,
)
from syncmill.cli.output import note, print_json
from syncmill.cli.progress import progress_display
from syncmill.cli.remote import open_cluster, remote_option
from syncmill.cli.run_text import print_run
from syncmill.config.schema import SandboxMode, SelectionMode
from syncmill.engine.progress import Progress
from syncmill.model import DifficultyChoice, Run, RunRequest
from syncmill.runs.find import find_candidate, find_run, named_candidate
from syncmill.runs.plan import resolve
from syncmill.runs.request import PROMPT_MAX_BYTES
from syncmill.runs.start import start
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.strategies.table import STRATEGIES
from syncmill.system.problem import Problem
from syncmill.views.runs import run_view

_PLAN_PREFIX = "millflow:"


class _Amount(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        amount = super().convert(value, param, ctx)
        return self.fail("it is not a number.", param, ctx) if math.isnan(amount) else amount


def _task_options(callback: Callback) -> Callback:
    options = (
        prompt_file_option,
        click.option(
            "-t", "--timeout", type=_Amount(0, 10**9, min_open=True), metavar="SECONDS", help="Limit each call."
        ),
        click.option(
            "--emit-patch", type=click.Path(dir_okay=False, path_type=Path), help="Also save the winner's patch."
        ),
        click.option("--max-calls", type=click.IntRange(1), metavar="N", help="Make no more calls than this."),
        click.option(
            "--max-cost", type=_Amount(0, 10**9, min_open=True), metavar="USD", help="Start no call past this."
        ),
        click.option(
            "--difficulty",
            type=click.Choice(get_args(DifficultyChoice)),
            help="Use this tier's models; auto only records a guess.",
        ),
        click.option("--sandbox", type=click.Choice(get_args(SandboxMode)), help="Whether writes are confined."),
        click.option(
            "--writable",
            multiple=True,
            type=click.Path(exists=True, resolve_path=True),
            help="Let agents and the gate write here too.",
        ),
        gate_options,
        json_option,
    )
    for option in reversed(options):
        callback = option(callback)
    return callback


@click.command("run")
@click.argument("prompt", required=False)
@click.option(
    "-s",
    "--strategy",
    metavar="NAME",
    shell_complete=lambda _, __, typed: [name for name in STRATEGIES if name.startswith(typed)],
    help=f"{', '.join(STRATEGIES)}.",
)
@agents_option("Use this agent. Repeat for more; twice gives two attempts.")
@click.option(
    "-x",
    "--exclude",
    "excluded",
    multiple=True,
    metavar="NAME",
    shell_complete=complete_agent,
    help="Leave this agent out.",
)
@click.option("--team", metavar="NAME", help="Use this team's agents and strategy.")
@click.option(
    "-c", "--capability", "capabilities", multiple=True, metavar="TAG", help="Put agents with this tag first."
)
@click.option("--selection", type=click.Choice(get_args(SelectionMode)), help="How the winner is chosen.")
@click.option("--role", "roles", multiple=True, metavar="TEXT", help="The role of a pipeline's next stage.")
@click.option("--no-continue", is_flag=True, help="Neither record nor resume the agents' own sessions.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and start nothing.")
@remote_option
@_task_options
@monitorable
@detachable
@with_project
def run_command(
    project: Project,
    prompt: str | None,
    prompt_file: BinaryIO | None,
    emit_patch: Path | None,
    dry_run: bool,
    remote: bool,
    as_json: bool,
    **wishes: Any,
) -> None:
    """Give a task to agents. Your files stay as they are until you apply.

    A prompt that starts with `millflow:` is planned as a workflow instead, and nothing runs yet.
    """
    text = read_prompt(prompt, prompt_file)
    cluster = open_cluster(project, remote)
    if text.startswith(_PLAN_PREFIX):
        from syncmill.cli.workflow import plan_goal

        if emit_patch or any(wishes[name] for name in ("strategy", "selection", "roles", "gate", "may_change_tests")):
            raise click.UsageError(
                f"`{_PLAN_PREFIX}` only plans: it takes no strategy, selection, role, gate or patch file."
            )
        plan_goal(
            project, RunRequest(text.removeprefix(_PLAN_PREFIX), **wishes), None, cluster, as_json, dry_run=dry_run
        )
        return
    order = resolve(project, RunRequest(text, **wishes), cluster)
    _require_writable(emit_patch)
    if dry_run:
        print_run_plan(order, as_json)
        return
    with run_progress(project, as_json) as progress:
        run = start(order, progress)
    finish_run(project, run, emit_patch, as_json)


@click.command("continue")
@run_argument
@click.argument("prompt", required=False)
@candidate_option
@click.option("--fork", is_flag=True, help="Branch off: the earlier run and its conversation stay as they are.")
@_task_options
@detachable
@with_project
def continue_command(
    project: Project,
    run_name: str | None,
    prompt: str | None,
    prompt_file: BinaryIO | None,
    candidate: str | None,
    fork: bool,
    emit_patch: Path | None,
    as_json: bool,
    **wishes: Any,
) -> None:
    """Send a follow-up to a run's agent. The new result includes the earlier one."""
    from syncmill.runs.follow_up import FollowUp

    # A lone argument is the prompt, unless it is a single word, which is an id without one.
    if prompt is None and prompt_file is None and run_name and len(run_name.split()) > 1:
        run_name, prompt = None, run_name
    text = read_prompt(prompt, prompt_file)
    _require_writable(emit_patch)
    run_name, candidate = named_candidate(run_name, candidate)
    parent = find_run(project, run_name)
    chosen = find_candidate(project, parent, candidate)
    cluster = open_cluster(project, parent.is_remote)
    with run_progress(project, as_json) as progress:
        run = FollowUp(project, parent, chosen, RunRequest(text, fork=fork, **wishes), cluster).start(progress)
    finish_run(project, run, emit_patch, as_json)


def read_prompt(prompt: str | None, file: BinaryIO | None) -> str:
    if prompt == "-" and file is None:
        prompt, file = None, sys.stdin.buffer
    if (prompt is None) == (file is None):
        raise click.UsageError("Give the prompt once: as an argument, or with --prompt-file.")
    if file is None:
        return prompt or ""
    # Enough past the limit for the order to refuse it, whatever decoding removes.
    content = file.read(2 * PROMPT_MAX_BYTES + 8)
    return content.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")


def _require_writable(path: Path | None) -> None:
    if path and not (path.parent.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)):
        raise Problem(f"cannot write the patch to {path}", "Name a file in a directory that exists.")


@contextmanager
def run_progress(project: Project, as_json: bool) -> Iterator[Progress]:
    """A script gets the run even if an error ends it, as when the preflight blocks it or the gate cannot start."""
    display = None
    try:
        with progress_display() as display:
            yield display
    except (Problem, OSError):
        if as_json and display and display.job:
            print_json(run_view(project, project.run_store.find(display.job)))
        raise


def finish_run(project: Project, run: Run, emit_patch: Path | None, as_json: bool) -> None:
    if emit_patch and run.winner:
        patch = Store(project).patch(run.base, find_candidate(project, run, None).commit)
        emit_patch.write_bytes(patch)
        note(f"Wrote {emit_patch}")
    document = run_view(project, run)
    if as_json:
        print_json(document)
    else:
        # On a terminal, the notices stand just above already.
        print_run(replace(document, notices=()) if sys.stdout.isatty() and sys.stderr.isatty() else document)
    sys.exit({"failed": 1, "interrupted": 130}.get(run.state, 0))
