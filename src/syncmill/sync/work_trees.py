"""Finding the repositories whose work tree holds a folder, also those that are kept apart from it."""

import glob
import os
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from syncmill.sync.disk import Disk
from syncmill.system.checkout import NotACheckout, find_checkout
from syncmill.system.git import Git

# Where yadm and the usual recipes put a repository whose work tree is the home.
_USUAL_GIT_DIRS = (
    "{data}/yadm/repo.git",
    "{config}/yadm/repo.git",
    "{home}/.yadm/repo.git",
    "{home}/.cfg",
    "{home}/.dotfiles",
    "{home}/.dotfiles.git",
    "{home}/dotfiles",
    "{home}/dotfiles.git",
)
_OTHER_GIT_DIRS = ("{home}/*", "{home}/*/.git", "{home}/.*/*.git", "{config}/*", "{data}/*")
_VERSIONS_MAX = 20


class Repository(NamedTuple):
    """A work tree and its repository, by their real paths."""

    root: str
    git_dir: str
    common_dir: str
    """Shared by all the linked worktrees of one repository."""

    @property
    def exclude_file(self) -> str:
        return os.path.realpath(f"{self.common_dir}/info/exclude")

    @property
    def git(self) -> Git:
        return Git(Path(self.root), {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": self.root})

    def holds(self, path: str) -> bool:
        """True if this real path lies below the root."""
        return path.startswith(self.root.rstrip("/") + "/")

    def committed_versions(self, path: str) -> Iterator[bytes]:
        """Yield a file's content in its latest commits, the newest first."""
        if not self.holds(path):
            return
        relative = os.path.relpath(path, self.root)
        commits = self.git.attempt("rev-list", f"-{_VERSIONS_MAX}", "HEAD", "--", f":(literal){relative}").stdout
        for commit in commits.decode().split():
            shown = self.git.attempt("cat-file", "blob", f"{commit}:{relative}")
            if shown.returncode == 0:
                yield shown.stdout


class WorkTrees:
    """Finds repositories, and has the stamp watch the places where one may yet appear."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._rooted_at = cache(self._find_rooted_at)

    def around(self, path: str) -> list[Repository]:
        """List the repositories that hold a real path, the innermost first. Raises Problem if git cannot open one."""
        found = [self._rooted_at(str(folder)) for folder in Path(path).parents]
        holding = {repository for repository in (*found, *self._kept_apart) if repository and repository.holds(path)}
        return sorted(holding, key=lambda repository: (-len(repository.root), repository.git_dir))

    def _find_rooted_at(self, folder: str) -> Repository | None:
        marker = os.path.join(folder, ".git")
        if not (self._disk.is_directory(marker) or self._disk.exists(marker)):
            return None
        try:
            checkout = find_checkout(Path(folder))
        except NotACheckout:
            return None
        return Repository(str(checkout.root), str(checkout.git_dir), str(checkout.common_dir))

    def config_home(self) -> str:
        return self._disk.variable("XDG_CONFIG_HOME") or f"{self._disk.home}/.config"

    @cached_property
    def _kept_apart(self) -> list[Repository]:
        """The repositories that are used with `--git-dir`, so that nothing in their work tree shows them."""
        disk = self._disk
        places = {
            "home": disk.home,
            "config": self.config_home(),
            "data": disk.variable("XDG_DATA_HOME") or f"{disk.home}/.local/share",
        }
        vcsh = f"{places['config']}/vcsh/repo.d"
        usual = [pattern.format(**places) for pattern in _USUAL_GIT_DIRS]
        usual += [f"{vcsh}/{name}" for name in disk.names(vcsh)]
        found = [self._open(git_dir, is_usual=True) for git_dir in usual if disk.is_directory(f"{git_dir}/objects")]

        # The home's listing changes too often to be watched, so the next full sync finds one with another name.
        escaped = {name: glob.escape(place) for name, place in places.items()}
        others = set[str]()
        for pattern in _OTHER_GIT_DIRS:
            indexes = glob.glob(pattern.format(**escaped) + "/index", include_hidden=True)
            others.update(map(os.path.dirname, indexes))
        found += [self._open(git_dir, is_usual=False) for git_dir in sorted(others.difference(usual))]
        return [repository for repository in found if repository]

    def _open(self, git_dir: str, *, is_usual: bool) -> Repository | None:
        """Return the repository in this folder, if it is bare or names a work tree of its own."""
        git_dir = os.path.realpath(git_dir)
        try:
            config = Path(git_dir, "config").read_bytes()
        except OSError:
            return None
        is_ordinary = os.path.basename(git_dir) == ".git" and b"bare = true" not in config
        if b"worktree" in config:
            named = Git(Path(git_dir)).attempt("config", "--file", "config", "core.worktree").stdout
            if named:
                root = os.path.realpath(os.path.join(git_dir, os.fsdecode(named).removesuffix("\n")))
                return Repository(root, git_dir, git_dir) if os.path.isdir(root) else None
        # Without an index, it is only something to push to.
        if is_ordinary or not self._disk.exists(f"{git_dir}/index"):
            return None
        repository = Repository(os.path.realpath(self._disk.home), git_dir, git_dir)
        return repository if is_usual or _has_files_in_place(repository) else None


def _has_files_in_place(repository: Repository) -> bool:
    """True if some file that the repository tracks is in this work tree. Nothing else says which one a bare one has."""
    names = repository.git.attempt("ls-files", "-z").stdout.split(b"\0")[:-1]
    return any(os.path.lexists(os.path.join(repository.root, os.fsdecode(name))) for name in names)
