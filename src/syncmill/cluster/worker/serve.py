"""A worker: one process that offers this machine's agents, and runs gates."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta

import msgspec
from temporalio.client import Client
from temporalio.worker import Worker

from syncmill.agents.catalogue import Agent, catalogue
from syncmill.cluster.batches import is_expired
from syncmill.cluster.exchange import Exchange
from syncmill.cluster.flows import HelloFlow, JobFlow
from syncmill.cluster.messages import Offer, queue_for, worker_queue
from syncmill.cluster.server import connect, listed
from syncmill.cluster.worker.jobs import BEAT_SECONDS, JobRunner
from syncmill.cluster.worker.projects import WorkerProjects
from syncmill.config.load import Loaded
from syncmill.config.schema import Settings
from syncmill.engine.lineup import key_notices, usable_agent
from syncmill.jobs import Busy, Job, Jobs
from syncmill.snapshots.store import Store
from syncmill.state.project import open_database
from syncmill.system.problem import Problem
from syncmill.system.sandbox.detect import has_backend
from syncmill.system.secrets import environment_values
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import one_line
from syncmill.workspaces.sandbox.policy import sandbox_notice
from syncmill.workspaces.sandbox.unconfined import require_sandbox_or_consent

_TIDY_SECONDS = 3600
_IDENTITY_MAX_BYTES = 1000
_CLUSTER_VARIABLES = ("TEMPORAL_", "SYNCMILL_CLUSTER")

Say = Callable[[str], None]


def serve(loaded: Loaded, names: Sequence[str], slots: int, say: Say, on_ready: Callable[[Offer], None]) -> None:
    """Take jobs until this process is interrupted. Those under way then go to other workers."""
    agents = _agents(loaded.settings, names)
    for notice in key_notices(list(agents.values())):
        say(notice)
    require_sandbox_or_consent(loaded.settings.sandbox)
    if no_sandbox := sandbox_notice(loaded.settings.sandbox):
        say(no_sandbox)
    try:
        with Jobs(open_database()).claim("this home's worker") as job:
            run_interruptibly(_serve(loaded, agents, slots, job, say, on_ready))
    except Busy as busy:
        raise Problem(busy.cause, "Give that one more `--slots`, or this one another SYNCMILL_HOME.") from None


def _agents(settings: Settings, names: Sequence[str]) -> dict[str, Agent]:
    """Return the agents to offer: those that are named, or else all that are installed."""
    installed = [name for name, agent in catalogue(settings).items() if agent.path and agent.settings.enabled]
    if not (names or installed):
        raise Problem("no agent is installed here", "Install one, or define one under [agents] in your own settings.")
    return {name: usable_agent(settings, name) for name in names or installed}


async def _serve(
    loaded: Loaded, agents: Mapping[str, Agent], slots: int, job: Job, say: Say, on_ready: Callable[[Offer], None]
) -> None:
    settings = loaded.settings
    projects = WorkerProjects(loaded)
    exchange = Exchange(settings.cluster, Store(projects.own()).directory)
    client = await connect(settings.cluster)
    await exchange.require_push_access()
    secrets = environment_values(os.environ)
    _drop_cluster_variables()

    kinds = {name: agent.kind for name, agent in agents.items()}
    offer = msgspec.convert({"worker": projects.worker, "slots": slots, "agents": kinds}, Offer)
    at_once: dict[str | None, int] = {**dict.fromkeys(agents, slots), None: settings.gate.parallel or 1}
    runner = JobRunner(projects, agents, at_once, secrets, job, say)
    queues = {worker_queue(projects.worker): slots * len(agents)}
    has_sandbox = has_backend()
    for agent, most in at_once.items():
        queues[queue_for(agent)] = most
        if has_sandbox:
            queues[queue_for(agent, sandboxed=True)] = most

    pollers = [_poller(client, queue, most, offer, runner) for queue, most in queues.items()]
    tasks = [asyncio.ensure_future(poller.run()) for poller in pollers]
    chores = asyncio.ensure_future(_keep_house(projects, exchange, say))
    try:
        await _until_listed(client, queues)
        on_ready(offer)
        done, _ = await asyncio.wait([*tasks, chores], return_when=asyncio.FIRST_COMPLETED)
        error = done.pop().exception()
        if error and error.__cause__:
            error = error.__cause__
        raise Problem(
            f"the worker cannot go on: {one_line(str(error), 400)}",
            "Check the server, and that this worker's key is still good.",
        )
    finally:
        chores.cancel()
        await asyncio.gather(*(poller.shutdown() for poller in pollers), *tasks, return_exceptions=True)


def _drop_cluster_variables() -> None:
    """Keep the cluster's key from agents and gates, which have no business with it."""
    for name in list(os.environ):
        if name.startswith(_CLUSTER_VARIABLES):
            del os.environ[name]


def _poller(client: Client, queue: str, at_once: int, offer: Offer, runner: JobRunner) -> Worker:
    """Make the Temporal worker for one queue. Its identity is the offer, which coordinators read."""
    identity = msgspec.json.encode(offer)
    if len(identity) > _IDENTITY_MAX_BYTES:
        raise Problem("Temporal cannot list this many agents for one worker", "Choose some with `-a`.")
    return Worker(
        client,
        task_queue=queue,
        workflows=[JobFlow, HelloFlow],
        activities=[runner.carry_out],
        identity=identity.decode(),
        max_concurrent_activities=at_once,
        # A cancellation comes as the answer to a heartbeat, which by default is held back for most of its timeout.
        max_heartbeat_throttle_interval=timedelta(seconds=2 * BEAT_SECONDS),
        # With a cache, the next step of a dead worker's job would wait for that worker first.
        max_cached_workflows=0,
        disable_eager_activity_execution=True,
    )


async def _until_listed(client: Client, queues: Iterable[str]) -> None:
    """Wait until Temporal lists this worker, so that a run which is started on the word `ready` finds it."""
    for queue in queues:
        while not await listed(client, queue):
            await asyncio.sleep(0.05)


async def _keep_house(projects: WorkerProjects, exchange: Exchange, say: Say) -> None:
    """Now and then, remove expired refs from the remote and old files from this machine."""
    while True:
        try:
            # Their coordinator crashed, and never came back.
            await exchange.delete([name for name in await exchange.refs() if is_expired(name)])
            await projects.tidy()
        except (Problem, OSError) as error:
            say(f"Could not tidy up, and will try again: {error}")
        await asyncio.sleep(_TIDY_SECONDS)
