"""Carrying out a plan, from the snapshot to the run's final state."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from syncmill.engine import attachments, reasons
from syncmill.engine.base_check import explain_failure, with_base_checked
from syncmill.engine.executor import CutOff, LocalExecutor
from syncmill.engine.late_messages import hear_out
from syncmill.engine.progress import Progress
from syncmill.engine.rest import explain_rest, wait_for_an_agent
from syncmill.engine.run import ActiveRun
from syncmill.engine.standings import show_standings
from syncmill.jobs import Job, Jobs, forget_job
from syncmill.model import Candidate, Run, RunState, run_kind
from syncmill.runs import states
from syncmill.runs.dead_runs import close_interrupted, recover_dead_runs, run_subject
from syncmill.runs.plan import Refused, RunPlan
from syncmill.runs.prune import tidy
from syncmill.runs.recover import unfinished_changes
from syncmill.runs.remember import remember
from syncmill.runs.start_point import StartPoint, as_requested
from syncmill.snapshots.store import Store
from syncmill.snapshots.watch import changed_since, look_at
from syncmill.state.project import Project
from syncmill.system.alongside import alongside
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import name_some, one_line, path_name, without_colors
from syncmill.workspaces.provider import WorkspaceProvider


def start(
    plan: RunPlan,
    progress: Progress,
    find_start: Callable[[Store], StartPoint] | None = None,
    on_record: Callable[[Run], object] = lambda _: None,
) -> Run:
    """Make a run of a plan and play it. Return the run however it ends, an interrupt included.

    `on_record` is called in the transaction that creates the run, so that an owner can link to it.
    """
    plan = plan.with_attachments_read()
    project = plan.project
    recover_dead_runs(project)
    jobs = Jobs(project.database)
    store = Store(project)
    store.tell = progress.say
    run_id = project.run_store.unused_id()
    created = time.time()
    with store.in_use(), jobs.claim(run_subject(run_id)) as job:
        with jobs.claim(str(project.checkout.root), wait=True):
            require_whole_checkout(project)
            start_point = find_start(store) if find_start else as_requested(store, plan.request)
            record = _new_record(plan, run_id, start_point, created)
        attachments.keep(plan.attached, project.logs(run_id))
        store.retain(run_id, "base", record.base)
        if record.start:
            store.retain(run_id, "start", record.start)
        with project.database.transaction():
            project.run_store.add_run(record)
            _put_first(project, record)
            on_record(record)
        with _writing_reports(project, run_id, progress):
            _execute(plan, record, store, job, progress, if_refused="failed")
    tidy(project, store, spare=run_id)
    return project.run_store.find(run_id)


def _put_first(project: Project, run: Run) -> None:
    """List a run as the newest. If the user set it going, a left-out id now means it."""
    if run.is_a_workers or run.request.part_of or run.is_watched:
        project.run_store.make_latest(run.id)
    else:
        project.run_store.choose(run.id)


def require_whole_checkout(project: Project) -> None:
    if unfinished_changes(project):
        raise Problem("an interrupted apply left this checkout half changed", "Run `syncmill recover` first.")


def resume(plan: RunPlan, run_id: str, progress: Progress) -> Run:
    """Play a failed or interrupted run again on its own base. A step that finished is not paid for twice."""
    project = plan.project
    recover_dead_runs(project)
    store = Store(project)
    with store.in_use(), Jobs(project.database).claim(run_subject(run_id)) as job:
        before = project.run_store.find(run_id)
        if before.state not in ("failed", "interrupted"):
            raise Problem(f"run {run_id} is {before.state}", "Only one that failed or was interrupted can be resumed.")
        forget_job(run_id)
        _put_first(project, before)
        if before.is_remote and not plan.cluster:
            progress.say(f"Run {run_id} began on workers. With no `--remote`, what is unfinished is done again here.")
        with project.database.transaction():
            if plan.request.gate:
                project.run_store.update_run(run_id, gate=plan.request.gate)
            record = states.resume(project, run_id, plan.request)
        with _writing_reports(project, run_id, progress):
            _execute(plan, record, store, job, progress, if_refused=before.state)
    return project.run_store.find(run_id)


@contextmanager
def _writing_reports(project: Project, run_id: str, progress: Progress) -> Iterator[None]:
    """Write the run's report and trace on exit. If this process dies, a later command does it."""
    try:
        yield
    finally:
        if project.settings.integration.keeps_records:
            from syncmill.runs.reports.export import write_reports

            write_reports(project, run_id, progress.say)


def _execute(plan: RunPlan, record: Run, store: Store, job: Job, progress: Progress, if_refused: RunState) -> None:
    """Play a run, and leave it in the state that it ends in."""
    project = plan.project
    began = time.time() if record.seconds else record.created
    try:
        progress.begin(record.id, run_subject(record.id))
        lineup = ", ".join(agent.in_words for agent in plan.lineup.agents)
        progress.say(f"Run {record.id}: {record.strategy} with {lineup}")
        if not record.seconds:
            for notice in record.notices:
                progress.say(notice)
        workspaces = WorkspaceProvider(project, store, record.id, record.head, record.gate, job)
        if plan.cluster:
            executor = plan.cluster.executor(workspaces, record)
        else:
            executor = LocalExecutor(workspaces, record.gate)
        active = ActiveRun(
            record, plan.lineup, plan.briefing, executor, progress, retries_failures=plan.retries_failures
        )
        with _watching_the_checkout(plan, workspaces, active):
            winner = run_interruptibly(_play(plan, active))
            if winner and plan.second_look:
                winner = plan.second_look(active, winner)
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
        # Once an agent has been paid, the run is the result, and its reason tells what went wrong.
        if not project.run_store.calls(record.id):
            raise
        return
    run = states.finish(project, record.id, winner, record.seconds + time.time() - began)
    if plan.is_remembered:
        try:
            remember(project, run, workspaces.dependencies.secrets)
        except Problem as problem:
            active.notify(f"this run was not remembered: {one_line(problem.cause, 400)}")


async def _play(plan: RunPlan, run: ActiveRun) -> Candidate | None:
    """Check the policy and the base, and hand the run to its strategy. No strategy can make an unusable result win."""
    for notice in plan.notices:
        run.notify(notice)
    if run.settings.integration.toolgraph.enabled or plan.control_plan:
        from syncmill.runs.preflight.enforcement import Enforcement

        await Enforcement(plan, run).check()
    async with run.executor.open(run.notify):
        winner = await with_base_checked(run, partial(_play_strategy, plan, run))
    if run.askers:
        first = min(run.askers, key=lambda asker: asker.number)
        run.record(asker=first.id, question=first.question)
        return None
    if winner is None:
        explain_rest(run)
    if winner is None or (winner.verdict == "unchecked" and not winner.is_answer):
        explain_failure(run)
    if winner and run_kind(run.strategy).is_strategy and not run.is_usable(winner):
        run.record(reason=reasons.without_winner([winner]))
        return None
    return winner


async def _play_strategy(plan: RunPlan, run: ActiveRun) -> Candidate | None:
    if (masked := mask(without_colors(run.prompt), run.secrets)) != run.prompt:
        run.record(masked_prompt=masked)
    await wait_for_an_agent(run)
    async with alongside(show_standings(run)):
        return await hear_out(run, await plan.strategy.play(run))


@contextmanager
def _watching_the_checkout(plan: RunPlan, workspaces: WorkspaceProvider, run: ActiveRun) -> Iterator[None]:
    """Where no sandbox guards the checkout, tell the user of any change to it during the run."""
    checkout = plan.project.checkout
    is_unguarded = not plan.cluster and workspaces.sandbox.is_lacking
    before = look_at(checkout) if is_unguarded else None
    try:
        yield
    finally:
        changed = changed_since(checkout, before) if before else None
        if changed:
            run.notify(f"with no sandbox, you or an agent changed the checkout during the run: {name_some(changed)}")


def _new_record(plan: RunPlan, run_id: str, start_point: StartPoint, created: float) -> Run:
    project = plan.project
    return Run(
        id=run_id,
        project=project.id,
        checkout=str(project.checkout.root),
        prompt=plan.request.prompt,
        strategy=plan.strategy.name,
        agents=tuple(agent.name for agent in plan.lineup.agents),
        gate=project.settings.gate.commands,
        base=start_point.base,
        head=start_point.head,
        start=start_point.start,
        carries=start_point.carries,
        conflicts=tuple(map(path_name, start_point.conflicts)),
        created=created,
        parent=plan.parent,
        stored_owner=str(plan.owner) if plan.owner else None,
        is_held=plan.owner is not None,
        selection=project.settings.selection.mode,
        owes_records=project.settings.integration.keeps_records,
        team=plan.team,
        recalled=tuple(note.id for note in plan.recalled),
        difficulty=plan.difficulty,
        is_remote=plan.cluster is not None,
        request=plan.request,
        worktree=project.worktrees.here,
        started_on=project.checkout.branch(),
        notices=start_point.notices,
    )
