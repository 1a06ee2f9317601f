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
from syncmill.engine.inbox import Inbox
from syncmill.engine.lineup import Lineup
from syncmill.engine.progress import Progress
from syncmill.engine.questions import question_in, wants_an_answer
from syncmill.engine.ranking import is_usable
from syncmill.engine.replay import Replay
from syncmill.gate.risks.copied_secrets import worth_holding_back
from syncmill.gate.risks.finder import RiskFinder
from syncmill.gate.verifier import Verifier, without_verdict
from syncmill.model import Candidate, Failure, Run, RunChanges, is_reused, run_of
from syncmill.state.run_store import RunStore
from syncmill.system.secrets import mask
from syncmill.system.tasks import in_thread
from syncmill.workspaces.capture.edits import with_commit
from syncmill.workspaces.dependencies.lineage import with_installs_of
from syncmill.workspaces.location import usual_directory

"""The failures that say nothing about an agent's work."""
_GO_ON = "Go on from where you left off. The files hold your work so far."


def commit_with_users_tests(run_store: RunStore, run: Run) -> str:
    """Return the commit whose tests count as the user's, so that a candidate may not weaken them.

    That is the base, plus the earlier work that the run builds on if all of that work passed. A follow-up may still
    rework the tests that it wrote itself, unless the user has chosen them over their own.
    """
    if run.conflicts or not run.start:
        return run.base
    if run.strategy == "fix":  # it starts with the confirmed tests, which are its task
        return run.start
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
        self.task = record.task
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
            self.workspaces, commit_with_users_tests(self.run_store, record), executor, record.task
        )
        self.baseline = self.verifier.baseline
        self.inbox = Inbox(self.project, record.id)
        self._only_answers = record.kind.only_answers
        self.is_review = record.kind.is_review
        self.may_wait = record.request.wait
        self.askers: list[Candidate] = []
        """The candidates whose agents wait for the user's answer. With any, the run can have no winner."""

        self._answers = record.answers
        self._is_answer_wanted = record.kind.only_answers or wants_an_answer(record.prompt)
        self._briefing = briefing
        self._risk_finder = RiskFinder(self.store, self.trees)
        self._conflicts = record.conflicts
        self.replay = Replay(self.project, record.id, executor, retries_failures=retries_failures)
        self._budget = Budget(self.settings.budget, self.replay.calls, self.notify)
        self._breaker = Breaker(self.project.database, self.settings.breaker)
        self._caller = Caller(record.id, executor, self.replay, self._budget, progress, self.notify)
        self._last_number = self.replay.last_candidate_number

    @property
    def secrets(self) -> set[str]:
        """The project's secret values, to be masked in whatever an agent wrote."""
        return self.workspaces.dependencies.secrets

    @property
    def is_at_a_limit(self) -> bool:
        """True if the budget allows no further call."""
        return self._budget.refusal is not None

    def agent_of(self, candidate: Candidate) -> Agent | None:
        """Return the agent that made a candidate. Several can have one name, each with a model of its own."""
        namesakes = [agent for agent in self.agents if agent.name == candidate.agent]
        calls = [call for call in self.run_store.calls(self.id) if call.candidate == candidate.id]
        used = {(call.model, call.effort) for call in calls}
        exact = [agent for agent in namesakes if (agent.settings.model, agent.settings.effort) in used]
        return next(iter(exact or namesakes), None)

    def is_work_of(self, candidate: Candidate, agent: Agent) -> bool:
        """True if this agent made a candidate, and not another of the run's that has its name."""
        return candidate.agent == agent.name and (agent not in self.agents or self.agent_of(candidate) == agent)

    def is_usable(self, candidate: Candidate) -> bool:
        """True if a candidate may win this run."""
        return is_usable(candidate, self.may_change_tests)

    def predates_the_answer(self, candidate: Candidate) -> bool:
        """True if a candidate was made before the user last answered a question of this run."""
        return bool(self._answers) and candidate.number <= self._answers[-1].after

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

    @contextmanager
    def agent_context(
        self, agent: Agent, start: str | None = None, workspace: int | None = None
    ) -> Iterator[AgentContext]:
        """Lease a workspace for an agent, the one with this number if it is free."""
        if workspace is None:
            # The conversation of an agent that stopped to ask resumes only in its workspace.
            workspace = next((made.workspace for made in self.replay.askers() if self.is_work_of(made, agent)), None)
        with self.workspaces.lease(workspace) as leased:
            yield AgentContext(agent, leased, start or self.start, conflicts=self._conflicts)

    async def attempt(
        self,
        step: str,
        context: AgentContext,
        prompt: Prompt,
        *,
        after: Sequence[Candidate] = (),
        gate: bool = True,
        repair: bool = True,
        is_discussion: bool = False,
        takes_over: str | None = None,
    ) -> Candidate | None:
        """Call an agent, capture its edits, check them, and have it repair what fails.

        Return None if the budget is spent. `after` names the candidates whose work the prompt or the files hold, and
        `takes_over` the one that it finishes. In a discussion, a reply's questions are for other agents.
        """
        prompt = self._briefed(context, prompt)
        candidate = self.replay.finished_attempt(step, context, prompt, after)
        if candidate and candidate.question and self.predates_the_answer(candidate):
            prompt = self._back_to(candidate, context)
            candidate = None
        if candidate and candidate.checks and not candidate.question:
            return candidate
        if candidate is None:
            candidate = self.replay.running_attempt(step, context, after) or self._begin(step, context, after)
            if candidate is None:
                return None
            candidate = replace(candidate, taken_over_from=takes_over)
            prompt = [*prompt, *self._users_answers()]
            candidate = await self._call_and_capture(candidate, context, prompt, step, is_discussion=is_discussion)

        if gate:
            candidate = await self._check_and_repair(candidate, context, repair=repair)
        return self._finish(await self.pass_on_messages(candidate, context, gate=gate, repair=repair))

    async def _check_and_repair(self, candidate: Candidate, context: AgentContext, *, repair: bool) -> Candidate:
        step = candidate.step
        while self._needs_a_verdict(candidate):
            candidate = await self._check(candidate, context)
            if not (repair and self._deserves_repair(candidate, context) and self._budget.reserve()):
                break
            repaired = await self._repair(candidate, context, step)
            if self._has_given_up(candidate, repaired):
                candidate = self._keep_verdict(candidate, repaired)
                break
            candidate = repaired
        return candidate

    async def pass_on_messages(
        self, candidate: Candidate, context: AgentContext, *, gate: bool = True, repair: bool = True
    ) -> Candidate:
        """Call a candidate's agent again while the user has said something that it missed, and the budget has room."""
        step = f"{candidate.step}/message"
        while candidate.status == "completed" and self.inbox.missed_by(candidate) and self._budget.reserve():
            if self._only_answers:
                candidate = await self._read_and_reply(candidate, context, [_GO_ON], step)
                continue
            again = replace(without_verdict(candidate), status="running")
            told = await self._call_and_capture(again, context, [_GO_ON], step, is_discussion=bool(candidate.files))
            if told.failure and self._same_files(candidate.commit, told.commit):
                self.notify(f"{candidate.label} could not act on your message: {told.failure.message}")
                return self._save(replace(candidate, commit=told.commit))
            candidate = await self._check_and_repair(told, context, repair=repair) if gate else told
        return candidate

    async def answer(self, step: str, context: AgentContext, prompt: Prompt) -> Candidate | None:
        """Have an agent only read and reply. Whatever it writes all the same is no part of its candidate."""
        prompt = self._briefed(context, prompt)
        candidate = self._begin(step, context, ())
        if candidate is None:
            return None
        return self._finish(await self._read_and_reply(candidate, context, prompt, step))

    async def _read_and_reply(
        self, candidate: Candidate, context: AgentContext, prompt: Prompt, step: str
    ) -> Candidate:
        call = await self.executor.prepare_call(context, needs_setup=False)
        # A record that said `running` would have the workspace's files saved, if this process died.
        self._save(replace(candidate, status="interrupted"))
        answer = await self._caller.ask(call, context, prompt, Purpose(step, candidate.label, candidate.id, True))
        failure = self._failure_of_a_reader(answer)
        self._record_health(context.agent, failure)
        candidate = replace(candidate, status=status_after(failure), failure=failure)
        return self._save(self._with_ending(candidate, answer, is_only_a_reply=True))

    def _finish(self, candidate: Candidate) -> Candidate:
        if candidate.question:
            self.askers.append(candidate)
        has_reviewed = self.is_review and candidate.status == "completed"
        self.progress.finish(candidate.label, "replied" if has_reviewed else candidate.outcome)
        return candidate

    @staticmethod
    def _needs_a_verdict(candidate: Candidate) -> bool:
        """False for work that is unfinished, and for an answer that comes with no files."""
        is_only_an_answer = candidate.is_answer and not candidate.files
        return candidate.status == "completed" and not candidate.question and not is_only_an_answer

    def _back_to(self, asker: Candidate, context: AgentContext) -> Prompt:
        """Pick up the conversation of an agent whose question has been answered, and tell it to go on."""
        conversation = self.replay.conversation_of(asker)
        if conversation and context.agent.driver.can_resume and self.is_remote == bool(conversation.worker):
            is_in_place = self.is_remote or conversation.workspace == context.workspace.number
            context.conversation = conversation if is_in_place else None
        return ["Go on with the task."]

    def _users_answers(self) -> Prompt:
        parts: list[str | Quoted] = []
        for answer in self._answers:
            parts += ["The user was asked:", Quoted(answer.question), "The user's answer:", answer.text]
        return parts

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
        self, candidate: Candidate, context: AgentContext, prompt: Prompt, step: str, *, is_discussion: bool = False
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

        has_no_edits = self._same_files(context.commit, candidate.commit)
        failure = None if candidate.failure or answer.question else answer.failure_without_edits
        if failure and has_no_edits:
            candidate = replace(candidate, status="failed", failure=failure)
        candidate = self._with_ending(candidate, answer, is_only_a_reply=has_no_edits and not is_discussion)
        self._record_health(context.agent, candidate.failure)
        if self.start != self.base:
            candidate = replace(candidate, is_idle=self._same_files(self.start, candidate.commit))
        context.commit = candidate.commit
        return self._save(self._with_risks(candidate))

    def _with_ending(self, candidate: Candidate, answer: Answer, *, is_only_a_reply: bool) -> Candidate:
        """Note whether the agent was cut off, asked a question or gave an answer."""
        if candidate.failure:
            return replace(candidate, cut_off_by=candidate.failure if candidate.failure.cuts_off else None)
        reply = mask(answer.text, self.secrets) if is_only_a_reply else ""
        question = answer.question or question_in(reply, is_answer_wanted=self._is_answer_wanted)
        is_answer = self._is_answer_wanted and bool(reply.strip()) and not question and not candidate.repairs
        return replace(candidate, question=question, is_answer=is_answer)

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
        # Work that breaks nothing is not held up by a question about failures that were there before.
        is_optional = candidate.verdict != "failed"
        return await self._call_and_capture(again, context, prompt, f"{step}/repair", is_discussion=is_optional)

    def _has_given_up(self, candidate: Candidate, repaired: Candidate) -> bool:
        """True if a repair changed no file, because its call failed or the agent declined the old failures."""
        has_reason = repaired.failure is not None or candidate.verdict != "failed"
        return has_reason and self._same_files(candidate.commit, repaired.commit)

    def _keep_verdict(self, candidate: Candidate, repaired: Candidate) -> Candidate:
        """Count a repair that left the gate nothing new to look at."""
        if repaired.failure:
            self.notify(f"{candidate.label} could not repair its work: {repaired.failure.message}")
        cut_off_by = repaired.cut_off_by if candidate.verdict == "failed" else None
        kept = replace(candidate, commit=repaired.commit, repairs=repaired.repairs)
        return self._save(replace(kept, cut_off_by=cut_off_by, question=repaired.question))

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
            earlier_reply = self.replay.reply(step, agent.name)
            if earlier_reply is not None:
                return Answer(earlier_reply, None, None)
            prompt = [*self._briefing.background(agent.name), *prompt, *self._briefing.issue]
        if not self._budget.reserve():
            return None

        label = f"{step} {agent.name}"
        with self.agent_context(agent) as context:
            call = await self.executor.prepare_call(context, needs_setup=True, patches=patches)
            answer = await self._caller.ask(call, context, prompt, Purpose(step, label, read_only=not is_judge))
        answer = answer._replace(failure=self._failure_of_a_reader(answer))
        self._record_health(agent, answer.failure)
        self.progress.finish(label, answer.failure.message if answer.failure else "answered")
        return answer

    @staticmethod
    def _failure_of_a_reader(answer: Answer) -> Failure | None:
        """Return how a call that was not meant to edit has failed. Its reply may be the notice of a limit."""
        notice = answer.failure_without_edits
        return answer.failure or (notice if notice and notice.kind == "quota" else None)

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
