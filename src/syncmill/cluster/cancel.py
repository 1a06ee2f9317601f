"""Calling off the jobs of a run whose process is gone, keeping what its agents have done."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from syncmill.agents.prices import priced_usage
from syncmill.cluster.batches import Batch
from syncmill.cluster.dispatch import Dispatcher
from syncmill.cluster.messages import Unreadable
from syncmill.cluster.results import take_call, with_edits
from syncmill.cluster.server import connect
from syncmill.config.schema import AgentSettings
from syncmill.jobs import Jobs
from syncmill.model import Call
from syncmill.runs.dead_runs import run_subject
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.tasks import run_interruptibly, together


def stop_batch(project: Project, batch: Batch, notify: Callable[[str], None]) -> None:
    """Connect to the cluster, and cancel a batch whose run has no process."""
    store = Store(project)

    async def connected() -> None:
        client = await connect(project.settings.cluster)
        dispatcher = Dispatcher(project, store, client, batch, notify)
        await cancel_batch(project, store, batch, dispatcher)

    with store.in_use(), Jobs(project.database).claim(run_subject(batch.run)):
        run_interruptibly(connected())


async def cancel_batch(project: Project, store: Store, batch: Batch, dispatcher: Dispatcher) -> None:
    """Take in the calls that nobody has rejoined, and clear the batch away."""
    run_store = project.run_store
    run = run_store.find(batch.run)
    candidates = {candidate.id: candidate for candidate in run_store.candidates(run.id)}

    def is_abandoned(call: Call) -> bool:
        return call.status == "interrupted" and batch.holds(call.job) and call.job not in dispatcher.handled

    async def recall(call: Call) -> None:
        assert call.job
        packed = await dispatcher.recall(call.job)
        if packed is None:
            return
        with suppress(Unreadable):
            returned = take_call(packed, project.logs(run.id) / f"call-{call.number}.stdout")
            candidate = candidates.get(call.candidate or "")
            if candidate and candidate.status == "interrupted":
                run_store.save_candidate(with_edits(store, candidate, returned, run.base))
            result = returned.result
            settings = project.settings.agent_tables().get(call.agent, AgentSettings())
            usage = priced_usage(result.reply, replace(settings, model=call.model), call.started)
            run_store.save_call(replace(call, reply=result.reply.text, usage=usage, worker=result.worker))

    await together(recall(call) for call in run_store.calls(run.id) if is_abandoned(call))
    await dispatcher.close()
