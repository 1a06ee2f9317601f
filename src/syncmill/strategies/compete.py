"""The `compete` strategy: every agent tries the task at once."""

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt
from syncmill.engine.hand_over import see_through
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose
from syncmill.model import Candidate
from syncmill.system.tasks import together

_BRING_A_TEST = (
    "If the task changes behaviour, add a test that fails before your change and passes after it. Put it among the "
    "project's tests, where its checks run it. Have it check what the task asks for, through the public interface, so "
    "that any right solution passes it."
)


async def compete(run: ActiveRun) -> Candidate | None:
    """Have every agent try at once, and keep the best result."""
    attempts = [_attempt(run, position, agent) for position, agent in enumerate(run.agents, 1)]
    return await choose(run, await together(attempts))


async def _attempt(run: ActiveRun, position: int, agent: Agent) -> Candidate | None:
    with run.agent_context(agent) as context:
        return await see_through(run, f"compete/{position}", context, _prompt(run, agent))


def _prompt(run: ActiveRun, agent: Agent) -> Prompt:
    # A plain command may be no model at all, and would take the request for part of its task.
    if agent.kind != "command" and run.baseline.test_commands:
        return [run.prompt, _BRING_A_TEST]
    return [run.prompt]
