"""Opening the projects that the state home knows, from anywhere."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from syncmill.state.database import Database
from syncmill.state.project import Project, open_database, open_project_in_any_state
from syncmill.system.problem import Problem

_WITH_WORK = """
    SELECT id, path FROM projects WHERE id IN (
        SELECT project FROM runs WHERE state IN ('running', 'needs_input', 'pending', 'interrupted', 'failed')
        UNION SELECT project FROM items WHERE state != 'done'
        UNION SELECT project FROM trials
        UNION SELECT project FROM workflows)
    ORDER BY id"""


def projects_with_work(warn: Callable[[str], object]) -> list[Project]:
    """Open each project that may have unfinished work. One whose repository is gone costs a warning."""
    database = open_database()
    projects = []
    for name, stored_path in database.execute(_WITH_WORK).fetchall():
        repository = Path(stored_path.partition(":")[2])
        root = repository.parent if repository.name == ".git" else repository
        if project := _open(database, name, root):
            projects.append(project)
        else:
            warn(f"The repository that was at {root} is gone. If it has moved, run `syncmill status` there once.")
    database.close()
    return projects


def _open(database: Database, name: str, root: Path) -> Project | None:
    """Open a project at its main checkout, or else at one in which a run of it began."""
    if project := _open_at(root, name):
        return project
    query = "SELECT DISTINCT json_extract(record, '$.checkout') FROM runs WHERE project = ?"
    for (checkout,) in database.execute(query, name).fetchall():
        if project := _open_at(Path(checkout), name):
            return project
    return None


def _open_at(checkout: Path, name: str) -> Project | None:
    with suppress(Problem, OSError):
        project = open_project_in_any_state(checkout)
        if project.id == name:
            return project
    return None
