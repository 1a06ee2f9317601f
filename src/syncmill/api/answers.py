"""Answering a run's question where a follow-up would not do, since the rest of the work has still to be done."""

from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.model import Owner, Run, RunRequest
from syncmill.runs import states
from syncmill.runs.request import with_limits_of
from syncmill.state.project import Project


def goes_on_itself(run: Run) -> bool:
    """True if an answer sets this run going again, or its room."""
    return run.state == "needs_input" and (run.owner is not None or run.kind.has_steps)


def answer(project: Project, run: Run, request: RunRequest, progress: LineProgress) -> Run:
    """Give a run the request's prompt as its answer, and play it on. A room plays its next round with it."""
    cluster = open_cluster(project, run.is_remote)
    limits = with_limits_of(run.request, request)
    match run.owner:
        case Owner("room", name):
            from syncmill.rooms.room import RoundSetup
            from syncmill.rooms.rounds import play_round

            return play_round(project, name, request.prompt, RoundSetup(), limits, progress, cluster)
        case Owner("workflow", name):
            from syncmill.workflows.lifecycle import resume_workflow
            from syncmill.workflows.records import Workflows

            states.take_answer(project, run.id, request.prompt, limits)
            return resume_workflow(project, Workflows(project).get(name), limits, progress, cluster)
        case Owner("board", name):
            from syncmill.board.worker import Worker

            worker = Worker(project, limits, cluster, progress)
            with worker.alive():
                worker.answer(name, run, request.prompt)
            return project.run_store.find(run.id)
    from syncmill.reviews.fixing import resume_with_reviews

    return resume_with_reviews(project, states.take_answer(project, run.id, request.prompt, limits), cluster, progress)
