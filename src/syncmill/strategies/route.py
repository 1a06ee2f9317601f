"""The `route` strategy: one agent at a time, until the task is done."""

from syncmill.engine.ranking import settles_the_task
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose_by_gate
from syncmill.model import Candidate


async def route(run: ActiveRun) -> Candidate | None:
    """Try the agents in order until one settles the task. If none does, keep the best of what there is."""
    tried = []
    for position, agent in enumerate(run.agents, 1):
        candidate = await run.attempt_alone(f"route/{position}", agent, [run.prompt])
        if candidate is None:
            break
        if settles_the_task(candidate, run.may_change_tests, run.prompt):
            return candidate
        tried.append(candidate)
    return choose_by_gate(run, tried)
