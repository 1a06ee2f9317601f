"""A project: one repository with all its worktrees, its settings, and its place in the state home."""

import os
from copy import copy
from functools import cached_property
from pathlib import Path

from syncmill.config.load import Loaded, load
from syncmill.config.schema import Settings
from syncmill.state.database import Database
from syncmill.state.identity import project_id
from syncmill.state.migrations import MIGRATIONS
from syncmill.state.run_store import RunStore
from syncmill.state.worktrees import Worktrees
from syncmill.system.checkout import Checkout, find_checkout
from syncmill.system.files import private_directory
from syncmill.system.places import state_directory
from syncmill.system.problem import Problem
from syncmill.system.terminal import Terminal
from syncmill.system.text import path_name


def open_home() -> Path:
    """Return the state home, creating it if need be."""
    home = Path(state_directory())
    ignore = home / ".gitignore"
    if not ignore.exists() or not ignore.stat().st_size:  # a crash may have left it empty
        # The home may lie inside a checkout, such as one of dotfiles.
        (private_directory(home) / ".gitignore").write_text("*\n")
    return home


def open_database() -> Database:
    return Database(open_home() / "state.db", MIGRATIONS)


class Project:
    """A checkout with its settings. Its id, database and directory are opened on first use."""

    def __init__(self, checkout: Checkout, loaded: Loaded, subfolder: str = "") -> None:
        self.checkout = checkout
        self.subfolder = subfolder
        """Where in the checkout the user ran the command. Empty at its root."""
        self.loaded = loaded
        self.settings = loaded.settings
        self.terminal: Terminal | None = None
        """The terminal to ring when a run that begins here ends. It is set before any action is carried out."""
        self.lends_ignored_files = True
        """Whether its workspaces get copies of files such as `.env`. Those that hold a stranger's code do not."""
        self.worktrees = Worktrees(checkout)
        self.checkouts = [checkout.root]
        """Where a command or an install may point to the project: this worktree, and the main one."""
        if checkout.common_dir.name == ".git" and checkout.common_dir.parent != checkout.root:
            self.checkouts.append(checkout.common_dir.parent)

    def with_settings(self, settings: Settings) -> "Project":
        """Return the same project with other settings. This one keeps its own."""
        project = copy(self)
        project.settings = settings
        return project

    @cached_property
    def id(self) -> str:
        """The project's id, registered on first use. It follows the repository, and never stays with its path."""
        return project_id(self.database, self.checkout)

    @property
    def name(self) -> str:
        return self.id.rpartition("-")[0]

    @cached_property
    def database(self) -> Database:
        return open_database()

    @cached_property
    def run_store(self) -> RunStore:
        return RunStore(self.database, self.id, self.worktrees, lambda: self.terminal)

    @cached_property
    def directory(self) -> Path:
        return private_directory(private_directory(open_home() / "projects") / self.id)

    def logs(self, run_id: str) -> Path:
        return self.directory / "logs" / run_id


ATTACHMENTS = "attachments"
"""The folder among a run's logs that holds its copies of the attached files."""


def attachments_in(logs: Path) -> list[Path]:
    """List the attachments of the run that has these logs, by their real paths."""
    return sorted(logs.resolve().glob(f"{ATTACHMENTS}/*"))


def session_pointer(place: Path) -> Path:
    """Name the file above a workspace that, while a person works there, holds the checkout that they mean."""
    return place / ".state/session-of"


def open_project(repo: Path | None) -> Project:
    """Open the project at `repo`, or else at SYNCMILL_REPO_ROOT, the `repo_root` setting or the working directory."""
    from_environment = os.environ.get("SYNCMILL_REPO_ROOT")
    directory = repo or Path(from_environment or ".").expanduser()
    checkout = find_checkout(directory)
    within = os.path.relpath(directory.resolve(), checkout.root)
    if pointer := next(filter(os.path.isfile, map(session_pointer, checkout.root.parents)), None):
        repo = Path(os.fsdecode(pointer.read_bytes()))
        checkout = find_checkout(repo)
    loaded = load(checkout.root)
    if not repo and not from_environment and loaded.settings.repo_root != ".":
        return open_project(checkout.root / Path(loaded.settings.repo_root).expanduser())
    is_subfolder = within != "." and not within.startswith("../") and (checkout.root / path_name(within)).is_dir()
    return Project(checkout, loaded, path_name(within) if is_subfolder else "")


def open_project_in_any_state(repo: Path | None) -> Project:
    """Open a project, with the user's own settings alone if the repository's cannot be read."""
    try:
        return open_project(repo)
    except Problem:
        return Project(find_checkout(repo or Path()), load(None))
