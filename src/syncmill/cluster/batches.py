"""A batch: the refs and jobs of one run, from its first process to the one that clears them away.

Each has a file in the project, which is written before the first ref and removed after the last.
"""

import os
import time
from pathlib import Path
from typing import NamedTuple

from syncmill.config.numbers import DAY
from syncmill.state.project import Project
from syncmill.system.files import private_directory

_REJOINABLE_SECONDS = 6 * DAY
_EXPIRY_SECONDS = 7 * DAY
_CLOSED = ".closed"


def is_expired(name: str, seconds: float = _EXPIRY_SECONDS) -> bool:
    """True if a batch, or one of its refs, is older than this. Their names begin with the time."""
    began = name.partition("-")[0]
    return began.isdecimal() and time.time() - int(began) > seconds


class Batch(NamedTuple):
    """A batch, by its file. Its name is the time, the run's id and a random part."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def run(self) -> str:
        return self.name.split("-")[1]

    @property
    def is_open(self) -> bool:
        """True if a resumed run may still rejoin its jobs."""
        return self.path.suffix != _CLOSED and not is_expired(self.name, _REJOINABLE_SECONDS)

    def holds(self, job: str | None) -> bool:
        return job is not None and job.startswith(f"{self.name}/")

    def closed(self) -> "Batch":
        """Close it, so that its jobs are not rejoined even if they cannot be cleared away yet."""
        return Batch(self.path.replace(self.path.with_suffix(_CLOSED)))


def batches(project: Project) -> list[Batch]:
    return [Batch(path) for path in sorted((project.directory / "batches").glob("[0-9]*-*-*"))]


def batch_of(project: Project, run_id: str) -> Batch:
    """Return the batch that the run's last process left open, or a new one, whose file is still to be made."""
    directory = private_directory(project.directory / "batches")
    for batch in batches(project):
        if batch.run == run_id and batch.is_open:
            return batch
    return Batch(directory / f"{int(time.time())}-{run_id}-{os.urandom(5).hex()}")


def leftovers(project: Project) -> list[Batch]:
    """List the batches that no run can want again."""

    def is_wanted(batch: Batch) -> bool:
        run = project.run_store.get(batch.run)
        if run is None:
            return False
        return run.state == "running" or (run.state == "interrupted" and batch.is_open)

    return [batch for batch in batches(project) if not is_wanted(batch)]
