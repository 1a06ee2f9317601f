"""Noticing what changed in a checkout, for when no sandbox keeps agents out of it."""

import os
from contextlib import suppress

from syncmill.system.checkout import Checkout
from syncmill.system.git import Git

Look = dict[bytes, object]
"""A value for each path, which changes when the file there does."""


def look_at(checkout: Checkout) -> Look:
    """Note the state of every file but those in an ignored directory, and of git's HEAD, settings and hooks."""
    git = Git(checkout.root)
    rows = git.attempt("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames").stdout
    states = {}
    for row in rows.split(b"\0"):
        is_ignored_directory = row.startswith(b"!") and row.endswith(b"/")
        if row and not is_ignored_directory:
            states[row[3:]] = row[:2]
    for path in (checkout.common_dir / "config", *checkout.common_dir.glob("hooks/*")):
        states[os.fsencode(os.path.relpath(path, checkout.root))] = b""
    look: Look = {b"HEAD": git.resolve("HEAD"), **states}
    for name, state in states.items():
        with suppress(OSError):
            status = os.lstat(checkout.root / os.fsdecode(name))
            look[name] = (state, status.st_mtime_ns, status.st_size, status.st_mode)
    return look


def changed_since(checkout: Checkout, before: Look) -> list[bytes]:
    """List the paths that have changed since an earlier look."""
    now = look_at(checkout)
    return sorted(name for name in before.keys() | now.keys() if before.get(name) != now.get(name))
