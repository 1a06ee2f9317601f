"""Printing how an action ended, whether this process carried it out or a job did."""

import sys
from typing import Any, NoReturn

from msgspec.structs import replace

from syncmill.api.action import Outcome
from syncmill.cli.messages import print_message, print_result
from syncmill.cli.output import print_json
from syncmill.pulls.watch_records import Watch
from syncmill.views import messages
from syncmill.views.changes import ApplyView, ClosedSession, GateView, UndoView
from syncmill.views.messages import Said
from syncmill.views.pulls import PullView, published
from syncmill.views.runs import RunView


def finish(outcome: Outcome[Any], as_json: bool) -> NoReturn:
    """Print an outcome, and end the command with its exit code or its error."""
    print_outcome(outcome, as_json)
    if outcome.problem:
        raise outcome.problem
    sys.exit(outcome.exit_code)


def print_outcome(outcome: Outcome[Any], as_json: bool) -> None:
    """Print an outcome's result. After an error, only a script is given the run that the error ended."""
    result = outcome.result
    if result is None or (outcome.problem and isinstance(result, RunView) and not as_json):
        return
    match result:
        case RunView():
            _print_run(result, as_json)
        case GateView():
            _print_run(result.run, as_json)
        case ApplyView():
            print_result(result, messages.applied(result), as_json)
        case UndoView():
            print_result(result, messages.undone(result), as_json)
        case Watch():
            print_result(result, [Said(result.in_words), *([Said(result.next)] if result.next else [])], as_json)
        case PullView():
            print_result(result, published(result), as_json)
        case ClosedSession():
            _print_closed(result, as_json)
        case _:
            _print_owners_result(result, as_json)


def _print_owners_result(result: Any, as_json: bool) -> None:
    """Print what the board did, or a workflow that was planned. Other commands need neither's modules."""
    from syncmill.api.board import BoardResult

    if isinstance(result, BoardResult):
        from syncmill.cli.board_text import print_board_result

        print_board_result(result, as_json)
    elif as_json:
        print_json(result)
    else:
        from syncmill.cli.workflow_report import print_plan

        print_plan(result, prompts=True)


def _print_run(run: RunView, as_json: bool) -> None:
    from syncmill.cli.run_text import print_run

    if as_json:
        print_json(run)
    elif sys.stdout.isatty() and sys.stderr.isatty():
        print_run(replace(run, notices=()))  # they stand just above already
    else:
        print_run(run)


def _print_closed(session: ClosedSession, as_json: bool) -> None:
    from syncmill.cli.run_text import print_run

    message = messages.session_closed(session)
    if session.state == "open" and session.checkpoint:
        print_message(message)
        _print_run(session.checkpoint, as_json)
        return
    print_result(session, message, as_json)
    if session.checkpoint and not as_json:
        print_run(session.checkpoint)
