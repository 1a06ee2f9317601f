"""Rooms as JSON documents."""

from collections.abc import Sequence

from msgspec import to_builtins

from syncmill.rooms.candidates import blocker, digest
from syncmill.rooms.room import Room, Rooms, Round, member_of
from syncmill.state.project import Project
from syncmill.views.compare import comparison
from syncmill.views.runs import Document, timestamp


def room_summary(project: Project, room: Room) -> Document:
    rooms = Rooms(project)
    return {
        "id": room.id,
        "state": rooms.state(room),
        "revision": rooms.revision(room),
        "members": list(room.members),
        "prompt": room.prompt,
        "created": timestamp(room.created),
        "selection": to_builtins(rooms.selection(room)),
        "applied": run.applied if (run := rooms.applied(room)) else None,
        "rounds": [_round(project, each) for each in room.rounds],
    }


def _round(project: Project, each: Round) -> Document:
    run = project.run_store.find(each.run)
    details = {"state": run.state, "prompt": run.prompt, "created": timestamp(run.created)}
    return {"round": each.number, "run": run.id, **to_builtins(each.setup), **details}


def room_document(project: Project, room: Room, rounds: Sequence[Round]) -> Document:
    """With these rounds compared, and all their candidates in one list."""
    summary = room_summary(project, room)
    selected = summary["selection"] and summary["selection"]["candidate"]
    compared = [_compared(project, each, selected) for each in rounds]
    return summary | {"rounds": compared, "candidates": [each for run in compared for each in run["candidates"]]}


def _compared(project: Project, each: Round, selected: str | None) -> Document:
    document = comparison(project, project.run_store.find(each.run))
    stored = {candidate.id: candidate for candidate in project.run_store.candidates(each.run)}
    for shown in document["candidates"]:
        candidate = stored[shown["id"]]
        shown |= {
            "round": each.number,
            "member": member_of(candidate),
            "eligible": candidate.eligible,
            "blocker": blocker(candidate),
            "selected": candidate.id == selected,
            "digest": None if candidate.status == "running" else digest(project, candidate),
        }
    return document | _round(project, each)


def room_events(project: Project, room: Room) -> list[Document]:
    """Those of its rounds, the latest first."""
    events = [(each.number, event) for each in room.rounds for event in project.run_store.events(each.run)]
    return [
        {"round": number, "time": timestamp(event.time), "kind": event.kind, "subject": event.subject}
        for number, event in reversed(events)
        if event.kind != "run.updated"
    ]
