"""A room's record. Each round is an ordinary run, and the room's state is derived from those."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from syncmill.engine.progress import Progress
from syncmill.jobs import Busy, Jobs
from syncmill.journal.journal import Journal
from syncmill.model import Candidate, Run, run_of
from syncmill.runs.dead_runs import recover_dead_runs, run_subject
from syncmill.runs.live import project_subject
from syncmill.runs.recover import changing_checkout, holding_run
from syncmill.state.database import encode
from syncmill.state.ids import the_one, unused_id
from syncmill.state.project import Project
from syncmill.system.problem import Problem

Lineage = Literal["continue-own", "fresh", "branch-from"]
RoomState = Literal[
    "draft", "running", "awaiting_decision", "recovery_required", "selected", "applying", "applied", "closed"
]
ENDED = ("applied", "closed")


class RoundSetup(Struct, frozen=True):
    """Which files and conversations a round's members start with."""

    lineage: Lineage = "continue-own"
    base_candidate: str | None = None
    fresh_session: bool = False
    fork: bool = False


class Round(Struct, frozen=True):
    number: int
    run: str
    setup: RoundSetup


class RoomSelection(Struct, frozen=True):
    run: str
    candidate: str
    digest: str
    rationale: str
    rounds: int
    """How many the room had had."""


class Room(Struct, frozen=True):
    id: str
    prompt: str
    members: tuple[str, ...]
    created: float
    updated: float
    writes: int = 1
    rounds: tuple[Round, ...] = ()
    selection: RoomSelection | None = None
    is_closed: bool = False


def member_step(member: int) -> str:
    """The step of a member's candidates. Members count from 1, since one agent may be several of them."""
    return f"member/{member}"


def member_of(candidate: Candidate) -> int:
    return int(candidate.step.partition("/")[2])


class Rooms:
    """One project's rooms."""

    def __init__(self, project: Project) -> None:
        self._project, self._database, self._run_store = project, project.database, project.run_store

    def add(self, prompt: str, members: tuple[str, ...]) -> Room:
        taken = "SELECT 1 FROM rooms WHERE id = ?1 UNION SELECT 1 FROM runs WHERE id = ?1"
        with self._database.transaction():
            name = unused_id(lambda name: self._database.execute(taken, name).fetchone())
            room = Room(name, prompt, members, now := time.time(), now)
            self._database.execute("INSERT INTO rooms VALUES (?, ?, ?)", room.id, self._project.id, encode(room))
        return room

    def update(self, room: Room, **changes: Any) -> Room:
        """The caller holds the room."""
        room = replace(room, writes=room.writes + 1, updated=time.time(), **changes)
        self._database.execute("UPDATE rooms SET record = ? WHERE id = ?", encode(room), room.id)
        return room

    def delete(self, room: Room) -> None:
        self._database.execute("DELETE FROM rooms WHERE id = ?", room.id)

    def get(self, room_id: str) -> Room | None:
        """Unlike `find`, it settles nothing."""
        return next(iter(self._database.records(Room, "SELECT record FROM rooms WHERE id = ?", room_id)), None)

    def matching(self, prefix: str = "") -> list[Room]:
        """Newest first."""
        recover_dead_runs(self._project)
        query = "SELECT record FROM rooms WHERE project = ? AND id GLOB ? ORDER BY rowid DESC"
        return self._database.records(Room, query, self._project.id, f"{prefix}*")

    def find(self, prefix: str) -> Room:
        found = self.matching(prefix.lower()) if prefix.isascii() and prefix.isalnum() else []
        return the_one(found, prefix, "room", "room list")

    def runs(self, room: Room) -> list[Run]:
        return [self._run_store.find(each.run) for each in room.rounds]

    def revision(self, room: Room) -> int:
        """It rises with each change to the room, or to the state of a round's run by whatever command."""
        kinds = [event.kind for each in room.rounds for event in self._run_store.events(each.run)]
        return room.writes + sum(kind.startswith("run.") and kind != "run.updated" for kind in kinds)

    def selection(self, room: Room) -> RoomSelection | None:
        """It lapses if its run is discarded or continued, or once a later round has called an agent."""
        if not (made := room.selection) or self._run_store.find(made.run).state in ("discarded", "superseded"):
            return None
        return None if any(self._run_store.candidates(each.run) for each in room.rounds[made.rounds :]) else made

    def applied(self, room: Room) -> Run | None:
        """One of its rounds, or a follow-up to one."""
        own = {each.run for each in room.rounds}
        runs = self._run_store.runs("applied") if own else []
        return next((run for run in runs if own & {run_of(name) for name in (run.id, *run.carries)}), None)

    def state(self, room: Room) -> RoomState:
        runs, jobs, journal = self.runs(room), Jobs(self._database), Journal(self._database)
        selection = self.selection(room)
        if half_changed := [run for run in runs if journal.has_unfinished(run.id)]:
            return "applying" if jobs.is_alive(run_subject(half_changed[0].id)) else "recovery_required"
        if self.applied(room):
            return "applied"
        if room.is_closed:
            return "closed"
        if not runs:
            return "draft"
        if runs[-1].state == "running":
            return "running"
        if selection:
            return "applying" if jobs.is_alive(run_subject(selection.run)) else "selected"
        return "recovery_required" if runs[-1].state == "interrupted" else "awaiting_decision"

    def require_open(self, room: Room) -> None:
        if run := self.applied(room):
            raise Problem(f"room {room.id} is applied", f"`syncmill undo {run.id}` takes that back.")
        if room.is_closed:
            raise Problem(f"room {room.id} is closed", 'Start another with `syncmill room create "your task"`.')

    def require_revision(self, room: Room, expected: int | None) -> None:
        if expected is not None and expected != (revision := self.revision(room)):
            raise Problem(
                f"room {room.id} is at revision {revision}, not {expected}",
                f"Nothing was changed. `syncmill room show {room.id}` shows it as it is now.",
            )

    @contextmanager
    def holding(self, name: str, progress: Progress) -> Iterator[Room]:
        """The room, for one process to change, with whatever a crash left in it settled. Raises Busy."""
        name = self.find(name).id
        with ExitStack() as held:
            try:
                held.enter_context(Jobs(self._database).claim(project_subject(self._project, "room", name)))
            except Busy:
                raise Busy(
                    f"room {name} is busy in another process", f"Wait for it, or end it with `syncmill stop {name}`."
                ) from None
            self._recover(self.find(name), progress)
            yield self.find(name)

    def _recover(self, room: Room, progress: Progress) -> None:
        journal = Journal(self._database)
        for run in self.runs(room):
            if run.state == "running":  # its owner is gone, and its guards are still ending the agents
                with Jobs(self._database).claim(run_subject(run.id), wait=True):
                    pass
            elif journal.has_unfinished(run.id):
                root = Path(journal.entries(run.id)[0].root)
                with holding_run(self._project, run.id, progress), changing_checkout(self._project, root, progress):
                    pass


def chosen_rounds(room: Room, number: int | None, every: bool = False) -> list[Round]:
    """By default, the latest."""
    if number is None:
        return list(room.rounds if every else room.rounds[-1:])
    if not 1 <= number <= len(room.rounds):
        raise Problem(f"room {room.id} has no round {number}", f"`syncmill room rounds {room.id}` lists them.")
    return [room.rounds[number - 1]]
