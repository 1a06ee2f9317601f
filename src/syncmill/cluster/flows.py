"""Temporal's workflows. They never change, since a changed one cannot replay a job that is under way."""

import json
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "syncmill.carry_out"
LONGEST_JOB = timedelta(days=6)


@workflow.defn(name="syncmill.job", sandboxed=False)
class JobFlow:
    """Has one worker carry out a job, and another take over if that one falls silent."""

    @workflow.run
    async def run(self, ticket: str) -> object:
        limits = json.loads(ticket)
        return await workflow.execute_activity(
            ACTIVITY,
            ticket,
            start_to_close_timeout=LONGEST_JOB,
            heartbeat_timeout=timedelta(seconds=limits["takeover_seconds"]),
            retry_policy=RetryPolicy(maximum_attempts=limits["max_attempts"], backoff_coefficient=1),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )

    @workflow.query
    def anyone_there(self) -> None:
        """Show that the job's queue has a worker. Any of them answers, however busy it is."""


@workflow.defn(name="syncmill.hello", sandboxed=False)
class HelloFlow:
    """Shows that a queue has a worker, before there is a job. Temporal lists a dead one for another five minutes."""

    @workflow.run
    async def run(self) -> None:
        pass
