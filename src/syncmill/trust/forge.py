"""Opening a project's forge, once the user has approved what its settings say about it."""

from syncmill.config.sensitive import FORGE_KIND
from syncmill.forges.detect import forge_at
from syncmill.forges.forge import Forge
from syncmill.state.project import Project
from syncmill.trust.approval import require_approval


def open_forge(project: Project) -> Forge:
    """Return the forge that the checkout's remotes lead to. It is not contacted yet."""
    require_approval(project, [FORGE_KIND])
    return forge_at(project.checkout.root, project.settings.forge)
