"""The `pipeline` strategy: each agent builds on the code of the one before."""

from collections.abc import Sequence

from syncmill.agents.driver import Prompt, Quoted
from syncmill.config.schema import Settings
from syncmill.engine.hand_over import others_after, see_through
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose_by_gate
from syncmill.model import Candidate

_BUILD_ON = "Check that work against the task, fix what is wrong, and finish what is missing."


def stage_count(agents: int, settings: Settings) -> int:
    """Count the stages: one for each agent, or for each role if there are more of those."""
    return max(agents, len(settings.pipeline.roles))


async def pipeline(run: ActiveRun) -> Candidate | None:
    """Start each stage from the files of the one before. Only the last is gated: a stage may write failing tests."""
    total = stage_count(len(run.agents), run.settings)
    stages: list[Candidate] = []
    handed_on: list[Quoted] = []
    for number in range(1, total + 1):
        agent = run.agents[(number - 1) % len(run.agents)]
        prompt = _prompt(run, number, total, handed_on)
        start = stages[-1].commit if stages else run.start
        step = f"pipeline/{number}"
        spares = others_after(run, step, agent)
        with run.agent_context(agent, start) as context:
            stage = await see_through(run, step, context, prompt, spares, after=stages[-1:], gate=number == total)
        if stage is None:
            run.notify(f"the pipeline stopped after stage {number - 1} of {total}")
            if stages:  # a resumed run may have no budget left even for the first
                stages[-1] = await run.examine(stages[-1])
            break
        if stage.question:
            return None
        if stage.status != "completed":
            run.record(reason=f"Stage {number} of {total} ({stage.agent}) broke the pipeline; earlier stages are kept.")
            return None
        stages.append(stage)
        handed_on.append(run.peer_work(stage, start, f"Stage {number}"))
    return choose_by_gate(run, stages[-1:])


def _prompt(run: ActiveRun, number: int, total: int, handed_on: Sequence[Quoted]) -> Prompt:
    roles = run.settings.pipeline.roles
    place = f"You are stage {number} of {total} in a pipeline."
    if number <= len(roles):
        place = f"{place} Your role: {roles[number - 1]}".strip()
    elif handed_on:
        place = f"{place} {_BUILD_ON}"
    if not handed_on:
        return [run.prompt, place]
    return [run.prompt, "The files already hold the work of the earlier stages:", *handed_on, place]
