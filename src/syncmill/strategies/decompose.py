"""The `decompose` strategy: a planner splits the task, the parts are done at once, and agents integrate the merge."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from syncmill.agents.answers import json_values
from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.briefing import QuotedTask
from syncmill.engine.hand_over import others_after, see_through
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose
from syncmill.model import Candidate
from syncmill.strategies.graph import NO_BUDGET, Joined, Part, join, schedule
from syncmill.strategies.route import route
from syncmill.system.tasks import together
from syncmill.system.text import one_line

_INTEGRATE = "You are integrating these. Make the parts work together, and finish the task as a whole."


class Subtask(NamedTuple):
    """One item of the planner's list."""

    number: int
    task: str
    needs: tuple[int, ...]
    """The subtasks whose code it starts from."""


async def decompose(run: ActiveRun) -> Candidate | None:
    """Plan subtasks, do them at once, merge their code, and have every agent integrate the merge."""
    plan, agents = await _plan(run)
    if len(plan) < 2:
        return await route(run)

    most = run.settings.decompose.max_subtasks
    parts, undone = await _do_subtasks(run, plan[:most], agents)
    if run.askers:
        return None
    for subtask in plan[most:]:
        undone.append(f"subtask {subtask.number} ({subtask.task}) was not run: the plan is over `max_subtasks`")
    for notice in undone:
        run.notify(one_line(notice, 400))
    if not parts:
        run.record(reason="No subtask finished.")
        return None

    joined = join(run, parts)
    after = [part.candidate for part in parts]
    prompt = [run.prompt, *_handover(run, plan, parts, joined)]
    if undone:
        prompt += ["These parts are still to be done:", Quoted("\n".join(undone))]
    prompt.append(_INTEGRATE)

    async def integrate(position: int, agent: Agent) -> Candidate | None:
        with run.agent_context(agent, joined.commit) as context:
            context.conflicts = [*context.conflicts, *joined.conflicts]
            return await see_through(run, f"integrate/{position}", context, prompt, after=after)

    integrated = await together(integrate(position, agent) for position, agent in enumerate(agents, 1))
    has_usable = any(candidate and run.is_usable(candidate) for candidate in integrated)
    if not (has_usable or joined.conflicts or run.askers):
        run.notify("no integration is usable, so the plain merge of the subtasks is gated")
        integrated.append(await run.adopt("merge", joined.commit, after))
    return await choose(run, integrated)


async def _plan(run: ActiveRun) -> tuple[list[Subtask], Sequence[Agent]]:
    """Ask the agents in turn for a plan. Return it, and the agents that were not found broken on the way."""
    prompt = [run.prompt, _planning_request(run.settings.decompose.max_subtasks)]
    for position, agent in enumerate(run.agents):
        answer = await run.consult("plan", agent, prompt)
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
    """Carry out a plan. Return the parts that finished, in the plan's order, and a line on each that did not."""
    subtasks = {_name(subtask.number): subtask for subtask in plan}

    async def carry_out(name: str, earlier: list[Part]) -> Part | str:
        subtask = subtasks[name]
        agent = agents[(subtask.number - 1) % len(agents)]
        joined = join(run, earlier)
        prompt: Prompt = [
            "You are doing one subtask of a larger task, which is here only as context:",
            QuotedTask(f"<task>\n{run.prompt}\n</task>"),
            *_handover(run, plan, earlier, joined),
            "Do this subtask, and no more:",
            Quoted(subtask.task),
        ]
        after = [part.candidate for part in earlier]
        step = f"subtask/{subtask.number}"
        spares = others_after(run, step, agent)
        with run.agent_context(agent, joined.commit) as context:
            candidate = await see_through(run, step, context, prompt, spares, after=after, gate=False)
        if candidate is None:
            return NO_BUDGET
        if candidate.status != "completed" or candidate.question:
            return candidate.outcome
        return Part(name, joined, candidate)

    needs = {}
    for name, subtask in subtasks.items():
        needs[name] = [_name(number) for number in subtask.needs]
    parts, faults = await schedule(needs, carry_out)
    undone = [f"{name} ({one_line(subtasks[name].task, 2000)}) {fault}" for name, fault in faults.items()]
    return parts, undone


def _name(number: int) -> str:
    return f"subtask {number}"


def _handover(run: ActiveRun, plan: Sequence[Subtask], parts: Sequence[Part], joined: Joined) -> Prompt:
    """Tell an agent of the finished subtasks that its files hold."""
    if not parts:
        return []
    titles = {_name(subtask.number): f"Subtask {subtask.number}: {subtask.task}" for subtask in plan}
    work = [run.peer_work(part.candidate, part.start.commit, titles[part.name]) for part in parts]
    return ["The files already hold the merged work of these subtasks:", *work, *joined.request_to_resolve]


def _planning_request(most: int) -> str:
    return (
        f"Do not do this task yet, and change no file. Plan it: split it into at most {most} subtasks that different "
        "agents can do at once, as far as possible in different files. Answer with a JSON array. Each item is an "
        'object with "task", a full instruction, and optionally "needs", the positions (the first is 1) of the '
        "subtasks whose code it must start from."
    )


def read_plan(reply: str) -> list[Subtask]:
    """Read a planner's subtasks, each after those that it needs. Raises ValueError, which says what is wrong."""
    items = _plan_items(reply)
    needs = dict(enumerate(_needs(items), 1))
    subtasks = []
    for number in _in_order(needs):
        task = items[number - 1]["task"].encode(errors="replace").decode().replace("\0", "")
        subtasks.append(Subtask(number, task, needs[number]))
    return subtasks


def _plan_items(reply: str) -> list[dict[str, Any]]:
    """Find the array of subtasks in a reply, and make each of them an object."""
    values = [value.get("subtasks") if isinstance(value, dict) else value for value in json_values(reply)]
    arrays = [value for value in values if isinstance(value, list)]
    if not arrays:
        raise ValueError("it has no JSON array of subtasks")
    # Prose around the plan may quote a short list of its own.
    longest = max(arrays, key=lambda array: len(str(array)))
    items = [{"task": item} if isinstance(item, str) else item for item in longest]
    if not items or not all(map(_has_task, items)):
        raise ValueError("a subtask has no task")
    return items


def _has_task(item: object) -> bool:
    task = item.get("task") if isinstance(item, dict) else None
    return isinstance(task, str) and bool(task.strip())


def _needs(items: list[dict[str, Any]]) -> list[tuple[int, ...]]:
    """Return the numbers of the subtasks that each one needs.

    Models also count from 0, and name a subtask by its `id` or its text.
    """
    written = [_written_needs(item) for item in items]
    first = 0 if any("0" in names for names in written) else 1
    numbers = {str(index + first): index + 1 for index in range(len(items))}
    for key in ("task", "id"):
        for number, item in enumerate(items, 1):
            if key in item:
                numbers[str(item[key])] = number

    needs = []
    for names in written:
        unknown = [name for name in names if name not in numbers]
        if unknown:
            raise ValueError(f"a subtask needs {unknown[0][:40]!a}, which is not in it")
        needs.append(tuple(dict.fromkeys(numbers[name] for name in names)))
    return needs


def _written_needs(item: dict[str, Any]) -> list[str]:
    needs = item.get("needs", [])
    if not isinstance(needs, list):
        needs = [needs]
    return [str(need) for need in needs if need is not None]


def _in_order(needs: dict[int, tuple[int, ...]]) -> list[int]:
    """Order the subtasks so that each comes after those that it needs, as the planner did if that will do."""
    if all(max(needed, default=0) < number for number, needed in needs.items()):
        return list(needs)
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:
        raise ValueError("its subtasks need each other in a circle") from None
