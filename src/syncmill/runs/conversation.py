"""Picking up an agent's conversation from an earlier run, or starting afresh where that cannot be done."""

from syncmill.agents.catalogue import Agent
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.run import ActiveRun
from syncmill.model import Call

HISTORY_DEPTH = 10
"""How many earlier exchanges an agent is told of when it starts afresh."""


def on_same_model(agent: Agent, call: Call | None) -> Agent:
    """Return the agent with the model and the effort of its earlier call, unless the user now chooses others."""
    if call is None or call.agent != agent.name:
        return agent
    # Release 0.3.0 recorded no effort.
    effort = agent.choice.effort or call.effort or agent.settings.effort
    return agent.with_settings(model=agent.choice.model or call.model, effort=effort)


def resume_or_start_afresh(run: ActiveRun, context: AgentContext, call: Call | None, *, fork: bool) -> None:
    """Give an agent the conversation of an earlier call. Without one, it is told what happened so far."""
    obstacle = _resume(run, context, call, fork)
    if obstacle:
        run.notify(f"{obstacle}, so {context.agent.name} starts afresh with the context")


def _resume(run: ActiveRun, context: AgentContext, call: Call | None, fork: bool) -> str | None:
    """Pick the conversation up, or say what is in the way."""
    driver = context.agent.driver
    earlier = run.run_store.get(call.run) if call else None
    conversation = call.conversation if call else None
    if not driver.can_resume:
        return "this kind of agent keeps no conversation"
    if (earlier and earlier.conversation_closed) or not run.settings.conversations.enabled:
        return "the conversation is closed"
    if call is None or earlier is None or conversation is None:
        return "no conversation was recorded"
    if fork and not driver.can_fork:
        return "this agent cannot fork a conversation"
    if run.is_remote != (conversation.worker is not None):
        return "the conversation is on another machine"
    if not conversation.worker and conversation.workspace != context.workspace.number:
        return "the workspace where the conversation began is in use"
    latest = run.run_store.last_call_in(conversation.session)
    if (latest.run, latest.number) != (call.run, call.number) and latest.status == "completed":
        return f"the conversation has since moved on in run {latest.run}"
    context.conversation = latest.conversation
    context.fork = fork
    return None
