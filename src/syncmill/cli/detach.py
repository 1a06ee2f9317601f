"""`--detach`, for any command whose work reports `Progress.begin`."""

import os
import sys
from functools import wraps
from typing import Any

import click

from syncmill.cli.options import Callback
from syncmill.cli.output import print_json, say
from syncmill.jobs import job_log
from syncmill.system import detach


def detachable(callback: Callback) -> Callback:
    """Put it above `with_project`."""

    @wraps(callback)
    def maybe_detached(detached: bool, **options: Any) -> None:
        if not detached or detach.is_detached():
            callback(**options)
            return
        log = job_log(f"starting {os.getpid()}")
        launch = detach.launch(sys.argv[1:], log)
        if launch.announced is None:
            click.echo(log.read_bytes(), nl=False, err=bool(launch.exit_code))
            log.unlink()
            sys.exit(launch.exit_code)
        name = launch.announced["id"]
        log.replace(job_log(name))
        if options.get("as_json"):
            print_json({"id": name, "state": "running", "pid": launch.pid, "winner": None, "candidates": []})
        else:
            say(f"{launch.announced['subject'].capitalize()} goes on in the background.")
            say(f"Next: syncmill logs {name} --follow, or syncmill stop {name}", bold=True)

    return click.option("--detach", "detached", is_flag=True, help="Go on in the background.")(maybe_detached)
