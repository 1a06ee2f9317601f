"""Resting an agent, or one of its models, that cannot work now. Its account is the same in every project."""

import re
import time

from msgspec import Struct

from syncmill.agents.failures import limited_model
from syncmill.config.schema import BreakerSettings
from syncmill.model import Failure
from syncmill.state.database import Database, encode

# The row of a model's rest is named after the agent and the model, with this between them.
_SEPARATOR = "\n"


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


class _ModelRest(Struct, frozen=True):
    """A spent quota that holds for only some of an agent's models."""

    model: str
    """The model that the settings chose when it was met, or empty for the CLI's own choice."""
    named: str
    """The model or family that the limit names, if any."""
    provider: str
    """The provider of a model called `provider/model`, if the limit is that of the whole account there."""
    until: float
    cause: str

    def covers(self, model: str) -> bool:
        if self.provider:
            return model.startswith(f"{self.provider}/")
        name = model.lower().rpartition("/")[2]
        is_named = bool(self.named) and self.named in (name, *re.split(r"\W", name))
        return is_named or model == self.model


class Breaker:
    """Keeps each agent's health, and decides when it rests. A `model` of None is the CLI's own choice."""

    def __init__(self, database: Database, settings: BreakerSettings) -> None:
        self._database = database
        self._settings = settings

    def health(self, agent: str, model: str | None = None) -> Health:
        health = self._own_health(agent)
        for rest in self._model_rests(agent, model):
            if rest.until > health.rests_until:
                health = Health(health.failures, rest.until, rest.cause)
        return health

    def record(self, agent: str, failure: Failure | None, model: str | None = None) -> None:
        """Note how a call ended."""
        with self._database.transaction():
            if failure is None:
                rows = [agent, *(agent + _SEPARATOR + rest.model for rest in self._model_rests(agent, model))]
                for row in rows:
                    self._database.execute("DELETE FROM health WHERE agent = ?", row)
            elif rest := self._model_rest(failure, model or ""):
                self._database.execute(
                    "REPLACE INTO health VALUES (?, ?)", agent + _SEPARATOR + rest.model, encode(rest)
                )
            else:
                health = self._after_failure(self._own_health(agent), failure)
                self._database.execute("REPLACE INTO health VALUES (?, ?)", agent, encode(health))

    def reset(self, agent: str) -> None:
        self._database.execute("DELETE FROM health WHERE agent = ? OR instr(agent, ?) = 1", agent, agent + _SEPARATOR)

    def _own_health(self, agent: str) -> Health:
        found = self._database.records(Health, "SELECT record FROM health WHERE agent = ?", agent)
        return found[0] if found else Health()

    def _model_rests(self, agent: str, model: str | None) -> list[_ModelRest]:
        query = "SELECT record FROM health WHERE instr(agent, ?) = 1"
        rests = self._database.records(_ModelRest, query, agent + _SEPARATOR)
        return [rest for rest in rests if rest.covers(model or "")]

    def _model_rest(self, failure: Failure, model: str) -> _ModelRest | None:
        """The rest that a failure calls for, if it leaves the agent's other models free."""
        named = limited_model(failure.message)
        if failure.kind != "quota" or (named is None and "/" not in model):
            return None
        provider = model.partition("/")[0] if named is None else ""
        until = failure.resets_at or time.time() + self._settings.cooldown_seconds
        return _ModelRest(model, named or "", provider, until, failure.message)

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
