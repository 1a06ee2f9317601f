"""Handing work over: when a limit, a lost login or an outage cuts an agent off, another goes on from its files."""

from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.briefing import shortened
from syncmill.engine.rest import awake, wait_for_an_agent
from syncmill.engine.run import ActiveRun
from syncmill.model import Candidate
from syncmill.system import files

_ACTIVITY_BYTES = 3000
_REPLY_CHARACTERS = 8000
_GO_ON = (
    "The files already hold that work, which may be unfinished or wrong in places. Check it against the task, keep "
    "what is right, and do the rest."
)
_BACK_AGAIN = "You were cut off, and can now work again. The files hold what you had done. Finish the task."


class Turn(NamedTuple):
    """An agent that may take work over, and the step that its attempt would be."""

    step: str
    agent: Agent


def others_after(run: ActiveRun, step: str, agent: Agent) -> deque[Turn]:
    """List the run's other agents that can work, from the one after this agent round to the one before it."""
    agents = list(run.agents)
    position = agents.index(agent)
    others = [*agents[position + 1 :], *agents[:position]]
    able = {other.in_words: other for other in awake(run, others) if other != agent}
    return deque(Turn(f"{step}/{words}", other) for words, other in able.items())


async def see_through(
    run: ActiveRun,
    step: str,
    context: AgentContext,
    prompt: Prompt,
    spares: deque[Turn] | None = None,
    *,
    after: Sequence[Candidate] = (),
    gate: bool = True,
) -> Candidate | None:
    """Make an attempt, and hand it over for as long as agents are cut off. Return the last candidate.

    Each agent that takes over is taken out of `spares`.
    """
    start = context.commit
    earlier_exchanges = list(context.history)
    cut_off: list[Candidate] = []
    request = prompt
    for number in count(2):
        candidate = run.replay.cut_off_attempt(step, context, after, cut_off[-1] if cut_off else None)
        is_from_before_a_resume = candidate is not None
        if candidate is None:
            taken_over = cut_off[-1].id if cut_off else None
            candidate = await run.attempt(step, context, request, after=after, gate=gate, takes_over=taken_over)
        if candidate is None:
            return cut_off[-1] if cut_off else None
        if not candidate.cut_off_by:
            break

        cut_off.append(candidate)
        again = Turn(f"{cut_off[0].step}/try{number}", context.agent)
        turn = await _next_turn(run, candidate, spares or deque(), again)
        if turn is None and is_from_before_a_resume:
            able = awake(run, [context.agent, *run.agents])
            turn = again._replace(agent=able[0]) if able else again
        if turn is None:
            break

        step = turn.step
        if turn.agent == context.agent and context.conversation:
            request = [_BACK_AGAIN, *prompt]
            continue
        context = _context_for(turn.agent, context, candidate)
        request = [*what_was_said(earlier_exchanges), *prompt, *what_was_done(run, cut_off, start)]
        if run.store.differences(start, candidate.commit):
            run.notify(f"{candidate.label} was cut off, so {turn.agent.in_words} goes on from its files")
    return candidate


async def _next_turn(run: ActiveRun, candidate: Candidate, spares: deque[Turn], again: Turn) -> Turn | None:
    """Find who goes on: whoever did before a resume, or the next agent, or the first whose rest ends."""
    successor = run.replay.successor(candidate)
    if successor and (agent := run.agent_of(successor)):
        turn = Turn(successor.step, agent)
        if turn in spares:
            spares.remove(turn)
        return turn
    if spares:
        return spares.popleft()
    rested = await wait_for_an_agent(run)
    return again._replace(agent=rested) if rested else None


def _context_for(agent: Agent, earlier: AgentContext, candidate: Candidate) -> AgentContext:
    """Give the workspace and its files to an agent that starts a conversation of its own."""
    context = AgentContext(agent, earlier.workspace, candidate.commit, conflicts=earlier.conflicts)
    context.committed = earlier.committed
    return context


def pick_up_again(run: ActiveRun, step: str, context: AgentContext, after: Sequence[Candidate] = ()) -> Prompt:
    """Give an agent the files that it left when it was cut off at this step before a resume, and tell it of them."""
    candidate = run.replay.cut_off_attempt(step, context, after, None)
    if candidate is None:
        return []
    done = what_was_done(run, [candidate], context.commit)
    context.commit = candidate.commit
    return done


def what_was_said(exchanges: Sequence[tuple[Prompt, str]]) -> Prompt:
    """Retell the earlier requests and replies of a piece of work, to an agent that had no part in them."""
    if not exchanges:
        return []
    parts: list[str | Quoted] = ["Another agent worked on this earlier. The files hold that work. What was said then:"]
    for asked, reply in exchanges:
        parts += ["The user asked:", *asked]
        if reply:
            parts += ["The agent replied:", Quoted(shortened(reply, _REPLY_CHARACTERS))]
    return [*parts, "The request now:"]


def what_was_done(run: ActiveRun, candidates: Sequence[Candidate], start: str) -> Prompt:
    """Tell an agent what those before it did since a commit. Say nothing if they never got as far as a change."""
    last = candidates[-1]
    if not run.store.differences(start, last.commit):
        return []
    parts: list[str | Quoted] = ["You are taking this over from an agent that had begun it. What it did:"]
    for candidate in candidates:
        if steps := _last_steps(run, candidate):
            parts.append(Quoted(f"## The last steps of {candidate.agent}\n{steps}"))
    parts.append(run.peer_work(last, start, "The changes so far"))
    if last.status == "completed":
        parts += run.objections(last)
    return [*parts, _GO_ON]


def _last_steps(run: ActiveRun, candidate: Candidate) -> str:
    """Read the end of what its agent was seen doing, which is all there is of a call that gave no reply."""
    logs = run.project.logs(candidate.run)
    calls = [call for call in run.run_store.calls(candidate.run) if call.candidate == candidate.id]
    paths = [logs / f"call-{call.number}.activity" for call in calls]
    return "".join(files.tail(path, _ACTIVITY_BYTES) for path in paths if path.exists()).strip()
