"""The stored links between runs and pull requests. Showing a run reads them, so this imports little."""

from syncmill.model.pulls import PullLink
from syncmill.state.database import encode
from syncmill.state.project import Project


def save_link(project: Project, link: PullLink) -> PullLink:
    statement = "REPLACE INTO pulls (project, repository, branch, record) VALUES (?, ?, ?, ?)"
    with project.database.transaction(durable=True):
        project.database.execute(statement, project.id, link.repository, link.branch, encode(link))
    return link


def stored_links(project: Project) -> list[PullLink]:
    """List the project's links, the one that changed last first."""
    query = "SELECT record FROM pulls WHERE project = ? ORDER BY sequence DESC"
    return project.database.records(PullLink, query, project.id)


def published_at(project: Project, candidate: str | None) -> str | None:
    """Return the address of the pull request that a candidate went to, if it did."""
    return next((link.url for link in stored_links(project) if link.url and link.has(candidate)), None)
