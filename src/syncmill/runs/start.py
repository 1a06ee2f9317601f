"""Carrying out an order, from the snapshot to the run's final state."""

import time
from collections.abc import Callable

from syncmill.engine.active import ActiveRun
from syncmill.engine.progress import Progress
from syncmill.engine.workshop import Workshop
from syncmill.jobs import Jobs
from syncmill.journal.journal import Journal
from syncmill.model import Candidate, Run, RunState
from syncmill.runs.abandoned import close_interrupted, run_subject, settle_abandoned
from syncmill.runs.order import Order
from syncmill.runs.prune import tidy
from syncmill.snapshots.source import Snapshot, snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly


def start(
    project: Project, order: Order, progress: Progress, take_snapshot: Callable[[Store], Snapshot] = snapshot
) -> Run:
    """Return the run however it ends, an interrupt included."""
    ledger, jobs = project.ledger, Jobs(project.database)
    if Journal(project.database).unfinished(project.checkout.root) and not jobs.is_alive(
        str(project.checkout.root)
    ):
        raise Problem("an interrupted apply left this checkout half changed", "Run `syncmill recover` first.")
    settle_abandoned(project)
    store, run_id, created = Store(project), ledger.unused_id(), time.time()
    with store.in_use(), jobs.claim(run_subject(run_id)) as job:
        base, head = take_snapshot(store)
        store.retain(run_id, "base", base)
        names = tuple(agent.name for agent in order.agents)
        record = Run(
            *(run_id, project.id, str(project.checkout.root), order.prompt, order.strategy.name),
            agents=names,
            gate=order.gate,
            base=base,
            head=head,
            created=created,
            parent=order.parent,
        )
        ledger.add_run(record)
        try:
            progress.say(f"Run {run_id}: {order.strategy.name} with {', '.join(names)}")
            active = ActiveRun(record, order.agents, Workshop(project, store, head, job), progress)
            for notice in order.notices:
                active.notify(notice)
            winner = run_interruptibly(order.strategy.play(active))
        except KeyboardInterrupt:
            return close_interrupted(project, run_id)
        except Problem as problem:
            run = close_interrupted(project, run_id, "failed", problem.cause)
            if not ledger.calls(run_id):
                raise
            return run
        run = ledger.update_run(
            run_id,
            state=_state(winner),
            winner=winner and winner.id,
            reason=active.reason,
            seconds=time.time() - created,
        )
    tidy(project, store, spare=run_id)
    return run


def _state(winner: Candidate | None) -> RunState:
    return "failed" if winner is None else "pending" if winner.files else "no_changes"
