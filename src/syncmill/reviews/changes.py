"""Finding the change to review: the uncommitted work, a branch, or a candidate."""

from syncmill.model import Candidate, Run, run_of
from syncmill.model.candidates import USER
from syncmill.model.findings import Change
from syncmill.runs.applied_work import AppliedWork
from syncmill.runs.start import require_whole_checkout
from syncmill.snapshots.revision import find_commit, snapshot_of
from syncmill.snapshots.source import hidden_from_status, snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.git import Git
from syncmill.system.problem import Problem

_MESSAGES_MAX = 50


def uncommitted_change(project: Project, store: Store) -> Change:
    """Return what the checkout has beyond its last commit, untracked files included."""
    require_whole_checkout(project)
    now = snapshot(store)
    present = AppliedWork(project)
    applied = [run for run in project.run_store.applied() if run.head == now.head and not run.kind.is_review]
    applied = [run for run in applied if run.applied and run.applied in present]
    return Change(
        _files_of(project, store, now.head, now.commit),
        now.commit,
        "the uncommitted changes",
        now.head,
        purpose="\n\n".join(_task_of(project, run) for run in reversed(applied)),
        authors=tuple(agent for run in applied for agent in project.run_store.agent_of(run.applied or "")),
    )


def branch_change(project: Project, store: Store, revision: str) -> Change:
    """Return what the checkout has gained since it parted from a revision. What that has gained since is no part."""
    require_whole_checkout(project)
    git = Git(project.checkout.root)
    fork = git.attempt("merge-base", find_commit(project.checkout, revision), "HEAD").stdout.decode().strip()
    if not fork:
        raise Problem(
            f"{revision} has no commit in common with your branch",
            "Name the branch that yours began from. A shallow clone needs `git fetch --unshallow` first.",
        )
    now = snapshot(store)
    messages = git("log", "--no-show-signature", "--reverse", f"-{_MESSAGES_MAX}", "--format=%B", f"{fork}..HEAD", "--")
    base = _files_of(project, store, fork, now.commit)
    return Change(
        base, now.commit, f"the changes since {revision}", now.head, messages.decode(errors="replace").strip()
    )


def candidate_change(project: Project, run: Run, candidate: Candidate) -> Change:
    """Return all that applying a candidate would change, with everyone who had a hand in it."""
    earlier = [*run.carries, *candidate.after, *filter(None, [candidate.taken_over_from, candidate.edited_from])]
    agents = [candidate.agent, *(agent for name in earlier for agent in project.run_store.agent_of(name))]
    authors = tuple(agent for agent in dict.fromkeys(agents) if agent != USER)
    title = f"candidate {candidate.id}"
    return Change(run.base, candidate.commit, title, run.head, _task_of(project, run), authors, candidate.id)


def _task_of(project: Project, run: Run) -> str:
    """Return a run's task, after those of the runs whose work it carries."""
    earlier = (project.run_store.get(run_of(name)) for name in reversed(run.carries))
    return "\n\n".join(dict.fromkeys(each.masked_prompt or each.prompt for each in (*earlier, run) if each))


def _files_of(project: Project, store: Store, commit: str | None, now: str) -> str:
    """Put one of the user's commits in the store. Edits that they hide from `git status` are no part of a change."""
    if commit is None:
        return store.commit(store.git.line("mktree", stdin=b""), "Snapshot")
    base = snapshot_of(store, commit)[0]
    hidden = hidden_from_status(project.checkout)
    private = [entry for entry in store.differences(base, now) if entry.path in hidden]
    return store.commit(store.overlay(base, private), "Snapshot") if private else base
