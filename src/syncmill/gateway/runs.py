"""What the gateway does with a project's runs. Jobs do the work, so it goes on whatever becomes of a call."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from mcp.types import CallToolResult
from msgspec.structs import replace

from syncmill.api.action import Action, Outcome
from syncmill.api.agent_notes import SaveAgentNote
from syncmill.api.answers import goes_on_itself
from syncmill.api.diff import Diff
from syncmill.api.jobs import Launch, launch
from syncmill.api.progress import LineProgress
from syncmill.api.results import Apply, Discard, Undo
from syncmill.api.reviews import ReviewChange
from syncmill.api.runs import ContinueRun, RunAction, StopJob
from syncmill.api.say import Say
from syncmill.api.waiting import Awaited, as_its_job_ended, is_working, wait_while
from syncmill.gateway.allowance import Allowance
from syncmill.gateway.replies import TEXT_MAX_CHARACTERS, in_words, structured
from syncmill.model import Run, RunRequest
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.find import find_named, find_run, gate_of
from syncmill.runs.request import check_prompt
from syncmill.runs.say import find_listening_run
from syncmill.state.project import Project, open_project, open_project_in_any_state
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.views.runs import comparison, run_summary, run_view
from syncmill.workspaces.secrets import project_secrets

WAIT_MAX_SECONDS = 50
"""Some clients give a call up after 60 seconds."""
_PAGE_CHARACTERS = TEXT_MAX_CHARACTERS - 1000  # masking it again may lengthen it

Result = TypeVar("Result")


class SharedRuns:
    """Starts, reads and settles the runs of one project for a client, and saves its notes."""

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory
        self._allowance = Allowance()

    @property
    def _repo(self) -> Path:
        if self._directory is None:
            raise Problem("this server is in no project, so it only reads", "Start it in one, or with `--repo`.")
        return self._directory

    @contextmanager
    def _open(self, *, needs_settings: bool = False) -> Iterator[Project]:
        """Open the project for one call, with its settings as they are now."""
        project = open_project(self._repo) if needs_settings else open_project_in_any_state(self._repo)
        with closing(project.database):
            yield project

    def plan(self, request: RunRequest) -> CallToolResult:
        from syncmill.runs.plan import resolve  # slow to import

        with self._open(needs_settings=True) as project:
            plan = resolve(project, request, is_dry_run=True)
            left = self._allowance.left(project)
            return _reply(
                project,
                {"strategy": plan.strategy.name, "agents": [agent.name for agent in plan.lineup.agents]},
                gate=project.settings.gate.commands,
                notices=list(plan.notices),
                calls_left=int(left.calls) if math.isfinite(left.calls) else None,
                cost_left_usd=left.dollars if math.isfinite(left.dollars) else None,
            )

    def start(self, request: RunRequest, action: Callable[[RunRequest], RunAction]) -> CallToolResult:
        """Start the run that an action makes of a request, within the allowance."""
        with self._open(needs_settings=True) as project:
            run_id = self._allowance.spend(project, request, lambda limited: self._begin(action(limited)))
            return _run_reply(project, run_id)

    def review(self, request: RunRequest, name: str | None) -> CallToolResult:
        """Start a review. The name of a review gives that review again, which is free."""
        if name is not None:
            with self._open() as project:
                run, _ = find_named(project, name)
                if run.kind.is_review:
                    return _run_reply(project, run.id)
        return self.start(request, lambda limited: ReviewChange(limited, name))

    def follow_up(self, request: RunRequest, name: str, candidate: str | None) -> CallToolResult:
        # With no prompt, a run would be resumed under the limits that it had.
        check_prompt(request.prompt)
        with self._open(needs_settings=True) as project:
            run = find_run(project, name)
            if run.owner:
                raise Problem(f"run {run.id} belongs to {run.owner}", "Ask the user to go on with it.")
            is_resumed = goes_on_itself(run) and not run.kind.only_answers
            if is_resumed:
                _require_usual_sandbox(run)
                if candidate or request.agents:
                    raise Problem(f"run {run.id} waits for an answer", "Give it with no `candidate` and no `agent`.")
                name = run.id
            run_id = self._allowance.spend(
                project,
                request,
                lambda limited: self._begin(ContinueRun(limited, name, candidate)),
                run if is_resumed else None,
            )
            return _run_reply(project, run_id)

    def _begin(self, action: RunAction) -> str:
        job = launch(self._repo, action)
        if job.begun is None:
            return job.wait().unwrap().id
        job.leave()
        return job.begun.id

    def find(self, name: str | None) -> str:
        with self._open() as project:
            return find_run(project, name, or_ask=True).id

    def is_working(self, run_id: str) -> bool:
        with self._open() as project:
            return is_working(project, Awaited("run", run_id))

    def show(self, run_id: str) -> CallToolResult:
        with self._open() as project:
            return _run_reply(project, run_id)

    def recent(self, limit: int) -> CallToolResult:
        with self._open() as project:
            recover_dead_runs(project)
            runs = [run_summary(run) for run in project.run_store.runs(limit=limit)]
            titled = [replace(run, prompt=run.prompt.strip().partition("\n")[0]) for run in runs]
            return _reply(project, {"runs": titled})

    def compare(self, name: str) -> CallToolResult:
        with self._open() as project:
            return _reply(project, comparison(project, find_run(project, name)))

    def diff(self, action: Diff, offset: int) -> CallToolResult:
        with self._open() as project:
            view = action.perform(project, LineProgress())
            # It is masked before it is cut, since a secret that is cut short loses its shape.
            patch = mask(view.patch, project_secrets(project))
            end = offset + _PAGE_CHARACTERS
            fields = {"id": view.id, "candidate": view.candidate, "files": view.files, "patch": patch[offset:end]}
            return _reply(project, fields, next_offset=end if end < len(patch) else None)

    def say(self, name: str, text: str, agent: str | None) -> CallToolResult:
        with self._open() as project:
            _require_usual_sandbox(find_listening_run(project, name))
            return _reply(project, Say(text, name, agent).perform(project, LineProgress()))

    def stop(self, name: str) -> CallToolResult:
        run_id = self.find(name)
        if self.is_working(run_id):
            self._perform(StopJob(run_id), run_id)
        return self.show(run_id)

    def discard(self, name: str) -> CallToolResult:
        run_id = self.find(name)
        self._perform(Discard(run_id), run_id)
        return self.show(run_id)

    def apply(self, action: Apply) -> CallToolResult:
        """Apply a result. Where there is a gate, the merge has to pass it."""
        with self._open(needs_settings=True) as project:
            run = find_run(project, action.run)
            return _reply(project, self._perform(replace(action, verify=bool(gate_of(project, run))), run.id))

    def undo(self, name: str) -> CallToolResult:
        with self._open() as project:
            run_id = find_run(project, name).id
            return _reply(project, self._perform(Undo(run_id), run_id))

    def save_note(self, action: SaveAgentNote) -> CallToolResult:
        with self._open(needs_settings=True) as project:
            return _reply(project, action.perform(project, LineProgress()))

    def _perform(self, action: Action[Result], run_id: str) -> Result:
        """Have a job carry an action out, and wait for it no longer than a client does."""
        deadline = time.monotonic() + WAIT_MAX_SECONDS
        starting = Launch(self._repo, action)
        job = starting.wait() if wait_while(lambda: not starting.has_begun_or_ended(), WAIT_MAX_SECONDS) else None
        if job and wait_while(lambda: not job.has_ended(), deadline - time.monotonic()):
            return job.wait().unwrap()
        (job or starting).leave()
        raise Problem(
            f"this takes more than {WAIT_MAX_SECONDS} s, and goes on",
            f"Do not ask for it again. `run_wait` on {run_id} tells how it ends.",
        )


def _require_usual_sandbox(run: Run) -> None:
    """Refuse to give orders to agents that the user has let out of the sandbox for a task of their own."""
    if run.request.sandbox == "off" or run.request.writable:
        raise Problem(f"the user has loosened the sandbox of run {run.id}", "Ask them to pass your message on.")


def _reply(project: Project, view: Any, **more: object) -> CallToolResult:
    return structured(view, project_secrets(project), **more)


def _run_reply(project: Project, run_id: str) -> CallToolResult:
    """Give a run, with whether work on it goes on, and the error that ended that work, if any."""
    working = is_working(project, Awaited("run", run_id))
    view = run_view(project, project.run_store.find(run_id))
    problem = None if working else as_its_job_ended(project, Outcome(0, view), view).problem
    return _reply(project, view, working=working, error=in_words(problem) if problem else None)
