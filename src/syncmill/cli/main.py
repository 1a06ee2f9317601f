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

_MODULES = {
    "run": "run",
    "continue": "run",
    "diff": "review",
    "logs": "review",
    "compare": "compare",
    "gate": "decide",
    "select": "decide",
    "monitor": "monitor",
    "jobs": "jobs",
    "stop": "jobs",
    "apply": "apply",
    "undo": "apply",
    "discard": "apply",
    "recover": "apply",
    "runs": "runs",
    "report": "reports",
    "room": "rooms",
    "workflow": "workflow",
    "session": "sessions",
    "conversations": "conversations",
    "board": "board",
    "stats": "compare",
    "team": "teams",
    "memory": "memory",
    "status": "memory",
    "tui": "tui",
    "dashboard": "tui",
    "worker": "remote",
    "serve": "serve",
    "sync": "sync.command",
    "init": "setup",
    "doctor": "setup",
    "agents": "lineup",
    "strategies": "lineup",
    "completion": "setup",
    "demo": "demo",
}

_COLOR_WORDS = {"--color=always": ["--color"], "--color=never": ["--no-color"], "--color=auto": []}


def _with_whole_summary(command: click.Command) -> click.Command:
    """In a list of commands, click would cut it off at the end of the line."""
    command.short_help = command.get_short_help_str(200)
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        _with_whole_summary(inner)
    return command


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return _with_whole_summary(getattr(import_module(f"syncmill.cli.{_MODULES[cmd_name]}"), f"{cmd_name}_command"))


@click.group("syncmill", cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="syncmill %(version)s")
@color_option
def root() -> None:
    """Give a task to coding agents, each in its own copy of the repository; then review and apply the result.

    New here? `syncmill demo` shows the whole loop and needs no account.
    """


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def main(program: str, arguments: Sequence[str]) -> None:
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
        ours = [*takewhile(lambda argument: argument != "--", arguments)]
        spelled = [word for argument in ours for word in _COLOR_WORDS.get(argument, [argument])]
        sys.exit(command.main([*spelled, *arguments[len(ours) :]], program, standalone_mode=False))
    except Problem as problem:
        fail(problem)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except (OSError, sqlite3.OperationalError) as error:
        fail(Problem(str(error), "Check the permissions there and in SYNCMILL_HOME, and that the disk has room."))
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        fail(Problem(f"the state database is damaged: {error}", "Restore it, or move it out of SYNCMILL_HOME."))
