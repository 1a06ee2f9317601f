"""The action that asks what a sync would change."""

from typing import ClassVar

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.config.load import load
from syncmill.state.project import Project, open_database
from syncmill.sync.health import examine
from syncmill.sync.instructions.plan import plan_sync
from syncmill.views.sync import SyncStatus, health_status


class CheckSync(Action[SyncStatus], frozen=True):
    """Check the whole set-up, and write nothing. Sync belongs to no project, so only the user's settings count."""

    needs_settings: ClassVar[bool] = False

    def perform(self, project: Project, progress: LineProgress) -> SyncStatus:
        health = examine(open_database(), plan_sync(load(None).settings))
        return health_status(health, is_ok=health.passes_status)
