"""What the user has said to runs while they worked, and which calls have heard it."""

import time
from typing import NamedTuple

from syncmill.state.database import Database
from syncmill.state.run_store import RunStore


class Said(NamedTuple):
    """A message in a run's inbox."""

    position: int
    """Later messages have higher ones, in whatever run."""
    run: str
    time: float
    text: str
    masked: str
    """The text with its secrets hidden."""
    recipient: str | None
    """An agent's name or a candidate's id. None if it is for all."""


class Delivery(NamedTuple):
    """One call's hearing of one message."""

    message: int
    call: int
    way: str
    time: float


class Messages:
    """The stored inboxes of a project's runs."""

    def __init__(self, database: Database, run_store: RunStore) -> None:
        self._database = database
        self._run_store = run_store

    def add(self, run_id: str, text: str, masked: str, recipient: str | None) -> Said:
        with self._database.transaction():
            self._run_store.add_message(run_id, text)
            position = self._run_store.messages(run_id)[-1].position
            statement = "UPDATE messages SET masked = ?, recipient = ? WHERE sequence = ?"
            self._database.execute(statement, masked, recipient, position)
            return self.of(run_id)[-1]

    def of(self, run_id: str, since: int = 0) -> list[Said]:
        """List a run's messages after a position, oldest first."""
        query = """SELECT sequence, run, time, text, ifnull(masked, text), recipient FROM messages
                   WHERE run = ? AND sequence > ? ORDER BY sequence"""
        return [Said(*row) for row in self._database.execute(query, run_id, since)]

    def add_delivery(self, run_id: str, call: int, message: int, way: str) -> None:
        # The message may belong to an earlier run, which can be pruned at any time.
        statement = "REPLACE INTO deliveries SELECT sequence, ?, ?, ?, ? FROM messages WHERE sequence = ?"
        self._database.execute(statement, run_id, call, way, time.time(), message)

    def deliveries(self, run_id: str) -> list[Delivery]:
        """List what a run's calls have heard, oldest first."""
        query = "SELECT message, call, way, time FROM deliveries WHERE run = ? ORDER BY rowid"
        return [Delivery(*row) for row in self._database.execute(query, run_id)]

    def close(self, run_id: str) -> None:
        """Take no more messages for a run, unless it is resumed."""
        statement = "REPLACE INTO closed_inboxes SELECT ?1, max(sequence) FROM events WHERE run = ?1"
        self._database.execute(statement, run_id)

    def is_closed(self, run_id: str) -> bool:
        query = """SELECT 1 FROM closed_inboxes WHERE run = ?1 AND NOT EXISTS (
                       SELECT 1 FROM events WHERE run = ?1 AND kind = 'run.running' AND sequence > after_event)"""
        return self._database.execute(query, run_id).fetchone() is not None
