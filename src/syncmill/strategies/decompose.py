from collections.abc import Sequence

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.briefing import peer_work
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose
from syncmill.model import Candidate
from syncmill.strategies.graph import NO_BUDGET, Joined, Part, join, schedule
from syncmill.strategies.route import route
from syncmill.strategies.subtasks import Subtask, planning_request, read_plan
from syncmill.system.tasks import together
from syncmill.system.text import one_line

_INTEGRATE = "You are integrating these. Make the parts work together, and finish the task as a whole."


async def decompose(run: ActiveRun) -> Candidate | None:
    """Plan subtasks, do them at once, merge their code, and have every agent integrate the merge."""
    plan, agents = await _plan(run)
    if len(plan) < 2:
        return await route(run)
    most = run.settings.decompose.max_subtasks
    parts, undone = await _do_subtasks(run, plan[:most], agents)
    undone += [f"subtask {s.number} ({s.task}) was not run: the plan is over `max_subtasks`" for s in plan[most:]]
    for notice in undone:
        run.notify(one_line(notice, 400))
    if not parts:
        run.record(reason="No subtask finished.")
        return None
    joined, after = join(run, parts), [part.candidate for part in parts]
    briefing = _briefing(run, plan, parts, joined)
    missing: Prompt = ["These parts are still to be done:", Quoted("\n".join(undone))] if undone else []

    async def integrate(position: int, agent: Agent) -> Candidate | None:
        with run.agent_context(agent, joined.commit) as context:
            context.conflicts = [*context.conflicts, *joined.conflicts]
            prompt: Prompt = [run.prompt, *briefing, *missing, _INTEGRATE]
            return await run.attempt(f"integrate/{position}", context, prompt, after=after)

    integrated = await together(integrate(position, agent) for position, agent in enumerate(agents, 1))
    has_usable = any(candidate and run.is_usable(candidate) for candidate in integrated)
    if not (joined.conflicts or has_usable):
        run.notify("no integration is usable, so the plain merge of the subtasks is gated")
        integrated.append(await run.adopt("merge", joined.commit, after))
    return await choose(run, integrated)


async def _plan(run: ActiveRun) -> tuple[list[Subtask], Sequence[Agent]]:
    """The subtasks, and the agents that were not found broken on the way."""
    for position, agent in enumerate(run.agents):
        answer = await run.consult("plan", agent, [run.prompt, planning_request(run.settings.decompose.max_subtasks)])
        if answer is None:
            break
        if answer.failure:
            run.notify(f"{agent.name} could not plan ({answer.failure.message}), so it is left out")
            continue
        try:
            return read_plan(answer.text), run.agents[position:]
        except ValueError as fault:
            run.notify(f"the plan is unusable ({fault}), so the task runs as one subtask")
            return [], run.agents
    run.notify("there is no plan, so the task runs as one subtask")
    return [], run.agents


async def _do_subtasks(
    run: ActiveRun, plan: Sequence[Subtask], agents: Sequence[Agent]
) -> tuple[list[Part], list[str]]:
    """The parts that finished, in the plan's order, and a line on each that did not."""
    subtasks = {_name(subtask.number): subtask for subtask in plan}

    async def carry_out(name: str, earlier: list[Part]) -> Part | str:
        subtask, joined = subtasks[name], join(run, earlier)
        prompt: Prompt = [
            "You are doing one subtask of a larger task, which is here only as context:",
            Quoted(f"<task>\n{run.prompt}\n</task>"),
            *_briefing(run, plan, earlier, joined),
            "Do this subtask, and no more:",
            Quoted(subtask.task),
        ]
        with run.agent_context(agents[(subtask.number - 1) % len(agents)], joined.commit) as context:
            after = [part.candidate for part in earlier]
            candidate = await run.attempt(f"subtask/{subtask.number}", context, prompt, after=after, gate=False)
        if candidate is None or candidate.status != "completed":
            return candidate.outcome if candidate else NO_BUDGET
        return Part(name, joined, candidate)

    parts, faults = await schedule({name: [*map(_name, each.needs)] for name, each in subtasks.items()}, carry_out)
    return parts, [f"{name} ({one_line(subtasks[name].task, 2000)}) {fault}" for name, fault in faults.items()]


def _name(number: int) -> str:
    return f"subtask {number}"


def _briefing(run: ActiveRun, plan: Sequence[Subtask], parts: Sequence[Part], joined: Joined) -> Prompt:
    titles = {_name(subtask.number): f"Subtask {subtask.number}: {subtask.task}" for subtask in plan}
    work = [peer_work(run.workspaces, part.candidate, part.start.commit, titles[part.name]) for part in parts]
    opening = "The files already hold the merged work of these subtasks:"
    return [opening, *work, *joined.request_to_resolve] if parts else []
