"""Calls: each launch of an agent in a run, recorded before it starts."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.agents.ask import failure_without_edits
from syncmill.agents.driver import Prompt, Reply
from syncmill.engine.budget import Budget
from syncmill.engine.lane import Lane
from syncmill.engine.progress import Progress
from syncmill.engine.site import Site, Turn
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
        self, run_id: str, site: Site, budget: Budget, progress: Progress, notify: Callable[[str], None]
    ) -> None:
        self._run_id, self._site, self._progress, self._notify = run_id, site, progress, notify
        self._workshop, self._project, self._budget = site.workshop, site.workshop.project, budget
        tracing = self._project.settings.integration.trace
        self._traces_tools = tracing.enabled and tracing.tool_calls_enabled
        earlier = self._project.ledger.calls(run_id)
        self._made = max((call.number for call in earlier), default=0)
        cut_short = {each.id for each in self._project.ledger.candidates(run_id) if each.status == "interrupted"}
        rejoinable = (call for call in earlier if call.candidate in (None, *cut_short) and site.can_rejoin(call))
        # A candidate's last call is known by the candidate, and a consultation by its job.
        self._out = {call.candidate or call.job: call for call in rejoinable}
        self._said = {
            (call.step, call.agent): call.reply for call in earlier if call.status == "completed" and not call.candidate
        }

    def said_before(self, step: str, agent: str) -> str | None:
        return self._said.pop((step, agent), None)

    def is_out(self, candidate: Candidate) -> bool:
        return candidate.id in self._out

    async def call(self, lane: Lane, prompt: Prompt, purpose: Purpose) -> Answer:
        """Carry on the lane's conversation, or else start one that is told what went before."""
        agent, told = lane.agent, prompt if lane.conversation else lane.with_history(prompt)
        call = Call(self._run_id, self._made + 1, purpose.step, agent.name, purpose.candidate, time.time())
        call = replace(call, model=agent.settings.model, job=self._site.job_for(call, lane, told))
        call = self._out.pop(call.candidate or call.job, call)
        self._made = max(self._made, call.number)
        reply = await self._launch(call, lane, told, purpose)
        if (lane.conversation or call.job) and reply.failure and reply.failure.kind == "session":
            self._notify(f"{lane.agent.name} no longer has the conversation, so it starts afresh with the context")
            lane.conversation, told = None, lane.with_history(prompt)
            # A launch that finds no conversation reaches no model, so the second one takes its number.
            call = replace(call, started=time.time(), job=self._site.job_for(call, lane, told))
            reply = await self._launch(call, lane, told, purpose)
        lane.history.append((prompt, self._masked(reply.text)))
        return Answer(reply.text, reply.failure, failure_without_edits(reply))

    async def _launch(self, call: Call, lane: Lane, prompt: Prompt, purpose: Purpose) -> Reply:
        agent = lane.agent
        self._project.ledger.save_call(replace(call, status="running"))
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
                lane.conversation, lane.fork = self._conversation(lane, latest), False
            turned_away = latest.failure and latest.failure.kind in _BEFORE_THE_MODEL
            usage = latest.usage or (Usage() if turned_away else None)
            self._budget.charge(agent.name, usage)
            learned = {"reply": self._masked(latest.text), "usage": usage, "failure": latest.failure}
            self._project.ledger.save_call(
                replace(
                    call,
                    status=status,
                    exit_code=latest.exit_code,
                    seconds=time.time() - call.started,
                    conversation=None if lane.fork else lane.conversation,
                    tools=tuple(latest.tools.values()) if self._traces_tools else (),
                    worker=self._site.place(lane)[0],
                    **learned,
                )
            )

        with log.with_suffix(".activity").open("a", 1, "utf-8") as activities:
            try:
                latest = await self._site.ask(lane, Turn(prompt, purpose.read_only, log, call.job), watch)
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
        worker, workspace = self._site.place(lane)
        conversation = Conversation(reply.session, workspace, worker=worker)
        totals = reply.totals or (lane.conversation and lane.conversation.totals)
        return replace(conversation, totals=totals) if totals else conversation
