"""The files of a project's facts that lie in the project itself."""

import os

from syncmill.sync.disk import Disk
from syncmill.sync.exposure import Exposure
from syncmill.sync.targets import Target
from syncmill.system.checkout import Checkout

EXCLUDE = "git"
"""Stands for a target in the record of a repository's `info/exclude`."""


def writes_in_checkout(target: Target) -> bool:
    """True if the target's file for a project's facts lies in the project itself."""
    return "{root}" in (target.project_file or "")


def link_fault(path: str) -> str:
    """Object to a path in a checkout that goes through a link, which whoever commits there can aim anywhere."""
    return "a link leads elsewhere" if os.path.realpath(path) != path else ""


def why_unsafe(disk: Disk, checkout: Checkout, path: str) -> str | None:
    """Say why a file in a checkout is not the user's private one, or return None if it is."""
    standing = Exposure(disk).of(path, is_ours=True)
    return link_fault(path) or (standing.reason if standing.is_exposed else None)
