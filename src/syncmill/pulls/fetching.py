"""Fetching a pull request as a change to review. Anyone may have written it, so its settings take no effect."""

from syncmill.engine.progress import Progress
from syncmill.forges.forge import Forge
from syncmill.forges.records import PullRequest
from syncmill.forges.visible import visible_characters, visible_markdown
from syncmill.model import RunRequest, run_of
from syncmill.model.findings import Change
from syncmill.pulls.links import link_to_branch
from syncmill.pulls.remote_git import RemoteGit
from syncmill.pulls.settings import without_its_settings
from syncmill.runs.request import settings_for
from syncmill.snapshots.revision import snapshot_of
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.sandbox.detect import find_backend
from syncmill.system.text import name_some, one_line


def fetch_for_review(
    project: Project, store: Store, forge: Forge, number: int, request: RunRequest, progress: Progress
) -> Change:
    """Put what an open pull request changes into the store. The caller holds the store in use."""
    pull = forge.pull_request(number)
    if pull.state != "open":
        raise Problem(f"pull request {number} is {pull.state}", "Only an open one can be reviewed.")
    stranger = _stranger_behind(forge, pull)
    if stranger:
        _require_sandbox(project, request, stranger)
        progress.say(f"{stranger} has no write access, so ignored files such as .env are not copied in.")

    head, fork = _fetch(project, forge, pull)
    base = snapshot_of(store, fork)[0]
    commit, held_back = without_its_settings(store, base, snapshot_of(store, head)[0])
    if held_back:
        progress.say(f"Its changes to settings take no effect, and are reviewed as text: {name_some(held_back, 8)}")
    purpose = f"{visible_characters(pull.title)}\n\n{visible_markdown(pull.body)}".strip()
    authors = _authors(project, forge, pull)
    title = f"pull request {number}"
    return Change(base, commit, title, head, purpose, authors, pull=number, is_strangers=stranger is not None)


def _stranger_behind(forge: Forge, pull: PullRequest) -> str | None:
    """Name someone who can put code into a pull request without write access. Anyone can open one from any fork."""
    people = [pull.author]
    if pull.is_from_fork:
        people.append((pull.head_repository or "").rpartition("/")[0])
    user = forge.user()
    for login in dict.fromkeys(people):
        if login.casefold() != user.casefold() and not forge.has_write_access(login):
            return one_line(login) or "a deleted account"
    return None


def _require_sandbox(project: Project, request: RunRequest, stranger: str) -> None:
    """Refuse where no sandbox works, unless it is switched off. A yes to that was for the user's own code."""
    if settings_for(request, project.settings).sandbox.mode == "off":
        return
    reason = find_backend()
    if isinstance(reason, Problem):
        raise Problem(
            f"a review runs the code of {stranger}, and no sandbox works here, since {reason.cause}",
            f"{reason.hint} If you have read the code and trust it, pass `--sandbox off`.",
        )


def _fetch(project: Project, forge: Forge, pull: PullRequest) -> tuple[str, str]:
    """Return a pull request's head, and the commit at which it parted from its base. No ref of the user's changes."""
    remote = RemoteGit(project.checkout.root, forge)
    # The forge's own ref for the head can lag behind a push to the branch.
    branch_tip = None if pull.is_from_fork else remote.fetch(forge.remote, f"refs/heads/{pull.head_branch}")
    head = branch_tip or remote.fetch(forge.remote, pull.head_ref)
    base_tip = remote.fetch(forge.remote, f"refs/heads/{pull.base_branch}")
    if head is None or base_tip is None:
        raise Problem(
            f"{forge.remote.name} lacks a branch of pull request {pull.number}", f"Look at {one_line(pull.url)}."
        )
    fork = Git(project.checkout.root).attempt("merge-base", base_tip, head).stdout.decode().strip()
    if not fork:
        raise Problem(
            f"pull request {pull.number} has no commit in common with {one_line(pull.base_branch)} here",
            "A shallow clone needs `git fetch --unshallow` first.",
        )
    return head, fork


def _authors(project: Project, forge: Forge, pull: PullRequest) -> tuple[str, ...]:
    """Name the agents whose results were pushed to it from here."""
    link = link_to_branch(project, forge, pull.head_branch)
    pushes = link.pushes if link and link.number == pull.number else ()
    run_store = project.run_store
    stored = [push.candidate for push in pushes if run_store.get(run_of(push.candidate))]
    return tuple(dict.fromkeys(agent for name in stored for agent in run_store.agent_of(name)))
