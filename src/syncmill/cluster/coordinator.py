"""The cluster as a run sees it: who is there, and which agents they offer."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from msgspec.structs import replace
from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError

from syncmill.cluster.exchange import Exchange
from syncmill.cluster.executor import RemoteExecutor
from syncmill.cluster.flows import HelloFlow
from syncmill.cluster.messages import Kind, Offer, queue_for
from syncmill.cluster.server import answered, connect, listed
from syncmill.config.schema import AgentSettings, Settings
from syncmill.model import Run
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly, together
from syncmill.system.text import name_some
from syncmill.workspaces.included.inclusions import included_but_not_ignored
from syncmill.workspaces.provider import WorkspaceProvider

_HELLO = timedelta(seconds=6)


class Coordinator:
    """Finds the workers for a project's runs, and gives each run its executor."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._exchange = Exchange(project.settings.cluster, Store(project).directory)
        self.slots = 0
        """How many calls the workers that were last found can make at once."""

    def available_agents(self, settings: Settings, wanted: Sequence[str]) -> tuple[Settings, frozenset[str]]:
        """Ask the workers which agents they offer. Return the settings as they define those, and the names."""
        exposed = included_but_not_ignored(self._project)
        if exposed:
            raise Problem(
                f"git does not ignore what `include` names, so it would go to the workers: {name_some(exposed)}",
                "List it in .gitignore to keep it on this machine, or `git add` it to send it.",
            )
        offers = run_interruptibly(self._offers(settings, wanted))
        self.slots = _total_slots(offers)
        for name in wanted:
            if name not in settings.agent_tables():
                settings = _with_kind(settings, name, "command")
        for name, agent_offers in offers.items():
            settings = _with_kind(settings, name, agent_offers[0].agents[name])
        return settings, frozenset(offers)

    def executor(self, workspaces: WorkspaceProvider, run: Run) -> RemoteExecutor:
        return RemoteExecutor(workspaces, run)

    async def _offers(self, settings: Settings, wanted: Sequence[str]) -> dict[str, list[Offer]]:
        """Find the workers of each wanted agent. If one has none, or none is wanted, find those of every agent."""
        client = await connect(settings.cluster)
        sandboxed = settings.sandbox.is_required
        await self._exchange.require_push_access()
        offers = await _living_offers(client, wanted, sandboxed)
        if wanted and offers.keys() >= set(wanted):
            return offers
        # Every worker polls the gate's queue, though a server with many may not list them all.
        known = set(settings.agent_tables())
        for offer in await listed(client, queue_for(None)):
            known.update(offer.agents)
        return offers | await _living_offers(client, known - set(wanted), sandboxed)


def _total_slots(offers: dict[str, list[Offer]]) -> int:
    """Add up the workers' slots, counting a worker once however many agents it offers."""
    slots = {}
    for agent_offers in offers.values():
        for offer in agent_offers:
            slots[offer.worker] = offer.slots
    return sum(slots.values())


async def _living_offers(client: Client, agents: Iterable[str], sandboxed: bool) -> dict[str, list[Offer]]:
    """Return the offers of each of these agents for which some worker still answers."""

    async def offers_of(agent: str) -> list[Offer]:
        queue = queue_for(agent, sandboxed=sandboxed)
        offers = [offer for offer in await listed(client, queue) if agent in offer.agents]
        return offers if offers and await _answers(client, queue) else []

    names = sorted(set(agents))
    found = await together(map(offers_of, names))
    return {name: offers for name, offers in zip(names, found, strict=True) if offers}


async def _answers(client: Client, queue: str) -> bool:
    """True if a worker on this queue is alive."""
    start = client.start_workflow(
        HelloFlow.run,
        id=f"hello-{os.urandom(8).hex()}",
        task_queue=queue,
        execution_timeout=_HELLO,
        task_timeout=_HELLO / 3,
    )
    hello = await answered(client, start)
    try:
        await asyncio.wait_for(hello.result(), _HELLO.total_seconds())
    except (WorkflowFailureError, RPCError, TimeoutError):
        return False
    return True


def _with_kind(settings: Settings, name: str, kind: Kind) -> Settings:
    """Define an agent as a worker does.

    The engine asks an agent's driver what it can do, such as resume. The program is the worker's affair.
    """
    ways: dict[str, Any] = {"driver": None, "command": (), "acp": ()}
    if kind in ("command", "acp"):
        ways[kind] = (name,)
    else:
        ways["driver"] = kind
    table = replace(settings.agent_tables().get(name, AgentSettings()), **ways)
    return replace(settings, agents=settings.agents | {name: table})
