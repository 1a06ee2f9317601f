"""Telling the user which tools go without a skill, a command or a subagent, and which have one that they should not."""

import os
from collections import defaultdict
from collections.abc import Collection

from syncmill.sync.disk import Disk
from syncmill.sync.skills.sources import SourceItem, Sources


class Refusals:
    """Gathers the refusals, so that tools with the same reason share a line."""

    def __init__(self, disk: Disk, sources: Sources) -> None:
        self._disk = disk
        self._sources = sources
        self._without: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._unheld: defaultdict[str, list[str]] = defaultdict(list)

    def note(self, item: SourceItem, wanting: Collection[str], finders: Collection[str]) -> None:
        """Note an item's refusals. The `finders` have it all the same, in a folder that we do not decide on."""
        for tool, why in item.refusals.items():
            if tool not in wanting:
                continue
            if tool not in finders:
                self._without[self._disk.short(item.source), why].append(tool)
            elif tool in item.unheld and not self._is_switched_off(tool, item):
                self._unheld[tool].append(item.name)

    def notices(self) -> list[str]:
        notices = [f"{source} is not for {', '.join(tools)}: {why}" for (source, why), tools in self._without.items()]
        for tool, names in self._unheld.items():
            way = "switch each off there"
            if tool == "opencode":
                way = 'put "permission": {"skill": {"NAME": "deny"}} in its settings'
            notices.append(f"{tool} finds {', '.join(names)} by itself, and may ignore the restriction; {way}")
        return notices

    def _is_switched_off(self, tool: str, item: SourceItem) -> bool:
        directory = self._sources.installed[tool].directory
        if tool == "opencode":
            return self._sources.switches.opencode_denies(directory, item.name)
        return os.path.dirname(item.settings_file) == directory
