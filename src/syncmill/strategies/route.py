"""The `route` strategy: one agent at a time, until the task is done."""

from collections import deque

from syncmill.engine.hand_over import Turn, see_through
from syncmill.engine.ranking import settles_the_task
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose_by_gate
from syncmill.model import Candidate


async def route(run: ActiveRun) -> Candidate | None:
    """Try the agents in order until one settles the task or asks a question. If none does, keep the best there is.

    The next agent goes on from the files of one that was cut off, and starts afresh after any other failure.
    """
    turns = deque(Turn(f"route/{position}", agent) for position, agent in enumerate(run.agents, 1))
    tried = []
    while turns:
        turn = turns.popleft()
        with run.agent_context(turn.agent) as context:
            candidate = await see_through(run, turn.step, context, [run.prompt], turns)
        if candidate is None:
            break
        if candidate.question:
            return None
        if settles_the_task(candidate, run.may_change_tests, run.prompt):
            return candidate
        tried.append(candidate)
    return choose_by_gate(run, tried)
