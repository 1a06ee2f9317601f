"""Telling whether git can take a path that sync would write."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from syncmill.sync import block
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.work_trees import Repository, WorkTrees
from syncmill.system.git import GitFailed
from syncmill.system.problem import Problem

Kind = Literal["safe", "hideable", "exposed"]
_WORST_FIRST = ("exposed", "hideable", "safe")


class Standing(NamedTuple):
    """How a path stands with git."""

    kind: Kind
    """`safe` is outside every work tree, or ignored. `hideable` is safe after `SyncWriter.hide`."""
    path: str
    """With its links resolved."""
    repository: Repository | None = None
    reason: str = ""
    """Why it is not safe, as in "git tracks it"."""
    is_tracked: bool = False
    """Of a folder: something in it is."""
    is_hidden: bool = False
    """It is safe through a line of ours in `info/exclude`."""

    @property
    def relative(self) -> str:
        """The path within the repository, or nothing if it is in none."""
        return os.path.relpath(self.path, self.repository.root) if self.repository else ""

    @property
    def is_safe(self) -> bool:
        return self.kind == "safe"

    @property
    def is_hideable(self) -> bool:
        return self.kind == "hideable"

    @property
    def is_exposed(self) -> bool:
        return self.kind == "exposed"


def exclude_line(relative: str) -> str:
    """Write the line of `info/exclude` that matches this path and no other."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", relative)


def excluded_path(line: str) -> str:
    """Read back the path that `exclude_line` wrote."""
    return re.sub(r"\\(.)", r"\1", line.removeprefix("/"))


class Exposure:
    """Asks git about paths, each once, and has the stamp watch whatever the answers rest on."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._work_trees = WorkTrees(disk)
        self._tracked_below = cache(self._list_tracked)
        self._standing_in = cache(self._ask)

    def of(self, path: str, *, is_ours: bool = False) -> Standing:
        """Say whether git can take a file or folder, which need not exist yet. Links are followed.

        What exists is hideable only if `is_ours` says that sync made it: the user may mean to commit their own.
        """
        standings = self.in_each_repository(path) or [Standing("safe", os.path.realpath(path))]
        worst = min(standings, key=lambda standing: (_WORST_FIRST.index(standing.kind), not standing.is_tracked))
        if worst.is_hideable and not is_ours and os.path.lexists(worst.path):
            return worst._replace(kind="exposed")
        return worst

    def in_each_repository(self, path: str) -> list[Standing]:
        """Say how a path stands in each repository that sees it. With vcsh, several share one work tree."""
        real = os.path.realpath(path)
        try:
            around = self._work_trees.around(real)
            seeing = [repository for repository in around if self._looks_into(repository, around[0].root)]
            return [self._standing_in(repository, real) for repository in seeing]
        except Problem as problem:
            return [Standing("exposed", real, reason=problem.cause)]

    def _looks_into(self, repository: Repository, inner_root: str) -> bool:
        """True unless the folder is another repository's. Git enters one only where it already tracks files."""
        if repository.root == inner_root:
            return True
        relative = os.path.relpath(inner_root, repository.root)
        return f"\0{relative}/" in self._tracked_near(repository, relative)

    def _tracked_near(self, repository: Repository, relative: str) -> str:
        """List the tracked files that share a path's first folder, with a NUL before and after each."""
        return self._tracked_below(repository, relative.partition("/")[0])

    def _list_tracked(self, repository: Repository, top: str) -> str:
        self._disk.exists(f"{repository.git_dir}/index")
        return "\0" + os.fsdecode(repository.git("ls-files", "-z", "--", f":(literal){top}"))

    def _ask(self, repository: Repository, real: str) -> Standing:
        relative = os.path.relpath(real, repository.root)
        tracked = self._tracked_near(repository, relative)
        if f"\0{relative}\0" in tracked or f"\0{relative}/" in tracked:
            return Standing("exposed", real, repository, "git tracks it", is_tracked=True)

        source, pattern = self._deciding_rule(repository, relative)
        if pattern and not pattern.startswith("!"):
            is_hidden = source == repository.exclude_file and pattern in self._our_lines(source)
            return Standing("safe", real, repository, is_hidden=is_hidden)
        # A work tree's own rules win over `info/exclude`, which wins over the user's global ones.
        if pattern and source in self._ignore_files(repository, relative):
            return Standing("exposed", real, repository, "a .gitignore has git pick it up")
        can_be_named = "\n" not in relative and "\r" not in relative
        return Standing("hideable" if can_be_named else "exposed", real, repository, "git would pick it up")

    def _deciding_rule(self, repository: Repository, relative: str) -> tuple[str, str]:
        """Return the file and the pattern of the ignore rule that decides on a path. Both are empty if none does."""
        config_home = self._work_trees.config_home()
        settings = (f"{repository.common_dir}/config", f"{self._disk.home}/.gitconfig", f"{config_home}/git/config")
        rules = (*self._ignore_files(repository, relative), repository.exclude_file, f"{config_home}/git/ignore")
        for watched in (*settings, *rules):
            self._disk.exists(watched)

        asked = os.fsencode(f"./{relative}\0")
        answer = repository.git.attempt("check-ignore", "-v", "-n", "-z", "--no-index", "--stdin", stdin=asked)
        if answer.returncode not in (0, 1):
            raise GitFailed("check-ignore", answer.stderr.decode(errors="replace"))
        source, _line, pattern, *_ = os.fsdecode(answer.stdout).split("\0")
        if source:
            source = os.path.realpath(os.path.join(repository.root, source))
            self._disk.exists(source)
        return source, pattern

    def _ignore_files(self, repository: Repository, relative: str) -> list[str]:
        return [str(repository.root / folder / ".gitignore") for folder in Path(relative).parents]

    def _our_lines(self, exclude_file: str) -> list[str]:
        try:
            return block.split(os.fsdecode(self._disk.read(exclude_file) or b"")).body.split("\n")
        except (Unreadable, block.Damaged):
            return []
