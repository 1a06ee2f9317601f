"""A project: one repository with all its worktrees, its settings, and its place in the state home."""

import hashlib
import os
import re
from functools import cached_property
from pathlib import Path

from syncmill.config.load import Loaded, load
from syncmill.state.database import Database
from syncmill.state.ledger import Ledger
from syncmill.state.migrations import MIGRATIONS
from syncmill.system.checkout import Checkout, find_checkout
from syncmill.system.files import private_directory
from syncmill.system.places import state_home


def open_home() -> Path:
    home = state_home()
    if not (home / ".gitignore").exists():
        # The home may lie inside a checkout, such as one of dotfiles.
        (private_directory(home) / ".gitignore").write_text("*\n")
    return home


def open_database() -> Database:
    return Database(open_home() / "state.db", MIGRATIONS)


class Project:
    def __init__(self, checkout: Checkout, loaded: Loaded) -> None:
        self.checkout = checkout
        self.loaded = loaded
        self.settings = loaded.settings
        repository = checkout.common_dir
        folder = repository.parent if repository.name == ".git" else repository
        self.name = re.sub(r"[^\w.-]", "_", folder.name.removesuffix(".git")).lstrip(".")[:60] or "project"
        identity = hashlib.sha256(os.fsencode(repository) + checkout.object_format.encode())
        self.id = f"{self.name}-{identity.hexdigest()[:10]}"

    @cached_property
    def database(self) -> Database:
        return open_database()

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.database, self.id)

    @cached_property
    def directory(self) -> Path:
        return private_directory(private_directory(open_home() / "projects") / self.id)

    def logs(self, run_id: str) -> Path:
        return self.directory / "logs" / run_id


def open_project(repo: Path | None) -> Project:
    checkout = find_checkout(repo or Path(os.environ.get("SYNCMILL_REPO_ROOT") or ".").expanduser())
    loaded = load(checkout.root)
    if not repo and not os.environ.get("SYNCMILL_REPO_ROOT") and loaded.settings.repo_root != ".":
        return open_project(checkout.root / Path(loaded.settings.repo_root).expanduser())
    return Project(checkout, loaded)
