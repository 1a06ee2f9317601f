from itertools import cycle

from syncmill.agents.driver import Prompt, Quoted
from syncmill.config.schema import Settings
from syncmill.engine.briefing import peer_work
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose_by_gate
from syncmill.model import Candidate

_BUILD_ON = "Check that work against the task, fix what is wrong, and finish what is missing."


def stage_count(agents: int, settings: Settings) -> int:
    return max(agents, len(settings.pipeline.roles))


async def pipeline(run: ActiveRun) -> Candidate | None:
    """Each stage starts from the files of the one before. Only the last is gated: a stage may write failing tests."""
    roles, total = run.settings.pipeline.roles, stage_count(len(run.agents), run.settings)
    stages: list[Candidate] = []
    handed_on: list[Quoted] = []
    for number, agent in zip(range(1, total + 1), cycle(run.agents)):
        role = f"Your role: {roles[number - 1]}" if number <= len(roles) else _BUILD_ON if stages else ""
        earlier: Prompt = ["The files already hold the work of the earlier stages:", *handed_on] if stages else []
        prompt: Prompt = [run.prompt, *earlier, f"You are stage {number} of {total} in a pipeline. {role}".strip()]
        start = stages[-1].commit if stages else run.start
        with run.agent_context(agent, start) as context:
            stage = await run.attempt(f"pipeline/{number}", context, prompt, after=stages[-1:], gate=number == total)
        if stage is None:
            run.notify(f"the pipeline stopped after stage {number - 1} of {total}")
            stages[-1] = await run.examine(stages[-1])
            break
        if stage.status != "completed":
            run.record(reason=f"Stage {number} of {total} ({agent.name}) broke the pipeline; earlier stages are kept.")
            return None
        stages.append(stage)
        handed_on.append(peer_work(run.workspaces, stage, start, f"Stage {number}"))
    return choose_by_gate(run, stages[-1:])
