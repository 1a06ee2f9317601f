"""Reaching the cluster for an action. Nothing of it is imported until a run is remote."""

from collections.abc import Callable, Collection
from importlib.util import find_spec
from typing import TYPE_CHECKING

from syncmill.jobs import Jobs
from syncmill.runs.dead_runs import run_subject
from syncmill.state.project import Project
from syncmill.system.problem import Problem

if TYPE_CHECKING:
    from syncmill.cluster.coordinator import Coordinator


def require_extra() -> None:
    if find_spec("temporalio") is None:
        raise Problem(
            "other machines need the `temporal` extra, which is not installed",
            "In syncmill's clone, install it again with the extra: `pip install '.[temporal]'`.",
        )


def open_cluster(project: Project, remote: bool) -> "Coordinator | None":
    """Return the cluster, or None for a run on this machine."""
    if not remote:
        return None
    require_extra()
    from syncmill.cluster.coordinator import Coordinator

    return Coordinator(project)


def call_off(project: Project, run_ids: Collection[str], say: Callable[[str], None]) -> bool:
    """End the jobs that these runs left with workers when their process died. Say whether there were any."""
    remote = [run for run in map(project.run_store.get, run_ids) if run and run.is_remote]
    runs = [run.id for run in remote if not Jobs(project.database).is_alive(run_subject(run.id))]
    if not runs:
        return False
    from syncmill.cluster.batches import batches

    left = [batch for batch in batches(project) if batch.run in runs]
    for batch in left:
        require_extra()
        from syncmill.cluster.cancel import stop_batch

        try:
            stop_batch(project, batch, say)
        except Problem as problem:
            raise Problem(
                f"workers may still be busy with run {batch.run}: {problem.cause}",
                f"{problem.hint} Then `syncmill stop {batch.run}` ends that.",
            ) from None
    return bool(left)
