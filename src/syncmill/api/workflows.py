"""The actions on a workflow."""

from syncmill.api.action import Action
from syncmill.api.cluster import call_off, open_cluster
from syncmill.api.progress import LineProgress
from syncmill.api.runs import RunAction
from syncmill.model import Run, RunRequest
from syncmill.state.project import Project
from syncmill.system import debug
from syncmill.system.problem import Problem
from syncmill.views.workflows import WorkflowSummary, WorkflowView, workflow_summary, workflow_view
from syncmill.workflows import lifecycle
from syncmill.workflows.planning import add_from_file, add_from_planner, resolve_planning
from syncmill.workflows.records import Workflow, Workflows


class PlanWorkflow(Action[WorkflowView], frozen=True):
    """Have an agent propose a workflow for the request's goal, and store it. Nothing runs yet."""

    request: RunRequest
    planner: str | None = None

    def perform(self, project: Project, progress: LineProgress) -> WorkflowView:
        plan = resolve_planning(project, self.request, self.planner, open_cluster(project, self.request.remote))
        return _planned(project, add_from_planner(plan, progress))


class StoreWorkflow(Action[WorkflowView], frozen=True):
    """Store a workflow whose plan the user wrote."""

    file_name: str
    content: bytes
    team: str | None = None
    remote: bool = False

    def perform(self, project: Project, progress: LineProgress) -> WorkflowView:
        cluster = open_cluster(project, self.remote)
        return _planned(project, add_from_file(project, self.file_name, self.content, self.team, cluster))


def _planned(project: Project, workflow: Workflow) -> WorkflowView:
    """Return the view of a new workflow, and prune the old ones."""
    view = workflow_view(project, workflow)
    # The plan is safe, and the next one tries this again.
    with debug.ignoring("pruning old workflows", Problem, OSError):
        lifecycle.prune(project, lifecycle.prunable(project))
    return view


class CancelWorkflow(Action[WorkflowSummary], frozen=True):
    """End a workflow for good, here and on workers."""

    workflow: str | None = None
    force: bool = False

    def perform(self, project: Project, progress: LineProgress) -> WorkflowSummary:
        cancelled = lifecycle.cancel(project, Workflows(project).find(self.workflow), force=self.force)
        summary = workflow_summary(project, cancelled)
        call_off(project, [summary.run or ""], progress.say)
        return summary


class RunWorkflow(RunAction, frozen=True):
    """Carry out a stored plan."""

    workflow: str | None = None
    limits: RunRequest = RunRequest()

    def play(self, project: Project, progress: LineProgress) -> Run:
        workflow = Workflows(project).find(self.workflow)
        cluster = open_cluster(project, self.limits.remote)
        return lifecycle.run_workflow(project, workflow, self.limits, progress, cluster)


class ResumeWorkflow(RunAction, frozen=True):
    """Go on with a workflow after a failure or an interruption."""

    workflow: str | None = None
    limits: RunRequest = RunRequest()
    remote: bool | None = None
    """Whether to use workers. None means as before."""

    def play(self, project: Project, progress: LineProgress) -> Run:
        workflow = Workflows(project).find(self.workflow)
        remote = self.remote
        if remote is None:
            remote = bool(workflow.run and project.run_store.find(workflow.run).is_remote)
        return lifecycle.resume_workflow(project, workflow, self.limits, progress, open_cluster(project, remote))
