"""Keeping what a set-up did to a workspace's `.git`, such as a fetch, since each reset writes that folder anew."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from syncmill.system import files
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.listing import FOLDER, copy_entry, differences, list_files, walk
from syncmill.workspaces.git.config import GitConfig, read_settings

SAVED = "setup-git"
"""The folder in a workspace's state that holds the changes."""
# What is checked out and what is staged follow the candidate, and the alternates lead to our store.
_NEVER_SAVED = regex(r"HEAD|(shared)?index(\..*)?|(logs|objects/info)(/.*)?|.*\.lock")


class GitWatch:
    """Watches one run of the set-up. Make it just before the first command."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._listing = list_files(git_dir)
        self._config = (git_dir / "config").read_bytes()

    def save(self, saved: Path) -> None:
        """Copy what the set-up added or changed, if anything, to a folder."""
        now = list_files(self._git_dir)
        if now.get("") != FOLDER:
            return
        for name in differences(self._listing, now):
            is_our_branch = name.startswith("refs/heads/") and name in self._listing
            if name not in now or is_our_branch or _NEVER_SAVED.fullmatch(name):
                continue
            path = self._git_dir / name
            if now[name] == FOLDER:
                (saved / "files" / name).mkdir(parents=True, exist_ok=True)
            elif name != "config" and (path.is_symlink() or path.is_file()):
                _copy(path, saved / "files" / name, name)
            elif path.is_file() and not path.is_symlink():
                files.private_directory(saved)
                (saved / "config-before").write_bytes(self._config)
                (saved / "config-after").write_bytes(path.read_bytes())
        if "shallow" in self._listing and "shallow" not in now:
            (files.private_directory(saved) / "unshallow").touch()


def lay_setup_changes(saved: Path, git_dir: Path, config: GitConfig, *, with_hooks: bool) -> None:
    """Make the saved changes to a new `.git`. Run no git of ours there afterwards, since it would obey them."""
    if (saved / "files").is_dir():
        for name, entry in walk(str(saved / "files")):
            if not with_hooks and name.partition("/")[0] == "hooks":
                continue
            if entry.is_dir(follow_symlinks=False):
                if not (git_dir / name).is_dir():
                    files.remove(git_dir / name)
                    (git_dir / name).mkdir()
            else:
                _copy(Path(entry), git_dir / name, name)
    if (saved / "unshallow").exists():
        (git_dir / "shallow").unlink(missing_ok=True)
    if (saved / "config-after").exists():
        before = read_settings(saved / "config-before")
        changed = _changed_settings(before, read_settings(saved / "config-after"))
        files.replace(git_dir / "config", os.fsencode(config.text(with_hooks=with_hooks, changed=changed)))


def _changed_settings(before: Collection[tuple[str, str]], after: Collection[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return every value of each setting that has a new one."""
    keys = {key for key, _ in set(after).difference(before)}
    return [(key, value) for key, value in after if key in keys]


def _copy(source: Path, destination: Path, name: str) -> None:
    """Copy a file of `.git`. An object is linked where that works, since it may be large and is never edited."""
    if "objects" in name.split("/") and not source.is_symlink():
        destination.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            os.link(source, destination)
            return
    copy_entry(source, destination)
