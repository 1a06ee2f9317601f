"""A run in progress, as a strategy sees it. An attempt is four steps: call, capture, check, repair."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Unpack

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.breaker import Breaker
from syncmill.engine.briefing import Briefing, objections, peer_work, repair_request
from syncmill.engine.budget import Budget
from syncmill.engine.caller import Answer, Caller, Purpose, status_after
from syncmill.engine.executor import Executor
from syncmill.engine.lineup import Lineup
from syncmill.engine.progress import Progress
from syncmill.engine.ranking import is_usable
from syncmill.engine.replay import Replay
from syncmill.gate.results import GateResult
from syncmill.gate.risks.copied_secrets import worth_holding_back
from syncmill.gate.risks.finder import RiskFinder
from syncmill.gate.verifier import Verifier, without_verdict
from syncmill.model import Candidate, Failure, Run, RunChanges, is_reused, run_of
from syncmill.state.run_store import RunStore
from syncmill.system.tasks import in_thread
from syncmill.workspaces.capture.edits import with_commit
from syncmill.workspaces.dependencies.lineage import with_installs_of
from syncmill.workspaces.location import usual_directory

_PASSES_NO_TEST = (
    "the gate passes no test in a workspace, before any change. If it does in your checkout, "
    "`syncmill doctor --gate` shows why"
)


def _passes_no_test(result: GateResult) -> bool:
    """True if no test passed or, where there are only exit codes to go by, the gate is red."""
    if result.has_report:
        return not any(test.outcome == "passed" for test in result.tests.values())
    return not result.is_green


def commit_with_users_tests(run_store: RunStore, run: Run) -> str:
    """Return the commit whose tests count as the user's, so that a candidate may not weaken them.

    That is the base, plus the earlier work that the run builds on if all of that work passed. A follow-up may still
    rework the tests that it wrote itself, unless the user has chosen them over their own.
    """
    if run.conflicts or not run.start:
        return run.base
    carried: list[Candidate] = []
    for run_id in {run_of(name) for name in run.carries}:
        carried += [candidate for candidate in run_store.candidates(run_id) if candidate.id in run.carries]
    if any(candidate.weakening and _was_chosen_by_the_user(run_store, candidate) for candidate in carried):
        return run.start
    passes = {candidate.id for candidate in carried if candidate.is_clean_pass}
    return run.start if not run.parent and passes.issuperset(run.carries) else run.base


def _was_chosen_by_the_user(run_store: RunStore, candidate: Candidate) -> bool:
    run = run_store.find(candidate.run)
    return run.winner == candidate.id and run.decided_by == "user"


class ActiveRun:
    """What a strategy works with: the run's task and agents, and the means to have them attempt it."""

    def __init__(
        self,
        record: Run,
        lineup: Lineup,
        briefing: Briefing,
        executor: Executor,
        progress: Progress,
        *,
        retries_failures: bool,
    ) -> None:
        self.id = record.id
        self.prompt = record.prompt
        self.strategy = record.strategy
        self.selection = record.selection
        self.base = record.base
        self.start = record.start or record.base
        self.agents = lineup.agents
        self.judge = lineup.judge
        self.executor = executor
        self.is_remote = executor.is_remote
        self.progress = progress

        self.workspaces = executor.workspaces
        self.project = self.workspaces.project
        self.store = self.workspaces.store
        self.trees = self.workspaces.trees
        self.logs = self.workspaces.logs
        self.settings = self.project.settings
        self.run_store = self.project.run_store
        self.may_change_tests = self.settings.gate.may_change_tests
        self.verifier = Verifier(
            self.workspaces, commit_with_users_tests(self.run_store, record), executor, record.prompt
        )
        self.baseline = self.verifier.baseline

        self._briefing = briefing
        self._risk_finder = RiskFinder(self.store, self.trees)
        self._conflicts = record.conflicts
        self._replay = Replay(self.project, record.id, executor, retries_failures=retries_failures)
        self._budget = Budget(self.settings.budget, self._replay.calls, self.notify)
        self._breaker = Breaker(self.project.database, self.settings.breaker)
        self._caller = Caller(record.id, executor, self._replay, self._budget, progress, self.notify)
        self._last_number = self._replay.last_candidate_number

    @property
    def secrets(self) -> set[str]:
        """The project's secret values, to be masked in whatever an agent wrote."""
        return self.workspaces.dependencies.secrets

    def is_usable(self, candidate: Candidate) -> bool:
        """True if a candidate may win this run."""
        return is_usable(candidate, self.may_change_tests)

    def record(self, **changes: Unpack[RunChanges]) -> None:
        """Change fields of the run's stored record."""
        self.run_store.update_run(self.id, **changes)

    def notify(self, notice: str) -> None:
        """Tell the user something once, and keep it with the run."""
        notices = self.run_store.find(self.id).notices
        if notice not in notices:
            self.record(notices=(*notices, notice))
            self.progress.say(notice)

    def peer_work(self, candidate: Candidate, since: str, title: str) -> Quoted:
        """Quote a candidate's reply, verdict and changes since a commit, for another agent."""
        return peer_work(self.workspaces, candidate, since, title)

    def objections(self, candidate: Candidate) -> Prompt:
        """Tell an agent what the gate holds against its candidate, if anything."""
        return objections(self.workspaces, candidate, self.baseline.result.checks)

    async def check_base(self) -> None:
        """Run the gate on the files as they are, and stop if it could pass no candidate."""
        if not self.executor.commands:
            return
        await self.baseline.measure(partial(self.progress.show, "baseline"), afresh=False)
        self.record(baseline=self.baseline.result.checks)
        self.baseline.require_usable("no agent was called")
        self.progress.finish("baseline", self.baseline.in_words)
        if _passes_no_test(self.baseline.result):
            self.progress.say(_PASSES_NO_TEST)

    def explain_failure(self) -> None:
        """Keep a notice with a run that has no tested result, if the workspace may be the reason."""
        notices = self.run_store.find(self.id).notices
        if _passes_no_test(self.baseline.result) and _PASSES_NO_TEST not in notices:
            self.record(notices=(*notices, _PASSES_NO_TEST))

    @contextmanager
    def agent_context(
        self, agent: Agent, start: str | None = None, workspace: int | None = None
    ) -> Iterator[AgentContext]:
        """Lease a workspace for an agent, the one with this number if it is free."""
        with self.workspaces.lease(workspace) as leased:
            yield AgentContext(agent, leased, start or self.start, conflicts=self._conflicts)

    async def attempt_alone(self, step: str, agent: Agent, prompt: Prompt) -> Candidate | None:
        """Make one attempt from the run's starting files, in a workspace that is given back afterwards."""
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
        """Call an agent, capture its edits, check them, and have it repair what fails.

        Return None if the budget is spent. `after` names the candidates whose work the prompt or the files hold.
        """
        prompt = self._briefed(context, prompt)
        candidate = self._replay.finished_attempt(step, context, prompt, after)
        if candidate and candidate.checks:
            return candidate
        if candidate is None:
            candidate = self._replay.running_attempt(step, context, after) or self._begin(step, context, after)
            if candidate is None:
                return None
            candidate = await self._call_and_capture(candidate, context, prompt, step)

        while gate and candidate.status == "completed":
            candidate = await self._check(candidate, context)
            if not (repair and self._deserves_repair(candidate, context) and self._budget.reserve()):
                break
            repaired = await self._repair(candidate, context, step)
            if self._has_given_up(candidate, repaired):
                candidate = self._keep_verdict(candidate, repaired)
                break
            candidate = repaired

        self.progress.finish(candidate.label, candidate.outcome)
        return candidate

    def _briefed(self, context: AgentContext, prompt: Prompt) -> Prompt:
        """Add the run's briefing to the first prompt that a context is given."""
        if context.is_briefed:
            return prompt
        context.is_briefed = True
        return self._briefing.first_prompt(context, prompt, self._conflicts)

    def _begin(self, step: str, context: AgentContext, after: Sequence[Candidate]) -> Candidate | None:
        """Start a new candidate, if the budget has room for its call."""
        if not self._budget.reserve():
            return None
        return self._new_candidate(step, context.agent, context.commit, context.workspace.number, after)

    async def _call_and_capture(
        self, candidate: Candidate, context: AgentContext, prompt: Prompt, step: str
    ) -> Candidate:
        """Call the agent, and save the files that it leaves, even if the run is interrupted."""
        self.progress.show(candidate.label, "preparing its workspace")
        # Where earlier work broke the set-up, this call is the one that can mend it.
        call = await self.executor.prepare_call(context, needs_setup=context.commit == self.base)
        # From here until its edits are saved, the record keeps the workspace from being reused.
        self.run_store.save_candidate(candidate)
        try:
            answer = await self._caller.ask(call, context, prompt, Purpose(step, candidate.label, candidate.id))
            candidate = replace(candidate, status=status_after(answer.failure), failure=answer.failure)
            candidate = await in_thread(call.capture, candidate, self.base)
        except asyncio.CancelledError:
            if candidate.status == "running":
                candidate = replace(candidate, status="interrupted")
            self._save(call.capture(candidate, self.base))
            raise

        failure = None if candidate.failure else answer.failure_without_edits
        if failure and self._same_files(context.commit, candidate.commit):
            candidate = replace(candidate, status="failed", failure=failure)
        self._record_health(context.agent, candidate.failure)
        if self.start != self.base:
            candidate = replace(candidate, is_idle=self._same_files(self.start, candidate.commit))
        context.commit = candidate.commit
        return self._save(self._with_risks(candidate))

    def _with_risks(self, candidate: Candidate) -> Candidate:
        """Note the files that an apply will take only with consent."""
        return replace(candidate, risky=self._risk_finder.find(self.base, candidate.commit, self._guarded_secrets))

    @cached_property
    def _guarded_secrets(self) -> set[str]:
        return worth_holding_back(self.project, self.workspaces.dependencies.included, self.prompt)

    async def _check(self, candidate: Candidate, context: AgentContext) -> Candidate:
        """Gate a candidate in the workspace where it was made."""
        show = partial(self.progress.show, candidate.label)
        # A conversation may have taken it to where it began, which need not be like the checkout.
        context.workspace.move_to(usual_directory(self.project, context.workspace.number))
        candidate = await self.verifier.examine(
            candidate, show, workspace=context.workspace, conflicts=context.conflicts
        )
        return self._save_verdict(candidate)

    def _save_verdict(self, candidate: Candidate) -> Candidate:
        """Save a gated candidate, and the base's result if that was run afresh for it."""
        if is_reused(self.run_store.find(self.id).baseline) and not self.baseline.is_reused:
            self.record(baseline=self.baseline.result.checks)
        return self._save(candidate)

    def _deserves_repair(self, candidate: Candidate, context: AgentContext) -> bool:
        # An agent that changed nothing has declined the task, and would again.
        has_declined = not candidate.is_a_change and not context.conflicts
        if has_declined or candidate.repairs >= self.settings.gate.repairs:
            return False
        leaves_old_failures = bool(candidate.tests and candidate.tests.still_failing)
        return candidate.verdict == "failed" or (candidate.is_unproven and leaves_old_failures)

    async def _repair(self, candidate: Candidate, context: AgentContext, step: str) -> Candidate:
        """Call the agent again with what the gate found. The result has no verdict yet."""
        self.progress.say(f"[{candidate.label}] {candidate.outcome}; it gets the output to repair")
        prompt = repair_request(candidate, self.objections(candidate))
        again = replace(without_verdict(candidate), status="running", repairs=candidate.repairs + 1)
        return await self._call_and_capture(again, context, prompt, f"{step}/repair")

    def _has_given_up(self, candidate: Candidate, repaired: Candidate) -> bool:
        """True if a repair changed no file, because its call failed or the agent declined the old failures."""
        has_reason = repaired.failure is not None or candidate.verdict != "failed"
        return has_reason and self._same_files(candidate.commit, repaired.commit)

    def _keep_verdict(self, candidate: Candidate, repaired: Candidate) -> Candidate:
        """Count a repair that left the gate nothing new to look at."""
        if repaired.failure:
            self.notify(f"{candidate.label} could not repair its work: {repaired.failure.message}")
        return self._save(replace(candidate, commit=repaired.commit, repairs=repaired.repairs))

    async def adopt(self, step: str, commit: str, after: Sequence[Candidate]) -> Candidate:
        """Make a gated candidate of files that no single call produced, such as a merge."""
        candidate = replace(self._new_candidate(step, self.agents[0], commit, 0, after), status="completed")
        candidate = with_installs_of(after, candidate)
        return await self.examine(self._with_risks(with_commit(self.store, candidate, commit, self.base)))

    async def examine(self, candidate: Candidate) -> Candidate:
        """Gate a candidate that was made without one."""
        candidate = await self.verifier.examine(candidate, partial(self.progress.show, candidate.label))
        candidate = self._save_verdict(candidate)
        self.progress.finish(candidate.label, candidate.outcome)
        return candidate

    async def consult(
        self, step: str, agent: Agent, prompt: Prompt, patches: Mapping[str, bytes] | None = None
    ) -> Answer | None:
        """Ask an agent, and keep no files. Return None if the budget is spent.

        Only a judge, who has `patches` to try, may write.
        """
        is_judge = bool(patches)
        if not is_judge:
            # The steps that a resumed run has finished belong to the plan that it was given then.
            earlier_reply = self._replay.reply(step, agent.name)
            if earlier_reply is not None:
                return Answer(earlier_reply, None, None)
            prompt = [*self._briefing.background(agent.name), *prompt]
        if not self._budget.reserve():
            return None

        label = f"{step} {agent.name}"
        with self.agent_context(agent) as context:
            call = await self.executor.prepare_call(context, needs_setup=True, patches=patches)
            answer = await self._caller.ask(call, context, prompt, Purpose(step, label, read_only=not is_judge))
        if answer.failure_without_edits and answer.failure_without_edits.kind == "quota":
            answer = answer._replace(failure=answer.failure or answer.failure_without_edits)
        self._record_health(agent, answer.failure)
        self.progress.finish(label, answer.failure.message if answer.failure else "answered")
        return answer

    def _record_health(self, agent: Agent, failure: Failure | None) -> None:
        if not self.is_remote:  # each worker has an account of its own
            self._breaker.record(agent.name, failure, agent.settings.model)

    def _new_candidate(
        self, step: str, agent: Agent, commit: str, workspace: int, after: Sequence[Candidate]
    ) -> Candidate:
        self._last_number += 1
        earlier = tuple(candidate.id for candidate in after)
        return Candidate(self.id, self._last_number, step, agent.name, commit, workspace, time.time(), after=earlier)

    def _same_files(self, old: str, new: str) -> bool:
        return not self.store.differences(old, new)

    def _save(self, candidate: Candidate) -> Candidate:
        return self.run_store.save_candidate(replace(candidate, seconds=time.time() - candidate.started))
