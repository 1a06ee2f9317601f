"""Printing how an action ended, whether this process carried it out or a job did."""

import sys
from typing import Any, NoReturn

from msgspec.structs import replace

from syncmill.api.action import Outcome
from syncmill.cli.output import note, print_json, say
from syncmill.cli.run_text import print_run
from syncmill.system.text import count, name_some
from syncmill.views.changes import ApplyView, ChangeView, ClosedSession, GateView, UndoView
from syncmill.views.runs import RunView

_FILES_SHOWN = 20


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
    if isinstance(result, GateView):
        result = result.run
    if isinstance(result, ClosedSession) and result.state == "open":
        note(f"Session {result.id} is still open, with all its files.")
        result = result.checkpoint
    if isinstance(result, ApplyView):
        for doubt in result.doubts:
            note(doubt)
    if not isinstance(result, RunView | ChangeView | ClosedSession):
        _print_owners_result(result, as_json)
    elif as_json:
        print_json(result)
    else:
        _print_text(result)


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


def _print_text(result: RunView | ChangeView | ClosedSession) -> None:
    match result:
        case RunView():
            # On a terminal, the notices stand just above already.
            print_run(replace(result, notices=()) if sys.stdout.isatty() and sys.stderr.isatty() else result)
        case ApplyView():
            where = f" to the new branch {result.branch}" if result.branch else ""
            _print_change(result, f"Applied {result.applied} {result.agent}{where}")
            say(f"`syncmill undo {result.id}` takes it back.")
        case UndoView(removed_branch=None):
            _print_change(result, f"Took back run {result.id}")
        case UndoView():
            _print_change(result, f"Removed the branch {result.removed_branch} of run {result.id}")
        case ClosedSession():
            _print_closed(result)


def _print_change(change: ChangeView, headline: str) -> None:
    say(f"{headline}: {count(len(change.files), 'file')} changed." if change.files else f"{headline}.")
    for name in change.files[:_FILES_SHOWN]:
        say(f"  {name_some([name])}")
    if change.conflicts:
        say(f"Conflicts to resolve: {name_some(change.conflicts, 200)}", fg="yellow")
        say("Text that both sides changed has markers. A file that only one side kept is there; a binary is yours.")


def _print_closed(session: ClosedSession) -> None:
    remark = "" if session.checkpoint else " It had no new edits."
    say(f"Closed session {session.id}.{remark}")
    if session.rescued:
        say(f"What no checkpoint holds, such as ignored files and stashes, is kept in {session.rescued}")
    if session.checkpoint:
        print_run(session.checkpoint)
