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
from syncmill.runs.remember import remember
from syncmill.snapshots.source import Snapshot, snapshot
from syncmill.snapshots.store import Store
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import one_line


def start(order: Order, progress: Progress, take_snapshot: Callable[[Store], Snapshot] = snapshot) -> Run:
    """Return the run however it ends, an interrupt included."""
    project = order.project
    ledger, jobs, root = project.ledger, Jobs(project.database), project.checkout.root
    settle_abandoned(project)
    store, run_id, created = Store(project), ledger.unused_id(), time.time()
    with store.in_use(), jobs.claim(run_subject(run_id)) as job:
        with jobs.claim(str(root), wait=True):
            if Journal(project.database).unfinished(root):
                raise Problem("an interrupted apply left this checkout half changed", "Run `syncmill recover` first.")
            record = _new_record(order, run_id, take_snapshot(store), created)
        store.retain(run_id, "base", record.base)
        ledger.add_run(record)
        try:
            progress.say(f"Run {run_id}: {record.strategy} with {', '.join(record.agents)}")
            workshop = Workshop(project, store, run_id, record.head, record.gate, job)
            active = ActiveRun(record, order.lineup, workshop, progress, order.notes if order.memory_works else None)
            winner = run_interruptibly(_play(order, active))
        except KeyboardInterrupt:
            return close_interrupted(project, run_id)
        except (Problem, OSError) as error:
            run = close_interrupted(project, run_id, "failed", str(error))
            if not ledger.calls(run_id):
                raise
            return run
        run = ledger.update_run(
            run_id, state=_state(winner), winner=winner and winner.id, seconds=time.time() - created
        )
        try:
            if order.memory_works:
                remember(project, run, workshop.furnisher.secrets)
        except Problem as problem:
            active.notify(f"this run was not remembered: {one_line(problem.cause, 400)}")
    tidy(project, store, spare=run_id)
    return ledger.find(run_id)


def _new_record(order: Order, run_id: str, base: Snapshot, created: float) -> Run:
    project = order.project
    return Run(
        id=run_id,
        project=project.id,
        checkout=str(project.checkout.root),
        prompt=order.prompt,
        strategy=order.strategy.name,
        agents=tuple(agent.name for agent in order.lineup.agents),
        gate=project.settings.gate.commands,
        base=base.commit,
        head=base.head,
        created=created,
        parent=order.parent,
        selection=project.settings.selection.mode,
        team=order.team,
        recalled=tuple(note.id for note in order.recalled),
        difficulty=order.difficulty,
    )


async def _play(order: Order, run: ActiveRun) -> Candidate | None:
    for notice in order.notices:
        run.notify(notice)
    await run.check_base()
    return await order.strategy.play(run)


def _state(winner: Candidate | None) -> RunState:
    return "failed" if winner is None else "pending" if winner.files else "no_changes"
