"""Running a syncmill command on behalf of a face, which may quit before the command ends."""

import asyncio
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import NamedTuple

from syncmill.system.detach import OWN_COMMAND

_POLL_SECONDS = 0.03


class Ended(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


async def call(arguments: Sequence[str], stdin: bytes = b"") -> Ended:
    """It has a session of its own and files in place of pipes, so it goes on when this process is gone."""
    with ExitStack() as opened:
        given, *outputs = (opened.enter_context(TemporaryFile()) for _ in range(3))
        given.write(stdin)
        given.seek(0)
        try:
            # asyncio would kill a child of its own when the loop closes.
            process = subprocess.Popen(
                [*OWN_COMMAND, *arguments], stdin=given, stdout=outputs[0], stderr=outputs[1], start_new_session=True
            )
        except (OSError, ValueError) as error:  # an argument is too long, or has a NUL
            return Ended(1, "", f"Error: the command could not start: {error}")
        while process.poll() is None:
            await asyncio.sleep(_POLL_SECONDS)
        for output in outputs:
            output.seek(0)
        return Ended(process.returncode, *(output.read().decode(errors="replace") for output in outputs))


def call_in_terminal(arguments: Sequence[str]) -> Ended:
    """It has the terminal until it ends. Only its complaints are kept."""
    done = subprocess.run([*OWN_COMMAND, *arguments], stderr=subprocess.PIPE, text=True, errors="replace")
    return Ended(done.returncode, "", done.stderr)
