"""One job on a worker, carried out by the same executor as on a single machine."""

import asyncio
from collections.abc import Callable
from dataclasses import replace as with_fields
from pathlib import Path

import msgspec
from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Quoted, Reply
from syncmill.agents.mailbox import Mailbox
from syncmill.cluster.messages import CallJob, CallResult, TrialJob, TrialResult, Word
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.attachments import AttachedFile, keep
from syncmill.engine.executor import AgentCall, LocalExecutor, Question
from syncmill.gate.gate import GateRequest
from syncmill.gate.results import CommandResult
from syncmill.gate.runners.recording import with_unique_names
from syncmill.model import Candidate, Failure
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.tasks import in_thread
from syncmill.system.text import one_line
from syncmill.workflows.environment import with_allowed_environment
from syncmill.workspaces.provider import SetupFailed, WorkspaceProvider

Show = Callable[[str, Reply | None], None]
"""Takes what a job is doing, and its agent's reply so far."""


class JobExecution:
    """Carries out one call or one gate, and masks what it gives back."""

    def __init__(
        self, worker: str, workspaces: WorkspaceProvider, name: str, commit: str, secrets: set[str], show: Show
    ) -> None:
        self._worker = worker
        self._workspaces = workspaces
        self._name = name
        self._commit = commit
        self._show = show
        self._secrets = secrets | workspaces.dependencies.secrets
        self._log = workspaces.logs / "call.stdout"
        self._latest = Reply()
        self._activities: list[str] = []
        self.mailbox = Mailbox()
        """What the user says to the job's agent while it works."""

    def _masked(self, text: str) -> str:
        """Hide secrets. Everything that leaves this machine goes through here, but the files."""
        return mask(text, self._secrets).encode(errors="replace").decode()

    def _read(self, log: Path) -> str:
        return self._masked(log.read_bytes().decode(errors="replace")) if log.exists() else ""

    async def trial(self, job: TrialJob, base_tree: str) -> TrialResult:
        """Run the gate on the job's files."""
        workspaces = self._workspaces
        with workspaces.lease() as workspace:
            is_base = base_tree == workspaces.store.tree(self._commit)
            request = GateRequest(
                self._commit, "trial", self._show_gate, workspace, only=job.only, afresh=job.afresh, is_base=is_base
            )
            result = await LocalExecutor(workspaces, job.commands).check(request)
        outputs = [await in_thread(self._read, workspaces.logs / check.log) for check in result.checks]
        commands = await in_thread(lambda: tuple(map(self._masked_command, result.commands)))
        return TrialResult(replace(result, commands=commands), outputs)

    def _show_gate(self, doing: str) -> None:
        self._show(one_line(self._masked(doing)), None)

    def _masked_command(self, command: CommandResult) -> CommandResult:
        check = replace(command.check, summary=self._masked(command.check.summary))
        if command.report is None:
            return CommandResult(check)
        tests = [
            replace(test, name=self._masked(test.name), message=self._masked(test.message))
            for test in command.report.tests
        ]
        # Two names that differ only in a secret must stay two tests.
        report = replace(command.report, tests=tuple(with_unique_names(tests)))
        return replace(command, check=replace(check, failing=None), report=report)

    async def call(self, job: CallJob, offered: Agent, is_stop: Callable[[], bool]) -> tuple[CallResult, str]:
        """Call the agent. Return its result, and the commit of the files that it left.

        A cancellation that `is_stop` still gives both.
        """
        agent = _agent_for(job, offered)
        attached = [AttachedFile(file.name, file.content, file.is_inherited) for file in job.attachments]
        keep(attached, self._workspaces.logs)
        executor = LocalExecutor(self._workspaces, commands=())
        with self._workspaces.lease(job.resume.workspace if job.resume else None) as workspace:
            if job.resume and job.resume.workspace != workspace.number:
                return self._refusal(Failure("session", "the workspace where the conversation began is in use"))
            context = AgentContext(agent, workspace, self._commit, job.resume, job.fork)
            self._show("preparing its workspace", None)
            try:
                call = await executor.prepare_call(context, needs_setup=job.needs_setup, patches=job.patches)
            except SetupFailed as failed:
                message = f"{failed.cause} on worker {self._worker}"
                return self._refusal(Failure("launch", message), self._read(self._workspaces.logs / failed.check.log))
            reply, was_stopped = await self._ask(call, job, is_stop)
            edits = Candidate(self._name, 1, "", agent.name, self._commit, workspace.number, 0)
            is_consultation = job.read_only or bool(job.patches)
            if not is_consultation:
                edits = await in_thread(call.capture, edits, self._commit)
        stdout = await in_thread(self._read, self._log)
        stderr = await in_thread(self._read, self._log.with_suffix(".stderr"))
        activities = "".join(f"{activity}\n" for activity in self._activities)
        result = CallResult(
            worker=self._worker,
            reply=self._masked_reply(with_fields(reply, failure=edits.failure or reply.failure)),
            workspace=workspace.number,
            was_stopped=was_stopped,
            left_out=edits.left_out,
            logs={"stdout": stdout, "stderr": stderr, "whole-activity": activities},
        )
        return result, edits.commit

    async def _ask(self, call: AgentCall, job: CallJob, is_stop: Callable[[], bool]) -> tuple[Reply, bool]:
        """Return the agent's reply, and whether it was stopped before it had finished."""
        prompt = [Quoted(part.text) if part.is_quoted else part.text for part in job.prompt]
        self._show("", None)
        try:
            reply = await call.ask(Question(prompt, job.read_only, self._log, self.mailbox), self._watch)
        except asyncio.CancelledError:
            if not is_stop():
                raise
            return self._latest, True
        return reply, False

    def _watch(self, reply: Reply) -> None:
        self._latest = reply
        activity = one_line(self._masked(reply.activity))
        previous = self._activities[-1] if self._activities else ""
        if activity and activity != previous:
            self._activities.append(activity)
        self._show(activity, reply)

    def _refusal(self, failure: Failure, output: str = "") -> tuple[CallResult, str]:
        """Give the result of a call whose agent was never started."""
        reply = self._masked_reply(Reply(failure=failure))
        return CallResult(self._worker, reply, logs={"stderr": output}), self._commit

    def _masked_reply(self, reply: Reply) -> Reply:
        return with_fields(
            reply,
            text=self._masked(reply.text),
            activity=self._masked(reply.activity),
            question=self._masked(reply.question),
            refused=[self._masked(tool) for tool in reply.refused],
            denials=[self._masked(call) for call in reply.denials],
            notices=[self._masked(notice) for notice in reply.notices],
            failure=reply.failure and replace(reply.failure, message=self._masked(reply.failure.message)),
        )


def _agent_for(job: CallJob, offered: Agent) -> Agent:
    """Return the worker's own agent with the job's model and limits. A job has no say in how it is started."""
    try:
        msgspec.convert(job.resume and job.resume.session, Word | None)
    except msgspec.ValidationError:
        raise Problem("the job names no usable conversation", "Start a new run.") from None
    own = offered.settings
    settings = replace(
        own,
        model=job.model or own.model,
        effort=job.effort or own.effort,
        max_turns=job.max_turns or own.max_turns,
        timeout_seconds=job.timeout_seconds,
        output_max_bytes=min(job.output_max_bytes, own.output_max_bytes),
    )
    agent = Agent(job.agent, settings, job.choice)
    return with_allowed_environment(agent) if job.in_workflow else agent
