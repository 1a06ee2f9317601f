"""Where a result goes: the branch, its base and its pull request, as the forge has them now."""

import re
import unicodedata
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.forges.forge import Forge
from syncmill.forges.records import PullRequest
from syncmill.model import Run
from syncmill.model.pulls import PullLink, Push
from syncmill.pulls.links import link_of, link_to_branch, with_run
from syncmill.pulls.remote_git import RemoteGit
from syncmill.snapshots.branch import require_branch_name
from syncmill.state.project import Project
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import one_line

_SLUG_MAX = 40


class Destination(NamedTuple):
    """A link that agrees with the forge, and the commits that its branches have there."""

    link: PullLink
    pull: PullRequest | None
    tip: str | None
    """None if the branch is still to be made."""
    base_tip: str
    merged: tuple[Push, ...]
    """The run's earlier work, if that reached the base through another pull request."""

    @property
    def published(self) -> tuple[Push, ...]:
        """The results that the new commit's parent has, oldest first."""
        return (*self.merged, *self.link.pushes)


def branch_for(run: Run, subject: str) -> str:
    """Name a new branch. The run's id keeps it apart from any other."""
    words = re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", subject).encode("ascii", "ignore").decode().lower())
    while len("-".join(words)) > _SLUG_MAX:
        words.pop()
    return "syncmill/" + "-".join([*words, run.id])


def known_link(project: Project, forge: Forge, run: Run) -> PullLink | None:
    """Return a run's link, unless the remotes lead to another repository by now."""
    link = link_of(project, run)
    return link if link and link.repository == forge.remote.web_url else None


def find_destination(
    project: Project, forge: Forge, remote: RemoteGit, run: Run, branch: str, base: str | None
) -> Destination:
    """Ask the forge about a branch. Refuse one that is someone else's, or whose pull request has ended."""
    git = Git(project.checkout.root)
    for name in (branch, base):
        if name is not None:
            require_branch_name(git, name)
    link = link_to_branch(project, forge, branch)
    pull = forge.pull_request(link.number) if link and link.number else None
    tip = remote.fetch(forge.push_remote, f"refs/heads/{branch}")
    if tip and not pull:  # a crash may have come just after it was opened
        pull = forge.find_pull_request(branch)
    if pull:
        _require_open(forge, pull, base)

    if link and tip:
        pushes = [push for push in link.pushes if push.has_arrived or holds(git, tip, push.commit)]
        link = replace(link, pushes=tuple(replace(push, has_arrived=True) for push in pushes))
    if tip and not (link and (link.pushes or link.number)):
        raise Problem(
            f"{forge.push_remote.name} has a branch {one_line(branch)} already, which syncmill did not make",
            "Nothing was published. Choose another name with `--branch NAME`.",
        )
    if pull and not tip:
        raise Problem(
            f"the branch {one_line(branch)} of pull request #{pull.number} is gone",
            "The result is kept. `syncmill pr --branch NAME` opens a new pull request.",
        )
    merged: tuple[Push, ...] = ()
    if link is None or tip is None:
        earlier = known_link(project, forge, run)
        if earlier and earlier.number and forge.pull_request(earlier.number).state == "merged":
            merged = tuple(push for push in earlier.pushes if push.has_arrived)
        base = base or (earlier.base if earlier else _default_base(forge, remote, run))
        link = PullLink(forge.remote.web_url, branch, base)
    if pull:
        link = replace(link, number=pull.number, url=pull.url, base=pull.base_branch)
    elif base:
        link = replace(link, base=base)

    base_tip = remote.fetch(forge.remote, f"refs/heads/{link.base}")
    if base_tip is None:
        raise Problem(
            f"{forge.remote.name} has no branch {one_line(link.base)} for the pull request to go into",
            f"Push it with `git push {forge.remote.name} {one_line(link.base)}`, or name another with `--base`.",
        )
    return Destination(with_run(link, run.id), pull, tip, base_tip, merged)


def holds(git: Git, commit: str, ancestor: str) -> bool:
    return git.attempt("merge-base", "--is-ancestor", ancestor, commit).returncode == 0


def _require_open(forge: Forge, pull: PullRequest, base: str | None) -> None:
    another = "The result is kept. `syncmill pr --branch NAME` opens a new pull request."
    if pull.state != "open":
        raise Problem(f"pull request #{pull.number} is {pull.state}", another)
    if (pull.head_repository or "").lower() != forge.push_remote.path.lower():
        raise Problem(f"the branch of pull request #{pull.number} is not on {forge.push_remote.name}", another)
    if base not in (None, pull.base_branch):
        raise Problem(
            f"pull request #{pull.number} goes into {one_line(pull.base_branch)}",
            f"Leave `--base` out, or change the base at {one_line(pull.url)}.",
        )


def _default_base(forge: Forge, remote: RemoteGit, run: Run) -> str:
    """Return the branch that the run began on if the forge has it, or else the repository's default branch."""
    default = forge.repository().default_branch
    began_on = run.request.base.removeprefix(f"{forge.remote.name}/") if run.request.base else run.started_on
    if began_on and began_on != default and remote.tip(forge.remote, f"refs/heads/{began_on}"):
        return began_on
    return default
