"""The gate's recent verdicts, by a key that stands for the files and the environment."""

import time

from syncmill.model import Check
from syncmill.state.database import Database, encode

# A key cannot cover everything, such as the date or a server that the tests use.
_LIFETIME_SECONDS = 24 * 3600

Stored = list[tuple[Check, str]]
"""Each check, with the end of its output."""


class Verdicts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: str) -> Stored | None:
        query = "SELECT record FROM verdicts WHERE key = ? AND time > ?"
        return next(iter(self._database.records(Stored, query, key, time.time() - _LIFETIME_SECONDS)), None)

    def put(self, key: str, checks: Stored) -> None:
        with self._database.transaction():
            self._database.execute("DELETE FROM verdicts WHERE time < ?", time.time() - _LIFETIME_SECONDS)
            self._database.execute("REPLACE INTO verdicts VALUES (?, ?, ?)", key, time.time(), encode(checks))
