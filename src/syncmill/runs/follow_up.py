"""Continuing a run: the same agent, in the same conversation, on top of its result."""

from dataclasses import replace

from msgspec import structs

from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.executor import Cluster
from syncmill.engine.lineup import Lineup
from syncmill.engine.progress import Progress
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose_by_gate
from syncmill.model import Call, Candidate, Run, RunRequest
from syncmill.runs import states
from syncmill.runs.applied_work import AppliedWork, Presence
from syncmill.runs.conversation import HISTORY_DEPTH, on_same_model, resume_or_start_afresh
from syncmill.runs.plan import RunPlan, resolve
from syncmill.runs.remember import update_outcomes
from syncmill.runs.start import resume, start
from syncmill.runs.start_point import StartPoint, branch_change, from_checkout, merge_base, still_to_merge_from
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy, repairs
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


class FollowUp:
    """A run that continues one candidate of an earlier run."""

    def __init__(
        self, project: Project, parent: Run, candidate: Candidate, request: RunRequest, cluster: Cluster | None
    ) -> None:
        if parent.state in ("running", "discarded"):
            raise Problem(f"run {parent.id} is {parent.state}", 'Start a new one with `syncmill run "your task"`.')
        self._project = project
        self._parent = parent
        self._candidate = candidate
        self._request = _inheriting(request, parent, candidate)
        self._last_call = _last_call(project, parent, candidate.id)
        self._conflicts: tuple[bytes, ...] = ()
        self._plan = self._resolve(cluster)

    def start(self, progress: Progress) -> Run:
        return self._conclude(start(self._plan, progress, self._find_start), progress)

    def resume(self, run_id: str, progress: Progress) -> Run:
        return self._conclude(resume(replace(self._plan, retries_failures=False), run_id, progress), progress)

    def _resolve(self, cluster: Cluster | None) -> RunPlan:
        strategy = Strategy("continue", "", self._play, lambda _, settings: 1 + repairs(settings))
        plan = resolve(self._project, self._request, cluster, strategy=strategy, parent=self._parent)
        agent = plan.lineup.agents[0]
        if not (plan.difficulty and plan.difficulty.applied):
            agent = on_same_model(agent, self._last_call)
        return replace(plan, lineup=Lineup([agent]))

    def _conclude(self, run: Run, progress: Progress) -> Run:
        """Supersede the earlier run, if the new result holds and replaces its winner."""
        project = self._project
        with project.database.transaction():
            parent = project.run_store.get(self._parent.id)
            is_waiting = parent is not None and parent.state == "pending" and parent.winner == self._candidate.id
            if run.winner and is_waiting and not self._request.fork:
                states.supersede(project, self._parent.id)
        if self._plan.is_remembered:
            update_outcomes(project, self._parent.id, progress)
        return run

    def _find_start(self, store: Store) -> StartPoint:
        """Start from the checkout as it is now, plus the parent's result unless that is in it already."""
        parent = self._parent
        candidate = self._candidate
        now = from_checkout(store)
        work = AppliedWork(self._project)
        presence = work.presence(candidate.id) if parent.applied == candidate.id else None
        notices = (*now.notices, *branch_change(self._project, parent), *_absences(parent, presence))
        now = now._replace(notices=notices)
        if presence is not None and not presence.lost:
            return now
        carries = (candidate.id, *parent.carries)
        base = merge_base(self._project, store, parent)
        if presence is not None and not parent.carries:
            base = still_to_merge_from(store, work, base, candidate)
        merge = merge_trees(store, base, now.base, candidate.commit)
        if merge.conflicts:
            self._conflicts = merge.conflicts
            return StartPoint(parent.base, parent.head, candidate.commit, carries, notices=notices)
        merged = store.commit(merge.tree, f"Carried over from {self._candidate.id}", now.base)
        return now._replace(start=merged, carries=carries)

    async def _play(self, run: ActiveRun) -> Candidate | None:
        if self._conflicts:
            run.notify(
                f"your edits conflict with run {self._parent.id} ({name_some(self._conflicts)}), "
                "so this continues from the files as that run saw them"
            )
        with run.agent_context(run.agents[0], workspace=self._candidate.workspace) as context:
            context.history = self._history()
            resume_or_start_afresh(run, context, self._last_call, fork=self._request.fork)
            prompt: list[str | Quoted] = [run.prompt]
            changed = [entry.path for entry in Store(self._project).differences(self._candidate.commit, run.start)]
            if changed:
                prompt.append(Quoted(f"(Since your last turn the user has changed: {name_some(changed)}.)"))
            candidate = await run.attempt("continue", context, prompt)
        return choose_by_gate(run, [candidate]) if candidate else None

    def _history(self) -> list[tuple[Prompt, str]]:
        """List the earlier requests and replies, oldest first, for an agent that has lost its conversation."""
        history = [_exchange(self._parent, self._last_call)]
        run: Run | None = self._parent
        while run and run.parent and len(history) < HISTORY_DEPTH:
            run = self._project.run_store.get(run.parent)
            if run:
                history.insert(0, _exchange(run, _last_call(self._project, run, run.winner)))
        return history


def _absences(parent: Run, presence: Presence | None) -> list[str]:
    """Say so if the checkout lacks any of an applied run's work."""
    if presence is not None and presence.lost:
        names = name_some(sorted(presence.lost))
        return [f"run {parent.id} was applied, but its work is not in your files ({names}), so this result includes it"]
    if presence is not None and presence.dropped:
        names = name_some(sorted(presence.dropped))
        return [f"you took part of run {parent.id} out of your files ({names}), so this continues without that part"]
    return []


def _inheriting(request: RunRequest, parent: Run, candidate: Candidate) -> RunRequest:
    """Complete a follow-up's request. Its result holds the earlier one, so that run's gate and leave still hold."""
    return structs.replace(
        request,
        follows=candidate.id,
        agents=(candidate.agent,),
        gate=request.gate or parent.request.gate,
        may_change_tests=request.may_change_tests or parent.request.may_change_tests,
    )


def _last_call(project: Project, run: Run, candidate_id: str | None) -> Call | None:
    calls = reversed(project.run_store.calls(run.id))
    return next((call for call in calls if call.candidate and call.candidate == candidate_id), None)


def _exchange(run: Run, call: Call | None) -> tuple[Prompt, str]:
    return [run.prompt], call.reply if call else ""
