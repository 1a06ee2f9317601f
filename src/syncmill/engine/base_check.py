"""Running the gate on a run's base: before the agents, or beside them where it is slow and known to work."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from syncmill.engine.run import ActiveRun
from syncmill.gate.history import GateHistory, SlowGate
from syncmill.gate.results import GateResult
from syncmill.system.tasks import together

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
    # A reviewer is told what fails on the base, and a worker's gate is not this machine's.
    known = None if run.is_review or run.is_remote else GateHistory(run.project, run.executor.commands).read()
    if known is None:
        await run.baseline.measure(partial(run.progress.show, _WORKER), afresh=False)
        _announce(run, "no agent was called")
        return await work()

    measuring = asyncio.create_task(_measure_beside_the_agents(run))
    run.baseline.settle_later(partial(_settle, run, measuring, known))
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


async def _measure_beside_the_agents(run: ActiveRun) -> None:
    # Agents take the lowest numbers, and a conversation goes on only in the workspace where it began.
    number = max(run.settings.workspace.keep, len(run.agents) + 1)
    with run.workspaces.lease(number) as workspace:
        # Rivals are asked for tests, and for those a pass from an earlier run would have to be renewed.
        is_contest = run.strategy != "route" and len(run.agents) > 1
        await run.baseline.measure(partial(run.progress.show, _WORKER), afresh=is_contest, workspace=workspace)
    if not any(check.timed_out for check in run.baseline.result.checks):
        _announce(run, "the agents were stopped")


async def _settle(run: ActiveRun, measuring: "asyncio.Task[None]", known: SlowGate) -> None:
    """Wait for the base. An agent's own run of the tests may have got in its way, so a new failure is checked."""
    show = partial(run.progress.show, _WORKER)
    if not measuring.cancelled():
        await asyncio.shield(measuring)
    new_failures = run.baseline.result.failures - known.failing
    if measuring.cancelled() or not await run.baseline.fails_again(new_failures, show):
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
