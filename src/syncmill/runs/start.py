"""Carrying out an order, from the snapshot to the run's final state."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from syncmill.engine.briefing import Briefing
from syncmill.engine.executor import CutOff, LocalExecutor
from syncmill.engine.progress import Progress
from syncmill.engine.run import ActiveRun
from syncmill.jobs import Job, Jobs, job_log
from syncmill.journal.journal import Journal
from syncmill.model import Candidate, Run, RunState
from syncmill.runs.dead_runs import close_interrupted, recover_dead_runs, run_subject
from syncmill.runs.order import Order, Refused
from syncmill.runs.prune import tidy
from syncmill.runs.remember import remember
from syncmill.runs.start_point import StartPoint, from_checkout
from syncmill.snapshots.store import Store
from syncmill.snapshots.watch import changed_since, look_at
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import name_some, one_line, path_name
from syncmill.workspaces.provider import WorkspaceProvider


def start(
    order: Order,
    progress: Progress,
    find_start: Callable[[Store], StartPoint] = from_checkout,
    on_record: Callable[[Run], object] = lambda _: None,
) -> Run:
    """Return the run however it ends, an interrupt included. `on_record` runs in the transaction that creates it."""
    project = order.project
    jobs, root = Jobs(project.database), project.checkout.root
    recover_dead_runs(project)
    store, run_id, created = Store(project), project.run_store.unused_id(), time.time()
    with store.in_use(), jobs.claim(run_subject(run_id)) as job:
        with jobs.claim(str(root), wait=True):
            require_whole_checkout(project)
            record = _new_record(order, run_id, find_start(store), created)
        store.retain(run_id, "base", record.base)
        if record.start:
            store.retain(run_id, "start", record.start)
        with project.database.transaction():
            project.run_store.add_run(record)
            on_record(record)
        with _keeping_records(project, run_id, progress):
            _carry_out(order, record, store, job, progress, if_refused="failed")
    tidy(project, store, spare=run_id)
    return project.run_store.find(run_id)


def require_whole_checkout(project: Project) -> None:
    if Journal(project.database).unfinished(project.checkout.root):
        raise Problem("an interrupted apply left this checkout half changed", "Run `syncmill recover` first.")


def resume(order: Order, run_id: str, progress: Progress) -> Run:
    """Play a failed or interrupted run again on its own base. A step that finished is not paid for twice."""
    project = order.project
    recover_dead_runs(project)
    store = Store(project)
    with store.in_use(), Jobs(project.database).claim(run_subject(run_id)) as job:
        if (state := project.run_store.find(run_id).state) not in ("failed", "interrupted"):
            raise Problem(f"run {run_id} is {state}", "Only one that failed or was interrupted can be resumed.")
        job_log(run_id).unlink(missing_ok=True)
        project.run_store.make_latest(run_id)
        if project.run_store.find(run_id).is_remote and not order.cluster:
            progress.say(f"Run {run_id} began on workers. With no `--remote`, what is unfinished is done again here.")
        afresh = {
            "reason": "",
            "decided_by": None,
            "trace": None,
            "owes_records": project.settings.integration.keeps_records,
        }
        record = project.run_store.update_run(run_id, state="running", is_remote=order.cluster is not None, **afresh)
        with _keeping_records(project, run_id, progress):
            _carry_out(order, record, store, job, progress, if_refused=state)
    return project.run_store.find(run_id)


@contextmanager
def _keeping_records(project: Project, run_id: str, progress: Progress) -> Iterator[None]:
    """However the run ends. If this process dies, the next one finds the debt."""
    try:
        yield
    finally:
        if project.settings.integration.keeps_records:
            from syncmill.runs.reports.export import write_reports

            write_reports(project, run_id, progress.say)


def _carry_out(order: Order, record: Run, store: Store, job: Job, progress: Progress, if_refused: RunState) -> None:
    project, began = order.project, time.time() if record.seconds else record.created
    try:
        progress.begin(record.id, run_subject(record.id))
        progress.say(f"Run {record.id}: {record.strategy} with {', '.join(record.agents)}")
        workspaces = WorkspaceProvider(project, store, record.id, record.head, record.gate, job)
        executor = order.cluster.executor(workspaces, record) if order.cluster else LocalExecutor(workspaces)
        briefing = Briefing(order.context, order.notes, asks_for_lessons=order.memory_works)
        active = ActiveRun(record, order.lineup, briefing, executor, progress, retries_failures=order.retries_failures)
        with _watching_the_checkout(executor, active):
            winner = run_interruptibly(_play(order, active))
    except KeyboardInterrupt:
        close_interrupted(project, record.id)
        return
    except Refused as error:
        close_interrupted(project, record.id, if_refused, str(error))
        raise
    except CutOff as error:
        close_interrupted(project, record.id, reason=str(error))
        raise
    except (Problem, OSError) as error:
        close_interrupted(project, record.id, "failed", str(error))
        if not project.run_store.calls(record.id):
            raise
        return
    seconds = record.seconds + time.time() - began
    run = project.run_store.update_run(record.id, state=_state(winner), winner=winner and winner.id, seconds=seconds)
    try:
        if order.memory_works:
            remember(project, run, workspaces.dependencies.secrets)
    except Problem as problem:
        active.notify(f"this run was not remembered: {one_line(problem.cause, 400)}")


@contextmanager
def _watching_the_checkout(executor: LocalExecutor, run: ActiveRun) -> Iterator[None]:
    checkout = executor.workspaces.project.checkout
    before = look_at(checkout) if not executor.is_remote and executor.workspaces.sandbox.is_lacking else None
    try:
        yield
    finally:
        if before and (changed := changed_since(checkout, before)):
            run.notify(f"with no sandbox, you or an agent changed the checkout during the run: {name_some(changed)}")


def _new_record(order: Order, run_id: str, start_point: StartPoint, created: float) -> Run:
    project = order.project
    return Run(
        id=run_id,
        project=project.id,
        checkout=str(project.checkout.root),
        prompt=order.prompt,
        strategy=order.strategy.name,
        agents=tuple(agent.name for agent in order.lineup.agents),
        gate=project.settings.gate.commands,
        base=start_point.base,
        head=start_point.head,
        start=start_point.start,
        carries=start_point.carries,
        conflicts=tuple(map(path_name, start_point.conflicts)),
        created=created,
        parent=order.parent,
        owner=order.owner,
        is_held=order.owner is not None,
        selection=project.settings.selection.mode,
        owes_records=project.settings.integration.keeps_records,
        team=order.team,
        recalled=tuple(note.id for note in order.recalled),
        difficulty=order.difficulty,
        is_remote=order.cluster is not None,
        wishes=dict(order.wishes),
    )


async def _play(order: Order, run: ActiveRun) -> Candidate | None:
    for notice in order.notices:
        run.notify(notice)
    if run.settings.integration.toolgraph.enabled or order.control_plan:
        from syncmill.runs.preflight.enforcement import Enforcement

        await Enforcement(order, run).check()
    async with run.executor.open(run.notify):
        await run.check_base()
        return await order.strategy.play(run)


def _state(winner: Candidate | None) -> RunState:
    return "failed" if winner is None else "pending" if winner.files else "no_changes"
