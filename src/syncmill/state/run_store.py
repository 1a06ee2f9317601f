"""One project's runs, candidates and calls. Each change is saved together with its event."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple, Unpack

from msgspec.structs import replace

from syncmill.model import Call, Candidate, Owner, Run, RunChanges, RunState
from syncmill.state import announcements
from syncmill.state.database import Database, encode
from syncmill.state.ids import the_one, unused_id
from syncmill.state.worktrees import Worktrees
from syncmill.system.problem import Problem
from syncmill.system.terminal import Terminal


class Event(NamedTuple):
    """Something that happened in a run, such as `call.completed`."""

    time: float
    kind: str
    subject: str
    position: int = 0
    """Later events have higher ones."""


class Message(NamedTuple):
    """Something that the user said to a run while it was working."""

    time: float
    text: str
    position: int


class RunStore:
    """The stored runs of one project."""

    def __init__(
        self,
        database: Database,
        project: str,
        worktrees: Worktrees,
        terminal: Callable[[], Terminal | None] = lambda: None,
    ) -> None:
        self._database = database
        self._project = project
        self._worktrees = worktrees
        self._terminal = terminal

    def unused_id(self) -> str:
        return unused_id(lambda run_id: self._database.execute("SELECT 1 FROM runs WHERE id = ?", run_id).fetchone())

    def add_run(self, run: Run) -> None:
        with self._database.transaction():
            self._write(
                (run.id, "run.running", run.id),
                "INSERT INTO runs (id, project, state, record) VALUES (?, ?, ?, ?)",
                *(run.id, run.project, run.state, encode(run)),
            )
            self._note_for_announcement(run)

    def update_run(self, run_id: str, **changes: Unpack[RunChanges]) -> Run:
        """Change some fields of a run, and return it."""
        with self._database.transaction():
            return self._save_run(replace(self.find(run_id), **changes), "run.updated")

    def save_new_state(self, run: Run) -> Run:
        """Save a run whose state has changed. Only `runs/states.py` calls this."""
        with self._database.transaction():
            self._note_for_announcement(run)
            return self._save_run(run, f"run.{run.state}")

    def _note_for_announcement(self, run: Run) -> None:
        if run.state == "running":
            announcements.note_start(self._database, run, self._terminal())
        else:
            announcements.note_end(self._database, run)

    def _save_run(self, run: Run, event: str) -> Run:
        statement = "UPDATE runs SET state = ?, record = ? WHERE id = ?"
        self._write((run.id, event, run.id), statement, run.state, encode(run), run.id)
        return run

    def make_latest(self, run_id: str) -> None:
        """Put a run first in the project's list."""
        self._database.execute("UPDATE runs SET sequence = (SELECT max(sequence) + 1 FROM runs) WHERE id = ?", run_id)

    def choose(self, run_id: str) -> None:
        """Make this the run that commands in this checkout mean when they are given no id."""
        self.make_latest(run_id)
        self._database.execute("REPLACE INTO choices (run, worktree) VALUES (?, ?)", run_id, self._worktrees.here)

    def chosen(self, *, or_ask: bool = True) -> Run | None:
        """Return the run that the user last started or chose in this checkout. `or_ask` counts asks and reviews."""
        query = """SELECT record FROM choices JOIN runs ON runs.id = run WHERE project = ? AND worktree = ?
                   AND (? OR json_extract(record, '$.strategy') NOT IN ('ask', 'review'))
                   ORDER BY choices.sequence DESC LIMIT 1"""
        if run := self._database.record(Run, query, self._project, self._worktrees.here, or_ask):
            return run
        # Release 0.3.0 stored no choices.
        for run in self._runs("json_extract(record, '$.worktree') IS NULL"):
            if not run.is_a_workers and self._worktrees.is_here(None, run.checkout):
                return run
        return None

    def save_candidate(self, candidate: Candidate) -> Candidate:
        self._write(
            (candidate.run, f"candidate.{candidate.verdict if candidate.checks else candidate.status}", candidate.id),
            "REPLACE INTO candidates VALUES (?, ?, ?, ?, ?)",
            *(candidate.run, candidate.number, candidate.status, candidate.workspace, encode(candidate)),
        )
        return candidate

    def save_call(self, call: Call) -> Call:
        session = call.conversation and call.conversation.session
        self._write(
            (call.run, f"call.{call.status}", call.step),
            "REPLACE INTO calls VALUES (?, ?, ?, ?, ?)",
            *(call.run, call.number, session, call.started, encode(call)),
        )
        return call

    def _write(self, event: tuple[str, str, str], statement: str, *values: Any) -> None:
        with self._database.transaction():
            self._database.execute(statement, *values)
            self._database.execute(
                "INSERT INTO events (run, kind, subject, time) VALUES (?, ?, ?, ?)", *event, time.time()
            )

    def delete_run(self, run_id: str) -> None:
        self._database.execute("DELETE FROM runs WHERE id = ?", run_id)

    def _runs(self, condition: str, *values: Any, limit: int = -1) -> list[Run]:
        query = f"""SELECT record FROM runs WHERE project = ? AND {condition}
                    ORDER BY sequence DESC LIMIT ?"""
        return self._database.records(Run, query, self._project, *values, limit)

    def runs(self, *states: RunState, limit: int = -1) -> list[Run]:
        """List the runs in any of these states, or all runs, newest first."""
        condition = f"state IN ({', '.join('?' * len(states))})" if states else "TRUE"
        return self._runs(condition, *states, limit=limit)

    def reviews(self) -> list[Run]:
        """List the runs that are reviews, newest first."""
        return self._runs("json_extract(record, '$.strategy') = 'review'")

    def applied(self) -> list[Run]:
        """List the applied runs, the last apply first. The clock has no say, since it can go back."""
        query = """SELECT record FROM runs WHERE project = ? AND state = 'applied'
                   ORDER BY (SELECT max(sequence) FROM events WHERE run = runs.id AND kind = 'run.applied') DESC"""
        return self._database.records(Run, query, self._project)

    def is_another_projects(self, run_id: str) -> bool:
        query = "SELECT 1 FROM runs WHERE id = ? AND project != ?"
        return self._database.execute(query, run_id, self._project).fetchone() is not None

    def owing_records(self) -> list[Run]:
        return self._runs("state != 'running' AND json_extract(record, '$.owes_records')")

    def finished(self, skip: int) -> list[Run]:
        """List the finished runs that nothing holds, but for the `skip` that changed last."""
        query = """SELECT record FROM runs WHERE project = ? AND state NOT IN ('running', 'pending', 'needs_input')
                   AND NOT ifnull(json_extract(record, '$.is_held'), FALSE)
                   ORDER BY (SELECT max(sequence) FROM events WHERE run = runs.id) DESC LIMIT -1 OFFSET ?"""
        return self._database.records(Run, query, self._project, skip)

    def followed_up(self) -> set[str]:
        """Return the ids of the runs that have a follow-up."""
        query = "SELECT json_extract(record, '$.parent') FROM runs WHERE project = ?"
        return {parent for (parent,) in self._database.execute(query, self._project) if parent}

    def time_of_state(self, run: Run) -> float:
        """Return when a run last came to the state that it is in."""
        query = "SELECT time FROM events WHERE run = ? AND kind = ? ORDER BY sequence DESC LIMIT 1"
        row = self._database.execute(query, run.id, f"run.{run.state}").fetchone()
        return row[0] if row else run.created

    def agent_of(self, candidate_id: str) -> tuple[str, ...]:
        """Name a candidate's agent, or nobody if it is gone, without reading all its results."""
        run_id, _, number = candidate_id.partition("-")
        query = "SELECT json_extract(record, '$.agent') FROM candidates WHERE run = ? AND number = ?"
        return tuple(agent for (agent,) in self._database.execute(query, run_id, int(number)))

    def owned_by(self, owner: Owner) -> list[Run]:
        return self._runs("json_extract(record, '$.owner') = ?", str(owner))

    def get(self, run_id: str) -> Run | None:
        return next(iter(self._runs("id = ?", run_id)), None)

    def latest_of(self, owner: str) -> Run | None:
        """Return the newest run of a room, a workflow or an item, given its whole id."""
        found = self._runs("json_extract(record, '$.owner') GLOB ?", f"* {owner}", limit=1) if owner.isalnum() else []
        return next(iter(found), None)

    def find(self, prefix: str | None) -> Run:
        """The run with this id or unique prefix, or else the one that the user last started or chose here."""
        if prefix is None:
            if chosen := self.chosen():
                return chosen
            if others := self.runs(limit=1):
                newest = others[0]
                origin = f"for {newest.owner}" if newest.is_a_workers else f"in {newest.checkout}"
                raise Problem(
                    f"you have started no run in this checkout; the latest, {newest.id}, was made {origin}",
                    "Name the run that you mean. `syncmill runs list` shows them.",
                )
            raise Problem("this project has no runs yet", 'Start one with `syncmill run "your task"`.')
        return the_one(self.starting_with(prefix), prefix, "run", "runs list")

    def starting_with(self, prefix: str) -> list[Run]:
        usable = prefix.isascii() and prefix.isalnum()
        return self._runs("id GLOB ?", f"{prefix.lower()}*") if usable else []

    def candidates(self, run_id: str) -> list[Candidate]:
        return self._database.records(Candidate, "SELECT record FROM candidates WHERE run = ? ORDER BY number", run_id)

    def calls(self, run_id: str) -> list[Call]:
        return self._database.records(Call, "SELECT record FROM calls WHERE run = ? ORDER BY number", run_id)

    def replies(self, candidate: Candidate) -> list[str]:
        """What its agent said in each of its calls."""
        return [call.reply for call in self.calls(candidate.run) if call.candidate == candidate.id]

    def last_call_in(self, session: str) -> Call:
        query = "SELECT record FROM calls WHERE session = ? ORDER BY started DESC LIMIT 1"
        return self._database.records(Call, query, session)[0]

    def events(self, run_id: str, since: int = 0) -> list[Event]:
        """List a run's events after a position, oldest first."""
        query = "SELECT time, kind, subject, sequence FROM events WHERE run = ? AND sequence > ? ORDER BY sequence"
        return [Event(*row) for row in self._database.execute(query, run_id, since)]

    def add_message(self, run_id: str, text: str) -> None:
        """Put a message in the inbox of a run's job."""
        statement = "INSERT INTO messages (run, time, text) VALUES (?, ?, ?)"
        self._write((run_id, "message.sent", run_id), statement, run_id, time.time(), text)

    def messages(self, run_id: str, since: int = 0) -> list[Message]:
        """List the messages in a run's inbox after a position, oldest first."""
        query = "SELECT time, text, sequence FROM messages WHERE run = ? AND sequence > ? ORDER BY sequence"
        return [Message(*row) for row in self._database.execute(query, run_id, since)]

    def has_unsaved_edits(self, workspace: int) -> bool:
        """True if a workspace holds a candidate that is not captured yet, or an open session."""
        query = """SELECT 1 FROM candidates JOIN runs ON runs.id = run
                   WHERE status = 'running' AND workspace = ?1 AND project = ?2
                   UNION ALL SELECT 1 FROM sessions WHERE workspace = ?1 AND project = ?2"""
        return self._database.execute(query, workspace, self._project).fetchone() is not None

    def has_isolated_session(self) -> bool:
        query = "SELECT 1 FROM sessions WHERE workspace IS NOT NULL AND project = ?"
        return self._database.execute(query, self._project).fetchone() is not None
