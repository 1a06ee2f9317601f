"""One job on a worker, carried out by the same site and gate as on a single machine."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace as with_fields
from pathlib import Path

import msgspec
from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Quoted, Reply
from syncmill.cluster.messages import CallJob, CallResult, TrialJob, TrialResult, Word
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.executor import LocalExecutor, Turn
from syncmill.gate.gate import Gate, GateRequest
from syncmill.gate.results import CommandResult
from syncmill.gate.runners.recording import with_unique_names
from syncmill.model import Candidate, Failure, Usage
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.tasks import in_thread
from syncmill.system.text import one_line
from syncmill.workflows.environment import with_allowed_environment
from syncmill.workspaces.provider import SetupFailed, WorkspaceProvider

Show = Callable[[str, Usage | None], None]


class Execution:
    def __init__(
        self, worker: str, workspaces: WorkspaceProvider, name: str, commit: str, secrets: set[str], show: Show
    ) -> None:
        self._worker, self._workspaces, self._name, self._commit, self._show = worker, workspaces, name, commit, show
        self._executor, self._log = LocalExecutor(workspaces), workspaces.logs / "call.stdout"
        self._latest, self._activities = Reply(), list[str]()
        self._secrets = secrets | workspaces.dependencies.secrets

    def _masked(self, text: str) -> str:
        """Everything that leaves this machine, but the files."""
        return mask(text, self._secrets).encode(errors="replace").decode()

    def _read(self, log: Path) -> str:
        return self._masked(log.read_bytes().decode(errors="replace")) if log.exists() else ""

    async def trial(self, job: TrialJob, base_tree: str) -> TrialResult:
        workspaces = self._workspaces
        with workspaces.lease() as workspace:
            # As on one machine, a workspace is set up from the base: a candidate could plant files for later gates.
            if workspaces.dependencies.setup and base_tree != workspaces.store.tree(self._commit):
                with suppress(SetupFailed):
                    await workspaces.prepare(workspace, workspaces.store.commit(base_tree, "Snapshot"))
            request = GateRequest(self._commit, "trial", self._show_gate, workspace, only=job.only, afresh=job.afresh)
            result = await Gate(workspaces, job.commands).check(request)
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
        return CommandResult(replace(check, failing=None), report)

    async def call(self, job: CallJob, offered: Agent, is_stop: Callable[[], bool]) -> tuple[CallResult, str]:
        """With the commit of what the agent left. A cancellation that `is_stop` still gives both."""
        agent = _agent_for(job, offered)
        with self._workspaces.lease(job.resume.workspace if job.resume else None) as workspace:
            if job.resume and job.resume.workspace != workspace.number:
                return self._refusal(Failure("session", "the workspace where the conversation began is in use"))
            context = AgentContext(agent, workspace, self._commit, job.resume, job.fork)
            self._show("preparing its workspace", None)
            try:
                await self._executor.prepare(context, needs_setup=job.needs_setup, patches=job.patches)
            except SetupFailed as failed:
                message = f"{failed.cause} on worker {self._worker}"
                return self._refusal(Failure("launch", message), self._read(self._workspaces.logs / failed.check.log))
            prompt = [Quoted(part.text) if part.is_quoted else part.text for part in job.prompt]
            self._show("", None)
            try:
                reply, was_stopped = (
                    await self._executor.ask(context, Turn(prompt, job.read_only, self._log), self._watch),
                    False,
                )
            except asyncio.CancelledError:
                if not is_stop():
                    raise
                reply, was_stopped = self._latest, True
            left = Candidate(self._name, 1, "", agent.name, self._commit, workspace.number, 0)
            if not (job.read_only or job.patches):
                left = await in_thread(self._executor.save_edits, context, left, self._commit)
        logs = await in_thread(lambda: [self._read(self._log), self._read(self._log.with_suffix(".stderr"))])
        result = CallResult(
            self._worker,
            self._masked_reply(with_fields(reply, failure=left.failure or reply.failure)),
            workspace.number,
            was_stopped,
            left.left_out,
            {"stdout": logs[0], "stderr": logs[1], "whole-activity": "".join(f"{each}\n" for each in self._activities)},
        )
        return result, left.commit

    def _watch(self, reply: Reply) -> None:
        self._latest, activity = reply, one_line(self._masked(reply.activity))
        if activity and [activity] != self._activities[-1:]:
            self._activities.append(activity)
        self._show(activity, reply.usage)

    def _refusal(self, failure: Failure, output: str = "") -> tuple[CallResult, str]:
        reply = self._masked_reply(Reply(failure=failure))
        return CallResult(self._worker, reply, logs={"stderr": output}), self._commit

    def _masked_reply(self, reply: Reply) -> Reply:
        return with_fields(
            reply,
            text=self._masked(reply.text),
            activity=self._masked(reply.activity),
            refused=[*map(self._masked, reply.refused)],
            failure=reply.failure and replace(reply.failure, message=self._masked(reply.failure.message)),
        )


def _agent_for(job: CallJob, offered: Agent) -> Agent:
    """The worker's own agent. A job chooses its model and its limits, and nothing of how it is started."""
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
    agent = Agent(job.agent, settings)
    return with_allowed_environment(agent) if job.in_workflow else agent
