"""A run in progress, as a strategy sees it. An attempt is three steps: ask, capture, gate."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt
from syncmill.engine.caller import Caller, Purpose, status_after
from syncmill.engine.gate import Gate
from syncmill.engine.lane import Lane
from syncmill.engine.progress import Progress
from syncmill.engine.workshop import Workshop
from syncmill.model import Candidate, Run
from syncmill.snapshots.edits import save_edits
from syncmill.system.files import private_directory
from syncmill.system.tasks import in_thread


class ActiveRun:
    def __init__(self, record: Run, agents: Sequence[Agent], workshop: Workshop, progress: Progress) -> None:
        self.id, self.prompt, self.base = record.id, record.prompt, record.base
        self.agents = agents
        self.reason = ""
        """Why the winner won."""
        self.workshop, self.progress = workshop, progress
        self.ledger = workshop.project.ledger
        self.gate = Gate(workshop, record.gate, private_directory(workshop.project.logs(record.id)))
        self._caller = Caller(record.id, workshop, progress, self.notify)
        self._attempts = 0

    def notify(self, notice: str) -> None:
        self.ledger.update_run(self.id, notices=(*self.ledger.find(self.id).notices, notice))
        self.progress.say(notice)

    @contextmanager
    def lane(self, agent: Agent, start: str | None = None, workspace: int | None = None) -> Iterator[Lane]:
        with self.workshop.lease(workspace) as leased:
            yield Lane(agent, leased, start or self.base)

    async def attempt_alone(self, step: str, agent: Agent, prompt: Prompt) -> Candidate:
        with self.lane(agent) as lane:
            return await self.attempt(step, lane, prompt)

    async def attempt(self, step: str, lane: Lane, prompt: Prompt) -> Candidate:
        self._attempts += 1
        candidate = Candidate(
            self.id, self._attempts, step, lane.agent.name, lane.commit, lane.workspace.number, time.time()
        )
        candidate = await self._work(candidate, lane, prompt)
        if candidate.status == "completed" and self.gate.commands:
            candidate = await self._check(candidate, lane)
        self.progress.finish(candidate.label, candidate.outcome)
        return candidate

    async def _work(self, candidate: Candidate, lane: Lane, prompt: Prompt) -> Candidate:
        self.progress.show(candidate.label, "preparing its workspace")
        await self.workshop.prepare(lane.workspace, lane.commit)
        # From here until its edits are saved, the record keeps the workspace from being reused.
        self.ledger.save_candidate(candidate)
        try:
            answer = await self._caller.call(
                lane, prompt, Purpose(candidate.step, candidate.label, candidate.id)
            )
            candidate = replace(candidate, status=status_after(answer.failure), failure=answer.failure)
            candidate = await in_thread(save_edits, self.workshop.store, lane.workspace, candidate, self.base)
        except asyncio.CancelledError:
            if candidate.status == "running":
                candidate = replace(candidate, status="interrupted")
            self._save(save_edits(self.workshop.store, lane.workspace, candidate, self.base))
            raise
        failure = None if candidate.failure else answer.failure_without_edits
        if failure and not self.workshop.store.differences(lane.commit, candidate.commit):
            candidate = replace(candidate, status="failed", failure=failure)
        lane.commit = candidate.commit
        return self._save(candidate)

    async def _check(self, candidate: Candidate, lane: Lane) -> Candidate:
        checks = await self.gate.check(
            lane.workspace,
            candidate.commit,
            str(candidate.number),
            lambda text: self.progress.show(candidate.label, text),
        )
        verdict = "passed" if all(check.passed for check in checks) else "failed"
        return self._save(replace(candidate, checks=checks, verdict=verdict))

    def _save(self, candidate: Candidate) -> Candidate:
        return self.ledger.save_candidate(replace(candidate, seconds=time.time() - candidate.started))

    async def choose(self, candidates: Sequence[Candidate]) -> Candidate | None:
        eligible = [candidate for candidate in candidates if candidate.eligible]
        return next((candidate for candidate in eligible if candidate.files), next(iter(eligible), None))
