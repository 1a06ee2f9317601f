"""A site: where the things that touch a workspace are carried out. This one is the machine itself."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from syncmill.agents.ask import ask
from syncmill.agents.driver import CallRequest, Prompt, Reply
from syncmill.config.schema import Settings
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.judge import lay_out
from syncmill.gate.gate import Gate
from syncmill.model import Call, Candidate, Run
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.workspaces.edits import save_edits
from syncmill.workspaces.provider import SetupFailed, WorkspaceProvider


class CutOff(Problem):
    """The cluster is out of reach. Its work goes on, and a resumed run rejoins it."""


class Turn(NamedTuple):
    """One launch of a lane's agent."""

    prompt: Prompt
    read_only: bool
    log: Path
    job: str | None = None


class LocalExecutor:
    is_remote = False

    def __init__(self, workspaces: WorkspaceProvider) -> None:
        self.workspaces = workspaces

    @asynccontextmanager
    async def open(self, notify: Callable[[str], None]) -> AsyncIterator[None]:
        """For as long as a run uses it."""
        yield

    def gate(self, commands: Sequence[str]) -> Gate:
        return Gate(self.workspaces, commands)

    async def prepare(
        self, context: AgentContext, *, needs_setup: bool, patches: Mapping[str, bytes] | None = None
    ) -> None:
        """Give the lane its files, with a judge's patches beside them."""
        try:
            await self.workspaces.prepare(context.workspace, context.commit, own_installs=context.own_installs)
        except SetupFailed:
            if needs_setup:
                raise
        if patches:
            lay_out(context.workspace.directory, patches)

    def job_for(self, call: Call, context: AgentContext, prompt: Prompt) -> str | None:
        """The name under which a launch would outlive this process, if it can."""
        return None

    def can_rejoin(self, call: Call) -> bool:
        return False

    async def ask(self, context: AgentContext, turn: Turn, watch: Callable[[Reply], None]) -> Reply:
        workspace = context.workspace
        with files.scratch_directory() as scratch:
            request = CallRequest(
                turn.prompt,
                workspace.directory,
                self.workspaces.environment(workspace),
                context.agent.settings,
                scratch,
                read_only=turn.read_only,
                resume=context.conversation,
                fork=context.fork and context.conversation is not None,
                locks=self.workspaces.locks(workspace),
                stash=workspace.stash,
                sandbox=self.workspaces.sandbox_for(workspace, context.agent.name),
            )
            return await ask(context.agent, request, turn.log, watch)

    def place(self, context: AgentContext) -> tuple[str | None, int]:
        """The worker, if any, and the workspace of the lane's latest launch."""
        return None, context.workspace.number

    def save_edits(self, context: AgentContext, candidate: Candidate, base: str) -> Candidate:
        return save_edits(self.workspaces.store, context.workspace, candidate, base)


class Cluster(Protocol):
    """Other machines, as an order knows them."""

    def available_agents(self, settings: Settings, wanted: Sequence[str]) -> tuple[Settings, frozenset[str]]:
        """The settings with each agent as its workers define it, and those on offer. None wanted means any."""

    def executor(self, workspaces: WorkspaceProvider, run: Run) -> LocalExecutor: ...
