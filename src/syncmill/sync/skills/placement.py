"""Choosing the folders that hold an item, so that every tool that is to get it finds it, and none finds it twice."""

import os
from collections.abc import Collection, Mapping
from typing import Literal

from syncmill.sync.skills.sources import SourceItem
from syncmill.sync.targets import SKILL_SUPPORT, InstalledTarget

Standing = Literal["absent", "ours", "adopted", "equal", "edited", "foreign", "kept"]
"""What is at a path: nothing; our copy; an equal one of the user's that we keep up; one that is kept up by other means;
a copy that was edited; something else of that name; or either of the last two, which the user has chosen to keep."""


class Placement:
    """The paths at which the installed tools would find one item."""

    def __init__(self, item: SourceItem, installed: Mapping[str, InstalledTarget]) -> None:
        self._item = item
        self._installed = installed
        self.paths = {
            tool: list(item.paths) or [_path_in(folder, item) for folder in folders]
            for tool, folders in item.readers.items()
        }
        """Each tool's paths, the best first."""
        self.readers: dict[str, list[str]] = {}
        """The tools that read each path."""
        for tool, paths in self.paths.items():
            for path in dict.fromkeys(paths):
                self.readers.setdefault(path, []).append(tool)

    def choose_holders(
        self,
        standings: Mapping[str, Standing],
        wanting: Collection[str],
        keeping: Collection[str],
        barred: Mapping[str, str],
    ) -> tuple[set[str], dict[str, str]]:
        """The paths that have the item afterwards, and why each tool that must go without does.

        The `wanting` tools are to get it. The `keeping` ones do not lose it by being left out of this run.
        `barred` says why a copy cannot be at some paths.
        """
        holders = {path for path, standing in standings.items() if standing not in ("absent", "ours")}
        refusals = self._item.refusals
        for tool in keeping:
            if tool in self.paths and tool not in wanting and not self._finds(tool, holders):
                for path in self.paths[tool]:
                    is_allowed = path not in barred and not self._refusers(path, holders, self.paths)
                    is_untouched = set(self.readers[path]).isdisjoint(wanting)
                    if standings[path] == "ours" and (is_allowed or is_untouched):
                        holders.add(path)
                        break

        without = {}
        tools = [tool for tool in self.paths if tool in wanting and tool not in refusals]
        # Those with the least choice go first.
        for tool in sorted(tools, key=lambda tool: len(self.paths[tool])):
            if self._finds(tool, holders):
                continue
            reasons = []
            for path in self.paths[tool]:
                others = ", ".join(self._objectors(tool, path, holders, wanting))
                if not others and path not in barred:
                    holders.add(path)
                    break
                reasons.append(barred.get(path) or f"it shares its folder with {others}")
            else:
                without[tool] = reasons[0]
        return holders, without

    def finders(self, paths: Collection[str]) -> set[str]:
        """The tools that read any of these paths."""
        return {tool for path in paths for tool in self.readers[path]}

    def _refusers(self, path: str, holders: set[str], among: Collection[str]) -> list[str]:
        """The tools that must go without the item, and would come by it through this path."""
        refusing = [tool for tool in self.readers[path] if tool in self._item.refusals and tool in among]
        if "claude" in self.readers[path] and "claude" not in refusing:
            # Claude has no other folder, so it gives way only to a restriction.
            refusing = [tool for tool in refusing if tool in self._item.unheld]
        return [tool for tool in refusing if not self._finds(tool, holders)]

    def _finds(self, tool: str, holders: set[str]) -> bool:
        return not holders.isdisjoint(self.paths[tool])

    def _objectors(self, tool: str, path: str, holders: set[str], wanting: Collection[str]) -> list[str]:
        """The tools that would list the item twice if this one got it here, or that are not to get it."""
        is_own_folder = path.startswith(os.path.realpath(self._installed[tool].directory) + "/")
        refusers = self._refusers(path, holders, wanting)
        objectors = []
        for other in self.readers[path]:
            if self._finds(other, holders):
                objects = not SKILL_SUPPORT[other].merges
            else:
                objects = other in refusers or (other not in wanting and not is_own_folder)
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
