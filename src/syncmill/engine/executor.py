"""Executors: where a run's calls and gates are carried out, on this machine or on a cluster's workers."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from syncmill.agents.driver import CallRequest, Prompt, Quoted, Reply
from syncmill.agents.mailbox import Mailbox
from syncmill.agents.steered_call import SteeredCall
from syncmill.config.schema import Settings
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.attachments import with_attachments
from syncmill.engine.judge import write_patches
from syncmill.gate.gate import Gate, GateRequest, GateRunner
from syncmill.gate.results import GateResult
from syncmill.model import Call, Candidate, Run
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.workspaces.capture.edits import save_edits
from syncmill.workspaces.environment.mentions import with_workspace_paths
from syncmill.workspaces.location import conversation_directory
from syncmill.workspaces.provider import SetupFailed, WorkspaceProvider
from syncmill.workspaces.workspace import Workspace


class CutOff(Problem):
    """The cluster is out of reach. Its work goes on, and a resumed run rejoins it."""


class Question(NamedTuple):
    """What an agent is asked in one launch."""

    prompt: Prompt
    read_only: bool
    log: Path
    mailbox: Mailbox
    """What the user says while it works."""
    job: str | None = None
    """Its name in the cluster."""


class AgentCall(Protocol):
    """One call to an agent, from its prepared files to the edits that it leaves."""

    @property
    def worker(self) -> str | None:
        """The machine that answered, if it is not this one."""

    @property
    def workspace(self) -> int:
        """The number of the workspace that the agent used on its machine."""

    @property
    def folder(self) -> str:
        """The workspace's path within its place, as a `Conversation` records it."""

    async def ask(self, question: Question, watch: Callable[[Reply], None]) -> Reply:
        """Launch the agent and wait for its reply. `watch` sees the reply grow."""

    def capture(self, candidate: Candidate, base: str) -> Candidate:
        """Return the candidate with the files that the agent left, even if `ask` was cancelled."""


class Executor(GateRunner, Protocol):
    """Carries out a run's calls to agents with `call`, and its gate with `check`."""

    is_remote: bool
    workspaces: WorkspaceProvider

    def open(self, notify: Callable[[str], None]) -> AbstractAsyncContextManager[None]:
        """Hold what the executor needs for as long as a run uses it."""

    async def prepare_call(
        self, context: AgentContext, *, needs_setup: bool, patches: Mapping[str, bytes] | None = None
    ) -> AgentCall:
        """Begin a call on the context's files, with a judge's patches beside them.

        The agent starts only when it is asked, so that the call can be recorded first. A set-up that fails is an
        error only if the call `needs_setup`.
        """

    def job_name(self, call: Call, context: AgentContext, prompt: Prompt) -> str | None:
        """Return the name under which a call outlives this process, if it can."""

    def can_rejoin(self, call: Call) -> bool:
        """True if a call that an earlier process made may still be under way, or waiting with its result."""


class Cluster(Protocol):
    """Other machines that can carry out a run."""

    def available_agents(self, settings: Settings, wanted: Sequence[str]) -> tuple[Settings, frozenset[str]]:
        """Return the settings with each agent as its workers define it, and the agents on offer.

        If none is wanted, any will do.
        """

    def executor(self, workspaces: WorkspaceProvider, run: Run) -> Executor:
        """Return the executor that sends this run's work to the workers."""


class LocalExecutor:
    """The executor for this machine."""

    is_remote = False

    def __init__(self, workspaces: WorkspaceProvider, commands: Sequence[str]) -> None:
        self.workspaces = workspaces
        self.commands = commands
        self._gate = Gate(workspaces, commands)

    @asynccontextmanager
    async def open(self, notify: Callable[[str], None]) -> AsyncIterator[None]:
        self.workspaces.notify = notify
        yield

    async def prepare_call(
        self, context: AgentContext, *, needs_setup: bool, patches: Mapping[str, bytes] | None = None
    ) -> AgentCall:
        if context.conversation:
            context.workspace.move_to(conversation_directory(self.workspaces.project, context.conversation))
        try:
            await self.workspaces.prepare(context.workspace, context.commit, committed=context.committed)
        except SetupFailed:
            if needs_setup:
                raise
        if patches:
            write_patches(context.workspace.directory, patches)
        return _LocalCall(self.workspaces, context)

    async def check(self, request: GateRequest) -> GateResult:
        return await self._gate.check(request)

    def job_name(self, call: Call, context: AgentContext, prompt: Prompt) -> str | None:
        return None

    def can_rejoin(self, call: Call) -> bool:
        return False


class _LocalCall:
    """A call whose agent is a child of this process."""

    worker: str | None = None

    def __init__(self, workspaces: WorkspaceProvider, context: AgentContext) -> None:
        self.workspace = context.workspace.number
        self.folder = str(context.workspace.directory.relative_to(context.workspace.place))
        self._workspaces = workspaces
        self._context = context

    async def ask(self, question: Question, watch: Callable[[Reply], None]) -> Reply:
        context = self._context
        workspace = context.workspace
        with files.scratch_directory() as scratch:
            request = CallRequest(
                _leading_to(workspace, question.prompt, self._workspaces),
                workspace.directory,
                self._workspaces.environment(workspace),
                context.agent.settings,
                scratch,
                read_only=question.read_only,
                resume=context.conversation,
                fork=context.fork and context.conversation is not None,
                locks=self._workspaces.locks(workspace),
                stash=workspace.stash,
                sandbox=self._workspaces.sandbox_for(workspace, context.agent),
            )
            request = with_attachments(request, self._workspaces.logs, context)
            return await SteeredCall(context.agent, request, question.mailbox, question.log, watch).make()

    def capture(self, candidate: Candidate, base: str) -> Candidate:
        workspace = self._context.workspace
        candidate = save_edits(self._workspaces.store, workspace, candidate, base)
        return self._workspaces.keep_installs(workspace, candidate)


def _leading_to(workspace: Workspace, prompt: Prompt, workspaces: WorkspaceProvider) -> Prompt:
    """Have the checkout's paths in a prompt lead to a workspace. Quoted text, such as a diff, stays as it is."""
    checkouts = workspaces.project.checkouts
    return [part if isinstance(part, Quoted) else with_workspace_paths(part, checkouts, workspace) for part in prompt]
