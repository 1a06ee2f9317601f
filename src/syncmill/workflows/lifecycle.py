"""Running, resuming, cancelling and pruning a workflow."""

import time
from dataclasses import replace

from msgspec import structs

from syncmill.config.numbers import DAY
from syncmill.config.schema import Settings
from syncmill.engine.budget import calls_made
from syncmill.engine.executor import Cluster
from syncmill.engine.lineup import Lineup
from syncmill.engine.progress import Progress
from syncmill.jobs import Jobs
from syncmill.model import Run
from syncmill.runs import prune as run_pruning
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.order import ControlPlan, Order, Wishes, make_order
from syncmill.runs.start import resume, start
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy
from syncmill.system.problem import Problem
from syncmill.system.text import count
from syncmill.workflows.environment import with_allowed_environment
from syncmill.workflows.execution import WorkflowExecution
from syncmill.workflows.plan import InvalidPlan
from syncmill.workflows.planning import require_runnable
from syncmill.workflows.records import Workflow, Workflows, WorkflowState

_HINTS: dict[WorkflowState, str] = {
    "planned": "`syncmill workflow run {id}` starts it.",
    "running": "`syncmill workflow status {id} --watch` follows it.",
    "cancelling": "`syncmill workflow cancel {id} --force` ends it at once.",
    "completed": "`syncmill runs show {run}` has its result.",
    "failed": "`syncmill workflow resume {id}` retries what failed.",
    "recovery_required": "`syncmill workflow resume {id}` goes on from where it stopped.",
    "cancelled": "For a new copy: `syncmill workflow show {id} --plan | syncmill workflow plan --file -`.",
}


def _require(project: Project, workflow: Workflow, *states: WorkflowState) -> None:
    if (state := Workflows(project).state(workflow)) not in states:
        described = {"recovery_required": "was interrupted", "failed": "has failed"}.get(state, f"is {state}")
        raise Problem(f"{workflow.owner} {described}", _HINTS[state].format(id=workflow.id, run=workflow.run))


def run_workflow(
    project: Project, workflow: Workflow, team: str | None, progress: Progress, cluster: Cluster | None = None
) -> Run:
    _require(project, workflow, "planned")
    workflows = Workflows(project)

    def attach(run: Run) -> None:
        try:  # another process may have started or cancelled it since
            _require(project, workflows.get(workflow.id), "planned")
        except Problem:
            Store(project).release(run.id)
            raise
        if false_start := workflows.run(workflows.get(workflow.id)):
            project.run_store.update_run(false_start.id, is_held=False)
        workflows.update(workflow.id, run=run.id)

    return start(_order(project, workflow, team, cluster), progress, on_record=attach)


def resume_workflow(
    project: Project, workflow: Workflow, team: str | None, progress: Progress, cluster: Cluster | None = None
) -> Run:
    _require(project, workflow, "failed", "recovery_required")
    assert workflow.run
    return resume(_order(project, workflow, team, cluster), workflow.run, progress)


def _order(project: Project, workflow: Workflow, team: str | None, cluster: Cluster | None) -> Order:
    """The settings may have changed since it was planned, so the plan is checked again."""
    plan, settings, calls = workflow.plan, project.settings, Workflows(project).calls(workflow)
    try:
        require_runnable(plan, settings, team, cluster, sum(call.run == workflow.planning_run for call in calls))
    except InvalidPlan as fault:
        raise Problem(
            f"{workflow.owner} does not fit the settings: {fault}",
            f"Change them, or edit what `syncmill workflow show {workflow.id} --plan` prints and plan from that file.",
        ) from None
    finished = (
        {each.step for each in project.run_store.candidates(workflow.run) if each.eligible} if workflow.run else ()
    )
    left, needed = settings.workflow.max_agent_calls - len(calls), len(plan.nodes) - len(finished)
    if left < needed:
        raise Problem(
            f"{workflow.owner} has made {count(len(calls), 'call')} and needs {needed} more",
            f"Raise `workflow.max_agent_calls` to at least {len(calls) + needed}.",
        )
    order = make_order(
        project, plan.goal, Wishes("route", plan.agents, team=team, selection="verified", cluster=cluster)
    )
    made = calls_made([call for call in calls if call.run == workflow.run])
    order.project.settings = _with_most_calls(order.project.settings, made + left)
    strategy = Strategy(
        "workflow", "carry out a plan", lambda run: WorkflowExecution(run, workflow.id).play(), lambda *_: left
    )
    lineup = Lineup([*map(with_allowed_environment, order.lineup.agents)])
    order = replace(order, control_plan=_control_plan(project, workflow))
    return replace(order, strategy=strategy, lineup=lineup, owner=workflow.owner, team=team or workflow.team)


def _control_plan(project: Project, workflow: Workflow) -> ControlPlan | None:
    """One that was planned with the check off is frozen now."""
    if not project.settings.integration.toolgraph.control_plan_enabled:
        return None
    from syncmill.workflows.control_plan import control_plan, say_the_same

    workflows = Workflows(project)
    if not workflow.control_plan:
        workflow = workflows.update(
            workflow.id, control_plan=workflows.frozen_for_preflight(workflow.id, workflow.plan)
        )
    current = control_plan(workflow.id, workflow.plan, project.settings)
    frozen = workflow.control_plan or current
    return ControlPlan(frozen.encode(), say_the_same(frozen, current))


def _with_most_calls(settings: Settings, most: int) -> Settings:
    """Limit the calls of the whole run, those before a resume included."""
    budget = structs.replace(settings.budget, max_calls=min(most, settings.budget.max_calls or most))
    return structs.replace(settings, budget=budget)


def cancel(project: Project, workflow: Workflow, *, force: bool) -> Workflow:
    """Return once its agents are gone. Their edits stay as candidates of the run."""
    workflows = Workflows(project)
    with project.database.transaction():
        workflow = workflows.get(workflow.id)
        _require(project, workflow, *(state for state in _HINTS if state != "completed"))
        workflows.update(workflow.id, cancelled=workflow.cancelled or time.time())
    if workflow.run and workflows.state(workflow) in ("running", "cancelling"):
        Jobs(project.database).stop(run_subject(workflow.run), force=force)
    return workflows.find(workflow.id)


def prunable(project: Project, keep: int | None = None, days: int | None = None) -> list[Workflow]:
    """Finished workflows that are too old, or beyond the `keep` that changed last."""
    workflows, limits = Workflows(project), project.settings.workflow
    keep, days = limits.keep_workflows if keep is None else keep, limits.retention_days if days is None else days

    def changed(workflow: Workflow) -> float:
        events = project.run_store.events(workflow.run) if workflow.run else []
        return max(workflow.created, workflow.cancelled or 0, *(event.time for event in events))

    finished = [(changed(each), each) for each in workflows.every() if _is_finished(workflows, each)]
    finished.sort(key=lambda found: -found[0])
    return [each for place, (when, each) in enumerate(finished) if place >= keep or when <= time.time() - days * DAY]


def _is_finished(workflows: Workflows, workflow: Workflow) -> bool:
    run = workflows.run(workflow)
    return workflows.state(workflow) in ("completed", "failed", "cancelled") and not (run and run.state == "pending")


def prune(project: Project, doomed: list[Workflow]) -> None:
    workflows, released = Workflows(project), set[str]()
    for workflow in doomed:
        with project.database.transaction():
            if _is_finished(workflows, workflow):  # it may have been resumed meanwhile
                released.update(run.id for run in workflows.runs(workflow))
                workflows.delete(workflow)
    if released:
        runs = [run for run in run_pruning.prunable(project, 0) if run.id in released]
        run_pruning.prune(project, Store(project), runs)
