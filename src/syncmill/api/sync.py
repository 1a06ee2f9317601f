"""The action that asks what a sync would change."""

from typing import ClassVar

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.config.load import load
from syncmill.state.project import Project
from syncmill.sync.instructions.plan import plan_sync
from syncmill.views.sync import SyncStatus, sync_status


class CheckSync(Action[SyncStatus], frozen=True):
    """Plan a sync, and write nothing. Sync belongs to no project, so only the user's own settings count."""

    needs_settings: ClassVar[bool] = False

    def perform(self, project: Project, progress: LineProgress) -> SyncStatus:
        return sync_status(plan_sync(load(None).settings))
