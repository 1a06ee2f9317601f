"""Several workers at once. Each is the command again, in a process of its own that ends if this one does."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from syncmill.engine.progress import Progress
from syncmill.jobs import Job
from syncmill.system import files, process
from syncmill.system.tasks import run_interruptibly, together

# Each call and gate inside a worker has limits of its own.
_UNLIMITED = process.Limits(total_seconds=10**9, output_bytes=1 << 40)
# A worker that is stopped needs git to save its agents' edits.
_TIDY_SECONDS = 300


class Ended(NamedTuple):
    exit_code: int | None
    stdout: bytes


def run_crew(arguments: Sequence[str], size: int, job: Job, progress: Progress) -> list[Ended]:
    argv = [sys.executable, "-P", "-m", "syncmill", *arguments]
    environment = os.environ | {job.mark: "1"}
    command = process.Command(argv, Path.cwd(), environment, locks=[job.lock.descriptor], tidy_seconds=_TIDY_SECONDS)

    def relay(stream: process.Stream, line: bytes) -> None:
        if stream == "stderr":
            progress.say(line.decode(errors="replace"))

    async def member(log: Path) -> Ended:
        outcome = await process.run(command, _UNLIMITED, log, Path(os.devnull), relay)
        return Ended(outcome.exit_code, log.read_bytes())

    with files.scratch_directory() as scratch:
        return run_interruptibly(together(member(scratch / str(number)) for number in range(size)))
