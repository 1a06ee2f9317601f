"""Which pull request a run belongs to."""

from msgspec.structs import replace

from syncmill.forges.forge import Forge
from syncmill.forges.records import PullRequest
from syncmill.model import Run, run_of
from syncmill.model.pulls import PullLink
from syncmill.pulls.link_store import save_link, stored_links
from syncmill.runs.earlier_turns import lineage
from syncmill.state.project import Project


def line_of(project: Project, run: Run) -> list[str]:
    """List the ids of a run and of those that it follows up, the latest first. Some may have been pruned."""
    ids = []
    for turn in lineage(project, run):
        ids.append(turn.id)
        if turn.parent:
            ids += [turn.parent, *map(run_of, turn.carries)]
    return list(dict.fromkeys(ids))


def link_of(project: Project, run: Run) -> PullLink | None:
    """Find the pull request of a run, or else of the nearest run that it follows up. A fork starts without one."""
    links = stored_links(project)
    forks = {turn.id for turn in lineage(project, run) if turn.request.fork}
    for run_id in line_of(project, run):
        if found := next((link for link in links if run_id in link.runs), None):
            return found
        if run_id in forks:
            break
    return None


def link_to_branch(project: Project, forge: Forge, branch: str) -> PullLink | None:
    key = (forge.remote.web_url, branch)
    return next((link for link in stored_links(project) if (link.repository, link.branch) == key), None)


def join(project: Project, run_id: str, forge: Forge, pull: PullRequest) -> PullLink:
    """Make a run, and so its follow-ups, publish to a pull request that is open already, whoever opened it."""
    with project.database.transaction():
        link = link_to_branch(project, forge, pull.head_branch)
        if link is None or link.number not in (None, pull.number):
            link = PullLink(forge.remote.web_url, pull.head_branch, pull.base_branch)
        return save_link(project, replace(with_run(link, run_id), number=pull.number, url=pull.url))


def with_run(link: PullLink, run_id: str) -> PullLink:
    return link if run_id in link.runs else replace(link, runs=(*link.runs, run_id))
