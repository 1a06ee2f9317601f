"""Following one job in Temporal until it ends, or until nobody is left to do it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowFailureError, WorkflowQueryFailedError
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.exceptions import TimeoutError as TimedOut
from temporalio.service import RPCError, RPCStatusCode

from syncmill.cluster.flows import LONGEST_JOB, JobFlow
from syncmill.cluster.messages import MESSAGE_SIGNAL, Beat, Unreadable, read
from syncmill.cluster.server import NoServer, answered
from syncmill.system.text import count, one_line

_LOOK_SECONDS = 1
_SILENCE_SECONDS = 5
_QUESTION_SECONDS = 4
_UNANSWERED_MAX = 2
_STOP_SECONDS = 20


class NoWorker(Exception):
    """A job is waiting, and no worker is left on its queue."""


class Tracker:
    """Submits, follows and ends one job."""

    def __init__(self, client: Client, job: str, notify: Callable[[str], None]) -> None:
        self._client = client
        self._handle = client.get_workflow_handle(job)
        self._notify = notify
        self._beat_time = 0
        """The server's time of the last heartbeat."""
        self._heard_at = 0.0
        """Our time when we learned of it."""
        self._unanswered = 0
        """How often in a row no worker answered for the job's queue."""
        self._attempt = 1
        self._announced_attempt = 1

    async def submit(self, queue: str, ticket: str) -> None:
        """Start the job. One that exists already, at work or done, is left as it is."""
        start = self._client.start_workflow(
            JobFlow.run,
            ticket,
            id=self._handle.id,
            task_queue=queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            execution_timeout=LONGEST_JOB,
            task_timeout=timedelta(seconds=_SILENCE_SECONDS),
        )
        with suppress(WorkflowAlreadyStartedError):
            await answered(self._client, start)

    async def follow(self, show: Callable[[Beat | None], None], patience: float) -> str | None:
        """Wait for the job to end, and return why it failed, if it did.

        The server may be out of reach for `patience` seconds.
        """
        ending = asyncio.ensure_future(self._ending())
        in_touch = time.monotonic()
        try:
            while True:
                done, _ = await asyncio.wait([ending], timeout=_LOOK_SECONDS)
                if done:
                    return ending.result()
                try:
                    show(await self._look(patience))
                    in_touch = time.monotonic()
                except NoServer:
                    if time.monotonic() - in_touch > patience:
                        raise
                    self._unanswered = 0
                    self._notify(f"Temporal went out of reach; it is given {patience:g} s to come back")
        finally:
            ending.cancel()

    async def _ending(self) -> str | None:
        """Wait for the workflow's result, and return why it failed, if it did."""
        while True:
            try:
                last = await self._handle.result()
            except RPCError:  # the looks in between notice if this lasts
                await asyncio.sleep(_LOOK_SECONDS)
            except WorkflowFailureError as error:
                return self._explain(error)
            else:
                with suppress(Unreadable):
                    self._hear(read(str(last), Beat, "a heartbeat"), 0)
                return None

    def _explain(self, error: BaseException) -> str:
        cause = error.__cause__.__cause__ if error.__cause__ else None
        if isinstance(cause, TimedOut):
            return f"its worker was lost, and it was started {count(self._attempt, 'time')} (`cluster.max_attempts`)"
        if isinstance(cause, ApplicationError):
            return one_line(cause.message, 700)
        return "its job was ended in Temporal"

    async def _look(self, patience: float) -> Beat | None:
        """Return the job's latest heartbeat, and speak up if its worker is silent. Raises NoWorker."""
        beat = await self._latest_beat()
        if beat and time.monotonic() - self._heard_at < _SILENCE_SECONDS:
            self._unanswered = 0
            return beat
        if await self._is_anyone_there():
            self._unanswered = 0
        else:
            self._unanswered += 1
        if beat:
            # It may only have lost its network for a moment, and its agent's work is paid for.
            alone = ", and no other worker can take over" if self._unanswered else ""
            self._notify(f"worker {beat.worker} fell silent{alone}; it is given {patience:g} s in all")
        elif self._unanswered >= _UNANSWERED_MAX:
            await self._latest_beat()  # or it is the server that has gone
            raise NoWorker
        return beat

    async def _latest_beat(self) -> Beat | None:
        """Return the last heartbeat of the worker that has the job now, if one has."""
        description = await answered(self._client, self._handle.describe())
        for activity in description.raw_description.pending_activities:
            self._attempt = activity.attempt
            if activity.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED:
                continue
            details = await self._client.data_converter.decode(activity.heartbeat_details.payloads)
            with suppress(Unreadable, IndexError):
                beat = read(str(details[0]), Beat, "a heartbeat")
                if beat.attempt == activity.attempt:
                    self._hear(beat, activity.last_heartbeat_time.ToNanoseconds())
                    return beat
        return None

    def _hear(self, beat: Beat, when: int) -> None:
        if beat.attempt > self._announced_attempt:
            self._notify(f"a job lost its worker, so worker {beat.worker} started it over")
        self._attempt = beat.attempt
        self._announced_attempt = beat.attempt
        if when != self._beat_time:
            self._beat_time = when
            self._heard_at = time.monotonic()

    async def _is_anyone_there(self) -> bool:
        try:
            await asyncio.wait_for(self._handle.query(JobFlow.anyone_there), _QUESTION_SECONDS)
        except (RPCError, TimeoutError, WorkflowQueryFailedError):
            return False
        return True

    async def ring(self, position: int) -> None:
        """Tell the job's worker that a message waits on the remote."""
        await answered(self._client, self._handle.signal(MESSAGE_SIGNAL, position))

    async def stop(self) -> None:
        """Give a worker that has the job a while to hand in what it has. After this, none starts it."""
        with suppress(NoServer, TimeoutError):
            if await self._latest_beat():
                await answered(self._client, self._handle.cancel())
                await asyncio.wait_for(self._ending(), _STOP_SECONDS)
        with suppress(NoServer):
            await self.end()

    async def end(self) -> None:
        """End the job at once. Its worker learns of it with the next heartbeat, and ends the agent."""

        async def terminate() -> None:
            try:
                await self._handle.terminate()
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise

        await answered(self._client, terminate())
