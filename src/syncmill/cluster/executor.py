"""The executor that sends a run's calls and gates to workers.

An agent's workspace on this machine stays empty: the files travel as commits.
"""

import asyncio
import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace as with_fields

from syncmill.agents.driver import Prompt, Quoted, Reply
from syncmill.agents.mailbox import Mailbox
from syncmill.cluster.batches import batch_of
from syncmill.cluster.cancel import cancel_batch
from syncmill.cluster.commits import JobCommit
from syncmill.cluster.dispatch import Dispatcher, NoResult, Submission
from syncmill.cluster.exchange import NoRemote
from syncmill.cluster.messages import (
    Attached,
    Beat,
    CallJob,
    CallResult,
    PromptPart,
    TrialJob,
    Unreadable,
    queue_for,
    worker_queue,
)
from syncmill.cluster.results import ReturnedCall, plausible, take_call, take_trial, with_edits
from syncmill.cluster.server import NoServer, connect
from syncmill.cluster.tracker import NoWorker
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.attachments import for_worker
from syncmill.engine.executor import AgentCall, CutOff, Question
from syncmill.gate.gate import GateRequest
from syncmill.gate.results import GateResult
from syncmill.model import Call, Candidate, Failure, FailureKind, Run, Usage, total_usage
from syncmill.snapshots.store import Store
from syncmill.system import debug
from syncmill.system.alongside import alongside
from syncmill.system.problem import Problem
from syncmill.system.text import path_name
from syncmill.workspaces.provider import WorkspaceProvider

_WAITING = "waiting for a worker"
_RETRY_SECONDS = 2


class RemoteExecutor:
    """Turns each call and each gate of one run into a job, and waits for its result."""

    is_remote = True
    _dispatcher: Dispatcher

    def __init__(self, workspaces: WorkspaceProvider, run: Run) -> None:
        self.workspaces = workspaces
        self.commands = run.gate
        self._project = workspaces.project
        self._store = workspaces.store
        self._settings = workspaces.project.settings
        self._run = run
        self._batch = batch_of(workspaces.project, run.id)
        self._is_cut_off = False
        self._times_named: Counter[str] = Counter()

    @asynccontextmanager
    async def open(self, notify: Callable[[str], None]) -> AsyncIterator[None]:
        """Connect, and send the run's base. On leaving, clear the jobs away, unless the cluster is out of reach."""
        rejoins = self._batch.path.exists()
        attributes = self._store.git.attempt("cat-file", "blob", f"{self._run.base}:.gitattributes").stdout
        if b"filter=lfs" in attributes:
            notify("workers get only the pointers of Git LFS files")
        try:
            client = await connect(self._settings.cluster)
        except NoServer as problem:
            if rejoins:
                raise self._cut_off(problem) from None
            raise
        self._dispatcher = Dispatcher(self._project, self._store, client, self._batch, notify)
        try:
            await self._dispatcher.open(self._run.base)
            yield
        except NoRemote as problem:
            if rejoins:
                raise self._cut_off(problem) from None
            raise
        finally:
            if not self._is_cut_off:
                await cancel_batch(self._project, self._store, self._batch, self._dispatcher)

    async def prepare_call(
        self, context: AgentContext, *, needs_setup: bool, patches: Mapping[str, bytes] | None = None
    ) -> AgentCall:
        def submission_for(question: Question) -> Submission:
            return self._call_submission(context, question, needs_setup, patches or {})

        return _RemoteCall(self, self._store, context.agent.name, submission_for)

    def _call_submission(
        self, context: AgentContext, question: Question, needs_setup: bool, patches: Mapping[str, bytes]
    ) -> Submission:
        assert question.job
        agent = context.agent
        job = CallJob(
            agent=agent.name,
            prompt=[_prompt_part(part) for part in question.prompt],
            read_only=question.read_only,
            needs_setup=needs_setup,
            in_workflow=self._run.kind.is_workflow,
            patches=dict(patches),
            resume=context.conversation,
            fork=context.fork,
            model=agent.settings.model,
            effort=agent.settings.effort,
            max_turns=agent.settings.max_turns,
            timeout_seconds=agent.settings.timeout_seconds,
            output_max_bytes=agent.settings.output_max_bytes,
            attachments=[Attached(*file) for file in for_worker(self.workspaces.logs, context)],
            choice=agent.choice,
        )
        if context.conversation and context.conversation.worker:
            queue = worker_queue(context.conversation.worker)
            return Submission(question.job, queue, context.commit, job, max_attempts=1)
        return Submission(question.job, self._queue(agent.name), context.commit, job)

    async def check(self, request: GateRequest) -> GateResult:
        """Have a worker run the gate. Each takes its own turns, and keeps the passes that hold in its environment."""
        gate = self._settings.gate
        setup = self._settings.workspace.setup
        job = TrialJob(
            commands=tuple(request.commands or self.commands),
            timeout_seconds=min(request.timeout or gate.timeout_seconds, gate.timeout_seconds),
            only=tuple(map(path_name, request.only)),
            report=gate.report,
            afresh=request.afresh,
        )
        name = self._name_by_content("gate", self._store.tree(request.commit), job, setup)
        submission = Submission(name, self._queue(None), request.commit, job)
        try:
            packed = await self.send(submission, lambda beat: request.show(_activity(beat)))
        except NoWorker:
            raise self._cut_off(Problem("no worker is left to run the gate", "Start `syncmill worker`.")) from None
        except NoResult as why:
            # The batch is closed, so that the resumed run sends this job anew. Its candidates are kept.
            hint = f"See what the workers have printed. Then `{self._run.resume_command}` goes on."
            raise CutOff(f"the gate could not be run: {why}", hint) from None
        return take_trial(packed, job.commands, setup, self.workspaces.logs, request.label)

    def job_name(self, call: Call, context: AgentContext, prompt: Prompt) -> str:
        if not call.candidate:
            tree = self._store.tree(context.commit)
            return self._name_by_content("consult", call.step, call.agent, tree, list(prompt))
        suffix = "-resumed" if context.conversation else ""
        return f"{self._batch.name}/call-{call.number}{suffix}"

    def can_rejoin(self, call: Call) -> bool:
        return self._batch.holds(call.job)

    async def send(self, submission: Submission, show: Callable[[Beat | None], None]) -> JobCommit:
        """Start or rejoin a job, and wait for its result. Raises CutOff if the cluster goes out of reach."""
        try:
            return await self._dispatcher.send(submission, show)
        except (NoServer, NoRemote) as problem:
            raise self._cut_off(problem) from None

    async def forward(self, job: str, mailbox: Mailbox) -> None:
        """Send each message in a mailbox to a job's worker, until this is cancelled."""
        while True:
            letter, *_ = await mailbox.arrived()
            with debug.ignoring("sending a message to a worker", NoServer, NoRemote):
                await self._dispatcher.tell(job, letter)
                mailbox.remove([letter])
                continue
            await asyncio.sleep(_RETRY_SECONDS)

    async def recall(self, job: str) -> JobCommit | None:
        """End a job and take what its worker has so far. A run that is cut off leaves its jobs to go on."""
        if self._is_cut_off:
            return None
        return await self._dispatcher.recall(job)

    def _cut_off(self, problem: Problem) -> CutOff:
        """Note that the cluster is out of reach, so that from here on no job is ended or cleared away."""
        self._is_cut_off = True
        return CutOff(problem.cause, f"{problem.hint} Then `{self._run.resume_command}` rejoins the work.")

    def _name_by_content(self, kind: str, *content: object) -> str:
        """Name a job by what it asks, so that a resumed run that asks the same again comes to the same name."""
        digest = hashlib.sha256(ascii(content).encode()).hexdigest()[:12]
        name = f"{self._batch.name}/{kind}-{digest}"
        self._times_named[name] += 1
        return f"{name}-{self._times_named[name]}"

    def _queue(self, agent: str | None) -> str:
        cuts_network = agent is None and not self._settings.gate.network
        return queue_for(agent, sandboxed=self._settings.sandbox.is_required or cuts_network)


class _RemoteCall:
    """A call whose agent runs on a worker."""

    def __init__(
        self, executor: RemoteExecutor, store: Store, agent: str, submission_for: Callable[[Question], Submission]
    ) -> None:
        self._executor = executor
        self._store = store
        self._agent = agent
        self._submission_for = submission_for
        self._returned: ReturnedCall | None = None
        self._has_begun = asyncio.Event()
        self._unfinished_usage: dict[int, Usage] = {}
        """What each start of the job that gave no result has used, as far as its heartbeats told."""
        self._unfinished_model: str | None = None

    @property
    def worker(self) -> str | None:
        return self._returned.result.worker if self._returned else None

    @property
    def workspace(self) -> int:
        return self._returned.result.workspace if self._returned else 0

    @property
    def folder(self) -> str:
        return ""

    async def ask(self, question: Question, watch: Callable[[Reply], None]) -> Reply:
        submission = self._submission_for(question)
        self._returned = None
        self._unfinished_usage = {}
        self._has_begun.clear()
        # A job that only one worker could do has lost its conversation along with that worker.
        lost: FailureKind = "session" if submission.max_attempts else "error"
        try:
            async with alongside(self._forward(submission.name, question.mailbox)):
                packed = await self._executor.send(submission, lambda beat: self._hear(beat, watch))
            result = self._take(packed, question, watch)
        except NoResult as why:
            return self._failed(lost, str(why))
        except NoWorker:
            await self._executor.recall(submission.name)
            return self._failed(lost, f"no worker offers {self._agent} any more")
        except Unreadable as problem:
            return self._failed("error", f"{problem.cause}. {problem.hint}")
        except asyncio.CancelledError:
            if so_far := await self._executor.recall(submission.name):
                with suppress(Unreadable):
                    self._take(so_far, question, watch)
            raise
        reply = result.reply
        if result.was_stopped:
            reply = with_fields(reply, failure=Failure("error", "its job was cancelled in Temporal"))
        return self._with_unfinished_usage(reply)

    def capture(self, candidate: Candidate, base: str) -> Candidate:
        return with_edits(self._store, candidate, self._returned, base)

    async def _forward(self, job: str, mailbox: Mailbox) -> None:
        await self._has_begun.wait()
        await self._executor.forward(job, mailbox)

    def _hear(self, beat: Beat | None, watch: Callable[[Reply], None]) -> None:
        if beat:
            self._has_begun.set()
        if beat and (usage := plausible(beat.usage)):
            self._unfinished_usage[beat.attempt] = usage
            self._unfinished_model = beat.model
        watch(self._with_unfinished_usage(Reply(activity=_activity(beat), heard=list(beat.heard) if beat else [])))

    def _take(self, packed: JobCommit, question: Question, watch: Callable[[Reply], None]) -> CallResult:
        self._returned = take_call(packed, question.log)
        result = self._returned.result
        if result.reply.usage:
            self._unfinished_usage.pop(result.attempt, None)
        watch(self._with_unfinished_usage(result.reply))
        return result

    def _failed(self, kind: FailureKind, why: str) -> Reply:
        return self._with_unfinished_usage(Reply(failure=Failure(kind, why)))

    def _with_unfinished_usage(self, reply: Reply) -> Reply:
        if not self._unfinished_usage:
            return reply
        usages = list(self._unfinished_usage.values())
        if reply.usage:
            usages.append(reply.usage)
        return with_fields(reply, usage=total_usage(usages), model=reply.model or self._unfinished_model)


def _activity(beat: Beat | None) -> str:
    return beat.activity if beat else _WAITING


def _prompt_part(part: str | Quoted) -> PromptPart:
    text = part.text if isinstance(part, Quoted) else part
    return PromptPart(text.encode(errors="replace").decode(), isinstance(part, Quoted))
