"""Reports: each run's envelope as it stands now. They need no setting, since the ledger has all that they say."""

from syncmill.model import Run
from syncmill.runs.records.envelope import envelope, headline
from syncmill.state.project import Project
from syncmill.views.runs import Document


def report_summaries(project: Project, limit: int | None = None) -> list[Document]:
    """Newest first. The cost is that of `limit` runs, however many there are."""
    return [headline(run, project.ledger.candidates(run.id)) for run in project.ledger.runs(limit=limit or -1)]


def report_document(project: Project, run: Run) -> Document:
    return envelope(project.ledger, run)
