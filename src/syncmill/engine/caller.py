"""Calls: each launch of an agent in a run, recorded before it starts."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.agents.ask import failure_without_edits
from syncmill.agents.driver import Prompt, Reply
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.budget import Budget
from syncmill.engine.executor import LocalExecutor, Turn
from syncmill.engine.progress import Progress
from syncmill.model import Call, Candidate, Conversation, Failure, Status, Usage
from syncmill.system.secrets import mask
from syncmill.system.text import one_line

# With no usage reported, a call that failed like this used nothing.
_BEFORE_THE_MODEL = ("auth", "quota", "rate_limit", "session", "launch")
# Past this many, one in a hundred: masking a flood would hold the agent up, and the transcript has it all.
_ACTIVITIES_KEPT_WHOLE = 10_000


class Purpose(NamedTuple):
    step: str
    worker: str
    """Its name in the progress display."""
    candidate: str | None = None
    read_only: bool = False


class Answer(NamedTuple):
    text: str
    failure: Failure | None
    failure_without_edits: Failure | None


def status_after(failure: Failure | None) -> Status:
    return "completed" if failure is None else "timeout" if failure.kind == "timeout" else "failed"


class Caller:
    def __init__(
        self, run_id: str, executor: LocalExecutor, budget: Budget, progress: Progress, notify: Callable[[str], None]
    ) -> None:
        self._run_id, self._executor, self._progress, self._notify = run_id, executor, progress, notify
        self._workspaces, self._project, self._budget = executor.workspaces, executor.workspaces.project, budget
        tracing = self._project.settings.integration.trace
        self._traces_tools = tracing.enabled and tracing.tool_calls_enabled
        earlier = self._project.run_store.calls(run_id)
        self._made = max((call.number for call in earlier), default=0)
        cut_short = {each.id for each in self._project.run_store.candidates(run_id) if each.status == "interrupted"}
        rejoinable = (call for call in earlier if call.candidate in (None, *cut_short) and executor.can_rejoin(call))
        # A candidate's last call is known by the candidate, and a consultation by its job.
        self._out = {call.candidate or call.job: call for call in rejoinable}
        self._said = {
            (call.step, call.agent): call.reply for call in earlier if call.status == "completed" and not call.candidate
        }

    def said_before(self, step: str, agent: str) -> str | None:
        return self._said.pop((step, agent), None)

    def is_out(self, candidate: Candidate) -> bool:
        return candidate.id in self._out

    async def call(self, context: AgentContext, prompt: Prompt, purpose: Purpose) -> Answer:
        """Carry on the lane's conversation, or else start one that is told what went before."""
        agent, told = context.agent, prompt if context.conversation else context.with_history(prompt)
        call = Call(self._run_id, self._made + 1, purpose.step, agent.name, purpose.candidate, time.time())
        call = replace(call, model=agent.settings.model, job=self._executor.job_for(call, context, told))
        call = self._out.pop(call.candidate or call.job, call)
        self._made = max(self._made, call.number)
        reply = await self._launch(call, context, told, purpose)
        if (context.conversation or call.job) and reply.failure and reply.failure.kind == "session":
            self._notify(f"{context.agent.name} no longer has the conversation, so it starts afresh with the context")
            context.conversation, told = None, context.with_history(prompt)
            # A launch that finds no conversation reaches no model, so the second one takes its number.
            call = replace(call, started=time.time(), job=self._executor.job_for(call, context, told))
            reply = await self._launch(call, context, told, purpose)
        context.history.append((prompt, self._masked(reply.text)))
        return Answer(reply.text, reply.failure, failure_without_edits(reply))

    async def _launch(self, call: Call, context: AgentContext, prompt: Prompt, purpose: Purpose) -> Reply:
        agent = context.agent
        self._project.run_store.save_call(replace(call, status="running"))
        log = self._project.logs(self._run_id) / f"call-{call.number}.stdout"
        latest, heard, shown, changes = Reply(), "", "", 0
        self._progress.show(purpose.worker, "starting")

        def watch(reply: Reply) -> None:
            nonlocal latest, heard, shown, changes
            if reply.activity != heard:
                changes += 1
                is_kept = changes <= _ACTIVITIES_KEPT_WHOLE or changes % 100 == 0
                if is_kept and (activity := one_line(self._masked(reply.activity))) != shown:
                    shown = activity
                    activities.write(activity + "\n")
            latest, heard = reply, reply.activity
            self._progress.show(purpose.worker, shown or "working", reply.usage)

        def save(status: Status) -> None:
            if latest.session and self._project.settings.conversations.enabled:
                context.conversation, context.fork = self._conversation(context, latest), False
            turned_away = latest.failure and latest.failure.kind in _BEFORE_THE_MODEL
            usage = latest.usage or (Usage() if turned_away else None)
            self._budget.charge(agent.name, usage)
            learned = {"reply": self._masked(latest.text), "usage": usage, "failure": latest.failure}
            self._project.run_store.save_call(
                replace(
                    call,
                    status=status,
                    exit_code=latest.exit_code,
                    seconds=time.time() - call.started,
                    conversation=None if context.fork else context.conversation,
                    tools=tuple(latest.tools.values()) if self._traces_tools else (),
                    worker=self._executor.place(context)[0],
                    **learned,
                )
            )

        with log.with_suffix(".activity").open("a", 1, "utf-8") as activities:
            try:
                latest = await self._executor.ask(context, Turn(prompt, purpose.read_only, log, call.job), watch)
            except asyncio.CancelledError:
                save("interrupted")
                raise
        save(status_after(latest.failure))
        return latest

    def _masked(self, text: str) -> str:
        """A reply is stored, shown and passed to other agents. Only the private transcript keeps it as it came."""
        return mask(text, self._workspaces.dependencies.secrets)

    def _conversation(self, context: AgentContext, reply: Reply) -> Conversation:
        assert reply.session
        worker, workspace = self._executor.place(context)
        conversation = Conversation(reply.session, workspace, worker=worker)
        totals = reply.totals or (context.conversation and context.conversation.totals)
        return replace(conversation, totals=totals) if totals else conversation
