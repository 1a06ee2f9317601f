"""Continuing a run: the same agent, in the same conversation, on top of its result."""

from collections.abc import Callable
from dataclasses import replace as with_fields

from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.lineup import Lineup
from syncmill.engine.progress import Progress
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose_by_gate
from syncmill.model import Call, Candidate, Run
from syncmill.runs.conversation import HISTORY_DEPTH, on_same_model, resume_or_start_afresh
from syncmill.runs.order import Order, Wishes, make_order
from syncmill.runs.remember import update_outcomes
from syncmill.runs.start import start
from syncmill.runs.start_point import StartPoint, from_checkout, merge_base
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy, repairs
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


def follow_up(
    project: Project,
    parent: Run,
    candidate: Candidate,
    prompt: str,
    wishes: Wishes,
    fork: bool,
    progress: Progress,
    resume: Callable[[Order], Run] | None = None,
) -> Run:
    if parent.state in ("running", "discarded"):
        raise Problem(f"run {parent.id} is {parent.state}", 'Start a new one with `syncmill run "your task"`.')
    order = make_order(project, prompt, _inheriting(wishes, parent, candidate), parent)
    sequel = _Sequel(project, parent, candidate, fork)
    agent = order.lineup.agents[0]
    if not (order.difficulty and order.difficulty.applied):
        agent = on_same_model(agent, sequel.last_call)
    strategy = Strategy("continue", "", sequel.play, lambda _, settings: 1 + repairs(settings))
    order = with_fields(
        order, strategy=strategy, lineup=Lineup([agent]), wishes={**order.wishes, **({"fork": True} if fork else {})}
    )
    run = resume(order) if resume else start(order, progress, sequel.find_start)
    with project.database.transaction():
        current = project.run_store.get(parent.id)
        if run.winner and not fork and current and current.state == "pending" and current.winner == candidate.id:
            project.run_store.update_run(parent.id, state="superseded")
    if order.memory_works:
        update_outcomes(project, parent.id, progress)
    return run


def _inheriting(wishes: Wishes, parent: Run, candidate: Candidate) -> Wishes:
    """A follow-up's result holds the earlier one, so it keeps that run's gate and the test changes accepted there."""
    is_accepted = bool(candidate.weakening) and candidate.id == parent.winner
    return with_fields(
        wishes,
        agents=[candidate.agent],
        gate=wishes.gate or parent.wishes.get("gate", ()),
        may_change_tests=wishes.may_change_tests or parent.wishes.get("may_change_tests", False) or is_accepted,
    )


def _last_call(project: Project, run: Run, candidate_id: str | None) -> Call | None:
    calls = reversed(project.run_store.calls(run.id))
    return next((call for call in calls if call.candidate and call.candidate == candidate_id), None)


def _exchange(run: Run, call: Call | None) -> tuple[Prompt, str]:
    return [run.prompt], call.reply if call else ""


class _Sequel:
    def __init__(self, project: Project, parent: Run, candidate: Candidate, fork: bool) -> None:
        self._project, self._parent, self._candidate, self._fork = project, parent, candidate, fork
        self.last_call = _last_call(project, parent, candidate.id)
        self._conflicts: tuple[bytes, ...] = ()

    def find_start(self, store: Store) -> StartPoint:
        """Start from the checkout as it is now, plus the parent's result unless that is in it already."""
        parent, now = self._parent, from_checkout(store)
        if parent.applied == self._candidate.id and not parent.branch and parent.checkout == str(store.checkout.root):
            return now
        carries = (self._candidate.id, *parent.carries)
        merge = merge_trees(store, merge_base(self._project, store, parent), now.base, self._candidate.commit)
        if merge.conflicts:
            self._conflicts = merge.conflicts
            return StartPoint(parent.base, parent.head, self._candidate.commit, carries)
        return now._replace(
            start=store.commit(merge.tree, f"Carried over from {self._candidate.id}", now.base), carries=carries
        )

    async def play(self, run: ActiveRun) -> Candidate | None:
        if self._conflicts:
            run.notify(
                f"your edits conflict with run {self._parent.id} ({name_some(self._conflicts)}), "
                "so this continues from the files as that run saw them"
            )
        with run.agent_context(run.agents[0], workspace=self._candidate.workspace) as context:
            context.history = self._history()
            resume_or_start_afresh(run, context, self.last_call, fork=self._fork)
            prompt: list[str | Quoted] = [run.prompt]
            if changed := [entry.path for entry in run.workspaces.store.differences(self._candidate.commit, run.start)]:
                prompt.append(Quoted(f"(Since your last turn the user has changed: {name_some(changed)}.)"))
            candidate = await run.attempt("continue", context, prompt)
        return choose_by_gate(run, [candidate]) if candidate else None

    def _history(self) -> list[tuple[Prompt, str]]:
        history: list[tuple[Prompt, str]] = [_exchange(self._parent, self.last_call)]
        run: Run | None = self._parent
        while run and run.parent and len(history) < HISTORY_DEPTH:
            if run := self._project.run_store.get(run.parent):
                history.insert(0, _exchange(run, _last_call(self._project, run, run.winner)))
        return history
