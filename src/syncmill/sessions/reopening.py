"""Finding the conversation behind a candidate, and the words with which each CLI shows it on its own screen."""

from collections.abc import Sequence

from syncmill.agents.catalogue import Agent
from syncmill.model import Call, Candidate
from syncmill.runs.earlier_turns import last_call_of
from syncmill.state.project import Project

# By the CLI's program. The conversation's id follows.
_RESUME = {
    "claude": ("--resume",),
    "codex": ("resume",),
    "copilot": ("--resume",),
    "gemini": ("--resume",),
    "kimi": ("--session",),
    "opencode": ("--session",),
    "pi": ("--session",),
    "qwen": ("--resume",),
}


def resume_arguments(agent: Agent, conversation: str) -> Sequence[str]:
    """Return the first arguments for a screen that shows a conversation. There are none if the CLI cannot."""
    words = _RESUME.get(agent.driver.program)
    return (*words, conversation) if words else ()


def call_to_reopen(project: Project, agent: Agent, candidate: Candidate) -> Call | str:
    """Return the last call of an agent's candidate, or what keeps this agent from showing its conversation."""
    call = last_call_of(project, candidate)
    if agent.name != candidate.agent:
        return f"the conversation is with {candidate.agent}"
    if agent.driver.program not in _RESUME:
        return "this kind of agent cannot reopen a conversation"
    if project.run_store.find(candidate.run).conversation_closed or not project.settings.conversations.enabled:
        return "the conversation is closed"
    if call is None or call.conversation is None:
        return "no conversation was recorded"
    if call.conversation.worker:
        return "the conversation is on another machine"
    return call
