"""Having an action carried out by a job: a process of its own, which outlives the one that asked.

The job reads a `JobRequest` on stdin, writes progress on stderr, and ends with a `JobEnding` on stdout. Once its input
is accepted it says so on a pipe, so that a mistake is reported to whoever asked as it would be in the foreground.
"""

import os
import select
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Generic

import msgspec
from msgspec import Raw, Struct

from syncmill.api.action import Action, Outcome, Result, action_of_kind
from syncmill.jobs import JobEnding, JobError, job_log
from syncmill.state.project import open_home
from syncmill.system.consent import NeedsConsent
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem
from syncmill.system.terminal import Terminal, this_terminal

JOB_COMMAND = (sys.executable, "-P", "-m", "syncmill.api.job_process")


class JobRequest(Struct, frozen=True):
    """What a job is asked to do."""

    repo: bytes
    kind: str
    action: Raw
    prints_json: bool = False
    """Whoever follows the job later is to be shown its result as JSON."""
    log: bytes | None = None
    """The file that its stderr leads to, which takes the job's id as its name."""
    channel: int | None = None
    """The descriptor on which it says that it has begun."""
    terminal: Terminal | None = None
    """The terminal to ring when its runs end."""


class Begun(Struct, frozen=True):
    """A job's word that its input is accepted."""

    id: str
    subject: str


class Job(Generic[Result]):
    """A job that this process has started."""

    def __init__(
        self, process: subprocess.Popen[bytes], output: IO[bytes], begun: Begun | None, early_log: str
    ) -> None:
        self.pid = process.pid
        self.begun = begun
        """None if it ended before it began any work under an id, or was not asked to say."""
        self.early_log = early_log
        """What it printed, in that case."""
        self._process = process
        self._output = output
        # A caller may live long and never wait, and the process must not stay a zombie.
        threading.Thread(target=process.wait, daemon=True).start()

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def wait(self) -> Outcome[Result]:
        """Wait for the job to end, and return its outcome. Call it once."""
        self._process.wait()
        with self._output:
            self._output.seek(0)
            return outcome_of(self._output.read())

    def leave(self) -> None:
        """Let the job go on with nobody waiting for it."""
        self._output.close()


def job_request(repo: Path, action: Action[Any], **more: Any) -> bytes:
    try:
        encoded = msgspec.json.encode(action)
    except UnicodeEncodeError:
        raise Problem("the input is not UTF-8 text", "Check your terminal's encoding, or the file's.") from None
    return msgspec.json.encode(JobRequest(os.fsencode(repo), action.kind(), Raw(encoded), **more))


class Launch(Generic[Result]):
    """A job that has been started, and may not have said yet whether it accepts its input.

    Making one does not block. The job holds its log's lock for as long as it lives.
    """

    def __init__(self, repo: Path, action: Action[Result], *, prints_json: bool = False) -> None:
        self._log = job_log(f"starting {os.urandom(6).hex()}")
        ours, theirs = os.pipe()
        with ExitStack() as on_failure, open(theirs, "wb"):
            self._channel = on_failure.enter_context(open(ours, "rb"))
            terminal = None if prints_json else this_terminal()
            request = job_request(
                repo, action, prints_json=prints_json, log=os.fsencode(self._log), channel=theirs, terminal=terminal
            )
            with self._log.open("ab") as errors, Lock.wait(self._log) as writing:
                self._process, self._output = _spawn(request, errors, [theirs, writing.descriptor])
            on_failure.pop_all()

    def has_begun_or_ended(self) -> bool:
        """True once `wait` will not block."""
        channel = select.poll()
        channel.register(self._channel, select.POLLIN)
        return bool(channel.poll(0))

    def wait(self) -> Job[Result]:
        """Wait until the job has begun or ended. Call it once."""
        with self._channel:
            line = self._channel.readline()
        if line:
            return Job(self._process, self._output, msgspec.json.decode(line, type=Begun), "")
        self._process.wait()
        printed = self._log.read_text("utf-8", errors="replace")
        self._log.unlink()
        return Job(self._process, self._output, None, printed)

    def leave(self) -> None:
        """Let the job go on, without learning whether it begins."""
        self._channel.close()
        Job(self._process, self._output, None, "").leave()


def launch(repo: Path, action: Action[Result], *, prints_json: bool = False) -> Job[Result]:
    """Start a job, and return once it has begun or ended. This works from any thread."""
    return Launch(repo, action, prints_json=prints_json).wait()


def start_unlisted(repo: Path, action: Action[Result]) -> Job[Result]:
    """Start a job whose caller means to wait for its end, and return at once.

    Like a command in the foreground, it leaves a run's log and its last error as they are. All such jobs share one
    log, which is there for the traceback of a bug.
    """
    request = job_request(repo, action, terminal=this_terminal())
    with (open_home() / "latest-action.log").open("wb") as errors:
        process, output = _spawn(request, errors, [])
    return Job(process, output, None, "")


def _spawn(request: bytes, errors: IO[bytes], descriptors: list[int]) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    """Start a job's process in a session of its own. Return it, and the file that gets its ending."""
    with TemporaryFile() as given:
        given.write(request)
        given.seek(0)
        # A file and not a pipe, which would hold the job up if nobody read it.
        output = TemporaryFile()  # noqa: SIM115
        process = subprocess.Popen(
            JOB_COMMAND, stdin=given, stdout=output, stderr=errors, pass_fds=descriptors, start_new_session=True
        )
    return process, output


def perform_in_job(repo: Path, action: Action[Result]) -> Result:
    """Have a job carry an action out, and return its result or raise its Problem."""
    return launch(repo, action).wait().unwrap()


def ending_of(outcome: Outcome[Any], request: JobRequest) -> JobEnding:
    problem = outcome.problem
    question = problem.question if isinstance(problem, NeedsConsent) else None
    error = JobError(_as_unicode(problem.cause), _as_unicode(problem.hint), question) if problem else None
    notices = tuple(map(_as_unicode, outcome.notices))
    result = Raw(msgspec.json.encode(outcome.result))
    return JobEnding(request.kind, outcome.exit_code, result, error, notices, request.prints_json)


def outcome_of(ending: JobEnding | bytes) -> Outcome[Any]:
    """Read a job's ending, or what it wrote on stdout. A job that was killed has written nothing."""
    if isinstance(ending, bytes):
        try:
            ending = msgspec.json.decode(ending, type=JobEnding)
        except msgspec.DecodeError:
            return Outcome(1, problem=Problem("the job was killed", "`syncmill recover` settles what it left."))
    result = msgspec.json.decode(ending.result, type=action_of_kind(ending.kind).result_type() | None)
    problem = _as_problem(ending.error) if ending.error else None
    return Outcome(ending.exit_code, result, problem, ending.notices)


def _as_problem(error: JobError) -> Problem:
    if error.question:
        return NeedsConsent(error.cause, error.hint, error.question)
    return Problem(error.cause, error.hint)


def _as_unicode(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
