"""Making a run's calls to agents. Each is recorded before it starts, and again when it ends."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple, TextIO

from msgspec.structs import replace

from syncmill.agents.ask import failure_without_edits
from syncmill.agents.driver import Prompt, Reply
from syncmill.agents.mailbox import Mailbox
from syncmill.agents.prices import priced_usage
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.briefing import with_quotes_masked
from syncmill.engine.budget import Budget
from syncmill.engine.denials import report_denials
from syncmill.engine.executor import AgentCall, Executor, Question
from syncmill.engine.hearing import Hearing
from syncmill.engine.inbox import Inbox
from syncmill.engine.progress import Progress
from syncmill.engine.replay import Replay
from syncmill.model import Call, Conversation, Failure, Status, Usage
from syncmill.system.alongside import alongside
from syncmill.system.secrets import mask
from syncmill.system.text import one_line

# With no usage reported, a call that failed like this used nothing.
_BEFORE_THE_MODEL = ("auth", "quota", "rate_limit", "session", "launch")
# Past this many, one in a hundred: masking a flood would hold the agent up, and the transcript has it all.
_ACTIVITIES_KEPT_WHOLE = 10_000


class Purpose(NamedTuple):
    """What a call is for."""

    step: str
    label: str
    """Its name in the progress display."""
    candidate: str | None = None
    read_only: bool = False


class Answer(NamedTuple):
    """How a call ended."""

    text: str
    failure: Failure | None
    failure_without_edits: Failure | None
    """What went wrong, if the agent turns out to have changed no file."""
    question: str = ""
    """What the agent asked the user with its tool for questions."""


class _Exchange(NamedTuple):
    """A call's reply, and all that its agent was told."""

    reply: Reply
    asked: Prompt
    inbox_position: int


def status_after(failure: Failure | None) -> Status:
    if failure is None:
        return "completed"
    return "timeout" if failure.kind == "timeout" else "failed"


class Caller:
    """Asks agents on behalf of one run, and keeps the record of what they said and cost."""

    def __init__(
        self,
        run_id: str,
        executor: Executor,
        replay: Replay,
        budget: Budget,
        progress: Progress,
        notify: Callable[[str], None],
    ) -> None:
        workspaces = executor.workspaces
        project = workspaces.project
        self._run_id = run_id
        self._executor = executor
        self._replay = replay
        self._budget = budget
        self._progress = progress
        self._notify = notify
        self._run_store = project.run_store
        self._settings = project.settings
        self._logs = workspaces.logs
        self._dependencies = workspaces.dependencies
        self._inbox = Inbox(project, run_id)
        self._last_number = replay.last_call_number

    async def ask(self, agent_call: AgentCall, context: AgentContext, prompt: Prompt, purpose: Purpose) -> Answer:
        """Carry on the agent's conversation, or else start one that is told what went before."""
        prompt = with_quotes_masked(prompt, self._dependencies.secrets)
        call = self._next_call(context, prompt, purpose)
        reply, asked, position = await self._launch(agent_call, call, context, prompt, purpose)

        is_session_lost = reply.failure is not None and reply.failure.kind == "session"
        if is_session_lost and (context.conversation or call.job):
            self._notify(f"{context.agent.name} no longer has the conversation, so it starts afresh with the context")
            context.conversation = None
            # A launch that finds no conversation reaches no model, so the second one takes its number.
            call = replace(call, started=time.time(), job=self._executor.job_name(call, context, prompt))
            call = replace(call, inbox_position=position)
            reply, asked, position = await self._launch(agent_call, call, context, prompt, purpose)

        context.history.append((asked, self._masked(reply.text)))
        context.inbox_position = position
        return Answer(reply.text, reply.failure, failure_without_edits(reply), self._masked(reply.question))

    def _next_call(self, context: AgentContext, prompt: Prompt, purpose: Purpose) -> Call:
        """Return the record of a new call, or of the one that it rejoins."""
        call = Call(
            run=self._run_id,
            number=self._last_number + 1,
            step=purpose.step,
            agent=context.agent.name,
            candidate=purpose.candidate,
            started=time.time(),
            model=context.agent.settings.model,
            effort=context.agent.settings.effort,
            inbox_position=self._inbox.latest_position(),
        )
        # The job's name leaves the inbox out, so that a later message cannot keep a resumed run from finding it.
        call = replace(call, job=self._executor.job_name(call, context, prompt))
        call = self._replay.running_call(call) or call
        self._last_number = max(self._last_number, call.number)
        return call

    async def _launch(
        self, agent_call: AgentCall, call: Call, context: AgentContext, prompt: Prompt, purpose: Purpose
    ) -> _Exchange:
        """Make a call, with the messages that its agent has not had and any that come while it works."""
        self._run_store.save_call(replace(call, status="running"))
        self._progress.show(purpose.label, "starting")
        log = self._logs / f"call-{call.number}.stdout"
        unheard = self._inbox.unheard(context, call.candidate, call.inbox_position)
        asked = self._inbox.with_messages(prompt, unheard)
        question = Question(context.with_history(asked), purpose.read_only, log, Mailbox(), call.job)
        with log.with_suffix(".activity").open("a", buffering=1, encoding="utf-8") as activities:
            watcher = _Watcher(activities, self._masked, self._progress, purpose.label)
            hearing = Hearing(self._inbox, call, watcher.announce)
            hearing.note_in_prompt(unheard)

            def watch(reply: Reply) -> None:
                hearing.note(reply.heard)
                watcher.hear(reply)

            try:
                async with alongside(self._inbox.forward(context, call, question.mailbox)):
                    reply = await agent_call.ask(question, watch)
            except asyncio.CancelledError:
                call = replace(call, inbox_position=hearing.position)
                self._save_ending(agent_call, call, context, watcher.latest, "interrupted")
                raise
            call = replace(call, inbox_position=hearing.position)
            report_denials(purpose.label, [self._masked(each) for each in reply.denials], activities, self._notify)
        for notice in reply.notices:
            self._notify(one_line(self._masked(f"{context.agent.name} {notice}"), 400))
        if reply.failure:
            reply.failure = replace(reply.failure, message=self._masked(reply.failure.message))
        self._save_ending(agent_call, call, context, reply, status_after(reply.failure))
        return _Exchange(reply, self._inbox.with_messages(prompt, [*unheard, *hearing.later]), hearing.position)

    def _save_ending(
        self, agent_call: AgentCall, call: Call, context: AgentContext, reply: Reply, status: Status
    ) -> None:
        """Record how a call ended, charge it to the budget, and keep its conversation for the next."""
        if reply.session and self._settings.conversations.enabled:
            totals = reply.totals or (context.conversation.totals if context.conversation else Usage())
            folder = context.conversation.folder if context.conversation else agent_call.folder
            context.conversation = Conversation(reply.session, agent_call.workspace, totals, agent_call.worker, folder)
            context.fork = False
        usage = priced_usage(reply, context.agent.settings, call.started)
        if usage is None and reply.failure and reply.failure.kind in _BEFORE_THE_MODEL:
            usage = Usage()
        self._budget.charge(call.agent, usage)
        tracing = self._settings.integration.trace
        traces_tools = tracing.enabled and tracing.tool_calls_enabled
        ended = replace(
            call,
            status=status,
            seconds=time.time() - call.started,
            reply=self._masked(reply.text),
            failure=reply.failure,
            exit_code=reply.exit_code,
            usage=usage,
            answered_by=reply.model,
            question=self._masked(reply.question),
            tools=tuple(reply.tools.values()) if traces_tools else (),
            conversation=None if context.fork else context.conversation,
            worker=agent_call.worker,
        )
        self._run_store.save_call(ended)

    def _masked(self, text: str) -> str:
        """Hide secrets in what is stored, shown or passed to other agents. Only the private transcript keeps them."""
        return mask(text, self._dependencies.secrets)


class _Watcher:
    """Follows a reply as it grows, to log and show what the agent is doing."""

    def __init__(self, log: TextIO, masked: Callable[[str], str], progress: Progress, label: str) -> None:
        self.latest = Reply()
        self._log = log
        self._masked = masked
        self._progress = progress
        self._label = label
        self._heard = ""
        self._shown = ""
        self._changes = 0

    def hear(self, reply: Reply) -> None:
        self.latest = reply
        if reply.activity != self._heard:
            self._heard = reply.activity
            self._changes += 1
            if self._changes <= _ACTIVITIES_KEPT_WHOLE or self._changes % 100 == 0:
                self._keep(one_line(self._masked(reply.activity)))
        self._progress.show(self._label, self._shown or "working", reply.usage)

    def announce(self, news: str) -> None:
        """Log and show something that the next activity must not replace."""
        self._log.write(f"{self._masked(news)}\n")
        self._progress.say(f"[{self._label}] {self._masked(news)}")

    def _keep(self, activity: str) -> None:
        if activity != self._shown:
            self._shown = activity
            self._log.write(activity + "\n")
