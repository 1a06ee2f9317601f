"""Having agents review a change, as a run of its own kind."""

from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.model import Run, RunRequest
from syncmill.model.findings import Change
from syncmill.state.project import Project


def review(project: Project, change: Change, request: RunRequest, cluster: Cluster | None, progress: Progress) -> Run:
    """Review a change, and return the run however it ends. Its `review` has the findings, and its base is the change.

    The request names the reviewers and the limits. Its prompt, which may be empty, says what to look at most.
    """
    raise NotImplementedError
