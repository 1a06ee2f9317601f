"""`--detach`, for any command whose work reports `Progress.begin`."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import wraps
from subprocess import Popen
from typing import IO, Any

import click

from syncmill.cli.options import Callback
from syncmill.cli.output import note, print_json, say
from syncmill.jobs import JOB_DOCUMENT, job_log
from syncmill.system import detach, files

_FAILED = "The job did not succeed."


def start_job(arguments: Sequence[str], stdout: IO[bytes] | None = None) -> tuple[Popen[bytes], dict[str, str]]:
    """Return once the command has begun its job. If it ends before that, say what it said and exit as it did."""
    log = job_log(f"starting {os.getpid()}")
    process, announced = detach.launch(arguments, log, stdout)
    if announced is None:
        printed = log.read_text(errors="replace")
        document = "".join(JOB_DOCUMENT.findall(printed))
        click.echo(printed.replace(document, ""), nl=False, err=bool(process.returncode or stdout or document))
        click.echo(document, nl=False)
        log.unlink()
        if stdout:
            stdout.seek(0)
            click.echo(stdout.read(), nl=False)
        sys.exit(process.returncode)
    log.replace(job_log(announced["id"]))
    return process, announced


@contextmanager
def _noting_failure() -> Iterator[None]:
    """Nobody waits for a detached job's exit code, so its log tells."""
    try:
        yield
    except BaseException as ending:
        if detach.has_announced() and not (isinstance(ending, SystemExit) and not ending.code):
            note(_FAILED)
        raise


def has_failed(name: str) -> bool:
    """Whether the detached job of this name ended with an exit code other than 0."""
    return job_log(name).exists() and _FAILED in files.tail(job_log(name), 1 << 20).splitlines()


def detachable(callback: Callback) -> Callback:
    """Put it above `with_project`."""

    @wraps(callback)
    def maybe_detached(detached: bool, **options: Any) -> None:
        if not detached or detach.is_detached():
            with _noting_failure() if detached else nullcontext():
                callback(**options)
            return
        process, announced = start_job(sys.argv[1:])
        name = announced["id"]
        if options.get("as_json"):
            print_json({"id": name, "state": "running", "pid": process.pid, "winner": None, "candidates": []})
        else:
            say(f"{announced['subject'].capitalize()} goes on in the background.")
            say(f"Next: syncmill logs {name} --follow, or syncmill stop {name}", bold=True)

    return click.option("--detach", "detached", is_flag=True, help="Go on in the background.")(maybe_detached)
