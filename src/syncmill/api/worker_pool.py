"""Several jobs at once for one action. Each is a process of its own that ends if this one does."""

import os
from pathlib import Path

from syncmill.api.action import Action, Outcome, Result
from syncmill.api.jobs import JOB_COMMAND, job_request, outcome_of
from syncmill.engine.progress import Progress
from syncmill.jobs import Job
from syncmill.state.project import Project
from syncmill.system import files, process
from syncmill.system.tasks import run_interruptibly, together

# Each call and gate inside a worker has limits of its own.
_UNLIMITED = process.Limits(total_seconds=10**9, output_bytes=1 << 40)
# A worker that is stopped needs git to save its agents' edits.
_TIDY_SECONDS = 300


def perform_in_pool(
    project: Project, action: Action[Result], size: int, job: Job, progress: Progress
) -> list[Outcome[Result]]:
    """Have `size` processes each carry the action out, as part of this job, and return their outcomes."""
    command = process.Command(
        JOB_COMMAND,
        Path.cwd(),
        os.environ | {job.mark: "1"},
        stdin=job_request(project.checkout.root, action, terminal=project.terminal),
        locks=[job.lock.descriptor],
        tidy_seconds=_TIDY_SECONDS,
    )

    def relay(stream: process.Stream, line: bytes) -> None:
        if stream == "stderr":
            progress.say(line.decode(errors="replace"))

    async def work(output: Path) -> Outcome[Result]:
        await process.run(command, _UNLIMITED, output, Path(os.devnull), relay)
        return outcome_of(output.read_bytes())

    with files.scratch_directory() as scratch:
        return run_interruptibly(together(work(scratch / str(number)) for number in range(size)))
