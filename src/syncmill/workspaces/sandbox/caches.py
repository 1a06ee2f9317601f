"""Where a project's own caches lie, and when they are removed."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.locks import Lock
from syncmill.system.sandbox.caches.project import ProjectCaches, lock_of
from syncmill.workspaces.dependencies.toolchains import pnpm
from syncmill.workspaces.location import pool_root

CACHES = "caches"
STRANGERS_CACHES = "throw-away-caches"
"""The folder in a pool that has caches for each run with a stranger's code."""


def project_caches(project: Project, folders: Sequence[str], strangers_run: str | None = None) -> ProjectCaches | None:
    """Return the caches for a project with manifests in these folders. With the sandbox off, it uses the user's.

    A run with a stranger's code gets caches of its own, since later runs would use what it put there.
    """
    settings = project.settings.sandbox
    if settings.mode == "off":
        return None
    paths = [project.checkout.root / folder for folder in folders]
    # From our own environment: a command's variables may come from the repository.
    environment = dict(os.environ)
    if store := next(filter(None, map(pnpm.recorded_store, paths)), None):
        environment["pnpm_config_store_dir"] = store
    allowed = [Path(name).expanduser().resolve() for name in settings.writable]
    pool = pool_root(project) / project.id
    root = pool / STRANGERS_CACHES / strangers_run if strangers_run else pool / CACHES
    return ProjectCaches(root, environment, paths, allowed)


def remove_stale_caches(pool: Path, stale_seconds: float) -> None:
    """Remove the caches in one project's pool, if they have long been unused and no workspace is left to need them."""
    root = pool / CACHES
    if not root.is_dir() or not (lock := Lock.attempt(lock_of(root))):
        return
    with lock:
        is_stale = time.time() - lock_of(root).stat().st_mtime > stale_seconds
        if is_stale and not any(name.isdigit() for name in os.listdir(pool)):
            _remove(root)


def remove_caches(pool: Path) -> None:
    """Remove all the caches in one project's pool. The caller sees to it that nothing uses them."""
    _remove(pool / CACHES)
    for name in {path.stem for path in (pool / STRANGERS_CACHES).glob("*")}:
        remove_strangers_caches(pool, name)


def remove_strangers_caches(pool: Path, strangers_run: str) -> None:
    root = pool / STRANGERS_CACHES / strangers_run
    _remove(root)
    lock_of(root).unlink(missing_ok=True)


def _remove(root: Path) -> None:
    # The records go first, so that what a crash leaves is not taken for whole.
    files.remove(root / "records")
    files.remove(root)
