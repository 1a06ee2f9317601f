"""Resting an agent that cannot work now. Its account is the same everywhere, so this spans projects."""

import time

from msgspec import Struct

from syncmill.config.schema import BreakerSettings
from syncmill.model import Failure
from syncmill.state.database import Database, encode


class Health(Struct, frozen=True):
    """How an agent's latest calls went."""

    failures: int = 0
    """How many in a row."""
    rests_until: float = 0
    cause: str = ""

    @property
    def is_resting(self) -> bool:
        return self.rests_until > time.time()

    @property
    def rest(self) -> str:
        """How long it rests and why, in words."""
        return f"until {time.strftime('%Y-%m-%d %H:%M', time.localtime(self.rests_until))} ({self.cause})"


class Breaker:
    """Keeps each agent's health, and decides when it rests."""

    def __init__(self, database: Database, settings: BreakerSettings) -> None:
        self._database = database
        self._settings = settings

    def health(self, agent: str) -> Health:
        found = self._database.records(Health, "SELECT record FROM health WHERE agent = ?", agent)
        return found[0] if found else Health()

    def record(self, agent: str, failure: Failure | None) -> None:
        """Note how a call ended."""
        if failure is None:
            self.reset(agent)
            return
        with self._database.transaction():
            health = self._after_failure(self.health(agent), failure)
            self._database.execute("REPLACE INTO health VALUES (?, ?)", agent, encode(health))

    def _after_failure(self, before: Health, failure: Failure) -> Health:
        """Count a failure. A spent quota always rests an agent; others do if the breaker is on and they repeat."""
        failures = before.failures + 1
        cooled_down = time.time() + self._settings.cooldown_seconds
        if failure.kind == "quota":
            return Health(failures, failure.resets_at or cooled_down, failure.message)
        if self._settings.enabled and failures >= self._settings.failure_threshold:
            cause = f"{failures} failures in a row; the last: {failure.message}"
            return Health(failures, max(before.rests_until, cooled_down), cause)
        return Health(failures, before.rests_until, before.cause)

    def reset(self, agent: str) -> None:
        self._database.execute("DELETE FROM health WHERE agent = ?", agent)
