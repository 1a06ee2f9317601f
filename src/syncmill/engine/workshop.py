"""Handing out workspaces that are ready to work in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from syncmill.snapshots.pool import Pool
from syncmill.snapshots.store import Store
from syncmill.snapshots.template import Template
from syncmill.snapshots.workspace import Workspace
from syncmill.state.project import Project
from syncmill.system.git import unrouted_environment
from syncmill.system.locks import Lock
from syncmill.system.tasks import in_thread


class Workshop:
    def __init__(self, project: Project, store: Store, head: str | None, job: Lock) -> None:
        self.project, self.store = project, store
        self.pool = Pool(project, store)
        self._template = Template(store, head)
        self._job = job

    @contextmanager
    def lease(self, preferred: int | None = None) -> Iterator[Workspace]:
        workspace = self.pool.lease(preferred)
        with workspace.lock:
            yield workspace

    async def prepare(self, workspace: Workspace, commit: str) -> None:
        await in_thread(workspace.reset, commit, self._template)

    def locks(self, workspace: Workspace) -> list[int]:
        return [self._job.descriptor, workspace.lock.descriptor]

    def environment(self, workspace: Workspace) -> dict[str, str]:
        environment = unrouted_environment()
        environment.pop("OLDPWD", None)
        environment.pop("SYNCMILL_REPO_ROOT", None)
        # If `.git` is deleted, git must not find a repository further up, such as one of dotfiles.
        ceilings = (str(workspace.directory.parent), environment.get("GIT_CEILING_DIRECTORIES"))
        return environment | {"GIT_CEILING_DIRECTORIES": os.pathsep.join(filter(None, ceilings))}
