"""A project: one repository with all its worktrees, its settings, and its place in the state home."""

import os
import re
from functools import cached_property
from pathlib import Path

from syncmill.config.load import Loaded, load
from syncmill.state.database import Database
from syncmill.state.migrations import MIGRATIONS
from syncmill.state.run_store import RunStore
from syncmill.system.checkout import Checkout, find_checkout
from syncmill.system.files import private_directory
from syncmill.system.places import state_directory
from syncmill.system.text import path_name


def open_home() -> Path:
    home = Path(state_directory())
    if not (ignore := home / ".gitignore").exists() or not ignore.stat().st_size:  # a crash may have left it empty
        # The home may lie inside a checkout, such as one of dotfiles.
        (private_directory(home) / ".gitignore").write_text("*\n")
    return home


def open_database() -> Database:
    return Database(open_home() / "state.db", MIGRATIONS)


def _fingerprint(repository: Path) -> str:
    """An inode alone is soon reused; `description` is written once, by `git init`."""
    description = repository / "description"
    born = description.stat().st_mtime_ns if description.exists() else path_name(repository)
    return f"{repository.stat().st_ino}:{born}"


def _new_id(repository: Path) -> str:
    folder = repository.parent if repository.name == ".git" else repository
    name = re.sub(r"[^\w.-]", "_", folder.name.removesuffix(".git")).lstrip(".")[:60] or "project"
    return f"{name}-{os.urandom(5).hex()}"


class Project:
    def __init__(self, checkout: Checkout, loaded: Loaded) -> None:
        self.checkout = checkout
        self.loaded = loaded
        self.settings = loaded.settings
        root, common = checkout.root, checkout.common_dir
        self.checkouts = list(dict.fromkeys([root, common.parent] if common.name == ".git" else [root]))
        """Where a command or an install may point to the project: this worktree, and the main one."""

    @cached_property
    def id(self) -> str:
        """A repository is known by its path, and after a move by its fingerprint."""
        repository, database = self.checkout.common_dir, self.database
        path, fingerprint = f"{self.checkout.object_format}:{path_name(repository)}", _fingerprint(repository)
        known = database.execute("SELECT id, birthmark FROM projects WHERE path = ?", path).fetchone()
        if known and known[1] == fingerprint:
            return str(known[0])
        with database.transaction():
            rows = database.execute(
                "SELECT id, path FROM projects WHERE path = ? OR birthmark = ?", path, fingerprint
            ).fetchall()
            moved = [id for id, old in rows if not os.path.exists(old.partition(":")[2])]
            project_id = next(iter([id for id, old in rows if old == path] or moved), None) or _new_id(repository)
            database.execute("REPLACE INTO projects VALUES (?, ?, ?)", project_id, path, fingerprint)
        return str(project_id)

    @property
    def name(self) -> str:
        return self.id.rpartition("-")[0]

    @cached_property
    def database(self) -> Database:
        return open_database()

    @cached_property
    def run_store(self) -> RunStore:
        return RunStore(self.database, self.id)

    @cached_property
    def directory(self) -> Path:
        return private_directory(private_directory(open_home() / "projects") / self.id)

    def logs(self, run_id: str) -> Path:
        return self.directory / "logs" / run_id


def session_pointer(workspace: Path) -> Path:
    """While a person works in a workspace, this file names the checkout that their commands there are about."""
    return workspace.parent / ".state/session-of"


def open_project(repo: Path | None) -> Project:
    checkout = find_checkout(repo or Path(os.environ.get("SYNCMILL_REPO_ROOT") or ".").expanduser())
    if os.path.isfile(pointer := session_pointer(checkout.root)):
        repo = Path(os.fsdecode(pointer.read_bytes()))
        checkout = find_checkout(repo)
    loaded = load(checkout.root)
    if not repo and not os.environ.get("SYNCMILL_REPO_ROOT") and loaded.settings.repo_root != ".":
        return open_project(checkout.root / Path(loaded.settings.repo_root).expanduser())
    return Project(checkout, loaded)
