import asyncio
import os
from collections.abc import Sequence
from typing import NamedTuple

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.active import ActiveRun
from syncmill.engine.briefing import peer_work
from syncmill.engine.selection import choose
from syncmill.model import Candidate
from syncmill.snapshots.merge import merge_trees
from syncmill.strategies.route import route
from syncmill.strategies.subtasks import Subtask, planning_request, read_plan
from syncmill.system.tasks import together
from syncmill.system.text import name_some, one_line

_INTEGRATE = "You are integrating these. Make the parts work together, and finish the task as a whole."


class _Part(NamedTuple):
    subtask: Subtask
    start: str
    candidate: Candidate


class _Joined(NamedTuple):
    commit: str
    conflicts: list[str]
    briefing: list[str | Quoted]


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
    joined, after = _join(run, parts), [part.candidate for part in parts]
    missing: Prompt = ["These parts are still to be done:", Quoted("\n".join(undone))] if undone else []

    async def integrate(position: int, agent: Agent) -> Candidate | None:
        with run.lane(agent, joined.commit) as lane:
            lane.conflicts = [*lane.conflicts, *joined.conflicts]
            prompt: Prompt = [run.prompt, *joined.briefing, *missing, _INTEGRATE]
            return await run.attempt(f"integrate/{position}", lane, prompt, after=after)

    integrated = await together(integrate(position, agent) for position, agent in enumerate(agents, 1))
    if not (joined.conflicts or any(candidate and candidate.eligible for candidate in integrated)):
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
) -> tuple[list[_Part], list[str]]:
    """The parts that finished, in the plan's order, and a line on each that did not."""
    ended = {subtask.number: asyncio.Event() for subtask in plan}
    parts: dict[int, _Part] = {}
    ancestors: dict[int, set[int]] = {}
    for subtask in plan:
        ancestors[subtask.number] = set(subtask.needs).union(*(ancestors[need] for need in subtask.needs))

    async def carry_out(subtask: Subtask) -> str | None:
        for need in subtask.needs:
            await ended[need].wait()
            if need not in parts:
                return f"was skipped: it needs subtask {need}"
        earlier = [parts[each.number] for each in plan if each.number in ancestors[subtask.number]]
        joined = _join(run, earlier)
        prompt: Prompt = [
            "You are doing one subtask of a larger task, which is here only as context:",
            Quoted(f"<task>\n{run.prompt}\n</task>"),
            *joined.briefing,
            "Do this subtask, and no more:",
            Quoted(subtask.task),
        ]
        with run.lane(agents[(subtask.number - 1) % len(agents)], joined.commit) as lane:
            after = [part.candidate for part in earlier]
            candidate = await run.attempt(f"subtask/{subtask.number}", lane, prompt, after=after, gate=False)
        if candidate is None or candidate.status != "completed":
            return candidate.outcome if candidate else "was not run: the budget is spent"
        parts[subtask.number] = _Part(subtask, joined.commit, candidate)
        return None

    async def report(subtask: Subtask) -> str | None:
        fault = await carry_out(subtask)
        ended[subtask.number].set()
        return fault and f"subtask {subtask.number} ({one_line(subtask.task, 2000)}) {fault}"

    faults = await together(map(report, plan))
    return [parts[subtask.number] for subtask in plan if subtask.number in parts], list(filter(None, faults))


def _join(run: ActiveRun, parts: Sequence[_Part]) -> _Joined:
    """Merge what each part itself changed, so that work which two of them started from counts once."""
    if not parts:
        return _Joined(run.start, [], [])
    store, trees, tree = run.workshop.store, run.workshop.trees, run.start
    conflicts: list[str] = []
    briefing: list[str | Quoted] = ["The files already hold the merged work of these subtasks:"]
    for subtask, start, candidate in parts:
        merge = merge_trees(store, start, tree, candidate.commit, ("earlier subtasks", f"subtask {subtask.number}"))
        # A part that started from a conflict may have resolved it.
        resolved = {
            path
            for path in conflicts
            if trees.has_new_markers(run.start, tree, path) > trees.has_new_markers(run.start, merge.tree, path)
        }
        tree = merge.tree
        conflicts = sorted({*conflicts, *map(os.fsdecode, merge.conflicts)} - resolved)
        briefing.append(peer_work(run.workshop, candidate, start, f"Subtask {subtask.number}: {subtask.task}"))
    if conflicts:
        briefing += [
            "They conflict in these files. Resolve that, and leave no conflict marker:",
            Quoted(name_some(conflicts, 200)),
        ]
    return _Joined(store.commit(tree, "Merged subtasks", run.start), conflicts, briefing)
