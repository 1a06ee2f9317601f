"""Publishing a result: a commit on a branch of the forge, and a pull request that gives the evidence.

The push is recorded before it is made, and each step first asks the forge what is there. So whatever stops it
halfway, publishing again finishes the work and does nothing twice.
"""

import os
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.engine.progress import Progress
from syncmill.forges.forge import Forge
from syncmill.forges.records import PullRequest
from syncmill.jobs import Job
from syncmill.model import Candidate, TaskIssue, run_of
from syncmill.model.pulls import Account, PullLink, Push
from syncmill.pulls.account import Accountant
from syncmill.pulls.body import describe, first_body, updated_body
from syncmill.pulls.destination import Destination, branch_for, find_destination, known_link
from syncmill.pulls.inert import inert
from syncmill.pulls.leaks import LeakCheck
from syncmill.pulls.link_store import save_link
from syncmill.pulls.links import line_of, link_to_branch
from syncmill.pulls.plan import CommitPlan, plan_commit
from syncmill.pulls.remote_git import RemoteGit
from syncmill.pulls.turns import unpublished_turns
from syncmill.runs.earlier_turns import lineage
from syncmill.runs.find import gate_of
from syncmill.runs.recover import holding_run
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.publish import commit_as_user, is_commit_of, send_tree
from syncmill.snapshots.revision import snapshot_of
from syncmill.snapshots.source import Snapshot
from syncmill.snapshots.store import Size, Store
from syncmill.state.project import Project
from syncmill.system.locks import Lock
from syncmill.system.own_git import OwnGit
from syncmill.system.problem import Problem
from syncmill.system.text import name_some

# The store keeps a published change under this name, since its run may be pruned while follow-ups go on.
_KEPT_AS = "published"


class PullTerms(NamedTuple):
    """What the user asks of a pull request."""

    branch: str | None = None
    base: str | None = None
    title: str | None = None
    message: str | None = None
    ready: bool = False
    with_commits: bool = False
    skip_gate: bool = False
    allow_risky: bool = False
    dry_run: bool = False


class Published(NamedTuple):
    """What went to the forge, or would in a dry run."""

    link: PullLink
    commit: str | None
    """The branch's new tip. None if it had the result already, and in a dry run."""
    is_new: bool
    """The pull request was not open before."""
    is_draft: bool
    title: str
    body: str
    message: str
    """That of the result's commit. Empty if none is needed."""
    size: Size
    """Of all that is pushed."""
    own_commits: tuple[str, ...]
    """The user's commits that go along, each as its short id and subject."""
    notes: tuple[str, ...]


def publish(project: Project, forge: Forge, candidate: Candidate, terms: PullTerms, progress: Progress) -> Published:
    """Push a candidate to its run's pull request, which is opened if there is none. It needs the main thread.

    A run that began on the pull request's branch adds its change from `run.base` to the branch as it is now.
    """
    store = Store(project)
    with (
        holding_run(project, candidate.run, progress) as job,
        Lock.wait(project.directory / "publishing"),
        store.in_use(),
    ):
        return _Publication(project, forge, store, job, candidate, terms, progress).carry_out()


class _Publication:
    """One candidate on its way to the forge."""

    def __init__(
        self,
        project: Project,
        forge: Forge,
        store: Store,
        job: Job,
        candidate: Candidate,
        terms: PullTerms,
        progress: Progress,
    ) -> None:
        self._project = project
        self._forge = forge
        self._store = store
        self._job = job
        self._candidate = candidate
        self._terms = terms
        self._progress = progress
        self._run = project.run_store.find(candidate.run)
        self._remote = RemoteGit(project.checkout.root, forge)
        self._leaks = LeakCheck(project, store, self._run, candidate, allow_risky=terms.allow_risky)
        self._notes: list[str] = []

    def carry_out(self) -> Published:
        terms = self._terms
        place = find_destination(self._project, self._forge, self._remote, self._run, self._branch(), terms.base)
        link = place.link
        line = line_of(self._project, self._run)
        known = next((push for push in reversed(place.published) if run_of(push.candidate) in line), None)
        published = [push.candidate for push in place.published]
        turns = unpublished_turns(self._project, self._run, self._candidate, published)
        plan = plan_commit(self._store, place, turns, known, with_commits=terms.with_commits)
        self._notes += plan.notes
        self._leaks.require_clean_commits(list(plan.own_commits))
        self._leaks.require_no_copies(plan.copies)
        self._leaks.require_clean_result(plan.start, plan.tip)
        if not terms.dry_run:
            self._progress.begin(self._run.id, f"the pull request of run {self._run.id}")

        accountant = Accountant(self._project, turns, self._leaks.screened)
        issue = None if published or link.number else self._issue()
        if issue:
            link = replace(link, issue=issue.number)
        commit = None
        message = ""
        if plan.has_commit or plan.own_commits:
            subject = accountant.subject(issue, plan.size.files)
            if terms.message:
                message = self._leaks.screened(terms.message).strip() + "\n"
                subject = message.partition("\n")[0]
            before = link.pushes[-1].account if link.pushes else Account()
            account = accountant.account(subject, self._gated(plan), before, plan.old_files)
            message = (message or accountant.message(subject)) if plan.has_commit else ""
            commit = None if terms.dry_run else self._commit(plan, message, link.branch)
            link = self._push(
                link, Push(self._candidate.id, commit or "", self._run.base, self._candidate.commit, account)
            )
        elif link.pushes and link.pushes[-1].candidate == self._candidate.id:
            last = link.pushes[-1]
            last = replace(last, account=accountant.with_new_findings(last.account))
            link = replace(link, pushes=(*link.pushes[:-1], last))

        link, title, body = self._tell(link, place)
        is_draft = place.pull.is_draft if place.pull else not terms.ready
        own_commits = tuple(f"{commit[:10]} {subject}" for commit, subject in plan.own_commits.items())
        is_new = place.pull is None
        return Published(link, commit, is_new, is_draft, title, body, message, plan.size, own_commits, (*self._notes,))

    def _branch(self) -> str:
        if self._terms.branch is not None:
            return self._terms.branch
        if link := known_link(self._project, self._forge, self._run):
            return link.branch
        turns = unpublished_turns(self._project, self._run, self._candidate, ())
        subject = Accountant(self._project, turns, self._leaks.screened).subject(self._issue(), self._candidate.files)
        return branch_for(self._run, self._leaks.screened(self._terms.title or subject))

    def _issue(self) -> TaskIssue | None:
        """Find the issue that the work began with, if it is one of this repository's."""
        issues = (run.request.issue for run in lineage(self._project, self._run))
        ours = f"/{self._forge.remote.path}/".lower()
        return next((issue for issue in issues if issue and ours in issue.url.lower()), None)

    def _gated(self, plan: CommitPlan) -> Candidate | None:
        """Return the candidate with its verdict on the very files to push. The gate runs if it has not seen them."""
        store = self._store
        candidate = self._candidate
        before, _ = snapshot_of(store, plan.start)  # unlike a commit, a snapshot has the submodules' files
        after = merge_trees(store, plan.start, before, plan.tip).tree
        if candidate.checks and after == store.tree(candidate.commit):
            return candidate
        if self._terms.skip_gate or not gate_of(self._project, self._run):
            return None
        if self._terms.dry_run:
            self._notes.append("The gate has not seen exactly these files, so it would run on them first.")
            return None
        from syncmill.runs.verify import verdict_on  # the engine is slow to import

        self._progress.say("The gate has not seen exactly these files, so it runs on them first.")
        merged = store.commit(after, "To publish", before)
        start = Snapshot(before, plan.start)
        gated = verdict_on(self._project, store, self._job, candidate, start, merged, self._progress)
        if gated.verdict == "failed" and candidate.verdict != "failed":
            raise self._cannot_stand(plan, gated)
        return gated

    def _cannot_stand(self, plan: CommitPlan, gated: Candidate) -> Problem:
        failed = next((check for check in gated.checks if not check.passed), gated.checks[0])
        without = f"without your unpublished work in {name_some(plan.left_out, 5)}, " if plan.left_out else ""
        return Problem(
            f"{without}the result fails the gate on {plan.start[:10]}: {gated.why_failed}",
            f"Nothing was published. {plan.cure} `--skip-gate` publishes it as it is. "
            f"The output is in {self._project.logs(self._run.id) / failed.log}",
        )

    def _commit(self, plan: CommitPlan, message: str, branch: str) -> str:
        if not plan.has_commit:
            return plan.start
        send_tree(self._store, plan.start, plan.tip)
        git = OwnGit(self._project.checkout.root)
        tree = self._store.tree(plan.tip)
        # The push of a command that was killed may still arrive. If it brings the same commit, nothing clashes.
        stored = link_to_branch(self._project, self._forge, branch)
        earlier = stored.pushes[-1].commit if stored and stored.pushes else None
        if earlier and is_commit_of(git, earlier, tree, plan.start, os.fsencode(message)):
            return earlier
        return commit_as_user(git, tree, plan.start, os.fsencode(message))

    def _push(self, link: PullLink, push: Push) -> PullLink:
        if not self._terms.dry_run:
            for commit in (push.base, push.result):
                self._store.retain(_KEPT_AS, commit, commit)
            self._save(replace(link, pushes=(*link.pushes, push)))
            self._remote.push(push.commit, link.branch)
        return self._save(replace(link, pushes=(*link.pushes, replace(push, has_arrived=True))))

    def _tell(self, link: PullLink, place: Destination) -> tuple[PullLink, str, str]:
        """Open the pull request or bring it up to date. Return the link, the title and the body."""
        terms = self._terms
        ours = describe(link) if link.pushes else ""
        title = terms.title and " ".join(self._leaks.screened(terms.title).split())
        if place.pull is None:
            title = title or inert(link.pushes[0].account.subject)
            body = first_body(ours)
            link = self._save(replace(link, body=ours))
            if not terms.dry_run:
                pull = self._open(link, title, body)
                link = self._save(replace(link, number=pull.number, url=pull.url))
            return link, title, body

        # Someone may have edited it while the gate ran.
        pull = self._forge.pull_request(place.pull.number)
        with self._store.scratch() as scratch:
            body = updated_body(pull.body, link.body, ours, scratch) if ours else pull.body
        if not terms.dry_run and (title or body != pull.body):
            self._forge.update_pull_request(pull, title=title, body=body if body != pull.body else None)
        if terms.ready and pull.is_draft:
            self._notes.append("`--ready` applies only to a new pull request. Mark this one as ready on its page.")
        return self._save(replace(link, body=ours)), title or pull.title, body

    def _open(self, link: PullLink, title: str, body: str) -> PullRequest:
        try:
            return self._forge.create_pull_request(link.branch, link.base, title, body, draft=not self._terms.ready)
        except Problem as problem:
            problem.hint += f" The branch {link.branch} is pushed, and `syncmill pr` again opens its pull request."
            raise

    def _save(self, link: PullLink) -> PullLink:
        return link if self._terms.dry_run else save_link(self._project, link)
