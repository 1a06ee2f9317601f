"""Running the gate on a run's base: before the agents, or beside them where it is slow and known to work."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from syncmill.engine.run import ActiveRun
from syncmill.gate.history import GateHistory, SlowGate
from syncmill.gate.results import GateResult
from syncmill.system.tasks import together
from syncmill.workspaces.workspace import Workspace

Result = TypeVar("Result")

_WORKER = "baseline"
_PASSES_NO_TEST = (
    "the gate passes no test in a workspace, before any change. If it does in your checkout, "
    "`syncmill doctor --gate` shows why"
)


async def with_base_checked(run: ActiveRun, work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
    """Do a run's work, with the gate run on its base. Stop if that gate could pass no candidate."""
    if not run.executor.commands:
        return await work()
    history = GateHistory(run.project, run.executor.commands)
    known = None if _needs_the_base_first(run) else history.read()
    if known is None:
        await run.baseline.measure(partial(run.progress.show, _WORKER), afresh=False)
        _announce(run, "no agent was called")
        return await work()

    measuring = asyncio.create_task(_measure_beside_the_agents(run, history, known))
    run.baseline.settle_later(partial(_settle, run, measuring, history, known))
    results = []

    async def work_to_its_end() -> None:
        results.append(await work())
        measuring.cancel()  # If it is still going, no candidate has needed it.

    async def watch_the_base() -> None:
        try:
            await asyncio.wait([measuring])
        finally:
            measuring.cancel()
            await asyncio.wait([measuring])
        if not measuring.cancelled():
            measuring.result()

    await together([work_to_its_end(), watch_the_base()])
    return results[0]


def _needs_the_base_first(run: ActiveRun) -> bool:
    """True if what an agent is told may depend on the base's result, or if the gate is not this machine's."""
    # A resumed run tells agents which failures of an earlier candidate were there before.
    has_verdicts = any(candidate.checks for candidate in run.run_store.candidates(run.id))
    # Rivals are asked for tests only if the gate runs some, and one that is named like a linter may or may not.
    return run.is_review or run.is_remote or has_verdicts or not run.baseline.test_commands


@contextmanager
def _spare_workspace(run: ActiveRun) -> Iterator[Workspace]:
    """Lease a workspace that no agent wants. They take the lowest numbers, or that of their conversation."""
    wanted = _workspaces_of_conversations(run)
    keep = run.settings.workspace.keep
    agents = len(run.agents)
    for number in itertools.chain(range(keep, agents, -1), itertools.count(max(keep, agents) + 1)):
        if number in wanted:
            continue
        with run.workspaces.lease(number) as workspace:
            if workspace.number not in wanted:  # If that one is busy, the pool gives any other.
                yield workspace
                return


def _workspaces_of_conversations(run: ActiveRun) -> set[int]:
    """Find the workspaces of the conversations that a run may go on with, which is possible only there."""
    record = run.run_store.find(run.id)
    related = [record.id, *filter(None, [record.parent])]
    if record.owner and record.owner.kind == "room":
        related += [turn.id for turn in run.run_store.owned_by(record.owner)]
    return {candidate.workspace for name in related for candidate in run.run_store.candidates(name)}


async def _measure_beside_the_agents(run: ActiveRun, history: GateHistory, known: SlowGate) -> None:
    with _spare_workspace(run) as workspace:
        # Rivals are asked for tests, and for those a pass from an earlier run would have to be renewed.
        is_contest = run.strategy != "route" and len(run.agents) > 1
        await run.baseline.measure(partial(run.progress.show, _WORKER), afresh=is_contest, workspace=workspace)
    # The run may end before they are checked, and the next one must not take them for known.
    history.doubt(known.news_in(run.baseline.result))
    if not any(check.timed_out for check in run.baseline.result.checks):
        _announce(run, "the agents were stopped")


async def _settle(run: ActiveRun, measuring: "asyncio.Task[None]", history: GateHistory, known: SlowGate) -> None:
    """Wait for the base. An agent's own run of the tests may have got in its way, so a new failure is checked."""
    show = partial(run.progress.show, _WORKER)
    if not measuring.cancelled():
        await asyncio.shield(measuring)
    news = known.news_in(run.baseline.result)
    if not measuring.cancelled() and await run.baseline.ends_alike_again(news, show):
        history.note_base(run.baseline.result)
    else:
        await run.baseline.measure(show)
        _announce(run, "no candidate was tested")
    run.progress.finish(_WORKER, "")


def _announce(run: ActiveRun, consequence: str) -> None:
    """Record and show the base's result. Refuse a gate that would fail every candidate."""
    run.record(baseline=run.baseline.result.checks)
    run.baseline.require_usable(consequence)
    outcome = run.baseline.in_words
    if run.is_review:  # its base is the change that it reviews
        outcome = outcome.replace("before any change", "on the change")
    run.progress.finish(_WORKER, outcome)
    if _passes_no_test(run.baseline.result):
        run.progress.say(_PASSES_NO_TEST)


def explain_failure(run: ActiveRun) -> None:
    """Keep a notice with a run that has no tested result, if the workspace may be the reason."""
    notices = run.run_store.find(run.id).notices
    if _passes_no_test(run.baseline.result) and _PASSES_NO_TEST not in notices:
        run.record(notices=(*notices, _PASSES_NO_TEST))


def _passes_no_test(result: GateResult) -> bool:
    """True if no test passed or, where there are only exit codes to go by, the gate is red."""
    if result.has_report:
        return not any(test.outcome == "passed" for test in result.tests.values())
    return not result.is_green
