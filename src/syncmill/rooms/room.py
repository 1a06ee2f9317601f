"""A room's record. Each round is an ordinary run, and the room's state is derived from those."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    """One round of a room, and the run that played it."""

    number: int
    run: str
    setup: RoundSetup


class RoomSelection(Struct, frozen=True):
    """The candidate that a person chose, and why."""

    run: str
    candidate: str
    digest: str
    rationale: str
    rounds: int
    """How many the room had had."""


class Room(Struct, frozen=True):
    """One task, the agents that work on it, and the rounds so far."""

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
    """Name the step of a member's candidates. Members count from 1, since one agent may be several of them."""
    return f"member/{member}"


def member_of(candidate: Candidate) -> int:
    return int(candidate.step.partition("/")[2])


class Rooms:
    """One project's rooms."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._database = project.database
        self._run_store = project.run_store

    def add(self, prompt: str, members: tuple[str, ...]) -> Room:
        taken = "SELECT 1 FROM rooms WHERE id = ?1 UNION SELECT 1 FROM runs WHERE id = ?1"
        with self._database.transaction():
            name = unused_id(lambda name: self._database.execute(taken, name).fetchone())
            now = time.time()
            room = Room(name, prompt, members, created=now, updated=now)
            self._database.execute("INSERT INTO rooms VALUES (?, ?, ?)", room.id, self._project.id, encode(room))
        return room

    def update(self, room: Room, **changes: Any) -> Room:
        """Store changes to a room. The caller holds it."""
        room = replace(room, writes=room.writes + 1, updated=time.time(), **changes)
        self._database.execute("UPDATE rooms SET record = ? WHERE id = ?", encode(room), room.id)
        return room

    def delete(self, room: Room) -> None:
        self._database.execute("DELETE FROM rooms WHERE id = ?", room.id)

    def get(self, room_id: str) -> Room | None:
        """Read a room by its whole id. Unlike `find`, this recovers no dead runs."""
        return self._database.record(Room, "SELECT record FROM rooms WHERE id = ?", room_id)

    def matching(self, prefix: str = "") -> list[Room]:
        """List the rooms whose ids start with the prefix, newest first."""
        recover_dead_runs(self._project)
        query = "SELECT record FROM rooms WHERE project = ? AND id GLOB ? ORDER BY rowid DESC"
        return self._database.records(Room, query, self._project.id, f"{prefix}*")

    def find(self, prefix: str) -> Room:
        found = self.matching(prefix.lower()) if prefix.isascii() and prefix.isalnum() else []
        return the_one(found, prefix, "room", "room list")

    def runs(self, room: Room) -> list[Run]:
        return [self._run_store.find(round_.run) for round_ in room.rounds]

    def revision(self, room: Room) -> int:
        """Count the changes to the room, and to the state of its rounds' runs by whatever command."""
        revision = room.writes
        for round_ in room.rounds:
            events = self._run_store.events(round_.run)
            revision += sum(event.kind.startswith("run.") and event.kind != "run.updated" for event in events)
        return revision

    def selection(self, room: Room) -> RoomSelection | None:
        """Return the room's selection, unless it has lapsed.

        It lapses if its run is discarded or continued, or once a later round has called an agent.
        """
        selection = room.selection
        if not selection or self._run_store.find(selection.run).state in ("discarded", "superseded"):
            return None
        later_rounds = room.rounds[selection.rounds :]
        if any(self._run_store.candidates(round_.run) for round_ in later_rounds):
            return None
        return selection

    def applied(self, room: Room) -> Run | None:
        """Find the applied run that is one of the room's rounds, or a follow-up to one."""
        own = {round_.run for round_ in room.rounds}
        if not own:
            return None
        for run in self._run_store.runs("applied"):
            if any(run_of(name) in own for name in (run.id, *run.carries)):
                return run
        return None

    def state(self, room: Room) -> RoomState:
        """Derive the room's state from its runs, their jobs and the journal."""
        runs = self.runs(room)
        jobs = Jobs(self._database)
        journal = Journal(self._database)
        selection = self.selection(room)
        half_changed = [run for run in runs if journal.has_unfinished(run.id)]
        if half_changed:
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
        if expected is None:
            return
        revision = self.revision(room)
        if revision != expected:
            raise Problem(
                f"room {room.id} is at revision {revision}, not {expected}",
                f"Nothing was changed. `syncmill room show {room.id}` shows it as it is now.",
            )

    @contextmanager
    def holding(self, name: str, progress: Progress) -> Iterator[Room]:
        """Hold a room for one process to change, after recovering whatever a crash left in it. Raises Busy."""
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
        """Wait for the agents of a round whose process died, and finish or take back a half-done apply."""
        journal = Journal(self._database)
        for run in self.runs(room):
            if run.state == "running":  # its owner is gone, and its guards are still ending the agents
                with Jobs(self._database).claim(run_subject(run.id), wait=True):
                    pass
            elif journal.has_unfinished(run.id):
                with holding_run(self._project, run.id, progress), changing_checkout(self._project, progress):
                    pass


def chosen_rounds(room: Room, number: int | None, every: bool = False) -> list[Round]:
    """List the round of this number, or every round, or by default the latest."""
    if number is None:
        return list(room.rounds if every else room.rounds[-1:])
    if not 1 <= number <= len(room.rounds):
        raise Problem(f"room {room.id} has no round {number}", f"`syncmill room rounds {room.id}` lists them.")
    return [room.rounds[number - 1]]
