"""Naming the tools that go without a skill, a command or a subagent, and hiding one that a tool should not have."""

import json
import os
from collections import defaultdict
from collections.abc import Collection

from syncmill.sync.disk import Disk
from syncmill.sync.skills.restrictions import OPENCODE_EXTRA_FOLDER
from syncmill.sync.skills.sources import SourceItem, Sources
from syncmill.sync.tree import Node

_OPENCODE_SETTINGS = "opencode.json"
# OpenCode reads this key as a pattern. Under `skill` itself, ours would replace a plain "ask" or "deny" of the user's.
_SKILL_PERMISSION = "skil?"

# Nearly every definition has one of these, so they share one notice.
_COMMONLY_LOST = (
    "description",
    "model",
    "color",
    "temperature",
    "argument-hint",
    "allowed-tools",
    "nickname_candidates",
)
_NAMED_MAX = 6


class Refusals:
    """Gathers the refusals, so that tools with the same reason share a line."""

    def __init__(self, disk: Disk, sources: Sources) -> None:
        self._disk = disk
        self._sources = sources
        self._without: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._unheld: defaultdict[str, list[SourceItem]] = defaultdict(list)
        self._crowded_out: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._commonly_lost: set[str] = set()
        self._left_out: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def note_without(self, item: SourceItem, tool: str, why: str) -> None:
        """Note that a tool could take an item, but has no place for it."""
        self._crowded_out[item.label, why].append(tool)

    def note_left_out(self, item: SourceItem) -> None:
        """Note what a copy that is being written lacks."""
        for key in item.left_out:
            if key.startswith(_COMMONLY_LOST):
                self._commonly_lost.add(key)
            else:
                self._left_out[self._disk.short(item.source)][key] = None

    def note(self, item: SourceItem, wanting: Collection[str], finders: Collection[str]) -> None:
        """Note an item's refusals. The `finders` have it all the same, in a folder that we do not decide on."""
        for tool, why in item.refusals.items():
            if tool not in wanting:
                continue
            is_made_there = item.root.startswith(os.path.realpath(self._sources.installed[tool].directory) + "/")
            if tool not in finders:
                if tool not in item.unchosen:
                    self._without[self._disk.short(item.source), why].append(tool)
            elif item.kind != "skill" or is_made_there:
                continue
            elif tool in item.unheld | item.unchosen and not self._is_switched_off(tool, item):
                self._unheld[tool].append(item)

    def denials(self, our_paths: Collection[str]) -> SourceItem | None:
        """Make the settings that hide from OpenCode's model the restricted skills that it finds by itself.

        Those skills are then in no notice. If the user has settings of their own in that place, nothing is made.
        """
        folder = os.path.realpath(self._disk.expand(OPENCODE_EXTRA_FOLDER))
        path = f"{folder}/{_OPENCODE_SETTINGS}"
        hidden = [item for item in self._unheld["opencode"] if item.model_name]
        is_barred = path not in our_paths and self._disk.exists(path)
        if is_barred or not hidden:
            return None
        for item in hidden:
            self._unheld["opencode"].remove(item)
            self._without[self._disk.short(item.source), item.refusals["opencode"]].append("opencode")
        permission = {_SKILL_PERMISSION: {item.model_name: "deny" for item in hidden}}
        text = json.dumps({"$schema": "https://opencode.ai/config.json", "permission": permission}, indent=2)
        tree = {"": Node("file", 0o600, f"{text}\n".encode())}
        root = self._sources.skills_root
        return SourceItem("files", _OPENCODE_SETTINGS, root, root, tree, {"opencode": [folder]})

    def notices(self) -> list[str]:
        notices = [f"{source} is not for {', '.join(tools)}: {why}" for (source, why), tools in self._without.items()]
        for (name, why), tools in self._crowded_out.items():
            notices.append(f"{', '.join(tools)} {'go' if tools[1:] else 'goes'} without {name}: {why}")
        for source, keys in self._left_out.items():
            more = f" and {len(keys) - _NAMED_MAX} more" if len(keys) > _NAMED_MAX else ""
            notices.append(f"not every copy of {source} has its {_quoted(list(keys)[:_NAMED_MAX])}{more}")
        if self._commonly_lost:
            notices.append(f"these settings do not carry over to every tool: {_quoted(sorted(self._commonly_lost))}")
        for tool, items in self._unheld.items():
            names = [item.name for item in items]
            if not names:
                continue
            way = "switch each off there"
            if tool == "opencode":
                way = 'put "permission": {"skill": {"NAME": "deny"}} in its settings'
            notices.append(f"{tool} finds {', '.join(names)} by itself, and may ignore the restriction; {way}")
        return notices

    def _is_switched_off(self, tool: str, item: SourceItem) -> bool:
        directory = self._sources.installed[tool].directory
        if tool == "opencode":
            return self._sources.switches.opencode_decides(directory, item.model_name or item.name)
        return os.path.dirname(item.settings_file) == directory


def _quoted(keys: list[str]) -> str:
    return ", ".join(f"`{key}`" for key in keys)
