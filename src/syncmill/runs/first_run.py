"""Finding the run whose prompt says what a piece of work is."""

from syncmill.model import Run
from syncmill.state.project import Project


def first_run_of(project: Project, run: Run) -> Run:
    """Return the run that a chain of follow-ups began with. Their own prompts, such as "Yes", say little."""
    while run.parent and not run.request.fork and (parent := project.run_store.get(run.parent)):
        run = parent
    return run
