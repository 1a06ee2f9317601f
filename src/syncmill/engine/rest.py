"""What a run does when all its agents are resting: say until when, and wait if the user asked for that."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from syncmill.agents.catalogue import Agent
from syncmill.engine.breaker import Breaker, Health
from syncmill.engine.run import ActiveRun

_POLL_SECONDS = 1.0


class Rest(NamedTuple):
    """An agent, with how long it rests and why."""

    agent: Agent
    health: Health

    @property
    def in_words(self) -> str:
        return f"{self.agent.in_words} rests {self.health.rest}"


def rest_of(run: ActiveRun, agent: Agent) -> Rest:
    """Look an agent's rest up. A brief limit, or one met on a worker, is known only from the run's own candidates."""
    health = Health()
    if not run.is_remote:
        health = Breaker(run.project.database, run.settings.breaker).health(agent.name, agent.settings.model)
    own = [candidate for candidate in run.run_store.candidates(run.id) if run.is_work_of(candidate, agent)]
    limit = own[-1].cut_off_by if own else None
    if limit and limit.resets_at and (run.is_remote or limit.kind == "rate_limit"):
        health = max(health, Health(0, limit.resets_at, limit.message), key=lambda known: known.rests_until)
    return Rest(agent, health)


def _rests_of_all(run: ActiveRun) -> Sequence[Rest]:
    """List the rests of the run's agents, the shortest first, or nothing if any agent is not at a limit."""
    rests = [rest_of(run, agent) for agent in run.agents]
    resting = [rest for rest in rests if rest.health.is_resting]
    out_of_action = _out_of_action(run)
    if any(not rest.health.is_resting and rest.agent.name not in out_of_action for rest in rests):
        return []
    return sorted(resting, key=lambda rest: rest.health.rests_until)


def _out_of_action(run: ActiveRun) -> set[str]:
    """Name the agents that have just been cut off with no end in sight, as by a lost login."""
    names = set()
    for candidate in run.run_store.candidates(run.id):
        failure = candidate.cut_off_by
        is_recent = candidate.number > run.replay.last_candidate_number
        if is_recent and failure and failure.kind != "quota" and not failure.resets_at:
            names.add(candidate.agent)
    return names


def awake(run: ActiveRun, agents: Sequence[Agent]) -> list[Agent]:
    return [agent for agent in agents if not rest_of(run, agent).health.is_resting]


async def wait_for_an_agent(run: ActiveRun) -> Agent | None:
    """Wait for the first agent whose rest ends, and return it. Return None if there is nothing to wait for."""
    rests = _rests_of_all(run) if run.may_wait else []
    if not rests:
        return None
    first = rests[0]
    run.record(rests_until=first.health.rests_until)
    run.progress.say(f"Waiting, since {first.in_words}. `syncmill stop {run.id}` ends the wait.")
    while (health := rest_of(run, first.agent).health).is_resting:
        # Looking again notices `agents --reset`, and a machine that has slept.
        await asyncio.sleep(min(_POLL_SECONDS, health.rests_until - time.time()))
    run.record(rests_until=None)
    return first.agent


def explain_rest(run: ActiveRun) -> None:
    """Record until when the agents rest, if that is why a run has no result."""
    rests = _rests_of_all(run)
    if rests and any(candidate.cut_off_by for candidate in run.run_store.candidates(run.id)):
        each = "; ".join(dict.fromkeys(rest.in_words for rest in rests))
        run.record(reason=f"No agent can work now: {each}.", rests_until=rests[0].health.rests_until)
