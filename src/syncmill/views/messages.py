"""The words in which the CLI and the TUI both tell a person what an action did."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from syncmill.system.text import count, name_some, one_line
from syncmill.views.changes import ApplyView, ChangeView, ClosedSession, RecoveryView, StoppedJob, UndoView
from syncmill.views.runs import RunSummary, RunView

if TYPE_CHECKING:  # a command on a run must not pay for importing the board and the rooms
    from syncmill.views.board import ImportedIssues, ImportedItems, ItemView
    from syncmill.views.rooms import RoomSummary, RoomView

_FILES_SHOWN = 20
_NEXT_IN_ROOM = {
    "draft": "syncmill room round {0}",
    "running": "syncmill room attach {0}, or syncmill logs {0} --follow",
    "awaiting_decision": "syncmill room compare {0}, then syncmill room select {0} CANDIDATE, or another round",
    "recovery_required": "syncmill room recover {0}",
    "selected": "syncmill room apply {0} --verify",
}


class Said(NamedTuple):
    """One line of a message."""

    text: str
    tone: Literal["plain", "strong", "warning", "aside"] = "plain"
    """An aside is no part of the result: a command prints it on stderr, even with `--json`."""


Message = list[Said]


def applied(change: ApplyView) -> Message:
    what = f"{'part of ' if change.left else ''}{change.applied} {change.agent}"
    if change.branch:
        headline = f"Applied {what} to the {'' if change.updated_branch else 'new '}branch {change.branch}"
    else:
        headline = f"Committed {what} as {change.commit[:10]}" if change.commit else f"Applied {what}"
    message = [*(Said(doubt, "aside") for doubt in change.doubts), *_changed(change, headline)]
    if change.left:
        option = " --commit" if change.commit else ""
        if change.branch:
            option = f" --branch {change.branch}"
        message.append(Said(f"Left: {name_some(change.left, 8)}. `syncmill apply {change.id}{option}` takes the rest."))
    return [
        *message,
        Said(f"Task: {one_line(change.task, 100)}"),
        Said(f"`syncmill undo {change.id}` takes it back."),
    ]


def undone(change: UndoView) -> Message:
    if change.removed_branch:
        return _changed(change, f"Removed the branch {change.removed_branch} of run {change.id}")
    if change.removed_commit:
        message = _changed(change, f"Removed the commit {change.removed_commit[:10]} of run {change.id}")
    else:
        message = _changed(change, f"Took back {'the last apply of ' if change.applied else ''}run {change.id}")
    if change.applied:
        message.append(Said(f"What you applied before that stays. `syncmill undo {change.id}` takes it back too."))
    return message


def _changed(change: ChangeView, headline: str) -> Message:
    message = [Said(f"{headline}: {count(len(change.files), 'file')} changed." if change.files else f"{headline}.")]
    message += [Said(f"  {name_some([name])}") for name in change.files[:_FILES_SHOWN]]
    if change.conflicts:
        advice = "Text that both sides changed has markers. A file that only one side kept is there; a binary is yours."
        message += [Said(f"Conflicts to resolve: {name_some(change.conflicts, 200)}", "warning"), Said(advice)]
    return message


def selected(run: RunView) -> Message:
    chosen = run.result
    assert chosen
    message = [
        Said(f"Selected {chosen.id} {chosen.agent}."),
        Said(f"Next: syncmill diff {run.id}, then syncmill apply {run.id}", "strong"),
    ]
    if chosen.doubts or chosen.failure or chosen.verdict == "failed":
        message.insert(0, Said(f"{chosen.id} {chosen.agent}: {chosen.outcome}", "aside"))
    return message


def discarded(run: RunSummary) -> Message:
    return [Said(f"Discarded run {run.id}.")]


def stopped(job: StoppedJob) -> Message:
    if job.state == "stopped":
        return [Said(f"Stopped {job.subject}.")]
    return [Said(f"Stopped {job.subject}. Its edits are kept; see `syncmill runs show {job.id}`.")]


def recovered(recovery: RecoveryView) -> Message:
    message = [Said(sentence) for sentence in recovery.settled]
    message += [Said(f"Kept: {name} in {path}") for name, path in recovery.kept.items()]
    return message or [Said("Nothing to recover.")]


def session_closed(session: ClosedSession) -> Message:
    if session.state == "open":
        return [Said(f"Session {session.id} is still open, with all its files.", "aside")]
    remark = "" if session.checkpoint else " It had no new edits."
    message = [Said(f"Closed session {session.id}.{remark}")]
    if session.rescued:
        kept = f"What no checkpoint holds, such as ignored files and stashes, is kept in {session.rescued}"
        message.append(Said(kept))
    return message


def workflow_planned(name: str) -> Message:
    return [Said(f"Planned workflow {name}. `syncmill workflow run {name}` starts it.")]


def default_team(name: str | None) -> Message:
    return [Said(f"The default team is {name}." if name else "There is no default team.")]


def item_saved(item: "ItemView") -> Message:
    message = [Said(f"Item {item.id}: {item.state}")]
    if item.code == "unapplied":
        message.append(Said(f"Its code is not applied; `syncmill apply {item.candidate}` does that."))
    return message


def items_imported(items: "ImportedItems") -> Message:
    return [Said(f"Imported {count(len(items.imported), 'item')}; {len(items.existing)} already on the board.")]


def issues_imported(items: "ImportedIssues") -> Message:
    message = items_imported(items)
    if items.held:
        message += [
            Said(f"Held for you, since people without write access opened them: {', '.join(items.held)}"),
            Said("Read one with `syncmill board show ID`; `board update ID --clear-human-required` lets agents on."),
        ]
    return message


def room_status(room: "RoomSummary | RoomView") -> Message:
    message = [
        Said(f"Room {room.id}: {room.state} (revision {room.revision})", "strong"),
        Said(f"Members: {', '.join(room.members)}"),
    ]
    if room.selection:
        rationale = f": {room.selection.rationale}" if room.selection.rationale else ""
        message.append(Said(f"Selected: {room.selection.candidate}{rationale}"))
    if room.applied:
        message.append(Said(f"Applied: {room.applied}"))
    if room.state in _NEXT_IN_ROOM:
        message.append(Said(f"Next: {_NEXT_IN_ROOM[room.state].format(room.id)}", "strong"))
    return message


def rooms_recovered(rooms: "Sequence[RoomSummary]") -> Message:
    return [Said(_room_recovered(room.id, room.state)) for room in rooms] or [Said("Nothing to recover.")]


def _room_recovered(name: str, state: str) -> str:
    if state == "recovery_required":
        return f"Room {name} has an interrupted round, whose edits are kept. `syncmill room round {name}` finishes it."
    if state in ("running", "applying"):
        return f"Room {name} is {state}; its process is alive."
    return f"Room {name} is {state}."
