"""Where the symbolic links of a tree lead."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from syncmill.gate.risks.kinds import folded
from syncmill.snapshots.trees import Trees

_STEPS_MAX = 40
_NESTING_MAX = 3


class Links:
    """The links among some files, each with its target. Paths are given back folded."""

    def __init__(self, targets: Mapping[str, str]) -> None:
        self._targets = {folded(path): target for path, target in targets.items()}
        self.ends = {path: self._follow(path, target) for path, target in targets.items()}
        """The path where each link ends up, or None if that is outside the checkout or in its `.git`."""

    def _follow(self, link: str, target: str) -> str | None:
        reached = folded(link).split("/")[:-1]
        remaining: list[str] = []
        for _ in range(_STEPS_MAX):
            if target.startswith("/"):
                return None
            remaining = [*folded(target).split("/"), *remaining]
            while remaining:
                part = remaining.pop(0)
                if part == ".git" or (part == ".." and not reached):
                    return None
                if part == "..":
                    reached.pop()
                elif (path := "/".join([*reached, part])) in self._targets:
                    target = self._targets[path]
                    break
                elif part not in ("", "."):
                    reached.append(part)
            else:
                return "/".join(reached)
        return folded(link)  # a loop, which leads nowhere

    def names_of(self, path: str) -> set[str]:
        """List every name by which a file can be reached."""
        names = {path}
        for _ in range(_NESTING_MAX):
            names |= {other for name in names for other in self._through_a_link(name)}
        return names

    def _through_a_link(self, path: str) -> list[str]:
        name = folded(path)
        others = []
        for link, end in self.ends.items():
            if end == name:
                others.append(link)
            elif end is not None and name.startswith(f"{end}/".lstrip("/")):
                others.append(f"{link}/{name.removeprefix(end).lstrip('/')}")
        return others


def links_in(trees: Trees, tree: str) -> dict[str, str]:
    """Map each link of a tree to its target."""
    # A link is stored as a file that holds its target.
    blobs = {path: blob._replace(mode="100644") for path, blob in trees.files(tree).items() if blob.mode == "120000"}
    trees.preload(blobs.values())
    return {path: trees.text(blob) for path, blob in blobs.items()}


def settings_links(root: Path) -> dict[str, str]:
    """Map the links at a checkout's root and in its hidden folders, which git may ignore, to their targets."""
    targets = {}
    with suppress(OSError):
        entries = list(os.scandir(root))
        for folder in [entry for entry in entries if entry.name.startswith(".") and entry.name != ".git"]:
            with suppress(OSError):
                entries += os.scandir(folder) if folder.is_dir(follow_symlinks=False) else ()
        for entry in entries:
            if entry.is_symlink():
                target = os.path.relpath(os.path.realpath(entry), os.path.dirname(entry))
                targets[os.path.relpath(entry, root)] = target
    return targets
