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
    """The passes of one run, and those of any run's base in the last day."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._of_this_run: dict[str, Pass] = {}

    def get(self, key: str, *, from_any_run: bool) -> Pass | None:
        if key in self._of_this_run or not from_any_run:
            return self._of_this_run.get(key)
        query = "SELECT record FROM verdicts WHERE key = ? AND time > ?"
        return next(iter(self._database.records(Pass, query, key, time.time() - _LIFETIME_SECONDS)), None)

    def put(self, key: str, passed: Pass, *, for_any_run: bool) -> None:
        self._of_this_run[key] = passed
        if for_any_run:
            with self._database.transaction():
                self._database.execute("DELETE FROM verdicts WHERE time < ?", time.time() - _LIFETIME_SECONDS)
                self._database.execute("REPLACE INTO verdicts VALUES (?, ?, ?)", key, time.time(), encode(passed))

    def forget(self, key: str) -> None:
        self._of_this_run.pop(key, None)
        self._database.execute("DELETE FROM verdicts WHERE key = ?", key)
