"""The process of a job. `api/jobs.py` starts it, and says what passes between the two."""

import gc
import os
import signal
import sqlite3
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from syncmill.api.action import INTERRUPTED, Outcome, action_of_kind, as_problem, perform
from syncmill.api.jobs import Begun, JobRequest, ending_of
from syncmill.api.progress import LineProgress
from syncmill.jobs import forget_job, job_log, save_ending
from syncmill.runs.notify.announce import announce_endings
from syncmill.state.project import open_project, open_project_in_any_state
from syncmill.system.problem import Problem


class _JobProgress(LineProgress):
    """Also tells whoever started the job that it has begun."""

    def __init__(self, request: JobRequest) -> None:
        super().__init__()
        self.announced: str | None = None
        self._request = request

    def begin(self, name: str, subject: str) -> None:
        super().begin(name, subject)
        request = self._request
        if self.announced or request.channel is None or request.log is None:
            return
        self.announced = name
        forget_job(name)
        os.replace(request.log, job_log(name))
        begun = Begun(name, subject.partition(" in ")[0])
        with suppress(BrokenPipeError):  # the starter was interrupted, and the work goes on all the same
            os.write(request.channel, msgspec.json.encode(begun) + b"\n")
        os.close(request.channel)


def _carry_out(request: JobRequest, progress: LineProgress) -> Outcome[Any]:
    kind = action_of_kind(request.kind)
    repo = Path(os.fsdecode(request.repo))
    try:
        action = msgspec.json.decode(request.action, type=kind)
        project = open_project(repo) if kind.needs_settings else open_project_in_any_state(repo)
    except msgspec.ValidationError as error:
        return Outcome(
            2, problem=Problem(f"the request is invalid: {error}", "The manual lists what each field takes.")
        )
    except (Problem, OSError, sqlite3.DatabaseError) as error:
        return Outcome(1, problem=as_problem(error))
    project.terminal = request.terminal
    outcome = perform(project, action, progress)
    # The work is done, so being stopped now only cuts the notifier short.
    with suppress(KeyboardInterrupt):
        announce_endings(project, progress.say)
    return outcome


def main() -> None:
    gc.set_threshold(100_000)
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=JobRequest)
    # Stdout carries only the ending, whatever a library prints, and no child process may keep the channel open.
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if request.channel is not None:
        os.set_inheritable(request.channel, False)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    progress = _JobProgress(request)
    try:
        outcome = _carry_out(request, progress)
    except KeyboardInterrupt:
        outcome = Outcome(INTERRUPTED)
    except Exception as error:
        traceback.print_exc()
        outcome = Outcome(1, problem=Problem(f"syncmill has a bug: {error!r}", "Its traceback is in the job's log."))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    ending = ending_of(outcome, request)
    with answer:
        answer.write(msgspec.json.encode(ending))
    if progress.announced:
        save_ending(progress.announced, ending)
    sys.exit(outcome.exit_code)


if __name__ == "__main__":
    main()
