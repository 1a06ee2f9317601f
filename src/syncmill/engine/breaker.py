"""Resting an agent that cannot work now. Its account is the same everywhere, so this spans projects."""

import time

from msgspec import Struct

from syncmill.config.schema import BreakerSettings
from syncmill.model import Failure
from syncmill.state.database import Database, encode


class Health(Struct, frozen=True):
    failures: int = 0
    """In a row."""
    rests_until: float = 0
    cause: str = ""

    @property
    def is_resting(self) -> bool:
        return self.rests_until > time.time()

    @property
    def rest(self) -> str:
        return f"until {time.strftime('%Y-%m-%d %H:%M', time.localtime(self.rests_until))} ({self.cause})"


class Breaker:
    def __init__(self, database: Database, settings: BreakerSettings) -> None:
        self._database, self._settings = database, settings

    def health(self, agent: str) -> Health:
        return next(iter(self._database.records(Health, "SELECT record FROM health WHERE agent = ?", agent)), Health())

    def record(self, agent: str, failure: Failure | None) -> None:
        """A spent quota always rests an agent. Other failures do if the breaker is enabled and they repeat."""
        if failure is None:
            self.reset(agent)
            return
        with self._database.transaction():
            before = self.health(agent)
            failures, until, cause = before.failures + 1, before.rests_until, before.cause
            if failure.kind == "quota":
                until, cause = (failure.resets_at or time.time() + self._settings.cooldown_seconds, failure.message)
            elif self._settings.enabled and failures >= self._settings.failure_threshold:
                until = max(until, time.time() + self._settings.cooldown_seconds)
                cause = f"{failures} failures in a row; the last: {failure.message}"
            self._database.execute("REPLACE INTO health VALUES (?, ?)", agent, encode(Health(failures, until, cause)))

    def reset(self, agent: str) -> None:
        self._database.execute("DELETE FROM health WHERE agent = ?", agent)
