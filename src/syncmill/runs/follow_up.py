"""Continuing a run, on top of its result: the same agent in the same conversation, or another in its place."""

import os
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from msgspec import structs

from syncmill.agents.catalogue import Agent
from syncmill.agents.choice import agent_name, read_choice
from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.briefing import quoted_feedback
from syncmill.engine.executor import Cluster
from syncmill.engine.hand_over import others_after, see_through, what_was_done, what_was_said
from syncmill.engine.lineup import Lineup
from syncmill.engine.progress import Progress
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose_by_gate
from syncmill.model import Candidate, Run, RunRequest
from syncmill.runs import states
from syncmill.runs.applied_work import AppliedWork, Presence
from syncmill.runs.conversation import on_same_model, resume_or_start_afresh
from syncmill.runs.earlier_turns import exchanges_up_to, last_call_of, lineage
from syncmill.runs.own_edits import agents_candidate
from syncmill.runs.plan import RunPlan, resolve
from syncmill.runs.remember import update_outcomes
from syncmill.runs.request import agents_as_chosen
from syncmill.runs.start import resume, start
from syncmill.runs.start_point import (
    StartPoint,
    as_requested,
    branch_change,
    continuing_on_base,
    from_checkout,
    merge_base,
    still_to_merge_from,
)
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy, repairs
from syncmill.system import debug
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


class FollowUp:
    """A run that continues one candidate of an earlier run: with its agent, or with the one that the request names."""

    def __init__(
        self, project: Project, parent: Run, candidate: Candidate, request: RunRequest, cluster: Cluster | None
    ) -> None:
        require_continuable(parent)
        self._project = project
        self._parent = parent
        self._candidate = candidate
        self._last_turn = agents_candidate(project, candidate)
        """What the agent left, before any edits of the user's."""
        self._request = _inheriting(request, parent, candidate, self._last_turn.agent)
        self.plan = self._resolve(cluster)

    def start(self, progress: Progress, on_record: Callable[[Run], object] = lambda _: None) -> Run:
        return self.conclude(start(self.plan, progress, self.find_start, on_record), progress)

    def resume(self, run_id: str, progress: Progress) -> Run:
        if self._project.run_store.find(run_id).kind.only_answers:
            raise Problem("an ask run cannot be resumed", "Ask again.")
        return self.conclude(resume(replace(self.plan, retries_failures=False), run_id, progress), progress)

    def _resolve(self, cluster: Cluster | None) -> RunPlan:
        strategy = Strategy("continue", "", self._play, lambda agents, settings: agents * (1 + repairs(settings)))
        plan = resolve(self._project, self._request, cluster, strategy=strategy, parent=self._parent)
        agent = on_earlier_model(plan, plan.lineup.agents[0], self._last_turn)
        return replace(plan, lineup=Lineup([agent, *self._spares(agent, strategy, cluster)]))

    def _spares(self, agent: Agent, strategy: Strategy, cluster: Cluster | None) -> list[Agent]:
        """List the other agents that the task was first given to and that can be used, in case this one is cut off."""
        first_run = lineage(self._project, self._parent)[-1]
        if first_run.kind.is_workflow:  # its plan says who does what
            return []
        spares: list[Agent] = []
        asked = first_run.request
        for chosen in dict.fromkeys(agents_as_chosen(first_run)):
            is_on_another_model = read_choice(chosen).model not in (None, agent.settings.model)
            if agent_name(chosen) != agent.name or is_on_another_model:
                # A model that was chosen for this follow-up's own agent means nothing to another.
                request = structs.replace(self._request, agents=(chosen,), model=asked.model, effort=asked.effort)
                with debug.ignoring(f"looking for the spare agent {chosen}", Problem):
                    spares += resolve(self._project, request, cluster, strategy=strategy).lineup.agents
        return spares

    def conclude(self, run: Run, progress: Progress) -> Run:
        """Supersede the earlier runs whose questions this one answers, and the result that its own replaces."""
        project = self._project
        if not self._request.fork and (run.winner or run.asker):
            with project.database.transaction():
                for later, earlier in pairwise(lineage(project, run)):
                    is_replaced = run.winner is not None and earlier.winner == later.request.follows
                    if earlier.state == "needs_input" or (earlier.state == "pending" and is_replaced):
                        states.supersede(project, earlier.id)
                    if earlier.winner or earlier.request.fork:
                        break
        if self.plan.is_remembered:
            update_outcomes(project, self._parent.id, progress)
        return run

    def find_start(self, store: Store) -> StartPoint:
        """Start from the checkout as it is now, plus the parent's result unless that is in it already."""
        parent = self._parent
        candidate = self._candidate
        if self._request.feedback:  # the branch has the result, and to merge it again would undo a revert
            return as_requested(store, self.plan.request)
        if self.plan.request.base_commit:
            return continuing_on_base(store, self.plan.request, parent, candidate)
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
        merge = merge_trees(store, base, now.base, candidate.commit, ("the user's edits", candidate.id))
        merged = store.commit(merge.tree, f"Carried over from {candidate.id}", now.base)
        if merge.conflicts:
            notice = (
                f"your edits conflict with run {parent.id} ({name_some(merge.conflicts)}), so the agent merges them"
            )
            now = now._replace(notices=(*notices, notice))
        trees = Trees(store)
        unresolved = [os.fsencode(path) for path in parent.conflicts if trees.has_new_markers(now.base, merged, path)]
        conflicts = tuple(dict.fromkeys((*merge.conflicts, *unresolved)))
        return now._replace(start=merged, carries=carries, conflicts=conflicts)

    async def _play(self, run: ActiveRun) -> Candidate | None:
        earlier = self._last_turn
        agent = run.agents[0]
        exchanges = exchanges_up_to(self._project, earlier)
        task = [run.prompt, *quoted_feedback(self._request.feedback)]
        with run.agent_context(agent, workspace=earlier.workspace) as context:
            # A conversation that began read-only may stay so.
            if agent.name == earlier.agent and not self._parent.kind.only_answers:
                context.history = exchanges
                resume_or_start_afresh(run, context, last_call_of(self._project, earlier), fork=self._request.fork)
                prompt = [*task, *self._changes_by_the_user(run)]
            else:
                done = what_was_done(run, [earlier], self._parent.base)
                prompt = [*what_was_said(exchanges), *task, *done, *self._changes_by_the_user(run)]
            candidate = await see_through(run, "continue", context, prompt, others_after(run, "continue", agent))
        return choose_by_gate(run, [candidate]) if candidate else None

    def _changes_by_the_user(self, run: ActiveRun) -> Prompt:
        changed = [entry.path for entry in run.store.differences(self._last_turn.commit, run.start)]
        what = "these differ on the branch" if self._request.feedback else "the user has changed"
        return [Quoted(f"(Since the last turn {what}: {name_some(changed)}.)")] if changed else []


def require_continuable(run: Run) -> None:
    if run.state == "running":
        raise Problem(
            f"run {run.id} is still running", f'`syncmill say {run.id} "your message"` reaches its agents now.'
        )
    if run.kind.is_review:
        raise Problem(f"run {run.id} is a review", f"`syncmill review {run.id} --fix` has its findings fixed.")
    if run.state == "discarded":
        raise Problem(f"run {run.id} is discarded", 'Start a new one with `syncmill run "your task"`.')


def on_earlier_model(plan: RunPlan, agent: Agent, earlier: Candidate) -> Agent:
    """Keep an agent that goes on with its own candidate on the model that made it, unless the plan chose another."""
    if agent.name != earlier.agent or (plan.difficulty and plan.difficulty.applied):
        return agent
    return on_same_model(agent, last_call_of(plan.project, earlier))


def _absences(parent: Run, presence: Presence | None) -> list[str]:
    """Say so if the checkout lacks any of an applied run's work."""
    if presence is not None and presence.lost:
        names = name_some(sorted(presence.lost))
        return [f"run {parent.id} was applied, but its work is not in your files ({names}), so this result includes it"]
    if presence is not None and presence.left:
        names = name_some(sorted(presence.left | presence.dropped))
        return [f"you applied only part of run {parent.id}, so this continues without the rest ({names})"]
    if presence is not None and presence.dropped:
        names = name_some(sorted(presence.dropped))
        return [f"you took part of run {parent.id} out of your files ({names}), so this continues without that part"]
    return []


def _inheriting(request: RunRequest, parent: Run, candidate: Candidate, agent: str) -> RunRequest:
    """Complete a follow-up's request. Its result holds the earlier one, so that run's gate and leave still hold."""
    return structs.replace(
        request,
        follows=candidate.id,
        agents=request.agents[:1] or (agent,),
        gate=request.gate or parent.request.gate,
        may_change_tests=request.may_change_tests or parent.request.may_change_tests,
    )
