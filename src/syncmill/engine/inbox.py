"""Passing on what the user says to a run while it works.

Each conversation hears each message once, with its next call. A new conversation knows nothing of the others, so it
gets all the messages so far, as it gets the task. Each call records how far the inbox had been read for it.
"""

from syncmill.agents.driver import Prompt
from syncmill.engine.agent_context import AgentContext
from syncmill.state.run_store import RunStore

_PREFACE = "Since giving the task, the user has added:"


class Inbox:
    """The messages that were sent to one run."""

    def __init__(self, run_store: RunStore, run_id: str) -> None:
        self._run_store = run_store
        self._run_id = run_id

    def latest_position(self) -> int:
        messages = self._run_store.messages(self._run_id)
        return messages[-1].position if messages else 0

    def with_messages(self, context: AgentContext, prompt: Prompt, until: int) -> Prompt:
        """Add to a prompt the messages, up to a position, that the agent has not had yet."""
        if not until:
            return prompt
        unread = self._run_store.messages(self._run_id, since=self._position_of(context))
        texts = [message.text for message in unread if message.position <= until]
        if not texts:
            return prompt
        return [*prompt, _PREFACE, *texts]

    def _position_of(self, context: AgentContext) -> int:
        """Find the last message that the agent has had. Its conversation may date from before a resume."""
        position = context.inbox_position
        if context.conversation:
            for call in self._run_store.calls(self._run_id):
                if call.conversation and call.conversation.session == context.conversation.session:
                    position = max(position, call.inbox_position)
        return position
