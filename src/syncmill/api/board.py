"""The actions on the board: changing it, and running its items."""

import sys

from msgspec import Struct
from msgspec.structs import replace

from syncmill.api.action import INTERRUPTED, Action, Misuse, Unfinished
from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.board import decisions, edits
from syncmill.board.claims import reclaim_abandoned
from syncmill.board.item import Item, checked_goal
from syncmill.board.items import Items
from syncmill.board.review_candidates import REPORT_MAX_BYTES, import_report
from syncmill.jobs import Job
from syncmill.model import RunRequest
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.trust.approval import keys_for_run, require_approval
from syncmill.views.board import (
    BoardRunView,
    DecisionView,
    ImportedIssues,
    ImportedItems,
    ItemView,
    RemovedItem,
    board_run_view,
    decision_view,
    item_views,
)

PARALLEL_MAX = 64
IMPORTED_GOAL = "tracegraph-review"


class AddItem(Action[ItemView], frozen=True):
    """Put a task on the board."""

    task: str
    goal: str | None = None
    needs: tuple[str, ...] = ()
    human_required: bool = False

    def perform(self, project: Project, progress: LineProgress) -> ItemView:
        return _view(project, edits.add(project, self.task, self.goal, self.needs, self.human_required))


class UpdateItem(Action[ItemView], frozen=True):
    """Change an item that is not running."""

    item: str
    edit: edits.Edit

    def __post_init__(self) -> None:
        if self.edit == edits.Edit():
            raise Misuse("Say what to change, such as --task, --state or --note.")

    def perform(self, project: Project, progress: LineProgress) -> ItemView:
        reclaim_abandoned(project)
        item = edits.update(project, self.item, self.edit)
        run = project.run_store.get(item.run) if item.run else None
        if self.edit.state == "done" and run and not (run.winner or run.applied):
            progress.say(
                f"run {run.id} has no result, so items that need this one get its edits only if you apply them by name"
            )
        return _view(project, item)


class RemoveItem(Action[RemovedItem], frozen=True):
    """Take an item that is not running off the board. Its runs and their results stay."""

    item: str
    force: bool = False
    """Remove it even if unfinished items need it. They go on without it."""

    def perform(self, project: Project, progress: LineProgress) -> RemovedItem:
        reclaim_abandoned(project)
        removal = edits.remove(project, self.item, force=self.force)
        return RemovedItem(
            id=removal.item.id,
            task=removal.item.task,
            dependants=tuple(item.id for item in removal.dependants),
            runs=tuple(run.id for run in removal.runs),
        )


def _view(project: Project, item: Item) -> ItemView:
    (view,) = item_views(project, [item])
    return view


class Decide(Action[DecisionView], frozen=True):
    """Record a rule that every matching run is given."""

    text: str
    goal: str | None = None
    supersedes: str | None = None

    def perform(self, project: Project, progress: LineProgress) -> DecisionView:
        return decision_view(decisions.decide(project, self.text, self.goal, self.supersedes))


class ImportIssues(Action[ImportedIssues], frozen=True):
    """Add the forge's open issues that have a label as items, each only once."""

    label: str
    goal: str | None = None

    def perform(self, project: Project, progress: LineProgress) -> ImportedIssues:
        from syncmill.board.importing import import_issues

        added, existing = import_issues(project, self.label, self.goal)
        return ImportedIssues(
            imported=tuple(item.id for item in added),
            existing=tuple(item.id for item in existing),
            held=tuple(item.id for item in added if item.human_required),
        )


class ImportReviewCandidates(Action[ImportedItems], frozen=True):
    """Add the findings of a Tracegraph report as items for a person, each only once."""

    file: str
    """The report's path, or `-` for stdin."""
    goal: str = IMPORTED_GOAL

    def perform(self, project: Project, progress: LineProgress) -> ImportedItems:
        is_new = import_report(project, self._read(), self.goal)
        added = tuple(name for name in is_new if is_new[name])
        known = tuple(name for name in is_new if not is_new[name])
        return ImportedItems(imported=added, existing=known)

    def _read(self) -> bytes:
        """Read one byte past the limit, so that the import can refuse a report that is too large."""
        if self.file == "-":
            return sys.stdin.buffer.read(REPORT_MAX_BYTES + 1)
        try:
            with open(self.file, "rb") as report:
                return report.read(REPORT_MAX_BYTES + 1)
        except OSError as error:
            raise Problem(f"cannot read {self.file}: {error.strerror}", "Name Tracegraph's JSON report.") from None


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
        # Each item's plan checks this too, but by then the item is claimed.
        require_approval(project, keys_for_run(project, self.request.agents))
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

        outcomes = perform_in_pool(project, replace(self, parallel=1), size, job, progress)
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
