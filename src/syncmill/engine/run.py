"""A run in progress, as a strategy sees it. An attempt is three steps: ask, capture, gate."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.breaker import Breaker
from syncmill.engine.briefing import Briefing, background, objections
from syncmill.engine.budget import Budget
from syncmill.engine.caller import Answer, Caller, Purpose, status_after
from syncmill.engine.executor import LocalExecutor
from syncmill.engine.lineup import Lineup
from syncmill.engine.progress import Progress
from syncmill.engine.ranking import is_usable
from syncmill.gate.verifier import Verifier, without_verdict
from syncmill.model import Candidate, Failure, Run, run_of
from syncmill.state.run_store import RunStore
from syncmill.system.tasks import in_thread
from syncmill.system.text import name_some
from syncmill.workspaces.edits import with_commit

_LESSON = "(If you learn something about this project that would help later work, end with a line `Lesson: ...`.)"
_REPAIR = (
    "Fix the cause. Do not remove, skip or weaken a test to make the checks pass. If a test expects behaviour that the "
    "task changes, have it expect the new behaviour."
)


def _earlier_try(
    tries: dict[str, Candidate], step: str, context: AgentContext, after: Sequence[Candidate]
) -> Candidate | None:
    """In a resumed run, what this step did before, unless something that it built on was done again."""
    found = tries.pop(step, None)
    stands = found and (found.agent, found.after) == (context.agent.name, tuple(each.id for each in after))
    return found if stands else None


def trusted_base(run_store: RunStore, run: Run) -> str:
    """Return the commit whose tests count as the user's: with the work that the run builds on, if all of it passed.

    A follow-up may still rework the tests that it wrote itself, unless the user has chosen them over their own.
    """
    if run.conflicts or not run.start:
        return run.base
    run_ids = {run_of(name) for name in run.carries}
    carried = [made for run_id in run_ids for made in run_store.candidates(run_id) if made.id in run.carries]
    if any(candidate.weakening and _was_chosen_by_the_user(run_store, candidate) for candidate in carried):
        return run.start
    passes = {candidate.id for candidate in carried if candidate.is_clean_pass}
    return run.start if not run.parent and passes.issuperset(run.carries) else run.base


def _was_chosen_by_the_user(run_store: RunStore, candidate: Candidate) -> bool:
    run = run_store.find(candidate.run)
    return run.winner == candidate.id and run.decided_by == "user"


class ActiveRun:
    def __init__(
        self,
        record: Run,
        lineup: Lineup,
        briefing: Briefing,
        executor: LocalExecutor,
        progress: Progress,
        *,
        retries_failures: bool,
    ) -> None:
        workspaces = executor.workspaces
        self.id, self.prompt, self.selection = record.id, record.prompt, record.selection
        self.base, self.start, self._conflicts = record.base, record.start or record.base, record.conflicts
        self.agents, self.judge, self._briefing = lineup.agents, lineup.judge, briefing
        self.executor, self.workspaces, self.progress = executor, workspaces, progress
        self.settings, self.run_store = workspaces.project.settings, workspaces.project.run_store
        self.verifier = Verifier(
            workspaces, trusted_base(self.run_store, record), executor.gate(record.gate), record.prompt
        )
        self.strategy = record.strategy
        self.may_change_tests = self.settings.gate.may_change_tests
        self._budget = Budget(self.settings.budget, self.run_store.calls(record.id), self.notify)
        self._breaker = Breaker(workspaces.project.database, self.settings.breaker)
        self._caller = Caller(record.id, executor, self._budget, progress, self.notify)
        earlier = self.run_store.candidates(record.id)
        kept = () if retries_failures else ("completed", "timeout")
        self._finished = {each.step: each for each in earlier if self.is_usable(each) or each.status in kept}
        self._out = {each.step: each for each in earlier if self._caller.is_out(each)}
        """Attempts that went on without this run's last process."""
        self._attempts = max((each.number for each in earlier), default=0)

    def is_usable(self, candidate: Candidate) -> bool:
        """True if it may win this run."""
        return is_usable(candidate, self.may_change_tests)

    def record(self, **changes: Any) -> None:
        self.run_store.update_run(self.id, **changes)

    def notify(self, notice: str) -> None:
        if notice not in (notices := self.run_store.find(self.id).notices):
            self.record(notices=(*notices, notice))
            self.progress.say(notice)

    async def check_base(self) -> None:
        """Run the gate on the files as they are, and stop if it could pass no candidate."""
        if not self.verifier.gate.commands:
            return
        baseline = self.verifier.baseline
        await baseline.measure(partial(self.progress.show, "baseline"))
        self.record(baseline=baseline.result.checks)
        baseline.require_usable("no agent was called")
        self.progress.finish("baseline", baseline.in_words)

    @contextmanager
    def agent_context(
        self, agent: Agent, start: str | None = None, workspace: int | None = None
    ) -> Iterator[AgentContext]:
        with self.workspaces.lease(workspace) as leased:
            yield AgentContext(agent, leased, start or self.start, conflicts=self._conflicts)

    async def attempt_alone(self, step: str, agent: Agent, prompt: Prompt) -> Candidate | None:
        with self.agent_context(agent) as context:
            return await self.attempt(step, context, prompt)

    async def attempt(
        self,
        step: str,
        context: AgentContext,
        prompt: Prompt,
        *,
        after: Sequence[Candidate] = (),
        gate: bool = True,
        repair: bool = True,
    ) -> Candidate | None:
        """None if the budget is spent. `after` names the candidates whose work the prompt or the lane holds."""
        if finished := _earlier_try(self._finished, step, context, after):
            candidate, context.commit = finished, finished.commit
            # The lane's next call, such as a repair, may have no conversation that holds the task.
            replies = self.run_store.replies(finished)
            context.history.append(
                (prompt if context.is_briefed else self._briefed(context, prompt), "\n\n".join(replies))
            )
            if candidate.checks:
                return candidate
        elif (out := _earlier_try(self._out, step, context, after)) or self._budget.reserve():
            if out:
                candidate = replace(out, status="running", workspace=context.workspace.number)
            else:
                candidate = self._new_candidate(step, context.agent, context.commit, context.workspace.number, after)
            candidate = await self._work(
                candidate, context, prompt if context.is_briefed else self._briefed(context, prompt), step
            )
        else:
            return None
        while gate and candidate.status == "completed":
            candidate = await self._examine_in(context, candidate)
            if not (repair and self._deserves_repair(candidate, context) and self._budget.reserve()):
                break
            self.progress.say(f"[{candidate.label}] {candidate.outcome}; it gets the output to repair")
            failure = objections(self.workspaces, candidate, self.verifier.baseline.result.checks)
            if candidate.verdict == "failed":
                failure.append(_REPAIR)
            again = replace(without_verdict(candidate), status="running", repairs=candidate.repairs + 1)
            again = await self._work(again, context, failure, f"{step}/repair")
            if again.failure and not self.workspaces.store.differences(candidate.commit, again.commit):
                self.notify(f"{candidate.label} could not repair its work: {again.failure.message}")
                candidate = self._save(replace(candidate, commit=again.commit, repairs=again.repairs))
                break
            if candidate.verdict != "failed" and not self.workspaces.store.differences(candidate.commit, again.commit):
                # It has declined the old failures, and the gate has nothing new to look at.
                candidate = self._save(replace(candidate, commit=again.commit, repairs=again.repairs))
                break
            candidate = again
        self.progress.finish(candidate.label, candidate.outcome)
        return candidate

    async def _examine_in(self, context: AgentContext, candidate: Candidate) -> Candidate:
        show = partial(self.progress.show, candidate.label)
        candidate = await self.verifier.examine(
            candidate, show, workspace=context.workspace, conflicts=context.conflicts
        )
        context.own_installs = candidate.new_dependencies
        return self._save(candidate)

    def _deserves_repair(self, candidate: Candidate, context: AgentContext) -> bool:
        # An agent that changed nothing has declined the task, and would again.
        if not (candidate.is_a_change or context.conflicts) or candidate.repairs >= self.settings.gate.repairs:
            return False
        leaves_old_failures = bool(candidate.tests and candidate.tests.still_failing)
        return candidate.verdict == "failed" or (candidate.is_unproven and leaves_old_failures)

    async def adopt(self, step: str, commit: str, after: Sequence[Candidate]) -> Candidate:
        """Make a gated candidate of files that no single call produced, such as a merge."""
        candidate = replace(self._new_candidate(step, self.agents[0], commit, 0, after), status="completed")
        return await self.examine(with_commit(self.workspaces.store, candidate, commit, self.base))

    async def examine(self, candidate: Candidate) -> Candidate:
        """Gate a candidate that was made without one."""
        candidate = self._save(await self.verifier.examine(candidate, partial(self.progress.show, candidate.label)))
        self.progress.finish(candidate.label, candidate.outcome)
        return candidate

    async def consult(
        self, step: str, agent: Agent, prompt: Prompt, patches: Mapping[str, bytes] | None = None
    ) -> Answer | None:
        """Ask, and keep no files. Only a judge, who has `patches` to try, may write."""
        # The steps that a resumed run has finished belong to the plan that it was given then.
        if not patches and (said := self._caller.said_before(step, agent.name)) is not None:
            return Answer(said, None, None)
        if not self._budget.reserve():
            return None
        worker = f"{step} {agent.name}"
        with self.agent_context(agent) as context:
            await self.executor.prepare(context, needs_setup=True, patches=patches)
            if not patches:
                prompt = [*background(self._briefing.notes.get(agent.name, ())), *prompt]
            answer = await self._caller.call(context, prompt, Purpose(step, worker, read_only=not patches))
        if answer.failure_without_edits and answer.failure_without_edits.kind == "quota":
            answer = answer._replace(failure=answer.failure or answer.failure_without_edits)
        self._record_health(agent, answer.failure)
        self.progress.finish(worker, answer.failure.message if answer.failure else "answered")
        return answer

    def _record_health(self, agent: Agent, failure: Failure | None) -> None:
        if not self.executor.is_remote:  # each worker has an account of its own
            self._breaker.record(agent.name, failure)

    def _briefed(self, context: AgentContext, prompt: Prompt) -> Prompt:
        context.is_briefed = True
        conflicts: Prompt = ["Resolve the conflict markers in:", Quoted(name_some(self._conflicts, 200))]
        prompt = [*prompt, *self._briefing.context, *(conflicts if self._conflicts else ())]
        # A plain command may be no model at all, and would take the request for part of its task.
        wants_lesson = self._briefing.asks_for_lessons and context.agent.kind != "command" and not context.history
        return [*background(self._briefing.notes.get(context.agent.name, ())), *prompt, *[_LESSON] * wants_lesson]

    def _new_candidate(
        self, step: str, agent: Agent, commit: str, workspace: int, after: Sequence[Candidate]
    ) -> Candidate:
        self._attempts += 1
        earlier = tuple(candidate.id for candidate in after)
        return Candidate(self.id, self._attempts, step, agent.name, commit, workspace, time.time(), after=earlier)

    async def _work(self, candidate: Candidate, context: AgentContext, prompt: Prompt, step: str) -> Candidate:
        self.progress.show(candidate.label, "preparing its workspace")
        # Where earlier work broke the set-up, this call is the one that can mend it.
        await self.executor.prepare(context, needs_setup=context.commit == self.base)
        # From here until its edits are saved, the record keeps the workspace from being reused.
        self.run_store.save_candidate(candidate)
        try:
            answer = await self._caller.call(context, prompt, Purpose(step, candidate.label, candidate.id))
            candidate = replace(candidate, status=status_after(answer.failure), failure=answer.failure)
            candidate = await in_thread(self.executor.save_edits, context, candidate, self.base)
        except asyncio.CancelledError:
            if candidate.status == "running":
                candidate = replace(candidate, status="interrupted")
            self._save(self.executor.save_edits(context, candidate, self.base))
            raise
        failure = None if candidate.failure else answer.failure_without_edits
        if failure and not self.workspaces.store.differences(context.commit, candidate.commit):
            candidate = replace(candidate, status="failed", failure=failure)
        self._record_health(context.agent, candidate.failure)
        if self.start != self.base:
            candidate = replace(candidate, is_idle=not self.workspaces.store.differences(self.start, candidate.commit))
        context.commit = candidate.commit
        return self._save(candidate)

    def _save(self, candidate: Candidate) -> Candidate:
        return self.run_store.save_candidate(replace(candidate, seconds=time.time() - candidate.started))
