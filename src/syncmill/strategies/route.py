from syncmill.engine.active import ActiveRun
from syncmill.engine.ranking import explain, front_runners
from syncmill.model import Candidate


async def route(run: ActiveRun) -> Candidate | None:
    """Try the agents in order. An empty patch, or one that weakens the tests, is only a last resort."""
    tried = []
    for position, agent in enumerate(run.agents, 1):
        candidate = await run.attempt_alone(f"route/{position}", agent, [run.prompt])
        if candidate is None:
            break
        if candidate.eligible and candidate.is_a_change and not candidate.weakening:
            return candidate
        tried.append(candidate)
    if last_resorts := front_runners(tried):
        run.record(reason=explain(last_resorts[0], last_resorts, None))
    return next(iter(last_resorts), None)
