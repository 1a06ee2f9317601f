"""`tui` and `dashboard`. Textual is slow to import, so it waits until one of them runs."""

import os
import sys

import click

from syncmill.cli.consent import ask, can_ask
from syncmill.cli.options import with_project
from syncmill.cli.output import note, use_color
from syncmill.runs.own_edits import collect_edits
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.trust.approval import is_trusted_by_variable, question, unapproved

_TABS = ("work", "board", "runs", "reports", "teams", "status", "sessions", "rooms")


def _checked_refresh(_: click.Context, __: click.Parameter, seconds: float) -> float:
    if not 0.5 <= seconds <= 86400:
        raise click.BadParameter("it must be from 0.5 to 86400.")
    return seconds


_refresh_option = click.option(
    "--refresh", default=2.0, show_default=True, callback=_checked_refresh, metavar="SECONDS", help="Between updates."
)


def _prepare_terminal() -> None:
    """Require a terminal, and pass the choice of colour on to Textual."""
    is_terminal = sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()
    if not is_terminal or os.environ.get("TERM") == "dumb":
        raise Problem("this needs a terminal", "`syncmill runs list` and `syncmill board list` work in a pipe.")
    # Textual reads only the variable.
    if use_color():
        os.environ.pop("NO_COLOR", None)
    else:
        os.environ["NO_COLOR"] = "1"


@click.command("tui")
@click.option(
    "--tab",
    type=click.Choice(("auto", *_TABS), case_sensitive=False),
    default="auto",
    help="Where to open. Default: the work that waits.",
)
@_refresh_option
@with_project
def tui_command(project: Project, tab: str, refresh: float) -> None:
    """Start, watch, compare and apply work in a full-screen interface. Quitting stops nothing."""
    _prepare_terminal()
    # After a no, it still shows everything, and refuses to start anything.
    if not is_trusted_by_variable() and can_ask() and (waiting := unapproved(project)):
        ask(question(project, waiting))
    collect_edits(project, warn=note)
    from syncmill.tui.app import Tui

    app = Tui(project, refresh, tab)
    app.run()
    sys.exit(app.return_code)


@click.command("dashboard")
@_refresh_option
@with_project
def dashboard_command(project: Project, refresh: float) -> None:
    """Watch and edit the board alone."""
    _prepare_terminal()
    from syncmill.tui.app import Dashboard

    app = Dashboard(project, refresh)
    app.run()
    sys.exit(app.return_code)
