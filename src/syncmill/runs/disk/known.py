"""The projects that the state home knows, and whether their repositories are still there."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from syncmill.config.load import Loaded
from syncmill.state.database import Database
from syncmill.state.project import Project, open_project_in_any_state
from syncmill.system.checkout import Checkout
from syncmill.system.problem import Problem

Whereabouts = Literal["present", "unreachable", "deleted"]


class Known(NamedTuple):
    """A project, as far as the state home tells of it."""

    project: Project
    """Unless the repository is present, this has only its records, its store and its pool."""
    whereabouts: Whereabouts


def recorded_projects(database: Database, loaded: Loaded) -> list[Project]:
    """List every project where it was last seen, with the user's own settings. No repository is looked at."""
    projects = []
    for name, stored_path in database.execute("SELECT id, path FROM projects ORDER BY id").fetchall():
        object_format, _, path = stored_path.partition(":")
        repository = Path(path)
        root = repository.parent if repository.name == ".git" else repository
        project = Project(Checkout(root, repository, repository, object_format), loaded)
        project.id = name
        project.database = database
        projects.append(project)
    return projects


def look_for(recorded: Project) -> Known:
    """Find a project's repository. It counts as deleted only if nothing else explains why it is not there."""
    checkout = recorded.checkout
    query = "SELECT DISTINCT json_extract(record, '$.checkout') FROM runs WHERE project = ?"
    worktrees = [Path(root) for (root,) in recorded.database.execute(query, recorded.id)]
    is_replaced = False
    for root in dict.fromkeys([checkout.root, *worktrees, *_renamed(recorded)]):
        with suppress(Problem, OSError):
            found = open_project_in_any_state(root)
            found.database = recorded.database
            if found.id == recorded.id:
                return Known(found, "present")
            is_replaced = is_replaced or found.checkout.common_dir == checkout.common_dir
    with suppress(OSError):
        if is_replaced or _is_deleted(recorded):
            return Known(recorded, "deleted")
    return Known(recorded, "unreachable")


def _renamed(recorded: Project) -> list[Path]:
    """List the folders beside a checkout's old place whose repository has the inode that its own had."""
    (birthmark,) = recorded.database.execute("SELECT birthmark FROM projects WHERE id = ?", recorded.id).fetchone()
    found = []
    with suppress(OSError):
        for neighbour in recorded.checkout.root.parent.iterdir():
            with suppress(OSError):
                if str((neighbour / ".git").stat().st_ino) == birthmark.partition(":")[0]:
                    found.append(neighbour)
    return found


def _is_deleted(recorded: Project) -> bool:
    """True if the repository is missing from a disk that is there. A folder that cannot be read raises an OSError."""
    root = recorded.checkout.root
    with suppress(FileNotFoundError):
        recorded.checkout.common_dir.lstat()
        return False
    # A disk that is not mounted leaves an empty folder, or none.
    if not os.listdir(root.parent) or (root.is_dir() and not os.listdir(root)):
        return False
    # A store borrows objects from a repository on another disk. What is at that place now must be another disk too.
    home = recorded.database.path.parent
    was_on_another_disk = (home / "projects" / recorded.id / "store.git/objects/info/alternates").exists()
    return not was_on_another_disk or root.parent.stat().st_dev != home.stat().st_dev
