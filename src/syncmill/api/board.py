"""The action that runs a board's items."""

from msgspec import Struct
from msgspec.structs import replace

from syncmill.api.action import INTERRUPTED, Action, Unfinished
from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.board.claims import reclaim_abandoned
from syncmill.board.item import checked_goal
from syncmill.board.items import Items
from syncmill.jobs import Job
from syncmill.model import RunRequest
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.board import BoardRunView, board_run_view

PARALLEL_MAX = 64


class BoardResult(Struct, frozen=True):
    """What a `RunBoard` came to."""

    done: BoardRunView
    exit_code: int = 0
    """Not 0 if it was interrupted, or one of its workers failed."""
    obstacles: tuple[str, ...] = ()
    """The items in review or blocked that others wait for."""


class RunBoard(Action[BoardResult], frozen=True):
    """Claim items that are ready, and run them."""

    request: RunRequest = RunRequest()
    """The agents and the limits for each item's run."""
    item: str | None = None
    goal: str | None = None
    loop: bool = False
    """Go on until nothing is ready."""
    parallel: int | None = None

    def perform(self, project: Project, progress: LineProgress) -> BoardResult:
        # The engine is slow to import, and the other board commands do without it.
        from syncmill.board.assignment import check_request
        from syncmill.board.worker import Worker

        cluster = open_cluster(project, self.request.remote)
        goal = checked_goal(self.goal)
        check_request(project, self.request, cluster)
        parallel = self.parallel or 1
        if cluster and self.loop and not self.parallel:
            # Twice the slots, so that no agent stands idle while its last item is at the gate.
            parallel = min(2 * cluster.slots or 1, PARALLEL_MAX)
        worker = Worker(project, self.request, cluster, progress)
        exit_code = 0
        try:
            with worker.alive() as job:
                if self.item is not None:
                    worker.run_item(self.item)
                elif parallel == 1:
                    worker.run_ready(goal, loop=self.loop)
                else:
                    worker.announce()
                    exit_code = self._run_in_pool(project, parallel, job, worker.runs, progress)
        except KeyboardInterrupt:
            exit_code = INTERRUPTED
        except Problem as problem:
            if not worker.runs:
                raise
            raise Unfinished(problem, BoardResult(board_run_view(project, worker.id, worker.runs), 1)) from None
        reclaim_abandoned(project)
        return BoardResult(board_run_view(project, worker.id, worker.runs), exit_code, _obstacles(project, goal))

    def _run_in_pool(self, project: Project, size: int, job: Job, runs: dict[str, str], progress: LineProgress) -> int:
        """Have several workers drain the board, add their runs to `runs`, and return 1 if any of them failed."""
        from syncmill.api.worker_pool import perform_in_pool

        outcomes = perform_in_pool(project.checkout.root, replace(self, parallel=1), size, job, progress)
        for outcome in outcomes:
            if outcome.result:
                runs |= outcome.result.done.runs
            if outcome.problem:
                progress.say(f"Error: {outcome.problem.cause}\nHint: {outcome.problem.hint}")
        return int(any(outcome.exit_code for outcome in outcomes))

    @staticmethod
    def exit_code(result: BoardResult) -> int:
        return result.exit_code or int(any(item.state == "blocked" for item in result.done.items))


def _obstacles(project: Project, goal: str | None) -> tuple[str, ...]:
    items = Items(project)
    awaited = [*items.awaited("review", goal), *items.awaited("blocked", goal)]
    return tuple(item.id for item in awaited if not item.lets_others_start)
