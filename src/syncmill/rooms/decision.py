"""How a room ends: selecting a candidate, closing, and pruning."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from syncmill.config.numbers import DAY
from syncmill.engine.progress import Progress
from syncmill.jobs import Busy
from syncmill.model import Candidate, Run
from syncmill.rooms.candidates import digest, find_in_room, require_eligible
from syncmill.rooms.room import ENDED, Room, Rooms, RoomSelection
from syncmill.runs import states
from syncmill.runs.prune import prunable, prune
from syncmill.runs.recover import holding_run
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import require_text

RATIONALE_MAX_BYTES = 64 << 10

_WAITING = ("pending", "needs_input")


class Expected(NamedTuple):
    """What the user saw when deciding."""

    revision: int | None
    digest: str | None


def select(project: Project, name: str, choice: str, rationale: str, expected: Expected, progress: Progress) -> Room:
    """Make a candidate the winner of its round's run, and that run the room's only pending one."""
    require_text(rationale, "rationale", RATIONALE_MAX_BYTES >> 10, may_be_empty=True)
    rooms = Rooms(project)
    with rooms.holding(name, progress) as room:
        candidate = find_in_room(project, room, choice)
        require_eligible(candidate, "selected")
        seen = _require_digest(project, candidate, expected.digest)
        selection = RoomSelection(candidate.run, candidate.id, seen, rationale, len(room.rounds))
        with holding_run(project, candidate.run, progress), project.database.transaction():
            rooms.require_open(room)
            rooms.require_revision(room, expected.revision)
            reason = f"{candidate.label} was selected in room {room.id}."
            run = states.set_winner(project, candidate.run, candidate, reason, "user")
            project.run_store.choose(run.id)
            room = rooms.update(room, selection=selection)
        retire_pending(project, room, states.supersede, progress, spare=run.id)
    if candidate.weakening:
        progress.say(f"{candidate.label} weakens the tests: {candidate.weakening}")
    if run.gate and not candidate.checks:
        progress.say(f"The gate never finished on {candidate.label}; `room apply --verify` runs it.")
    return room


def _require_digest(project: Project, candidate: Candidate, expected: str | None) -> str:
    actual = digest(project, candidate)
    if expected is not None and expected.strip().lower().removeprefix("sha256:") != actual:
        raise Problem(
            f"the patch of {candidate.label} has the digest {actual}, not the expected one",
            f"Nothing was changed. Review it with `syncmill room diff {candidate.id}`, and select it again.",
        )
    return actual


def selected_candidate(project: Project, room: Room, expected_revision: int | None) -> Candidate:
    """Return the candidate to apply. The caller holds the room."""
    rooms = Rooms(project)
    rooms.require_open(room)
    rooms.require_revision(room, expected_revision)
    if not (selection := rooms.selection(room)):
        raise Problem(f"room {room.id} has no selection", f"Make one with `syncmill room select {room.id} CANDIDATE`.")
    candidate = find_in_room(project, room, selection.candidate)
    _require_digest(project, candidate, selection.digest)
    return candidate


def retire_pending(
    project: Project, room: Room, retire: Callable[[Project, str], Run], progress: Progress, spare: str | None = None
) -> None:
    """Retire a room's waiting runs. Their candidates stay, and can still be selected or applied by name."""
    for run in Rooms(project).runs(room):
        if run.state in _WAITING and run.id != spare:
            with holding_run(project, run.id, progress):
                if project.run_store.find(run.id).state in _WAITING:
                    retire(project, run.id)


def close(project: Project, name: str, progress: Progress) -> Room:
    rooms = Rooms(project)
    with rooms.holding(name, progress) as room:
        retire_pending(project, room, states.mark_discarded, progress)
        return room if room.is_closed else rooms.update(room, is_closed=True)


def expired(project: Project) -> list[Room]:
    """Applied and closed rooms that are too old or too many."""
    rooms = Rooms(project)
    settings = project.settings.rooms

    def last_change(room: Room) -> float:
        return max([room.updated, *(project.run_store.events(played.run)[-1].time for played in room.rounds)])

    ended = sorted((room for room in rooms.matching() if rooms.state(room) in ENDED), key=last_change, reverse=True)
    oldest = time.time() - settings.retention_days * DAY
    return [room for place, room in enumerate(ended) if place >= settings.keep_rooms or last_change(room) < oldest]


def prune_rooms(project: Project, progress: Progress) -> list[Room]:
    """Delete the expired rooms with their runs.

    A run that is pending again, or that a follow-up builds on, outlives its room.
    """
    rooms = Rooms(project)
    pruned = []
    for due in expired(project):
        with suppress(Busy), rooms.holding(due.id, progress) as room, project.database.transaction():
            if rooms.state(room) in ENDED:
                for played in room.rounds:
                    project.run_store.update_run(played.run, is_held=False)
                rooms.delete(room)
                pruned.append(room)
    released = {played.run for room in pruned for played in room.rounds}
    prune(project, Store(project), [run for run in prunable(project, 0) if run.id in released])
    return pruned
