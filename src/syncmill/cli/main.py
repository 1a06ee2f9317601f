"""The root command. A subcommand's module is imported only when it is used."""

import signal
import sqlite3
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from typing import NoReturn

import click

from syncmill import __version__
from syncmill.cli.output import color_option, fail
from syncmill.system.problem import Problem

# The sections of `--help`. Each command is `NAME_command` in the module that is named beside it.
_SECTIONS = {
    "Everyday commands": {
        "run": "run",
        "status": "status",
        "say": "say",
        "diff": "review",
        "exec": "trying",
        "open": "trying",
        "apply": "apply",
        "pr": "pr",
        "continue": "follow_up",
        "ask": "ask",
        "review": "findings",
        "undo": "apply",
        "discard": "apply",
    },
    "Getting started": {
        "demo": "demo",
        "init": "init",
        "trust": "trust",
        "doctor": "doctor",
        "completion": "completion",
    },
    "Reviewing runs": {
        "runs": "runs",
        "compare": "compare",
        "logs": "review",
        "gate": "decide",
        "select": "decide",
        "conversations": "conversations",
        "report": "reports",
    },
    "Watching and stopping work": {
        "tui": "tui",
        "monitor": "monitor",
        "wait": "wait",
        "jobs": "jobs",
        "stop": "jobs",
        "recover": "apply",
        "clean": "clean",
    },
    "Other ways to work": {
        "room": "rooms",
        "workflow": "workflow",
        "board": "board",
        "dashboard": "tui",
        "session": "sessions",
        "worker": "remote",
    },
    "Agents and teams": {
        "agents": "lineup",
        "strategies": "lineup",
        "team": "teams",
        "stats": "compare",
    },
    "Memory and sync": {
        "memory": "memory",
        "serve": "serve",
        "sync": "sync.command",
    },
}
_COLOR_WORDS = {"--color=always": ["--color"], "--color=never": ["--no-color"], "--color=auto": []}


def _import_command(name: str, module: str) -> click.Command:
    command: click.Command = getattr(import_module(f"syncmill.cli.{module}"), f"{name}_command")
    _keep_whole_summaries(command)
    return command


def _keep_whole_summaries(command: click.Command) -> None:
    """Set the summary of a command and of those below it. In a list, click would cut it off at the end of the line."""
    command.short_help = command.get_short_help_str(200)
    if isinstance(command, click.Group):
        for inner in command.commands.values():
            _keep_whole_summaries(inner)


class _Root(click.Group):
    """A group that imports a command when it is asked for, and lists its commands in titled sections."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names: list[str] = []
        for section in _SECTIONS.values():
            names += section
        return names

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for section in _SECTIONS.values():
            if cmd_name in section:
                return _import_command(cmd_name, section[cmd_name])
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # Click aligns each list by itself, so the names are padded to align them all.
        width = max(len(name) for name in self.list_commands(ctx))
        for title, section in _SECTIONS.items():
            rows = []
            for name, module in section.items():
                rows.append((name.ljust(width), _import_command(name, module).get_short_help_str()))
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group("syncmill", cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="syncmill %(version)s")
@color_option
def root() -> None:
    """Give a task to coding agents, each in its own copy of the repository; then review and apply the result.

    New here? `syncmill demo` shows the whole loop and needs no account.
    """


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def _with_color_flags(arguments: Sequence[str]) -> list[str]:
    """Turn `--color=always` and its like into the flags that the commands take. Nothing after `--` is touched."""
    before_dashes = list(takewhile(lambda argument: argument != "--", arguments))
    words = []
    for argument in before_dashes:
        words += _COLOR_WORDS.get(argument, [argument])
    return [*words, *arguments[len(before_dashes) :]]


def main(program: str, arguments: Sequence[str]) -> None:
    """Run `syncmill` or `agent-sync`, and turn each expected error into a message and an exit code."""
    if sys.platform in ("win32", "cygwin"):
        if list(arguments) in ([], ["-h"], ["--help"]):
            click.echo(f"{root.help}\nOn Windows, install and run syncmill inside WSL.")
            return
        fail(Problem("syncmill runs on Linux and macOS only", "On Windows, install and run it inside WSL."))
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        command = root if program == "syncmill" else import_module("syncmill.cli.agent_sync").agent_sync_command
        sys.exit(command.main(_with_color_flags(arguments), program, standalone_mode=False))
    except Problem as problem:
        fail(problem)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except (OSError, sqlite3.DatabaseError) as error:
        from syncmill.api.action import as_problem

        fail(as_problem(error))
