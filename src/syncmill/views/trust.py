"""What a repository's settings ask the user to approve."""

from typing import Any

from msgspec import Struct

from syncmill.state.project import Project
from syncmill.trust.approval import approved_values


class SensitiveSetting(Struct, frozen=True):
    """A setting of the repository that runs something, or widens what a program gets."""

    key: str
    """Its name, such as `gate.commands`. An agent's settings are together under `agents.NAME`."""
    value: Any
    """What the repository sets it to."""
    approved: bool
    """True if you have approved this value."""
    earlier: Any
    """The value that you approved last, if you have not approved this one."""


class TrustView(Struct, frozen=True):
    """A repository's sensitive settings, and whether you have approved them."""

    trusted: bool
    """True if all of them are approved."""
    settings: tuple[SensitiveSetting, ...]
    """The settings."""


def trust_view(project: Project) -> TrustView:
    approved = approved_values(project)
    settings = []
    for key, value in project.loaded.sensitive.items():
        values = approved.get(key, [])
        earlier = values[-1] if values and value not in values else None
        settings.append(SensitiveSetting(key, value, value in values, earlier))
    return TrustView(all(setting.approved for setting in settings), tuple(settings))
