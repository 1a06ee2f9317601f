"""Choosing the folders that hold an item, so that every tool that is to get it finds it, and none finds it twice."""

import os
from collections.abc import Collection, Mapping
from typing import Literal

from syncmill.sync.skills.sources import SourceItem
from syncmill.sync.targets import SKILL_SUPPORT, InstalledTarget

Standing = Literal["absent", "ours", "adopted", "equal", "edited", "foreign"]
"""What is at a path: nothing; our copy; an equal one of the user's that we keep up; one that is kept up by other means;
a copy that was edited; or something else of that name."""


class Placement:
    """The paths at which the installed tools would find one item."""

    def __init__(self, item: SourceItem, installed: Mapping[str, InstalledTarget]) -> None:
        self._item = item
        self._installed = installed
        self.paths = {tool: [_path_in(folder, item) for folder in folders] for tool, folders in item.readers.items()}
        """Each tool's paths, the best first."""
        self.readers: dict[str, list[str]] = {}
        """The tools that read each path."""
        for tool, paths in self.paths.items():
            for path in dict.fromkeys(paths):
                self.readers.setdefault(path, []).append(tool)

    def choose_holders(
        self, standings: Mapping[str, Standing], wanting: Collection[str], keeping: Collection[str]
    ) -> tuple[set[str], list[str]]:
        """The paths that have the item afterwards, and a notice on each tool that must go without.

        The `wanting` tools are to get it. The `keeping` ones do not lose it by being left out of this run.
        """
        holders = {path for path, standing in standings.items() if standing not in ("absent", "ours")}
        for tool in keeping:
            if tool in self.paths and tool not in wanting and not self._finds(tool, holders):
                ours = [path for path in self.paths[tool] if standings[path] == "ours"]
                holders.update(ours[:1])

        notices = []
        tools = [tool for tool in self.paths if tool in wanting]
        # Those with the least choice go first.
        for tool in sorted(tools, key=lambda tool: len(self.paths[tool])):
            if self._finds(tool, holders):
                continue
            free = [path for path in self.paths[tool] if not self._objectors(tool, path, holders, wanting)]
            if free:
                holders.add(free[0])
            else:
                others = ", ".join(self._objectors(tool, self.paths[tool][0], holders, wanting))
                notices.append(f"{tool} goes without {self._item.name}: it shares its folder with {others}")
        return holders, notices

    def _finds(self, tool: str, holders: set[str]) -> bool:
        return not holders.isdisjoint(self.paths[tool])

    def _objectors(self, tool: str, path: str, holders: set[str], wanting: Collection[str]) -> list[str]:
        """The tools that would list the item twice if this one got it here, or that are not to get it."""
        is_own_folder = path.startswith(os.path.realpath(self._installed[tool].directory) + "/")
        objectors = []
        for other in self.readers[path]:
            if self._finds(other, holders):
                objects = not SKILL_SUPPORT[other].merges
            else:
                objects = other not in wanting and not is_own_folder
            if objects:
                objectors.append(other)
        return objectors


def _path_in(folder: str, item: SourceItem) -> str:
    """The item's path in a folder. A link from one tool's folder to another's stands for what it leads to."""
    source = os.path.realpath(item.source)
    if os.path.dirname(source) == folder:
        return source
    path = f"{folder}/{item.name}"
    real_path = os.path.realpath(path)
    real_folder, real_name = os.path.split(real_path)
    if real_name == item.name and any(real_folder in folders for folders in item.readers.values()):
        return real_path
    return path
