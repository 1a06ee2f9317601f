"""The cluster as a run's site. A lane's workspace here stays empty: its number only tells the lanes apart."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace as with_fields

from syncmill.agents.driver import Prompt, Quoted, Reply
from syncmill.cluster.batches import batch_of
from syncmill.cluster.cancel import cancel_batch
from syncmill.cluster.commits import JobCommit
from syncmill.cluster.dispatch import Dispatcher, NoResult, Submission
from syncmill.cluster.exchange import NoRemote
from syncmill.cluster.messages import Beat, CallJob, CallResult, Part, TrialJob, Unreadable, queue_for, worker_queue
from syncmill.cluster.results import Returned, plausible, take_call, take_trial, with_edits
from syncmill.cluster.server import NoServer, connect
from syncmill.cluster.tracker import NoWorker
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.executor import CutOff, LocalExecutor, Turn
from syncmill.gate.gate import Gate, GateRequest
from syncmill.gate.results import GateResult
from syncmill.model import Call, Candidate, Failure, Run, Usage, total_usage
from syncmill.system.problem import Problem
from syncmill.system.text import path_name
from syncmill.workspaces.provider import WorkspaceProvider

_WAITING = "waiting for a worker"


class RemoteExecutor(LocalExecutor):
    is_remote = True
    _dispatcher: Dispatcher

    def __init__(self, workspaces: WorkspaceProvider, run: Run) -> None:
        super().__init__(workspaces)
        self._run, self._batch = run, batch_of(workspaces.project, run.id)
        self._is_cut_off = False
        self._named: Counter[str] = Counter()
        self._wanted: dict[int, tuple[bool, Mapping[str, bytes]]] = {}
        self._returned: dict[int, Returned] = {}

    @asynccontextmanager
    async def open(self, notify: Callable[[str], None]) -> AsyncIterator[None]:
        project, store, rejoins = self.workspaces.project, self.workspaces.store, self._batch.path.exists()
        if b"filter=lfs" in store.git.attempt("cat-file", "blob", f"{self._run.base}:.gitattributes").stdout:
            notify("workers get only the pointers of Git LFS files")
        try:
            self._dispatcher = Dispatcher(project, store, await connect(project.settings.cluster), self._batch, notify)
        except NoServer as problem:
            raise self._cut_off(problem) if rejoins else problem from None
        try:
            await self._dispatcher.open(self._run.base)
            yield
        except NoRemote as problem:
            raise self._cut_off(problem) if rejoins else problem from None
        finally:
            if not self._is_cut_off:
                await cancel_batch(project, store, self._batch, self._dispatcher)

    def _cut_off(self, problem: Problem) -> CutOff:
        """From here on, no job is ended or cleared away."""
        self._is_cut_off = True
        return CutOff(problem.cause, f"{problem.hint} Then `{self._run.resume_command}` rejoins the work.")

    async def _send(self, submission: Submission, show: Callable[[Beat | None], None]) -> JobCommit:
        try:
            return await self._dispatcher.send(submission, show)
        except (NoServer, NoRemote) as problem:
            raise self._cut_off(problem) from None

    def _job_name(self, kind: str, *content: object) -> str:
        """A resumed run that asks the same again comes to the same name."""
        name = f"{self._batch.name}/{kind}-{hashlib.sha256(ascii(content).encode()).hexdigest()[:12]}"
        self._named[name] += 1
        return f"{name}-{self._named[name]}"

    def job_for(self, call: Call, context: AgentContext, prompt: Prompt) -> str:
        if call.candidate:
            return f"{self._batch.name}/call-{call.number}{'-resumed' if context.conversation else ''}"
        return self._job_name(
            "consult", call.step, call.agent, self.workspaces.store.tree(context.commit), list(prompt)
        )

    def can_rejoin(self, call: Call) -> bool:
        return self._batch.holds(call.job)

    async def prepare(
        self, context: AgentContext, *, needs_setup: bool, patches: Mapping[str, bytes] | None = None
    ) -> None:
        self._wanted[context.workspace.number] = (needs_setup, patches or {})

    async def ask(self, context: AgentContext, turn: Turn, watch: Callable[[Reply], None]) -> Reply:
        submission, number = self._submission(context, turn), context.workspace.number
        self._returned.pop(number, None)

        spent: dict[int, Usage] = {}  # by each attempt, as far as its heartbeats told

        def with_lost_attempts(reply: Reply) -> Reply:
            usages = [*spent.values(), *filter(None, [reply.usage])]
            return with_fields(reply, usage=total_usage(usages)) if spent else reply

        def show(beat: Beat | None) -> None:
            if beat and (usage := plausible(beat.usage)):
                spent[beat.attempt] = usage
            watch(with_lost_attempts(Reply(activity=beat.activity if beat else _WAITING)))

        def failed(why: str) -> Reply:
            return with_lost_attempts(Reply(failure=Failure("session" if submission.max_attempts else "error", why)))

        def take(packed: JobCommit) -> CallResult:
            returned = self._returned[number] = take_call(packed, turn.log)
            if returned.result.reply.usage:
                spent.pop(returned.result.attempt, None)
            watch(with_lost_attempts(returned.result.reply))
            return returned.result

        try:
            result = take(await self._send(submission, show))
        except NoResult as why:
            return failed(str(why))
        except NoWorker:
            await self._dispatcher.recall(submission.name)
            return failed(f"no worker offers {context.agent.name} any more")
        except Unreadable as problem:
            return with_lost_attempts(Reply(failure=Failure("error", f"{problem.cause}. {problem.hint}")))
        except asyncio.CancelledError:
            if not self._is_cut_off and (packed := await self._dispatcher.recall(submission.name)):
                with suppress(Unreadable):
                    take(packed)
            raise
        stopped = Failure("error", "its job was cancelled in Temporal") if result.was_stopped else None
        return with_lost_attempts(with_fields(result.reply, failure=stopped or result.reply.failure))

    def _submission(self, context: AgentContext, turn: Turn) -> Submission:
        assert turn.job
        settings, (needs_setup, patches) = context.agent.settings, self._wanted[context.workspace.number]
        job = CallJob(
            context.agent.name,
            [*map(_part, turn.prompt)],
            turn.read_only,
            needs_setup,
            self._run.kind.is_workflow,
            dict(patches),
            context.conversation,
            context.fork,
            settings.model,
            settings.effort,
            settings.max_turns,
            settings.timeout_seconds,
            settings.output_max_bytes,
        )
        if context.conversation and context.conversation.worker:
            return Submission(turn.job, worker_queue(context.conversation.worker), context.commit, job, max_attempts=1)
        return Submission(turn.job, self._queue(context.agent.name), context.commit, job)

    def _queue(self, agent: str | None) -> str:
        return queue_for(agent, sandboxed=self.workspaces.project.settings.sandbox.is_required)

    def place(self, context: AgentContext) -> tuple[str | None, int]:
        returned = self._returned.get(context.workspace.number)
        return (returned.result.worker, returned.result.workspace) if returned else (None, 0)

    def save_edits(self, context: AgentContext, candidate: Candidate, base: str) -> Candidate:
        return with_edits(self.workspaces.store, candidate, self._returned.get(context.workspace.number), base)

    def gate(self, commands: Sequence[str]) -> Gate:
        return _RemoteGate(self, commands)

    async def try_out(self, request: GateRequest, job: TrialJob) -> GateResult:
        workspaces = self.workspaces
        setup = workspaces.project.settings.workspace.setup
        name = self._job_name("gate", workspaces.store.tree(request.commit), job, setup)
        try:
            result = await self._send(
                Submission(name, self._queue(None), request.commit, job),
                lambda beat: request.show(beat.activity if beat else _WAITING),
            )
        except NoWorker:
            raise self._cut_off(Problem("no worker is left to run the gate", "Start `syncmill worker`.")) from None
        except NoResult as why:
            # The batch is closed, so that the resumed run sends this job anew. Its candidates are kept.
            hint = f"See what the workers have printed. Then `{self._run.resume_command}` goes on."
            raise CutOff(f"the gate could not be run: {why}", hint) from None
        return take_trial(result, job.commands, setup, workspaces.logs, request.label)


class _RemoteGate(Gate):
    """Each worker takes its own turns, and keeps the verdicts that hold in its own environment."""

    def __init__(self, executor: RemoteExecutor, commands: Sequence[str]) -> None:
        super().__init__(executor.workspaces, commands)
        self._executor = executor

    async def check(self, request: GateRequest) -> GateResult:
        commands = tuple(request.commands or self.commands)
        only = tuple(map(path_name, request.only))
        job = TrialJob(commands, self._timeout(request), only, self._settings.report, request.afresh)
        return await self._executor.try_out(request, job)


def _part(part: str | Quoted) -> Part:
    text = part.text if isinstance(part, Quoted) else part
    return Part(text.encode(errors="replace").decode(), isinstance(part, Quoted))
