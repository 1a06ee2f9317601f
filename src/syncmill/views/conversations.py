"""The agents' own conversations, which a follow-up resumes."""

from typing import Literal

from msgspec import Struct

from syncmill.model import Run
from syncmill.state.project import Project
from syncmill.workspaces.location import conversation_directory


class ConversationView(Struct, frozen=True):
    """The conversation behind one candidate."""

    id: str
    """The run's id."""
    candidate: str
    """The candidate's id."""
    agent: str
    """The agent whose conversation it is."""
    model: str | None
    """The model that answered its latest call or, if the CLI did not say, the one that was asked for."""
    effort: str | None
    """The effort that was asked for."""
    session: str
    """The agent's own id for the conversation."""
    directory: str | None
    """The directory in which the agent's CLI finds it, and which later runs reuse. Null if that is on a worker."""
    state: Literal["open", "closed"]
    """A closed conversation is never resumed."""
    parent: str | None
    """The run that this one follows up on."""
    prompt: str
    """The run's task."""


class RunConversations(ConversationView, frozen=True):
    """The conversation of a run's winner, or else its first, with the rest."""

    others: tuple[ConversationView, ...]
    """The conversations of its other candidates."""


def conversations(project: Project, run: Run) -> list[ConversationView]:
    """List the conversation behind each of a run's candidates, the winner's first."""
    latest = {}
    for call in project.run_store.calls(run.id):
        if call.candidate and call.conversation:
            latest[call.candidate] = ConversationView(
                id=run.id,
                candidate=call.candidate,
                agent=call.agent,
                model=call.answered_by or call.model,
                effort=call.effort,
                session=call.conversation.session,
                directory=None if call.conversation.worker else str(conversation_directory(project, call.conversation)),
                state="closed" if run.conversation_closed else "open",
                parent=run.parent,
                prompt=run.titled_prompt,
            )
    return sorted(latest.values(), key=lambda conversation: conversation.candidate != run.winner)
