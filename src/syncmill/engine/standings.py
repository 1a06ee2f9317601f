"""Telling the user, while a slow gate runs, which candidate leads and how long the tests will still take."""

import asyncio
import math

from syncmill.engine.ranking import front_runners, standing
from syncmill.engine.run import ActiveRun

_WORKER = "so far"
_POLL_SECONDS = 1


async def show_standings(run: ActiveRun) -> None:
    """Keep a line of the run's progress current, until this is cancelled."""
    try:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            seconds = None if run.is_remote else run.verifier.seconds_left()
            if seconds is None:
                run.progress.finish(_WORKER, "")
            else:
                run.progress.show(_WORKER, "; ".join(filter(None, (_leader(run), _time_left(seconds)))))
    finally:
        run.progress.finish(_WORKER, "")


def _leader(run: ActiveRun) -> str:
    judged = [candidate for candidate in run.run_store.candidates(run.id) if candidate.checks]
    runners = front_runners(judged, run.may_change_tests)
    if not runners:
        return ""
    leader = max(runners, key=standing)
    return f"{leader.label} leads ({leader.verdict})"


def _time_left(seconds: float) -> str:
    """Say it roughly, so that a log gets few lines."""
    if seconds <= 0:
        return "the tests are taking longer than on the base"
    if seconds <= 90:
        return f"about {math.ceil(seconds / 15) * 15} s of tests left"
    return f"about {round(seconds / 60)} min of tests left"
