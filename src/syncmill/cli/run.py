"""`run` and `continue`."""

import os
import sys
from pathlib import Path
from typing import Any, BinaryIO

import click

from syncmill.cli.options import (
    Callback,
    candidate_option,
    complete_agent,
    json_option,
    run_argument,
    with_project,
)
from syncmill.cli.output import note, print_json, say
from syncmill.cli.progress import progress_display
from syncmill.cli.report import print_run
from syncmill.model import Run
from syncmill.runs.find import find_candidate, find_run, named_candidate
from syncmill.runs.order import PROMPT_MAX_BYTES, Order, Wishes, make_order
from syncmill.runs.start import start
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.strategies.table import STRATEGIES
from syncmill.system.problem import Problem
from syncmill.views.runs import run_document


def _task_options(callback: Callback) -> Callback:
    options = (
        click.option("--prompt-file", type=click.File("rb"), help="Read the prompt from a file; - is stdin."),
        click.option(
            "-t",
            "--timeout",
            type=click.FloatRange(0, 10**9, min_open=True),
            metavar="SECONDS",
            help="Limit each call.",
        ),
        click.option(
            "--emit-patch",
            type=click.Path(dir_okay=False, path_type=Path),
            help="Also save the winner's patch.",
        ),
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
@click.option(
    "-a",
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME",
    shell_complete=complete_agent,
    help="Use this agent. Repeat for more; twice gives two attempts.",
)
@click.option(
    "-x",
    "--exclude",
    "excluded",
    multiple=True,
    metavar="NAME",
    shell_complete=complete_agent,
    help="Leave this agent out.",
)
@click.option("--dry-run", is_flag=True, help="Show the plan, and start nothing.")
@_task_options
@with_project
def run_command(
    project: Project,
    prompt: str | None,
    prompt_file: BinaryIO | None,
    emit_patch: Path | None,
    dry_run: bool,
    as_json: bool,
    **wishes: Any,
) -> None:
    """Give a task to agents. Your files stay as they are until you apply."""
    order = make_order(project, read_prompt(prompt, prompt_file), Wishes(**wishes))
    _require_writable(emit_patch)
    if dry_run:
        _print_order(project, order, as_json)
        return
    with progress_display() as progress:
        run = start(project, order, progress)
    _finish(project, run, emit_patch, as_json)


@click.command("continue")
@run_argument
@click.argument("prompt", required=False)
@candidate_option
@click.option(
    "--fork", is_flag=True, help="Branch off: the earlier run and its conversation stay as they are."
)
@_task_options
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
    from syncmill.runs.follow_up import follow_up

    # A lone argument is the prompt, unless it is a single word, which is an id without one.
    if prompt is None and prompt_file is None and run_name and len(run_name.split()) > 1:
        run_name, prompt = None, run_name
    text = read_prompt(prompt, prompt_file)
    _require_writable(emit_patch)
    run_name, candidate = named_candidate(run_name, candidate)
    parent = find_run(project, run_name)
    chosen = find_candidate(project, parent, candidate)
    with progress_display() as progress:
        run = follow_up(project, parent, chosen, text, Wishes(**wishes), fork, progress)
    _finish(project, run, emit_patch, as_json)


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
    if path and not os.access(path if path.exists() else path.parent, os.W_OK):
        raise Problem(f"cannot write the patch to {path}", "Name a file in a directory that exists.")


def _finish(project: Project, run: Run, emit_patch: Path | None, as_json: bool) -> None:
    if emit_patch and run.winner:
        patch = Store(project).patch(run.base, find_candidate(project, run, None).commit)
        emit_patch.write_bytes(patch)
        note(f"Wrote {emit_patch}")
    (print_json if as_json else print_run)(run_document(project, run))
    sys.exit({"failed": 1, "interrupted": 130}.get(run.state, 0))


def _print_order(project: Project, order: Order, as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "checkout": str(project.checkout.root),
                "strategy": order.strategy.name,
                "agents": [agent.name for agent in order.agents],
                "gate": order.gate,
                "max_calls": order.most_calls,
                "notices": order.notices,
            }
        )
        return
    say(f"Checkout:   {project.checkout.root}")
    say(f"Strategy:   {order.strategy.name} ({order.strategy.summary})")
    for agent in order.agents:
        model = f"model {agent.settings.model}, " if agent.settings.model else ""
        say(f"Agent:      {agent.name} ({model}up to {agent.settings.timeout_seconds:g} s a call)")
    for command in order.gate or ["none, so results are unchecked; `syncmill init` sets one"]:
        say(f"Gate:       {command}")
    say(f"Most calls: {order.most_calls}")
    for notice in order.notices:
        say(f"Notice:     {notice}")
