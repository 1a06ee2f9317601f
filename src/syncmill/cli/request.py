"""The options and arguments that make up a run's request."""

import math
import os
import sys
from typing import Any, BinaryIO, get_args

import click

from syncmill.cli.options import Callback
from syncmill.config.schema import SandboxMode
from syncmill.model import DifficultyChoice
from syncmill.runs.request import PROMPT_MAX_BYTES


class Amount(click.FloatRange):
    """A number above zero."""

    def __init__(self) -> None:
        super().__init__(0, 10**9, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        amount = super().convert(value, param, ctx)
        if math.isnan(amount):
            self.fail("it is not a number.", param, ctx)
        return amount


def gate_options(callback: Callback) -> Callback:
    """Add `--gate` and `--may-change-tests`."""
    gate = click.option("--gate", multiple=True, metavar="CMD", help="Use this gate for the task. Repeat for more.")
    leave = click.option("--may-change-tests", is_flag=True, help="Let a result that changes or removes tests win.")
    return gate(leave(callback))


def choice_options(callback: Callback) -> Callback:
    """Add `--model`, `--effort`, `--attach` and `--base`. Each has the name of a field of `RunRequest`."""
    options = (
        click.option("-m", "--model", metavar="MODEL", help="Use this model, in this run alone."),
        click.option("--effort", metavar="LEVEL", help="Have the model think this hard, such as low or high."),
        click.option(
            "--attach",
            "attachments",
            multiple=True,
            type=click.Path(readable=False),
            metavar="FILE",
            callback=lambda _, __, paths: tuple(map(os.path.abspath, paths)),
            help="Give the agents this image or other file. Repeat for more, up to 20 MiB in all.",
        ),
        click.option("--base", metavar="REF", help="Start from this commit, in place of your files as they are."),
    )
    for option in reversed(options):
        callback = option(callback)
    return callback


def limit_options(callback: Callback) -> Callback:
    """Add the options of a run that has a gate."""
    return call_options(gate_options(callback))


def call_options(callback: Callback) -> Callback:
    """Add the options that every kind of run takes. Each has the name of a field of `RunRequest`."""
    options = (
        click.option("-t", "--timeout", type=Amount(), metavar="SECONDS", help="Limit each call."),
        click.option("--max-calls", type=click.IntRange(1), metavar="N", help="Make no more calls than this in a run."),
        click.option("--max-cost", type=Amount(), metavar="USD", help="Start no call in a run past this."),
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
    )
    for option in reversed(options):
        callback = option(callback)
    return callback


def read_prompt(prompt: str | None, file: BinaryIO | None) -> str:
    """Return the prompt from the argument, from the file, or from stdin if the argument is a dash."""
    if prompt == "-" and file is None:
        prompt = None
        file = sys.stdin.buffer
    if (prompt is None) == (file is None):
        raise click.UsageError("Give the prompt once: as an argument, or with --prompt-file.")
    if file is None:
        return prompt or ""
    # Enough past the limit for the request to refuse it, whatever decoding removes.
    content = file.read(2 * PROMPT_MAX_BYTES + 8)
    return content.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")
