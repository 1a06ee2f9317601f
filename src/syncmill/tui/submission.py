"""Having jobs carry actions out.

Jobs are polled, and no thread waits for one, so nothing holds up the screen or the exit.
"""

import asyncio
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Generic

from syncmill.api.action import Action, Outcome, Result, as_problem
from syncmill.api.jobs import Begun, Job, Launch, start_unlisted
from syncmill.system.problem import Problem
from syncmill.views.messages import Message

_POLL_SECONDS = 0.03


@dataclass(frozen=True)
class Submission(Generic[Result]):
    """An action, and what the UI does with its result."""

    action: Action[Result]
    _: KW_ONLY
    tell: Callable[[Result], Message] | None = None
    """Puts the result into words for the user."""
    then: Callable[[Result], object] | None = None
    """Called with the result."""
    detached: bool = False
    """Wait only until its job has begun. There is then no result, unless it had nothing to begin."""
    started: Callable[[str], object] | None = None
    """Called with the job's id, once a detached job has begun."""


async def perform(repo: Path, action: Action[Result]) -> Outcome[Result]:
    """Wait for a job to carry an action out. It goes on if this is cancelled."""
    try:
        job = start_unlisted(repo, action)
    except (Problem, OSError) as error:
        return Outcome(1, problem=as_problem(error))
    return await _outcome(job)


async def detach(repo: Path, action: Action[Result]) -> Begun | Outcome[Result]:
    """Wait until a job has begun an action, or has ended without beginning. It goes on if this is cancelled."""
    try:
        launch = Launch(repo, action)
    except (Problem, OSError) as error:
        return Outcome(1, problem=as_problem(error))
    try:
        await _until(launch.has_begun_or_ended)
    except asyncio.CancelledError:
        launch.leave()
        raise
    job = launch.wait()
    if job.begun is None:
        return job.wait()
    job.leave()
    return job.begun


async def _outcome(job: Job[Result]) -> Outcome[Result]:
    try:
        await _until(job.has_ended)
    except asyncio.CancelledError:
        job.leave()
        raise
    return job.wait()


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(_POLL_SECONDS)
