"""The watches of a project's pull requests: what each is doing, or how it ended."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from syncmill.jobs import Jobs, forget_job
from syncmill.runs.live import project_subject
from syncmill.state.project import Project
from syncmill.system import files

WatchState = Literal["watching", "green", "stuck", "merged", "closed", "stopped"]
_KEPT = 20


class WatchLimits(Struct, frozen=True):
    """How far a watch may go. The calls and the cost are those of all its rounds together."""

    rounds: Annotated[int, Meta(ge=0)] = 3
    max_calls: Annotated[int, Meta(ge=1)] | None = None
    max_cost: Annotated[float, Meta(gt=0)] | None = None
    interval: Annotated[float, Meta(gt=0)] = 60
    """The most seconds between two looks."""
    patience: Annotated[float, Meta(gt=0)] = 120
    """The minutes to wait for a commit's checks, or for the forge to answer."""


class Watch(Struct, frozen=True):
    """A job that answers a pull request's comments and failed checks."""

    id: str
    """The job's id."""
    number: int
    """The pull request's number."""
    url: str
    """Its address."""
    run: str
    """The run that it began with, or else that of its latest round."""
    changed: float
    """When it came to this state, in seconds since 1970."""
    state: WatchState = "watching"
    """What it is doing, or how it ended."""
    reason: str = ""
    """Why it ended."""
    next: str = ""
    """What to do about that."""
    rounds: tuple[str, ...] = ()
    """The runs that it started."""

    @property
    def task(self) -> str:
        return f"Watch pull request {self.number}"

    @property
    def in_words(self) -> str:
        if self.state == "stopped":
            return f"The watch of pull request {self.number} was stopped."
        return f"Pull request {self.number} is {self.state}" + (f": {self.reason}." if self.reason else ".")


def watch_subject(project: Project, name: str) -> str:
    return project_subject(project, "watch", name)


def _file(project: Project, name: str) -> Path:
    return project.directory / "watches" / f"{name}.json"


def save_watch(project: Project, watch: Watch) -> Watch:
    path = _file(project, watch.id)
    files.private_directory(path.parent)
    files.replace(path, msgspec.json.encode(watch))
    return watch


def watches(project: Project) -> list[Watch]:
    """List the project's watches, the latest first. One that was killed counts as stopped."""
    found = []
    for path in project.directory.glob("watches/*.json"):
        # In this order, since a watch saves how it ended before it lets go.
        is_alive = Jobs(project.database).is_alive(watch_subject(project, path.stem))
        with suppress(FileNotFoundError, msgspec.DecodeError):
            watch = msgspec.json.decode(path.read_bytes(), type=Watch)
            found.append(watch if is_alive or watch.state != "watching" else replace(watch, state="stopped"))
    return sorted(found, key=lambda watch: -watch.changed)


def watch_named(project: Project, prefix: str | None) -> Watch | None:
    """Find the one watch whose id starts so, unless a run's does too."""
    if not prefix or project.run_store.starting_with(prefix):
        return None
    found = [watch for watch in watches(project) if watch.id.startswith(prefix)]
    return found[0] if len(found) == 1 else None


def live_watch_of(project: Project, url: str) -> Watch | None:
    return next((watch for watch in watches(project) if watch.url == url and watch.state == "watching"), None)


def forget_old_watches(project: Project) -> None:
    """Remove the oldest that have ended, with their logs."""
    for watch in watches(project)[_KEPT:]:
        if watch.state != "watching":
            forget_job(watch.id)
            _file(project, watch.id).unlink(missing_ok=True)
