from syncmill.engine.active import ActiveRun
from syncmill.model import Candidate


async def route(run: ActiveRun) -> Candidate | None:
    """Try the agents in order and keep the first usable result."""
    for position, agent in enumerate(run.agents, 1):
        candidate = await run.attempt_alone(f"route/{position}", agent, [run.prompt])
        if candidate.eligible:
            return candidate
    return None
