"""Resuming a run that no room, workflow or board item owns."""

from dataclasses import replace as with_fields
from typing import Any

from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.model import Run
from syncmill.runs.find import find_candidate
from syncmill.runs.follow_up import follow_up
from syncmill.runs.order import Order, Wishes, make_order
from syncmill.runs.start import resume
from syncmill.state.project import Project
from syncmill.strategies.table import STRATEGIES
from syncmill.system.problem import Problem


def how_to_resume(run: Run) -> str:
    kind, _, owner = (run.owner or "").partition(" ")
    remote = " --remote" if run.is_remote else ""
    commands = {
        "room": f"room round {owner}{remote}",
        "workflow": f"workflow resume {owner}",
        "board": f"board run --id {owner}{remote}",
    }
    return f"`syncmill {commands.get(kind, f'runs resume {run.id}')}`"


def resume_run(project: Project, run: Run, cluster: Cluster | None, progress: Progress) -> Run:
    if run.owner:
        raise Problem(f"run {run.id} belongs to {run.owner}", f"{how_to_resume(run)} goes on with it.")
    if run.state != "interrupted":
        raise Problem(f"run {run.id} is {run.state}", "Only one that was interrupted can be resumed.")
    flags: dict[str, Any] = run.wishes | {"selection": run.selection}
    fork = flags.pop("fork", False)
    wishes = Wishes(agents=run.agents, team=run.team, cluster=cluster, **flags)

    def play(order: Order) -> Run:
        return resume(with_fields(order, retries_failures=False), run.id, progress)

    if run.parent:
        parent = project.run_store.find(run.parent)
        candidate = find_candidate(project, parent, run.carries[0] if run.carries else parent.applied)
        return follow_up(project, parent, candidate, run.prompt, wishes, fork, progress, play)
    if run.strategy not in STRATEGIES:
        raise Problem(f"a {run.strategy} run cannot be resumed", "Start it again.")
    return play(make_order(project, run.prompt, with_fields(wishes, strategy=run.strategy)))
