"""The Python API, which `import syncmill` offers. docs/python.md describes it.

Whatever launches agents or changes files is carried out by a job, so every call works from any thread.
"""

import asyncio
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

import msgspec
from msgspec.structs import asdict, replace

from syncmill.api.action import Action, as_problem
from syncmill.api.diff import Diff
from syncmill.api.jobs import launch, perform_in_job
from syncmill.api.progress import LineProgress
from syncmill.api.pulls import PublishPull
from syncmill.api.questions import AskQuestion
from syncmill.api.results import AcceptedVerdict, Apply, Discard, Undo
from syncmill.api.reviews import ReviewChange
from syncmill.api.runs import ContinueRun, ResumeRun, SelectCandidate, StartRun, StopJob, issue_request
from syncmill.api.say import Say
from syncmill.api.trials import OpenCandidate, ReleaseTrials
from syncmill.config.schema import SandboxMode, SelectionMode
from syncmill.jobs import Jobs, is_held, job_log
from syncmill.model import DifficultyChoice, RunRequest
from syncmill.model.review import HunkChoice
from syncmill.runs import find
from syncmill.runs.dead_runs import recover_dead_runs, run_subject
from syncmill.runs.request import TAKE_OVER, check_prompt
from syncmill.snapshots.store import Store
from syncmill.state.project import Project, open_project_in_any_state
from syncmill.system.problem import Problem
from syncmill.views.changes import ApplyView, EventView, UndoView
from syncmill.views.pulls import PullView
from syncmill.views.runs import RunSummary, RunView, run_summary, run_view
from syncmill.views.said import MessageView
from syncmill.views.timestamps import timestamp
from syncmill.views.trials import ReleasedView, TrialView

_POLL_SECONDS = 0.05

Repo = str | os.PathLike[str]


class Limits(TypedDict, total=False):
    """The options of any run. Each is the field of `RunRequest` that has its name."""

    model: str | None
    effort: str | None
    attachments: Sequence[str | os.PathLike[str]]
    base: str | None
    gate: Sequence[str]
    may_change_tests: bool
    timeout: float | None
    max_calls: int | None
    max_cost: float | None
    difficulty: DifficultyChoice | None
    sandbox: SandboxMode | None
    writable: Sequence[str]
    wait: bool


class Options(Limits, total=False):
    """The options of a new run."""

    strategy: str | None
    agents: Sequence[str]
    excluded: Sequence[str]
    team: str | None
    capabilities: Sequence[str]
    selection: SelectionMode | None
    roles: Sequence[str]
    no_continue: bool
    remote: bool
    review: bool
    reviewers: Sequence[str]


class Run(RunView, frozen=True):
    """A run as it was when it was read: the fields of `runs show --json`, and what can be done with it."""

    repo: Path

    def refresh(self) -> "Run":
        """Read the run again."""
        return find_run(self.id, repo=self.repo)

    def is_working(self) -> bool:
        """True while a job is at work on the run."""
        with _open(self.repo) as project:
            return self._is_working(project)

    def _is_working(self, project: Project) -> bool:
        # A job does its last chores after it has let go of the run, and holds its log until they are done.
        return Jobs(project.database).is_alive(run_subject(self.id)) or is_held(job_log(self.id))

    def wait(self, timeout: float | None = None) -> "Run":
        """Block until the run has ended, and return it. Past `timeout` seconds, raise TimeoutError; the run goes on."""
        for _ in self._while_working(timeout):
            time.sleep(_POLL_SECONDS)
        return self.refresh()

    async def wait_async(self, timeout: float | None = None) -> "Run":
        """Wait as `wait` does, without holding up the event loop."""
        for _ in self._while_working(timeout):
            await asyncio.sleep(_POLL_SECONDS)
        return await asyncio.to_thread(self.refresh)

    def _while_working(self, timeout: float | None) -> Iterator[None]:
        began = time.monotonic()
        with _open(self.repo) as project:
            while self._is_working(project):
                if timeout is not None and time.monotonic() - began >= timeout:
                    break
                yield
            else:
                return
        raise TimeoutError(f"run {self.id} is still running")

    def events(self, since: int = 0, *, follow: bool = False) -> Iterator[EventView]:
        """Yield the run's events after a position. With `follow`, go on until the run has ended."""
        with _open(self.repo) as project:
            while True:
                is_working = follow and self._is_working(project)
                if not is_working:
                    recover_dead_runs(project)
                for event in project.run_store.events(self.id, since):
                    since = event.position
                    yield EventView(event.position, timestamp(event.time), event.kind, event.subject)
                if not is_working:
                    return
                time.sleep(_POLL_SECONDS)

    def send(self, text: str, *, agent: str | None = None) -> MessageView:
        """Give a message to the run's working agents, or to one of them, as `syncmill say` does."""
        with _open(self.repo) as project:
            return Say(text, self.id, agent).perform(project, LineProgress())

    def stop(self, *, force: bool = False) -> "Run":
        """End the run and its agents, and return it. Their edits so far are kept."""
        perform_in_job(self.repo, StopJob(self.id, force))
        return self.wait()

    def follow_up(
        self,
        prompt: str = "",
        *,
        candidate: str | None = None,
        agent: str | None = None,
        fork: bool = False,
        **limits: Unpack[Limits],
    ) -> "Run":
        """Continue the result's conversation, as `syncmill continue` does, and return the new run at once.

        The prompt also answers a question. An `agent` takes the work over, and then needs none.
        """
        request = _request(prompt or (TAKE_OVER if agent else ""), dict(limits), Limits, fork=fork)
        request = replace(request, agents=(agent,) if agent else ())
        return _begin(self.repo, ContinueRun(request, self.id, candidate))

    def resume(self) -> "Run":
        """Set an interrupted run going again, and return it at once."""
        return _begin(self.repo, ResumeRun(self.id))

    def diff(
        self, candidate: str | None = None, *, other: str | None = None, last: bool = False, paths: Sequence[str] = ()
    ) -> str:
        """Return the result's patch. A byte that is not UTF-8 is kept as a surrogate escape.

        `last` keeps only the last follow-up, and `other` names a candidate or a run for the patch to lead to.
        """
        with _open(self.repo) as project:
            chosen = find.find_candidate(project, find.find_run(project, self.id), candidate)
            action = Diff(chosen.id, None, other, last, tuple(paths))
            store = Store(project)
            patch = action.patch(store, action.comparison(project, store))
        return patch.decode(errors="surrogateescape")

    def open(self, candidate: str | None = None) -> TrialView:
        """Give the result's files a directory with their dependencies, as `syncmill open --path` does."""
        with _open(self.repo) as project:
            chosen = find.find_candidate(project, find.find_run(project, self.id), candidate)
        return perform_in_job(self.repo, OpenCandidate(chosen.id))

    def release(self) -> list[ReleasedView]:
        """Save the edits in the run's open directories, and remove those."""
        return perform_in_job(self.repo, ReleaseTrials(self.id))

    def select(self, candidate: str) -> "Run":
        """Make a candidate the winner, and return the run. A candidate is named by its id, number or agent."""
        with _open(self.repo) as project:
            chosen = find.find_candidate(project, find.find_run(project, self.id), candidate)
        perform_in_job(self.repo, SelectCandidate(chosen.id))
        return self.refresh()

    def apply(
        self,
        candidate: str | None = None,
        *,
        verify: bool = False,
        accept: Sequence[AcceptedVerdict] = (),
        markers: bool = False,
        branch: str | None = None,
        allow_risky: bool = False,
        paths: Sequence[str] = (),
        exclude: Sequence[str] = (),
        hunks: Sequence[tuple[str, int]] = (),
        commit: bool = False,
        message: str | None = None,
    ) -> ApplyView:
        """Merge the result into the checkout, as `syncmill apply` does. A hunk is a file and a number."""
        action = Apply(self.id, candidate, verify, tuple(accept), markers, branch, allow_risky)
        chosen = tuple(HunkChoice(*hunk) for hunk in hunks)
        action = replace(
            action, paths=tuple(paths), exclude=tuple(exclude), hunks=chosen, commit=commit, message=message
        )
        return perform_in_job(self.repo, action)

    def publish(
        self,
        candidate: str | None = None,
        *,
        branch: str | None = None,
        base: str | None = None,
        title: str | None = None,
        message: str | None = None,
        ready: bool = False,
        with_commits: bool = False,
        skip_gate: bool = False,
        allow_risky: bool = False,
        dry_run: bool = False,
    ) -> PullView:
        """Publish the result as a pull request, or add it to the one that it has, as `syncmill pr` does."""
        action = PublishPull(
            self.id, candidate, branch, base, title, message, ready, with_commits, skip_gate, allow_risky, dry_run
        )
        return perform_in_job(self.repo, action)

    def undo(self, *, markers: bool = False) -> UndoView:
        """Take the run's apply back."""
        return perform_in_job(self.repo, Undo(self.id, markers))

    def discard(self) -> "Run":
        """Retire the result, and return the run."""
        perform_in_job(self.repo, Discard(self.id))
        return self.refresh()


def start(prompt: str = "", *, repo: Repo = ".", issue: int | str | None = None, **options: Unpack[Options]) -> Run:
    """Give a task to agents, and return the run as soon as it has begun. It goes on if this program ends."""
    request = _request(prompt, dict(options), Options, has_issue=issue is not None)
    if issue is not None:
        with _open(repo) as project:
            request = issue_request(project, request, str(issue))
    return _begin(Path(repo).absolute(), StartRun(request))


def ask(question: str, *, repo: Repo = ".", **options: Unpack[Options]) -> Run:
    """Ask agents about the project, and return the run at once. When it has ended, each candidate's `reply` answers."""
    return _begin(Path(repo).absolute(), AskQuestion(_request(question, dict(options), Options)))


def review(run: str | None = None, *, focus: str = "", repo: Repo = ".", **options: Unpack[Options]) -> Run:
    """Have agents review a run's result, the changes since `base`, or else the uncommitted changes.

    The review is returned at once. When it has ended, it has `findings`.
    """
    request = replace(_request(focus or "Review", dict(options), Options), prompt=focus)
    return _begin(Path(repo).absolute(), ReviewChange(request, run))


def find_run(name: str | None = None, *, repo: Repo = ".") -> Run:
    """Return the run with this id or unique prefix, or else the one that you last started or chose in this checkout."""
    with _open(repo) as project:
        view = run_view(project, find.find_run(project, name))
        return Run(**asdict(view), repo=project.checkout.root)


def list_runs(*, repo: Repo = ".") -> list[RunSummary]:
    """List a project's runs, newest first."""
    with _open(repo) as project:
        recover_dead_runs(project)
        return [run_summary(run) for run in project.run_store.runs()]


def _request(
    prompt: str, options: dict[str, Any], allowed: type, *, fork: bool = False, has_issue: bool = False
) -> RunRequest:
    """Check a caller's options, as the command line checks its flags."""
    if prompt or not has_issue:
        check_prompt(prompt)
    if unknown := options.keys() - allowed.__annotations__.keys():
        raise TypeError(f"unexpected option {min(unknown)!r}")
    if isinstance(options.get("attachments"), list | tuple):
        options["attachments"] = [os.path.abspath(path) for path in options["attachments"]]
    try:
        request = msgspec.convert(options | {"prompt": prompt, "fork": fork}, RunRequest)
    except msgspec.ValidationError as error:
        raise Problem(f"an option is invalid: {error}", "docs/python.md lists what each takes.") from None
    return msgspec.structs.replace(request, writable=tuple(map(os.path.realpath, request.writable)))


def _begin(repo: Path, action: Action[RunView]) -> Run:
    job = launch(repo, action)
    if job.begun is None:
        return find_run(job.wait().unwrap().id, repo=repo)
    job.leave()
    return find_run(job.begun.id, repo=repo)


@contextmanager
def _open(repo: Repo) -> Iterator[Project]:
    """Open a project for one call. A database connection belongs to one thread, so none is kept."""
    try:
        project = open_project_in_any_state(Path(repo))
        with closing(project.database):
            yield project
    except OSError as error:
        raise as_problem(error) from error
