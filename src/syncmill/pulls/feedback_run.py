"""A follow-up that takes up what a pull request was told, on its branch as it is now."""

from msgspec.structs import replace

from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.forges.forge import Forge
from syncmill.forges.records import PullRequest
from syncmill.model import Candidate, Run, RunRequest, run_of
from syncmill.model.pulls import PullLink
from syncmill.pulls.feedback import Told, feedback_for, read_told, task_for
from syncmill.pulls.links import join, line_of, link_of
from syncmill.pulls.remote_git import RemoteGit
from syncmill.pulls.settings import unknown_agent_settings
from syncmill.runs.find import candidate_to_continue
from syncmill.runs.follow_up import FollowUp
from syncmill.runs.own_edits import candidate_named
from syncmill.snapshots.revision import snapshot_of
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, one_line
from syncmill.workspaces.secrets import project_secrets


class Rounds:
    """The pull request of one run, and the follow-ups that answer it."""

    def __init__(self, project: Project, forge: Forge, run: Run) -> None:
        self._project = project
        self._forge = forge
        self._run = run
        self._git = RemoteGit(project.checkout.root, forge)
        link = link_of(project, run) or self._join_by_branch()
        if link is None or link.number is None:
            raise Problem(f"run {run.id} has no pull request", f"`syncmill pr {run.id}` opens one.")
        if link.repository != forge.remote.web_url:
            raise Problem(
                f"the pull request of run {run.id} is on {link.repository}, where your remote no longer leads",
                f"Check `git remote get-url {one_line(forge.remote.name)}`.",
            )
        self.number = link.number
        self.url = link.url

    def _join_by_branch(self) -> PullLink | None:
        """Find a pull request that the user opened by hand, from the branch that the run was applied to."""
        branch = self._run.branch or self._run.applied_on
        pull = self._forge.find_pull_request(branch) if branch else None
        return join(self._project, self._run.id, self._forge, pull) if pull else None

    def pull_request(self) -> PullRequest:
        return self._forge.pull_request(self.number)

    def look(self, pull: PullRequest) -> Told:
        """Read how an open pull request stands. Git names its head, since the forge can lag behind a push."""
        if pull.state != "open":
            raise Problem(f"pull request {pull.number} is {pull.state}", "Reopen it, or start a new run.")
        tip = self._git.fetch(self._forge.push_remote, f"refs/heads/{pull.head_branch}")
        if tip is None:
            raise Problem(
                f"the branch {one_line(pull.head_branch)} is gone from {self._forge.push_remote.name}",
                f"Restore it from {pull.url}.",
            )
        return read_told(self._forge, replace(pull, head_commit=tip), self._settled())

    def start(
        self, told: Told, request: RunRequest, cluster: Cluster | None, progress: Progress, watch: str | None = None
    ) -> Run:
        """Give what a pull request was told to the agent whose result went there last."""
        project = self._project
        pull = told.pull
        parent, candidate = self._last_pushed()
        self._require_known_settings(pull, candidate)
        feedback = feedback_for(self._forge, told, self._settled(), project_secrets(project))
        request = replace(
            request,
            prompt=request.prompt or task_for(told),
            feedback=replace(feedback, watch=watch),
            base=f"{self._forge.push_remote.name}/{pull.head_branch}",
            base_commit=pull.head_commit,
            base_pull=pull.number,
        )
        follow_up = FollowUp(project, parent, candidate, request, cluster)
        return follow_up.start(progress, lambda run: join(project, run.id, self._forge, pull))

    def _require_known_settings(self, pull: PullRequest, ours: Candidate) -> None:
        """Refuse a branch on which someone has given the agent hooks or servers that the user has not seen."""
        git = Git(self._project.checkout.root)
        base_tip = self._git.fetch(self._forge.remote, f"refs/heads/{pull.base_branch}")
        fork = git.attempt("merge-base", base_tip or "HEAD", pull.head_commit).stdout.decode().strip()
        store = Store(self._project)
        with store.in_use():
            head, _ = snapshot_of(store, pull.head_commit)
            base = snapshot_of(store, fork)[0] if fork else store.git.line("mktree")
            trusted = [commit for commit in (ours.commit, git.resolve("HEAD")) if commit]
            unknown = unknown_agent_settings(store, base, head, trusted)
        if unknown:
            raise Problem(
                f"pull request {pull.number} has changes to {name_some(unknown, 5)}, which the agent would run",
                f"Read them at {pull.url}. If you trust them, check out the tip of {one_line(pull.head_branch)}, "
                "and try again.",
            )

    def unpushed(self) -> list[Run]:
        """List the follow-ups since the last pushed run that are at work or wait for the user, the latest first."""
        project = self._project
        pushed = filter(None, (project.run_store.get(run_of(name)) for name in self._pushed()))
        since = max((run.created for run in pushed), default=self._run.created)
        waiting = []
        for run in project.run_store.runs("running", "needs_input", "pending"):
            link = link_of(project, run) if run.created > since else None
            if link and link.url == self.url:
                waiting.append(run)
        return waiting

    def _pushed(self) -> list[str]:
        """List the candidates that went to the branch, oldest first."""
        link = link_of(self._project, self._run)
        return [push.candidate for push in link.pushes if push.has_arrived] if link else []

    def _pushed_runs(self) -> set[str]:
        """Name the runs whose results went to the branch, and those whose work or question led to them."""
        run_store = self._project.run_store
        names = set()
        for candidate in self._pushed():
            if run := run_store.get(run_of(candidate)):
                names.update(line_of(self._project, run))
        return names

    def _settled(self) -> set[str]:
        """Name the comments that are dealt with: the answer to them was pushed, or was that nothing must change."""
        pushed = self._pushed_runs()
        settled: set[str] = set()
        for run in self._project.run_store.runs():
            feedback = run.request.feedback
            if feedback and feedback.url == self.url and (run.id in pushed or run.state == "no_changes"):
                settled.update(feedback.seen)
        return settled

    def _last_pushed(self) -> tuple[Run, Candidate]:
        """Find the result to go on from. Where none that was pushed is left, it is that of the run itself."""
        project = self._project
        for name in reversed(self._pushed()):
            run = project.run_store.get(run_of(name))
            if run and run.state not in ("running", "discarded"):
                return run, candidate_named(project, name)
        return self._run, candidate_to_continue(project, self._run, None)
