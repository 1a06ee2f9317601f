"""Resuming a run that no room, workflow or board item owns."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from msgspec import structs

from syncmill.config.schema import SelectionMode
from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.model import Run, RunRequest, run_kind
from syncmill.runs.find import find_candidate
from syncmill.runs.follow_up import FollowUp
from syncmill.runs.plan import RunPlan, resolve
from syncmill.runs.request import agents_as_chosen
from syncmill.runs.start import resume
from syncmill.state.project import Project
from syncmill.system.problem import Problem


def resume_run(
    project: Project, run: Run, cluster: Cluster | None, progress: Progress, adapt: Callable[[RunPlan], RunPlan]
) -> Run:
    """Play an interrupted run again, with the request that it began with. `adapt` has the last word on the plan."""
    if run.owner:
        raise Problem(f"run {run.id} belongs to {run.owner}", f"`{run.resume_command}` goes on with it.")
    if not run.is_resumable:
        raise Problem(f"run {run.id} is {run.state}", "Only one that was interrupted can be resumed.")
    request = _as_resolved(run)
    if run.parent:
        parent = project.run_store.find(run.parent)
        followed = run.carries[0] if run.carries else parent.applied
        candidate = find_candidate(project, parent, run.request.follows or followed)
        follow_up = FollowUp(project, parent, candidate, request, cluster)
        follow_up.plan = adapt(follow_up.plan)
        return follow_up.resume(run.id, progress)
    strategy = "route" if run.strategy == "fix" else run.strategy
    if not run_kind(strategy).is_strategy:
        raise Problem(f"a {run.strategy} run cannot be resumed", "Start it again.")
    plan = adapt(resolve(project, structs.replace(request, strategy=strategy), cluster))
    return resume(replace(plan, retries_failures=False), run.id, progress)


def _as_resolved(run: Run) -> RunRequest:
    """Return a run's request with the choices that were made then, so that today's settings cannot make others."""
    return structs.replace(
        run.request,
        prompt=run.prompt,
        agents=agents_as_chosen(run),
        capabilities=(),
        team=run.team,
        selection=cast(SelectionMode, run.selection),
    )
