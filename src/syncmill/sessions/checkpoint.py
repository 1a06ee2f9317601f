"""A checkpoint: a session's files as a run with one candidate, measured from the last of them that was applied."""

from itertools import takewhile
from typing import NamedTuple

from syncmill.agents.catalogue import Agent
from syncmill.config.schema import AgentSettings
from syncmill.engine.lineup import Lineup
from syncmill.engine.progress import Progress
from syncmill.engine.run import ActiveRun
from syncmill.model import Candidate, Run, RunRequest
from syncmill.runs import states
from syncmill.runs.applied_work import AppliedWork
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.plan import RunPlan
from syncmill.runs.remember import update_outcomes
from syncmill.runs.request import check_prompt
from syncmill.runs.start import start
from syncmill.runs.start_point import StartPoint
from syncmill.sessions.session import Session, Sessions
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy
from syncmill.workspaces.capture.capture import Captured
from syncmill.workspaces.capture.edits import with_commit, with_omissions

_STEP = "checkpoint"


class _Saved(NamedTuple):
    run: Run
    candidate: Candidate

    def holds(self, store: Store, tree: str, base: str, applied: "_Saved | None") -> bool:
        """Whether applying it would bring all that these files have beyond the base."""
        reaches_back = self.run.base == base or (applied is not None and applied.candidate.id in self.run.carries)
        return reaches_back and store.tree(self.candidate.commit) == tree


def save(
    project: Project,
    session: Session,
    captured: Captured,
    message: str | None,
    progress: Progress,
    *,
    closing: bool = False,
) -> Run | None:
    """Return the run that holds these files: a new one, unless the last will do. None if nothing is new."""
    recover_dead_runs(project)
    store = Store(project)
    present = AppliedWork(project)
    earlier = [
        _Saved(run, project.run_store.candidates(run.id)[0]) for run in Sessions(project.database).checkpoints(session)
    ]
    unapplied = list(takewhile(lambda saved: saved.candidate.id not in present, earlier))
    applied = next(iter(earlier[len(unapplied) :]), None)
    base = applied.candidate.commit if applied else session.base
    if captured.tree == store.tree(base) and not captured.oversize:
        return None
    # Asked for again, one that failed or was discarded gets another go.
    will_do: tuple[str, ...] = ("pending", "failed", "applied", "discarded", "superseded") if closing else ("pending",)
    if captured.oversize and not closing:  # the last one may not say what is lacking
        will_do = ()
    if unapplied and unapplied[0].run.state in will_do and unapplied[0].holds(store, captured.tree, base, applied):
        run = unapplied[0].run
    else:
        pending = next((saved for saved in unapplied if saved.run.state == "pending"), None)
        parent = pending if unapplied else applied
        start_point = StartPoint(base, session.head, carries=tuple(saved.candidate.id for saved in unapplied))
        run = _start(
            _plan(project, session, message, parent.run.id if parent else None), start_point, captured, progress
        )
    if run.state == "pending":
        _supersede(project, [saved.run.id for saved in unapplied if saved.run.id != run.id], progress)
    return run


def _plan(project: Project, session: Session, message: str | None, parent: str | None) -> RunPlan:
    """Plan a checkpoint's run. No agent is called, so it need not be installed, or even defined, any more."""
    prompt = message or f"Work with {session.agent} in {session.owner}"
    check_prompt(prompt)
    strategy = Strategy(_STEP, "", _play, lambda *_: 0)
    lineup = Lineup([Agent(session.agent, AgentSettings())])
    # With no message there is nothing to say in a note.
    remembered = bool(message) and project.settings.memory.backend != "none"
    return RunPlan(
        project, RunRequest(prompt), strategy, lineup, parent=parent, owner=session.owner, is_remembered=remembered
    )


def _start(plan: RunPlan, start_point: StartPoint, captured: Captured, progress: Progress) -> Run:
    store = Store(plan.project)
    agent = plan.lineup.agents[0].name
    commit = store.commit(captured.tree, f"A checkpoint of {plan.owner}", start_point.base)

    def add_candidate(run: Run) -> None:
        """Save the candidate with the run's record, so that the edits are kept even if the gate cannot start."""
        candidate = Candidate(run.id, 1, _STEP, agent, commit, 0, run.created, "completed")
        candidate = with_omissions(store, candidate, captured, "the session")
        plan.project.run_store.save_candidate(with_commit(store, candidate, commit, start_point.base))

    return start(plan, progress, lambda _: start_point, add_candidate)


async def _play(run: ActiveRun) -> Candidate | None:
    candidate = run.run_store.candidates(run.id)[0]
    if not candidate.failure:
        candidate = await run.examine(candidate)
    return candidate if candidate.eligible else None


def _supersede(project: Project, run_ids: list[str], progress: Progress) -> None:
    for run_id in run_ids:
        with project.database.transaction():
            if project.run_store.find(run_id).state != "pending":
                continue
            states.supersede(project, run_id)
        update_outcomes(project, run_id, progress)


def release_checkpoints(project: Project) -> None:
    """Let those of closed sessions be pruned, but for a last one that failed: it is the only copy of that work."""
    seen: set[str] = set()
    for run in project.run_store.runs():
        if run.owner and run.owner.kind == "session":
            session_id = run.owner.id
            is_only_copy = session_id not in seen and run.state == "failed"
            if run.is_held and not is_only_copy and not Sessions(project.database).get(session_id):
                project.run_store.update_run(run.id, is_held=False)
            seen.add(session_id)
