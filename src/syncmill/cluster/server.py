"""Connecting to Temporal."""

import asyncio
import logging
from collections.abc import Awaitable
from functools import cache
from typing import TypeVar

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from syncmill.cluster.messages import Offer, Unreadable, read
from syncmill.config.schema import ClusterSettings
from syncmill.system.places import config_file
from syncmill.system.problem import Problem
from syncmill.system.text import one_line

ANSWER_SECONDS = 8

Result = TypeVar("Result")

_HINT = "Check that it runs, and `[cluster] address`. TLS and API keys are set with TEMPORAL_* variables."


class NoServer(Problem):
    """Temporal is out of reach, or refuses."""


@cache
def _runtime() -> Runtime:
    # Both halves of the library log each failed job and each retry, which are reported in our own words.
    logging.getLogger("temporalio").setLevel(logging.CRITICAL)
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


async def connect(settings: ClusterSettings) -> Client:
    """Connect to the server, and make sure that it lets us use the namespace."""
    try:
        options = ClientConfig.load_client_connect_config()
    except (RuntimeError, ValueError, OSError) as error:
        raise Problem(
            f"Temporal's client settings are unusable: {one_line(str(error), 400)}",
            "Check the TEMPORAL_* variables, and temporal.toml.",
        ) from None
    address = settings.address or options.get("target_host")
    if not address:
        raise Problem("no Temporal server is set", f'Add `address = "HOST:7233"` under [cluster] in {config_file()}')
    options["target_host"] = address
    try:
        client = await asyncio.wait_for(Client.connect(**options, runtime=_runtime()), ANSWER_SECONDS)
    except (RuntimeError, ValueError, TimeoutError) as error:
        raise NoServer(f"cannot reach Temporal at {address}: {_root_cause(error)}", _HINT) from None
    # Connecting alone checks neither the namespace nor, on every server, the key.
    request = DescribeNamespaceRequest(namespace=client.namespace)
    await answered(client, client.workflow_service.describe_namespace(request))
    return client


async def answered(client: Client, request: Awaitable[Result]) -> Result:
    """Wait a short while for the server's answer. Raises NoServer."""
    try:
        return await asyncio.wait_for(request, ANSWER_SECONDS)
    except (RPCError, TimeoutError) as error:
        address = client.service_client.config.target_host
        raise NoServer(f"cannot use Temporal at {address}: {_root_cause(error)}", _HINT) from None


async def listed(client: Client, queue: str) -> list[Offer]:
    """List the workers that polled a queue in the last minutes, the latest first."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    listing = await answered(client, client.workflow_service.describe_task_queue(request))
    offers = []
    faults = []
    for poller in sorted(listing.pollers, key=lambda poller: -poller.last_access_time.ToNanoseconds()):
        try:
            offers.append(read(poller.identity, Offer, "a worker's offer"))
        except Unreadable as fault:
            faults.append(fault)
    if faults and not offers:
        raise faults[0]
    return offers


def _root_cause(error: Exception) -> str:
    """Find the message that is in words. The library's Rust core nests its errors, and it is the innermost."""
    _, nested, message = str(error).rpartition('message: "')
    if nested:
        message = message.partition('"')[0]
    return one_line(message, 300) or f"no answer in {ANSWER_SECONDS} s"
