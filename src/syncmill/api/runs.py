"""The actions that start, continue, resume, judge and stop runs.

The engine is slow to import, so each action imports what it needs.
"""

import os
from pathlib import Path

from msgspec.structs import replace

from syncmill.api.action import INTERRUPTED, Action, Misuse, Unfinished
from syncmill.api.cluster import call_off, open_cluster
from syncmill.api.progress import LineProgress
from syncmill.jobs import Jobs
from syncmill.model import Run, RunRequest
from syncmill.model.review import LineComment
from syncmill.runs.dead_runs import recover_dead_runs, run_subject
from syncmill.runs.find import candidate_to_continue, find_candidate, find_named, find_run, named_candidate
from syncmill.runs.live import find_live_job
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.changes import GateView, StoppedJob
from syncmill.views.runs import RunView, run_view

_PLAN_PREFIX = "millflow:"


class RunAction(Action[RunView], frozen=True):
    """An action that plays a run. Its result is the run, even if an error ended it once it had begun."""

    def play(self, project: Project, progress: LineProgress) -> Run:
        raise NotImplementedError

    def perform(self, project: Project, progress: LineProgress) -> RunView:
        try:
            return run_view(project, self.play(project, progress))
        except (Problem, OSError) as error:
            run = project.run_store.get(progress.job) if progress.job else None
            if run is None:
                raise
            raise Unfinished(error, run_view(project, run)) from None

    @staticmethod
    def exit_code(result: RunView) -> int:
        if result.review and result.review.reviewers:
            return int(not result.review.complete or any(finding.confirmed for finding in result.findings))
        if result.strategy == "fix" and result.state == "pending":
            return int(bool(result.faults_of(result.winner)))
        return {"failed": 1, "interrupted": INTERRUPTED}.get(result.state, 0)


class StartRun(RunAction, frozen=True):
    """Give a task to agents."""

    request: RunRequest
    patch_file: str | None = None
    """Where to save the winner's patch too."""

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.reviews.voting import with_review
        from syncmill.runs.plan import resolve
        from syncmill.runs.start import start

        request = replace(self.request, folder=project.subfolder)
        plan = resolve(project, request, open_cluster(project, self.request.remote))
        require_writable(self.patch_file)
        run = start(with_review(plan), progress)
        save_patch(project, run, self.patch_file, progress)
        return run


def issue_request(project: Project, request: RunRequest, issue: str) -> RunRequest:
    """Return the request with an issue of the project's forge as its task."""
    from syncmill.runs.issues import with_issue

    if request.prompt.startswith(_PLAN_PREFIX):
        raise Misuse(f"`{_PLAN_PREFIX}` only plans: it takes no issue.")
    return with_issue(project, request, issue)


def workflow_request(request: RunRequest, *, saves_patch: bool = False) -> RunRequest | None:
    """Return the request to plan as a workflow, if its prompt asks for one in place of a run."""
    if not request.prompt.startswith(_PLAN_PREFIX):
        return None
    only_for_a_run = (request.strategy, request.selection, request.roles, request.gate, request.may_change_tests)
    if saves_patch or any(only_for_a_run):
        raise Misuse(f"`{_PLAN_PREFIX}` only plans: it takes no strategy, selection, role, gate or patch file.")
    if request.review or request.reviewers:
        raise Misuse(f"`{_PLAN_PREFIX}` only plans, so there is nothing to review.")
    has_choice = request.model or request.effort or any(":" in agent for agent in request.agents)
    if has_choice or request.attachments or request.base:
        raise Misuse(f"a workflow takes no model, effort, attachment or base, so neither does `{_PLAN_PREFIX}`.")
    return replace(request, prompt=request.prompt.removeprefix(_PLAN_PREFIX))


class ContinueRun(RunAction, frozen=True):
    """Send a follow-up to the agent of a run's result or of another of its candidates, or answer its question.

    An agent that the request names takes the work over. With that, or with `wait`, the prompt may be empty.
    """

    request: RunRequest
    run: str | None = None
    candidate: str | None = None
    patch_file: str | None = None
    edit: bool = False
    """Let the follow-up to an `ask` change files."""
    comments: tuple[LineComment, ...] = ()
    """Remarks on lines of the patch. They follow the prompt, which may then be empty."""

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.runs.follow_up import require_continuable

        require_writable(self.patch_file)
        run_name, candidate_name = named_candidate(self.run, self.candidate)
        parent = find_run(project, run_name, or_ask=True)
        require_continuable(parent)
        run = self._go_on(project, parent, candidate_name, progress)
        save_patch(project, run, self.patch_file, progress)
        return run

    def _go_on(self, project: Project, parent: Run, name: str | None, progress: LineProgress) -> Run:
        from syncmill.api.answers import answer, goes_on_itself
        from syncmill.reviews.voting import with_review
        from syncmill.runs.ask import ask_further
        from syncmill.runs.comments import with_comments
        from syncmill.runs.follow_up import FollowUp
        from syncmill.runs.request import TAKE_OVER

        request = replace(
            self.request, prompt=with_comments(self.request.prompt, self.comments), folder=project.subfolder
        )
        if parent.state == "needs_input" and not (request.prompt or request.agents):
            raise Problem(f"run {parent.id} waits for an answer", f'`syncmill continue {parent.id} "your answer"`.')
        cluster = open_cluster(project, parent.is_remote)
        if parent.kind.only_answers and not self.edit:
            made = [find_candidate(project, parent, name)] if name else project.run_store.candidates(parent.id)
            answers = [candidate for candidate in made if candidate.status == "completed"] or made[-1:]
            request = replace(request, prompt=request.prompt or parent.prompt)
            return ask_further(project, parent, answers, request, cluster, progress)
        if not (request.prompt or request.agents or name or parent.owner) and parent.is_resumable:
            return ResumeRun(parent.id, wait=request.wait).play(project, progress)
        if len(request.agents) > 1:
            raise Problem("only one agent can take the work over", "Give `-a` once.")

        candidate = candidate_to_continue(project, parent, name)
        if candidate.question and goes_on_itself(parent) and not (request.agents or request.fork):
            return answer(project, parent, request, progress)
        request = replace(request, prompt=request.prompt or TAKE_OVER)
        if parent.request.review and not parent.winner:  # the result that was to be reviewed is still to come
            request = replace(request, review=True, reviewers=parent.request.reviewers)
        follow_up = FollowUp(project, parent, candidate, request, cluster)
        follow_up.plan = with_review(follow_up.plan)
        return follow_up.start(progress)


class ResumeRun(RunAction, frozen=True):
    """Go on with an interrupted run, or with one that ended because all its agents rest."""

    run: str | None = None
    wait: bool = False
    """Wait until one of them can work again."""

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.reviews.fixing import resume_with_reviews

        run = find_run(project, self.run)
        run = replace(run, request=replace(run.request, wait=self.wait or run.request.wait))
        return resume_with_reviews(project, run, open_cluster(project, run.is_remote), progress)


class GateAgain(Action[GateView], frozen=True):
    """Run the gate again: on a candidate, or on a run's result, or on all its changes if it has none."""

    name: str | None = None
    gate: tuple[str, ...] = ()
    may_change_tests: bool = False

    def perform(self, project: Project, progress: LineProgress) -> GateView:
        from syncmill.runs.regate import gate_again

        run, candidate_name = find_named(project, self.name)
        if run.state == "running":
            raise Problem(f"run {run.id} is still running", "Wait for it to finish.")
        finished = [made for made in project.run_store.candidates(run.id) if made.status == "completed"]
        candidates = [candidate for candidate in finished if candidate.is_a_change]
        if candidate_name or run.state in ("pending", "applied") or not candidates:
            candidates = [find_candidate(project, run, candidate_name)]
        run = gate_again(project, run, candidates, progress, commands=self.gate, may_change_tests=self.may_change_tests)
        return GateView(run_view(project, run), tuple(candidate.id for candidate in candidates))

    @staticmethod
    def exit_code(result: GateView) -> int:
        run = result.run
        gated = [candidate for candidate in run.candidates if candidate.id in result.gated]
        stands = [made.verdict != "failed" and (not made.weakening or made.id == run.winner) for made in gated]
        return 0 if any(stands) else 1


class SelectCandidate(Action[RunView], frozen=True):
    """Overrule a run's winner."""

    name: str

    def perform(self, project: Project, progress: LineProgress) -> RunView:
        run, candidate_name = find_named(project, self.name)
        if candidate_name is None:
            labels = ", ".join(candidate.label for candidate in project.run_store.candidates(run.id))
            raise Problem(
                f"{self.name!r} names a run, not a candidate", f"Name one of its candidates: {labels or 'it has none'}."
            )
        candidate = find_candidate(project, run, candidate_name)
        if run.owner and run.owner.kind == "room":
            from syncmill.rooms import decision

            decision.select(project, run.owner.id, candidate.id, "", decision.Expected(None, None), progress)
        else:
            from syncmill.runs.select import select

            select(project, candidate, progress)
        return run_view(project, project.run_store.find(run.id))


class StopJob(Action[StoppedJob], frozen=True):
    """End a job and its agents, here and on workers. Their edits so far are kept."""

    name: str | None = None
    force: bool = False

    def perform(self, project: Project, progress: LineProgress) -> StoppedJob:
        jobs = Jobs(project.database)
        was_running = [run.id for run in project.run_store.runs("running") if jobs.is_alive(run_subject(run.id))]
        try:
            job = find_live_job(project, self.name)
        except Problem:
            run_id = self._stop_on_workers(project, progress)
            if run_id is None:
                raise
            return StoppedJob(run_id, project.run_store.find(run_id).state, run_subject(run_id))
        jobs.stop(job.subject, force=self.force)
        recover_dead_runs(project)
        call_off(project, was_running, progress.say)
        run = project.run_store.get(job.id)
        return StoppedJob(job.id, run.state if run else "stopped", job.subject)

    def _stop_on_workers(self, project: Project, progress: LineProgress) -> str | None:
        """Stop a run whose process is gone while its agents work on, and return its id."""
        try:
            run = project.run_store.latest_of(self.name or "") or find_run(project, self.name, or_ask=True)
        except Problem:
            return None
        recover_dead_runs(project)
        return run.id if call_off(project, [run.id], progress.say) else None


def require_writable(patch_file: str | None) -> None:
    if patch_file is None:
        return
    path = Path(patch_file)
    if not (path.parent.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)):
        raise Problem(f"cannot write the patch to {path}", "Name a file in a directory that exists.")


def save_patch(project: Project, run: Run, patch_file: str | None, progress: LineProgress) -> None:
    if patch_file and run.winner:
        Path(patch_file).write_bytes(Store(project).patch(run.base, find_candidate(project, run, None).commit))
        progress.say(f"Wrote {patch_file}")
