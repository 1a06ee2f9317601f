"""Passing on what the user says to a run while it works.

Each conversation hears each message once: during its call, or else with its next one. A new conversation knows nothing
of the others, so it gets all the messages so far, as it gets the task. One that a follow-up resumes also gets any that
it missed in the earlier runs. Each call records how far the inbox had been read for it.
"""

import asyncio
from collections.abc import Sequence

from syncmill.agents.driver import Prompt
from syncmill.agents.mailbox import Letter, Mailbox
from syncmill.engine.agent_context import AgentContext
from syncmill.model import Call, Candidate
from syncmill.state.messages import Messages, Said
from syncmill.state.project import Project

_PREFACE = "Since giving the task, the user has added:"
_EARLIER_PREFACE = "During the earlier work on this, the user said:"
_AFTER_THE_EARLIER = "Now:"
_POLL_SECONDS = 0.2


class Inbox:
    """The messages that were sent to one run, and to the runs that it follows up on."""

    def __init__(self, project: Project, run_id: str) -> None:
        self._run_store = project.run_store
        self._run_id = run_id
        self.store = Messages(project.database, project.run_store)
        run = project.run_store.get(run_id)
        self._carried = run.carries if run else ()
        self._runs = [run_id]
        while run and run.parent and (run := project.run_store.get(run.parent)):
            self._runs.insert(0, run.id)

    def messages(self, since: int = 0) -> list[Said]:
        """List the messages after a position, oldest first."""
        return sorted(message for run_id in self._runs for message in self.store.of(run_id, since))

    def latest_position(self) -> int:
        return max((message.position for message in self.messages()), default=0)

    def unheard(self, context: AgentContext, candidate: str | None, until: int | None = None) -> list[Said]:
        """List the messages, up to a position, that are for an agent and that its conversation has not had."""
        messages = [message for message in self.messages() if until is None or message.position <= until]
        if not context.conversation:  # the history that it is given has those of the earlier runs
            messages = [message for message in messages if message.run == self._run_id]
        if not messages:
            return []
        calls = self._calls_in_conversation(context)
        position = max([context.inbox_position, *(call.inbox_position for call in calls)])
        names = self._names(context, candidate, calls)
        return [message for message in messages if message.position > position and message.recipient in names]

    def with_messages(self, prompt: Prompt, messages: Sequence[Said]) -> Prompt:
        """Put messages around a prompt, in the order in which all of it was said."""
        earlier = [message.text for message in messages if message.run != self._run_id]
        later = [message.text for message in messages if message.run == self._run_id]
        if earlier:
            prompt = [_EARLIER_PREFACE, *earlier, _AFTER_THE_EARLIER, *prompt]
        return [*prompt, _PREFACE, *later] if later else prompt

    async def forward(self, context: AgentContext, call: Call, mailbox: Mailbox) -> None:
        """Put each new message for a call's agent in its mailbox, until this is cancelled."""
        position = call.inbox_position
        while True:
            for message in self.store.of(self._run_id, position):
                position = message.position
                if message.recipient in self._names(context, call.candidate, self._calls_in_conversation(context)):
                    mailbox.put(Letter(position, message.text))
            await asyncio.sleep(_POLL_SECONDS)

    def missed_by(self, candidate: Candidate) -> list[Said]:
        """List this run's messages for a candidate's agent that came after its last call had read the inbox."""
        calls = [call for call in self._run_store.calls(self._run_id) if call.candidate == candidate.id]
        position = max((call.inbox_position for call in calls), default=0)
        messages = self.store.of(self._run_id, position)
        return [message for message in messages if message.recipient in (None, candidate.agent, candidate.id)]

    def heard_by_nobody(self) -> list[Said]:
        """List this run's messages that were not part of any call that completed."""
        completed = {call.number for call in self._run_store.calls(self._run_id) if call.status == "completed"}
        heard = {delivery.message for delivery in self.store.deliveries(self._run_id) if delivery.call in completed}
        return [message for message in self.store.of(self._run_id) if message.position not in heard]

    def _names(self, context: AgentContext, candidate: str | None, calls: Sequence[Call]) -> set[str | None]:
        """Return the recipients that mean this agent: all, itself, and each candidate that it makes or carries on."""
        return {None, context.agent.name, candidate, *self._carried, *(call.candidate for call in calls)}

    def _calls_in_conversation(self, context: AgentContext) -> list[Call]:
        """List the calls of the agent's conversation, which may date from an earlier run or from before a resume."""
        if not context.conversation:
            return []
        calls = [call for run_id in self._runs for call in self._run_store.calls(run_id)]
        session = context.conversation.session
        return [call for call in calls if call.conversation and call.conversation.session == session]
