"""Publishing a result: a commit on a branch of the forge, and a pull request that gives the evidence."""

from typing import NamedTuple

from syncmill.engine.progress import Progress
from syncmill.forges.forge import Forge
from syncmill.model import Candidate
from syncmill.model.pulls import PullLink
from syncmill.state.project import Project
from syncmill.system.problem import Problem


class PullTerms(NamedTuple):
    """What the user asks of a pull request."""

    branch: str | None = None
    base: str | None = None
    title: str | None = None
    message: str | None = None
    ready: bool = False
    with_commits: bool = False
    skip_gate: bool = False
    allow_risky: bool = False
    dry_run: bool = False


class Published(NamedTuple):
    """What went to the forge, or would in a dry run."""

    link: PullLink
    commit: str | None
    """The branch's new tip. None if it had the result already, and in a dry run."""
    is_new: bool
    """The pull request was not open before."""


def publish(project: Project, forge: Forge, candidate: Candidate, terms: PullTerms, progress: Progress) -> Published:
    """Push a candidate to its run's pull request, which is opened if there is none. It needs the main thread.

    A run that began on the pull request's branch adds its change from `run.base` to the branch as it is now.
    """
    raise Problem("publishing is not built yet", "Use `syncmill apply --branch NAME`.")
