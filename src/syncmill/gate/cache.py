"""The gate's recent passes, by a key that stands for the files and the environment. No failure is kept."""

import time

from msgspec import Struct

from syncmill.gate.results import GateResult
from syncmill.state.database import Database, encode

# A key cannot cover everything, such as the date or a server that the tests use.
_LIFETIME_SECONDS = 24 * 3600


class Pass(Struct, frozen=True):
    """A green run of the gate."""

    result: GateResult
    outputs: list[str]
    """The end of each command's output."""


class PassCache:
    """The passes of the last day, in every project."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: str) -> Pass | None:
        query = "SELECT record FROM verdicts WHERE key = ? AND time > ?"
        return next(iter(self._database.records(Pass, query, key, time.time() - _LIFETIME_SECONDS)), None)

    def put(self, key: str, passed: Pass) -> None:
        with self._database.transaction():
            self._database.execute("DELETE FROM verdicts WHERE time < ?", time.time() - _LIFETIME_SECONDS)
            self._database.execute("REPLACE INTO verdicts VALUES (?, ?, ?)", key, time.time(), encode(passed))

    def forget(self, key: str) -> None:
        self._database.execute("DELETE FROM verdicts WHERE key = ?", key)
