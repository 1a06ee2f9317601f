"""The cluster as an order knows it: who is there, and which agents they offer."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from msgspec.structs import replace
from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError

from syncmill.cluster.exchange import Exchange
from syncmill.cluster.flows import HelloFlow
from syncmill.cluster.messages import GATE_QUEUE, Kind, Offer, agent_queue
from syncmill.cluster.server import answered, connect, listed
from syncmill.cluster.site import RemoteSite
from syncmill.config.schema import BUILT_IN_AGENTS, AgentSettings, Settings
from syncmill.engine.workshop import Workshop
from syncmill.model import Run
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.tasks import run_interruptibly, together

_HELLO = timedelta(seconds=6)


class Coordinator:
    def __init__(self, project: Project) -> None:
        self._exchange = Exchange(project.settings.cluster, Store(project).directory)
        self.slots = 0
        """How many calls the workers of the last roll call can make at once."""

    def roll_call(self, settings: Settings, wanted: Sequence[str]) -> tuple[Settings, frozenset[str]]:
        offers = run_interruptibly(self._offers(settings, wanted))
        self.slots = sum({each.worker: each.slots for some in offers.values() for each in some}.values())
        for name in wanted:
            settings = settings if name in settings.agent_tables() else _with_kind(settings, name, "command")
        for name, some in offers.items():
            settings = _with_kind(settings, name, some[0].agents[name])
        return settings, frozenset(offers)

    def site(self, workshop: Workshop, run: Run) -> RemoteSite:
        return RemoteSite(workshop, run)

    async def _offers(self, settings: Settings, wanted: Sequence[str]) -> dict[str, list[Offer]]:
        client = await connect(settings.cluster)
        await self._exchange.refs("none/")
        if wanted and (offers := await _living_offers(client, wanted)).keys() >= set(wanted):
            return offers
        # Every worker polls the gate's queue, though a server with many may not list them all.
        heard_of = {name for offer in await listed(client, GATE_QUEUE) for name in offer.agents}
        others = await _living_offers(client, {*settings.agent_tables(), *heard_of} - set(wanted))
        return offers | others if wanted else others


async def _living_offers(client: Client, agents: Iterable[str]) -> dict[str, list[Offer]]:
    async def offers_of(agent: str) -> list[Offer]:
        offers = [offer for offer in await listed(client, agent_queue(agent)) if agent in offer.agents]
        return offers if offers and await _answers(client, agent_queue(agent)) else []

    names = sorted(set(agents))
    return {name: some for name, some in zip(names, await together(map(offers_of, names)), strict=True) if some}


async def _answers(client: Client, queue: str) -> bool:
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
    """The engine asks an agent's driver what it can do, such as resume. The program is the worker's affair."""
    ways: dict[str, Any] = {"driver": None, "command": (), "acp": ()}
    ways |= {kind: (name,)} if kind in ways else {"driver": kind}
    table = replace(settings.agent_tables().get(name, AgentSettings()), **ways)
    if name in BUILT_IN_AGENTS:
        return replace(settings, **{name.replace("-", "_"): table})
    return replace(settings, agents=settings.agents | {name: table})
