"""Telling that a file is in the middle of a merge, when its text is nobody's instructions yet."""

import os
import re

from syncmill.sync.block import Damaged, Parts, split
from syncmill.sync.disk import Disk
from syncmill.sync.markdown import normalised, with_code_flags
from syncmill.sync.work_trees import Repository, WorkTrees
from syncmill.system.problem import Problem

# A row of `=` is left out, since it also underlines a heading.
_MARKER = re.compile(r"(?:<{7,}|>{7,}|\|{7,})(?: |$)")


def _parts_of(text: str) -> Parts:
    try:
        return split(text)
    except Damaged:
        return Parts(text)


class Merges:
    """Looks for conflict markers, and asks each repository once what it has not merged."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._work_trees = WorkTrees(disk)
        self._unmerged: dict[Repository, set[str]] = {}

    def fault_of(self, real: str, text: str) -> str:
        """Say how a file is in mid-merge and what cures that, or return nothing if it is not."""
        parts = _parts_of(text)
        markers = []
        if "<" * 7 in text or ">" * 7 in text or "|" * 7 in text:
            # A sync resolves a repository block itself, and the markers in an intact block came from another file.
            is_ours_to_mend = parts.is_repository_block or not parts.is_edited
            lines = with_code_flags(parts.outside if is_ours_to_mend else normalised(text))
            markers = [(number, is_code) for number, (line, is_code) in enumerate(lines, 1) if _MARKER.match(line)]
        for number, is_code in markers:
            if not is_code:
                return f"it has a merge conflict (line {number}); resolve that, and sync again"
        if not text or (parts.is_repository_block and not markers):
            return ""
        # A conflict inside a code block, or between an edit and a deletion, shows only here.
        if self._is_unmerged(real):
            return "git has not merged it; resolve the conflict, `git add` the file, and sync again"
        return ""

    def _is_unmerged(self, real: str) -> bool:
        try:
            return any(real in self._unmerged_in(repository) for repository in self._work_trees.around(real))
        except Problem:  # a repository that git cannot open is in no merge that could be finished
            return False

    def _unmerged_in(self, repository: Repository) -> set[str]:
        if repository not in self._unmerged:
            self._disk.exists(f"{repository.git_dir}/index")
            rows = os.fsdecode(repository.git("ls-files", "--unmerged", "-z")).split("\0")
            names = [row.partition("\t")[2] for row in rows if row]
            self._unmerged[repository] = {os.path.join(repository.root, name) for name in names}
        return self._unmerged[repository]
