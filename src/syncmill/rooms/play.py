"""The strategy of a round: each member attempts once, and the usual selection suggests a winner."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack

from syncmill.engine.agent_context import AgentContext
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose
from syncmill.model import Candidate
from syncmill.rooms.member import Member, MemberBriefing, trace_members
from syncmill.rooms.room import Room, Rooms, member_step
from syncmill.runs.conversation import on_same_model, resume_or_start_afresh
from syncmill.system.tasks import together


async def play(room_id: str, run: ActiveRun) -> Candidate | None:
    """Play the room's latest round, and return the candidate that is suggested."""
    project = run.project
    room = Rooms(project).find(room_id)
    members = trace_members(project, room)
    slots = asyncio.Semaphore(run.settings.rooms.max_parallel)

    async def in_turn(member: Member, context: AgentContext) -> Candidate | None:
        async with slots:
            return await _take_turn(run, room, member, MemberBriefing(run, room, member, members), context)

    with ExitStack() as held:
        contexts = _lease(run, members, held)
        made = await together(in_turn(member, contexts[member.number]) for member in members)
    return await choose(run, made)


def _lease(run: ActiveRun, members: Sequence[Member], held: ExitStack) -> dict[int, AgentContext]:
    """Lease a workspace for each member until `held` closes, and give their contexts by member.

    A conversation resumes only where it began, so those who can have their workspace again come first.
    """
    contexts: dict[int, AgentContext] = {}
    for take_any in (False, True):
        for member in members:
            if member.number in contexts:
                continue
            call = member.last_call
            wanted = call.conversation.workspace if call and call.conversation else None
            agent = on_same_model(run.agents[member.number - 1], call)
            start = member.start.commit if member.start else None
            with ExitStack() as offered:
                context = offered.enter_context(run.agent_context(agent, start, wanted))
                if take_any or context.workspace.number == wanted:
                    contexts[member.number] = context
                    held.enter_context(offered.pop_all())
    return contexts


async def _take_turn(
    run: ActiveRun, room: Room, member: Member, briefing: MemberBriefing, context: AgentContext
) -> Candidate | None:
    # In a round that is played again, an attempt stands even if it failed. One with no verdict yet is only gated.
    tried = next((turn for turn in reversed(member.turns) if turn.run == run.id), None)
    if tried and (tried.checks or tried.failure) and not tried.question:
        return tried
    context.history = briefing.history()
    if call := member.last_call:
        resume_or_start_afresh(run, context, call, fork=room.rounds[-1].setup.fork and call.run != run.id)
    prompt = briefing.prompt(is_resumed=context.conversation is not None)
    return await run.attempt(member_step(member.number), context, prompt, after=briefing.news)
