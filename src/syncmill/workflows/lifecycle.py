"""Running, resuming, cancelling and pruning a workflow."""

import time
from dataclasses import replace

from msgspec import structs

from syncmill.config.numbers import DAY
from syncmill.config.schema import Settings
from syncmill.engine.budget import calls_made
from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.jobs import Jobs
from syncmill.model import Run, RunRequest
from syncmill.runs import prune as run_pruning
from syncmill.runs import states
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.plan import ControlPlan, RunPlan, resolve
from syncmill.runs.request import with_limits_of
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
    "needs_input": '`syncmill continue {run} "your answer"` answers its question.',
    "cancelling": "`syncmill workflow cancel {id} --force` ends it at once.",
    "completed": "`syncmill runs show {run}` has its result.",
    "failed": "`syncmill workflow resume {id}` retries what failed.",
    "recovery_required": "`syncmill workflow resume {id}` goes on from where it stopped.",
    "cancelled": "For a new copy: `syncmill workflow show {id} --plan | syncmill workflow plan --file -`.",
}


_IN_WORDS = {"recovery_required": "was interrupted", "failed": "has failed", "needs_input": "waits for an answer"}


def _require(project: Project, workflow: Workflow, *wanted: WorkflowState) -> None:
    if (state := Workflows(project).state(workflow)) not in wanted:
        described = _IN_WORDS.get(state, f"is {state}")
        raise Problem(f"{workflow.owner} {described}", _HINTS[state].format(id=workflow.id, run=workflow.run))


def run_workflow(
    project: Project, workflow: Workflow, request: RunRequest, progress: Progress, cluster: Cluster | None = None
) -> Run:
    """Start a planned workflow's run. `request` has the team and the limits."""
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

    return start(_run_plan(project, workflow, request, cluster), progress, on_record=attach)


def resume_workflow(
    project: Project, workflow: Workflow, request: RunRequest, progress: Progress, cluster: Cluster | None = None
) -> Run:
    """Play a workflow's run again. Its finished nodes are kept, and so is each limit that is not given anew."""
    _require(project, workflow, "failed", "recovery_required")
    assert workflow.run
    request = with_limits_of(project.run_store.find(workflow.run).request, request)
    return resume(_run_plan(project, workflow, request, cluster), workflow.run, progress)


def _run_plan(project: Project, workflow: Workflow, request: RunRequest, cluster: Cluster | None) -> RunPlan:
    """Plan a workflow's run. The settings may have changed since it was stored, so it is checked again."""
    plan = workflow.plan
    calls = Workflows(project).calls(workflow)
    planner_calls = sum(call.run == workflow.planning_run for call in calls)
    try:
        require_runnable(plan, project.settings, request.team, cluster, planner_calls)
    except InvalidPlan as fault:
        raise Problem(
            f"{workflow.owner} does not fit the settings: {fault}",
            f"Change them, or edit what `syncmill workflow show {workflow.id} --plan` prints and plan from that file.",
        ) from None
    left = _calls_left(project, workflow, len(calls))
    strategy = Strategy(
        "workflow", "carry out a plan", lambda run: WorkflowExecution(run, workflow.id).play(), lambda *_: left
    )
    request = structs.replace(request, prompt=plan.goal, agents=tuple(plan.agents), selection="verified")
    run_plan = resolve(project, request, cluster, strategy=strategy, owner=workflow.owner)
    made = calls_made([call for call in calls if call.run == workflow.run])
    return replace(
        run_plan.with_agents([with_allowed_environment(agent) for agent in run_plan.lineup.agents]),
        project=run_plan.project.with_settings(_with_most_calls(run_plan.project.settings, made + left)),
        team=request.team or workflow.team,
        control_plan=_control_plan(project, workflow),
    )


def _calls_left(project: Project, workflow: Workflow, made: int) -> int:
    """Count the calls that `workflow.max_agent_calls` still allows, and refuse if the unfinished nodes need more."""
    candidates = project.run_store.candidates(workflow.run) if workflow.run else []
    finished = {candidate.step for candidate in candidates if candidate.eligible}
    left = project.settings.workflow.max_agent_calls - made
    needed = len(workflow.plan.nodes) - len(finished)
    if left < needed:
        raise Problem(
            f"{workflow.owner} has made {count(made, 'call')} and needs {needed} more",
            f"Raise `workflow.max_agent_calls` to at least {made + needed}.",
        )
    return left


def _control_plan(project: Project, workflow: Workflow) -> ControlPlan | None:
    """Return what the preflight checks. A workflow that was planned with the check off is frozen now."""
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
    """End a workflow for good, and return once its agents are gone. Their edits stay as candidates."""
    workflows = Workflows(project)
    with project.database.transaction():
        workflow = workflows.get(workflow.id)
        _require(project, workflow, *(state for state in _HINTS if state != "completed"))
        workflows.update(workflow.id, cancelled=workflow.cancelled or time.time())
    if workflow.run and workflows.state(workflow) in ("running", "cancelling"):
        Jobs(project.database).stop(run_subject(workflow.run), force=force)
    if (run := workflows.run(workflow)) and run.state == "needs_input":
        states.mark_discarded(project, run.id)
    return workflows.find(workflow.id)


def prunable(project: Project, keep: int | None = None, days: int | None = None) -> list[Workflow]:
    """List the finished workflows that are too old, or beyond the `keep` that changed last."""
    workflows = Workflows(project)
    limits = project.settings.workflow
    if keep is None:
        keep = limits.keep_workflows
    if days is None:
        days = limits.retention_days

    def changed(workflow: Workflow) -> float:
        events = project.run_store.events(workflow.run) if workflow.run else []
        return max(workflow.created, workflow.cancelled or 0, *(event.time for event in events))

    finished = [workflow for workflow in workflows.every() if _is_finished(workflows, workflow)]
    finished.sort(key=changed, reverse=True)
    oldest = time.time() - days * DAY
    return [workflow for place, workflow in enumerate(finished) if place >= keep or changed(workflow) <= oldest]


def _is_finished(workflows: Workflows, workflow: Workflow) -> bool:
    run = workflows.run(workflow)
    return workflows.state(workflow) in ("completed", "failed", "cancelled") and not (run and run.state == "pending")


def prune(project: Project, doomed: list[Workflow]) -> None:
    """Delete workflows with their runs."""
    workflows = Workflows(project)
    released: set[str] = set()
    for workflow in doomed:
        with project.database.transaction():
            if _is_finished(workflows, workflow):  # it may have been resumed meanwhile
                released.update(run.id for run in workflows.runs(workflow))
                workflows.delete(workflow)
    if released:
        runs = [run for run in run_pruning.prunable(project, 0) if run.id in released]
        run_pruning.prune(project, Store(project), runs)
