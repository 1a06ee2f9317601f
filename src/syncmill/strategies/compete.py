from syncmill.engine.active import ActiveRun
from syncmill.engine.selection import choose
from syncmill.model import Candidate
from syncmill.system.tasks import together


async def compete(run: ActiveRun) -> Candidate | None:
    """Have every agent try at once, and keep the best result."""
    attempts = (run.attempt_alone(f"compete/{n}", agent, [run.prompt]) for n, agent in enumerate(run.agents, 1))
    return await choose(run, await together(attempts))
