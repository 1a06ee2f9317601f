"""The end of a run's inbox: messages that came too late for an attempt are heard before the run may end."""

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose_by_gate
from syncmill.model import Call, Candidate, run_kind
from syncmill.system.text import one_line


async def hear_out(run: ActiveRun, winner: Candidate | None) -> Candidate | None:
    """Call again each agent that has still to hear a message, close the inbox, and return the winner as it now is."""
    kind = run_kind(run.strategy)
    while listener := _next_listener_or_close(run, winner):
        told = await _call_again(run, listener)
        run.askers = [asker for asker in run.askers if asker.id != told.id]
        if kind.is_review:  # it has no winner to choose again
            continue
        if told.question:
            run.askers.append(told)
        elif winner and winner.id == told.id:
            winner = told if run.is_usable(told) else choose_by_gate(run, [told])
        elif not (winner or kind.has_steps or kind.owner_picks_winner):
            winner = choose_by_gate(run, [told])
    if run.askers:  # the answer sets the agents going again, and they hear the rest then
        return winner
    _tell_of_unheard(run, winner)
    return winner


def _tell_of_unheard(run: ActiveRun, winner: Candidate | None) -> None:
    """Name each message that no agent has acted on, or that a limit kept from a result."""
    causes = dict.fromkeys(run.inbox.heard_by_nobody(), "no agent could act on your message")
    if left_out := _next_listener(run, winner):
        cause = f"a limit on calls or cost kept your message from {left_out.label}"
        causes |= dict.fromkeys(run.inbox.missed_by(left_out), cause)
    for message, cause in causes.items():
        run.notify(f"{cause}, so give it to a follow-up: {one_line(message.masked, 120)}")


def _next_listener_or_close(run: ActiveRun, winner: Candidate | None) -> Candidate | None:
    """Find a candidate whose agent must be called again. If there is none, no further message is accepted."""
    with run.project.database.transaction():
        listener = None if run.is_at_a_limit else _next_listener(run, winner)
        if listener is None:
            run.inbox.store.close(run.id)
        return listener


def _next_listener(run: ActiveRun, winner: Candidate | None) -> Candidate | None:
    """Every result that the user is offered must have heard all that was for it, and someone must hear each message."""
    kind = run_kind(run.strategy)
    if run.askers and kind.has_steps:
        return None
    are_all_offered = kind.only_answers or kind.is_review or (kind.owner_picks_winner and not kind.has_steps)
    unheard = run.inbox.heard_by_nobody()
    finished = [made for made in run.run_store.candidates(run.id) if made.status == "completed"]
    finished.sort(key=lambda made: (winner is not None and made.id == winner.id, made.number), reverse=True)
    for candidate in finished:
        missed = run.inbox.missed_by(candidate)
        is_offered = are_all_offered or (winner is not None and candidate.id == winner.id)
        # A merge has no agent of its own, and holds the work of those that heard the message.
        if missed and is_offered and _last_call(run, candidate):
            return candidate
        if any(message in unheard for message in missed):
            return candidate
    return None


async def _call_again(run: ActiveRun, candidate: Candidate) -> Candidate:
    """Have a candidate's agent carry on from its files, in its conversation if that can be resumed."""
    call = _last_call(run, candidate)
    agent = run.agent_of(candidate) or run.agents[0]
    if call:
        agent = Agent(agent.name, replace(agent.settings, model=call.model, effort=call.effort))
    with run.agent_context(agent, workspace=candidate.workspace or None) as context:
        context.commit = candidate.commit
        context.history = [([run.prompt], call.reply if call else "")]
        conversation = call.conversation if call else None
        if conversation and (conversation.worker or conversation.workspace == context.workspace.number):
            context.conversation = conversation
        candidate = replace(candidate, workspace=context.workspace.number)
        told = await run.pass_on_messages(candidate, context, gate=not run_kind(run.strategy).is_review)
    run.progress.finish(told.label, told.outcome)
    return told


def _last_call(run: ActiveRun, candidate: Candidate) -> Call | None:
    return next((call for call in reversed(run.run_store.calls(run.id)) if call.candidate == candidate.id), None)
