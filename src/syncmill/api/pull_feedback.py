"""The actions that review a pull request, and that take up what it was told: once, or as a watch."""

from syncmill.api.action import INTERRUPTED, Action, Misuse
from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.api.runs import RunAction, require_writable, save_patch
from syncmill.model import Run, RunRequest
from syncmill.pulls.watch_records import Watch, WatchLimits, live_watch_of
from syncmill.runs.find import find_run, named_candidate
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem


class ContinueFromPull(RunAction, frozen=True):
    """Give a run's agent the new comments and the failed checks of its pull request. The prompt may be empty."""

    request: RunRequest
    run: str | None = None
    patch_file: str | None = None

    def __post_init__(self) -> None:
        if self.request.base or self.request.fork:
            raise Misuse("--from-pr starts from the pull request's branch, so it takes no --base or --fork.")
        if len(self.request.agents) > 1:
            raise Misuse("only one agent can take the work over.")

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.pulls.feedback_run import Rounds
        from syncmill.trust.forge import open_forge

        require_writable(self.patch_file)
        parent = find_run(project, self.run)
        rounds = Rounds(project, open_forge(project), parent)
        if watch := live_watch_of(project, rounds.url):
            raise Problem(
                f"watch {watch.id} already answers pull request {watch.number}", f"`syncmill stop {watch.id}` ends it."
            )
        told = rounds.look(rounds.pull_request())
        if not (told.needs_work or self.request.prompt):
            raise Problem(
                f"there is nothing to do: pull request {rounds.number} has {told.in_words}",
                f'`syncmill continue {parent.id} --from-pr "your request"` works on its branch all the same.',
            )
        progress.say(f"Pull request {rounds.number} has {told.in_words}.")
        for earlier in rounds.unpushed():
            progress.say(f"Run {earlier.id} has not been pushed, so this goes without its work.")
        run = rounds.start(told, self.request, open_cluster(project, parent.is_remote), progress)
        save_patch(project, run, self.patch_file, progress)
        return run


def result_to_watch(project: Project, name: str | None) -> str | None:
    """Name what to publish before a watch. For a run with no result of its own to push, it is what went last."""
    from syncmill.pulls.links import link_of

    run_name, candidate_name = named_candidate(name, None)
    run = find_run(project, run_name)
    if candidate_name or run.state not in ("superseded", "failed", "interrupted", "no_changes", "discarded"):
        return name
    link = link_of(project, run)
    pushed = [push.candidate for push in link.pushes if push.has_arrived] if link else []
    return pushed[-1] if pushed else name


class WatchPull(Action[Watch], frozen=True):
    """Answer the comments and the failed checks of a run's pull request until it is green or stuck."""

    run: str | None = None
    limits: WatchLimits = WatchLimits()

    def perform(self, project: Project, progress: LineProgress) -> Watch:
        from syncmill.pulls.watch import Watcher
        from syncmill.trust.forge import open_forge

        run = find_run(project, self.run)
        cluster = open_cluster(project, run.is_remote)
        return Watcher(project, open_forge(project), run, self.limits, cluster, progress).watch()

    @staticmethod
    def exit_code(result: Watch) -> int:
        return {"stuck": 1, "closed": 1, "stopped": INTERRUPTED}.get(result.state, 0)


class ReviewPull(RunAction, frozen=True):
    """Have agents review a pull request, and with `post` put the findings on its lines."""

    request: RunRequest
    pull: str
    """Its number or its address."""
    post: bool = False

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.forges.references import pull_number
        from syncmill.pulls.fetching import fetch_for_review
        from syncmill.reviews.review import review
        from syncmill.trust.forge import open_forge

        forge = open_forge(project)
        number = pull_number(self.pull, forge.remote)
        store = Store(project)
        with store.in_use():
            change = fetch_for_review(project, store, forge, number, self.request, progress)
            # Never on a cluster, whose workers would lend a stranger's code their own ignored files.
            run = review(project, change, self.request, None, progress)
        return PostReview(run.id).play(project, progress) if self.post and run.state != "interrupted" else run


class PostReview(RunAction, frozen=True):
    """Post the findings of an earlier review of a pull request."""

    run: str

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.pulls.posting import post_findings
        from syncmill.trust.forge import open_forge

        run = find_run(project, self.run)
        if run.review is None or run.review.change.pull is None:
            raise Problem(f"run {run.id} is no review of a pull request", "`syncmill review --pr N --post` makes one.")
        if run.state == "running":
            raise Problem(f"review {run.id} is still running", f"`syncmill wait {run.id}` prints its findings.")
        try:
            done = post_findings(project, open_forge(project), run)
        except Problem as problem:
            problem.hint += f" The findings are kept, and `syncmill review {run.id} --post` tries again."
            raise
        progress.say(done)
        project.run_store.update_run(run.id, notices=tuple(dict.fromkeys((*run.notices, done))))
        return project.run_store.find(run.id)


def pull_review(request: RunRequest, run: str | None, pull: str | None, *, post: bool) -> RunAction:
    """Return the action for a review that is given a pull request, or is to be posted."""
    if pull is not None and run is None and request.base is None:
        return ReviewPull(request, pull, post)
    if pull is not None:
        raise Misuse("Review only one thing: a run, the changes since --base, or a pull request.")
    if run is None or request.base is not None:
        raise Misuse("--post needs --pr N, or the id of a pull request's review.")
    return PostReview(run)
