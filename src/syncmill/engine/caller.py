"""Calls: each launch of an agent in a run, recorded before it starts."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.agents.ask import ask, failure_without_edits
from syncmill.agents.driver import Prompt, Reply, Request
from syncmill.engine.budget import Budget
from syncmill.engine.lane import Lane
from syncmill.engine.progress import Progress
from syncmill.engine.workshop import Workshop
from syncmill.model import Call, Conversation, Failure, Status, Usage
from syncmill.system import files
from syncmill.system.secrets import mask
from syncmill.system.text import one_line

# With no usage reported, a call that failed like this used nothing.
_BEFORE_THE_MODEL = ("auth", "quota", "rate_limit", "session", "launch")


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
        self, run_id: str, workshop: Workshop, budget: Budget, progress: Progress, notify: Callable[[str], None]
    ) -> None:
        self._run_id, self._workshop, self._progress, self._notify = run_id, workshop, progress, notify
        self._project, self._budget = workshop.project, budget
        self._made = max((call.number for call in self._project.ledger.calls(run_id)), default=0)

    async def call(self, lane: Lane, prompt: Prompt, purpose: Purpose) -> Answer:
        """Carry on the lane's conversation, or else start one that is told what went before."""
        self._made += 1
        # A launch that finds no conversation reaches no model, so the second one takes its number.
        number = self._made
        reply = await self._launch(number, lane, prompt, purpose) if lane.conversation else None
        if reply and reply.failure and reply.failure.kind == "session":
            self._notify(f"{lane.agent.name} no longer has the conversation, so it starts afresh with the context")
            lane.conversation = reply = None
        reply = reply or await self._launch(number, lane, lane.with_history(prompt), purpose)
        lane.history.append((prompt, self._masked(reply.text)))
        return Answer(reply.text, reply.failure, failure_without_edits(reply))

    async def _launch(self, number: int, lane: Lane, prompt: Prompt, purpose: Purpose) -> Reply:
        agent, workspace = lane.agent, lane.workspace
        call = Call(self._run_id, number, purpose.step, agent.name, purpose.candidate, time.time())
        call = self._project.ledger.save_call(replace(call, model=agent.settings.model))
        log = self._project.logs(self._run_id) / f"call-{call.number}.stdout"
        latest, shown = Reply(), ""
        self._progress.show(purpose.worker, "starting")

        def watch(reply: Reply) -> None:
            nonlocal latest, shown
            latest = reply
            if (activity := one_line(self._masked(reply.activity))) != shown:
                shown = activity
                activities.write(activity + "\n")
            self._progress.show(purpose.worker, shown or "working", reply.usage)

        def save(status: Status) -> None:
            if latest.session and self._project.settings.conversations.enabled:
                lane.conversation, lane.fork = self._conversation(lane, latest), False
            turned_away = latest.failure and latest.failure.kind in _BEFORE_THE_MODEL
            usage = latest.usage or (Usage() if turned_away else None)
            self._budget.charge(agent.name, usage)
            learned = {"reply": self._masked(latest.text), "usage": usage, "failure": latest.failure}
            self._project.ledger.save_call(
                replace(
                    call,
                    status=status,
                    seconds=time.time() - call.started,
                    conversation=None if lane.fork else lane.conversation,
                    **learned,
                )
            )

        with files.scratch_directory() as scratch, log.with_suffix(".activity").open("a", 1, "utf-8") as activities:
            request = Request(
                prompt,
                workspace.directory,
                self._workshop.environment(workspace),
                agent.settings,
                scratch,
                read_only=purpose.read_only,
                resume=lane.conversation,
                fork=lane.fork and lane.conversation is not None,
                locks=self._workshop.locks(workspace),
                shelf=workspace.shelf,
            )
            try:
                latest = await ask(agent, request, log, watch)
            except asyncio.CancelledError:
                save("interrupted")
                raise
        save(status_after(latest.failure))
        return latest

    def _masked(self, text: str) -> str:
        """A reply is stored, shown and passed to other agents. Only the private transcript keeps it as it came."""
        return mask(text, self._workshop.furnisher.secrets)

    def _conversation(self, lane: Lane, reply: Reply) -> Conversation:
        assert reply.session
        conversation = Conversation(reply.session, lane.workspace.number)
        totals = reply.totals or (lane.conversation and lane.conversation.totals)
        return replace(conversation, totals=totals) if totals else conversation
