"""Running a command again as a process that outlives its terminal.

The first process waits until the second has checked its input and begun, so that a mistake is
reported as it would be in the foreground.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from syncmill.system.locks import Lock

OWN_COMMAND = (sys.executable, "-P", "-m", "syncmill")
"""It needs no `syncmill` on PATH, and takes no module from the directory that it runs in."""

_CHANNEL = "SYNCMILL_DETACHED"
# Taken at once, so that no agent or gate inherits it.
_channel = os.environ.pop(_CHANNEL, None)
_is_detached = _channel is not None


class Launch(NamedTuple):
    process: subprocess.Popen[bytes]
    announced: dict[str, str] | None
    """None if it ended before it began any job."""


def is_detached() -> bool:
    return _is_detached


def has_announced() -> bool:
    return _is_detached and _channel is None


def launch(arguments: Sequence[str], log: Path, stdout: IO[bytes] | None = None) -> Launch:
    """Its output goes to `log`, but for `stdout`, and it holds that file's lock for as long as it lives.

    It may read our stdin until it announces itself.
    """
    # What a shell puts in place of `<(command)`.
    named = (re.search(r"/(?:dev|proc/self)/fd/(\d+)\Z", each) for each in arguments)
    inputs = [int(found[1]) for found in named if found and os.path.exists(found[0])]
    ours, theirs = os.pipe()
    with open(ours, "rb") as channel, log.open("ab") as output, Lock.wait(log) as writing:
        process = subprocess.Popen(
            [*OWN_COMMAND, *arguments],
            stdout=stdout or output,
            stderr=output,
            env=os.environ | {_CHANNEL: str(theirs)},
            pass_fds=[theirs, writing.descriptor, *inputs],
            start_new_session=True,
        )
        os.close(theirs)
        if line := channel.readline():
            return Launch(process, json.loads(line))
    process.wait()
    return Launch(process, None)


def announce(**details: str) -> None:
    """Let the waiting process go. Only the first call in a detached process does anything."""
    global _channel
    if _channel is not None:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        descriptor, _channel = int(_channel), None
        with suppress(BrokenPipeError):  # it was interrupted, and the work goes on all the same
            os.write(descriptor, json.dumps(details).encode() + b"\n")
        os.close(descriptor)
