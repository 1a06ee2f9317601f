"""A site: where the things that touch a workspace are carried out. This one is the machine itself."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from syncmill.agents.ask import ask
from syncmill.agents.driver import Prompt, Reply, Request
from syncmill.config.schema import Settings
from syncmill.engine.judge import lay_out
from syncmill.engine.lane import Lane
from syncmill.gate.gate import Gate
from syncmill.model import Call, Candidate, Run
from syncmill.snapshots.edits import save_edits
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.workspaces.workshop import SetupFailed, Workshop


class CutOff(Problem):
    """The cluster is out of reach. Its work goes on, and a resumed run rejoins it."""


class Turn(NamedTuple):
    """One launch of a lane's agent."""

    prompt: Prompt
    read_only: bool
    log: Path
    job: str | None = None


class Site:
    is_remote = False

    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop

    @asynccontextmanager
    async def open(self, notify: Callable[[str], None]) -> AsyncIterator[None]:
        """For as long as a run uses it."""
        yield

    def gate(self, commands: Sequence[str]) -> Gate:
        return Gate(self.workshop, commands)

    async def prepare(self, lane: Lane, *, needs_setup: bool, patches: Mapping[str, bytes] | None = None) -> None:
        """Give the lane its files, with a judge's patches beside them."""
        try:
            await self.workshop.prepare(lane.workspace, lane.commit, own_installs=lane.own_installs)
        except SetupFailed:
            if needs_setup:
                raise
        if patches:
            lay_out(lane.workspace.directory, patches)

    def job_for(self, call: Call, lane: Lane, prompt: Prompt) -> str | None:
        """The name under which a launch would outlive this process, if it can."""
        return None

    def can_rejoin(self, call: Call) -> bool:
        return False

    async def ask(self, lane: Lane, turn: Turn, watch: Callable[[Reply], None]) -> Reply:
        workspace = lane.workspace
        with files.scratch_directory() as scratch:
            request = Request(
                turn.prompt,
                workspace.directory,
                self.workshop.environment(workspace),
                lane.agent.settings,
                scratch,
                read_only=turn.read_only,
                resume=lane.conversation,
                fork=lane.fork and lane.conversation is not None,
                locks=self.workshop.locks(workspace),
                shelf=workspace.shelf,
                confinement=self.workshop.confiner.of(workspace, lane.agent.name),
            )
            return await ask(lane.agent, request, turn.log, watch)

    def place(self, lane: Lane) -> tuple[str | None, int]:
        """The worker, if any, and the workspace of the lane's latest launch."""
        return None, lane.workspace.number

    def save_edits(self, lane: Lane, candidate: Candidate, base: str) -> Candidate:
        return save_edits(self.workshop.store, lane.workspace, candidate, base)


class Cluster(Protocol):
    """Other machines, as an order knows them."""

    def roll_call(self, settings: Settings, wanted: Sequence[str]) -> tuple[Settings, frozenset[str]]:
        """The settings with each agent as its workers define it, and those on offer. None wanted means any."""

    def site(self, workshop: Workshop, run: Run) -> Site: ...
