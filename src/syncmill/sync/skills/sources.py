"""What there is to copy, and the folders in which each tool would find it."""

import os
import stat
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.skills import translate
from syncmill.sync.skills.translate import Definition, Untranslatable
from syncmill.sync.targets import SKILL_SUPPORT, InstalledTarget
from syncmill.sync.tree import Node, Tree, portable_tree, shielded
from syncmill.system.problem import Problem
from syncmill.system.text import path_name

Kind = Literal["skill", "command", "subagent"]

BUNDLED = "coordinate-agents"
PACKAGE = "package"
"""The `root` of our own skill, whose path changes with each installation."""


class SourceItem(NamedTuple):
    kind: Kind
    name: str
    """Its path in a tool's folder."""
    root: str
    source: str
    tree: Tree
    readers: Mapping[str, Sequence[str]]
    """The installed tools that take it in this form, each with its folders."""


def without_bom(tree: Tree) -> Tree:
    """Codex finds no front matter behind one."""
    node = tree.get("/SKILL.md")
    return tree | {"/SKILL.md": node._replace(data=node.data.removeprefix(BOM_UTF8))} if node else tree


class Sources:
    def __init__(self, disk: Disk, settings: SyncSettings, places: Sequence[InstalledTarget]) -> None:
        self._disk = disk
        self.installed = {place.name: place for place in places if place.installed and place.name in SKILL_SUPPORT}
        self._claude = next(place.directory for place in places if place.name == "claude")
        self.skills_root = os.path.realpath(disk.expand(settings.skills_source or f"{self._claude}/skills"))
        if settings.skills_source and not disk.is_directory(self.skills_root):
            raise Problem(
                f"the skills source {settings.skills_source} is not a directory",
                "Correct `sync.skills_source` or AGENT_SYNC_SKILLS_SOURCE. Nothing was changed.",
            )
        self.skill_readers = {name: self._folders(name, SKILL_SUPPORT[name].folders) for name in self.installed}
        self.roots = {PACKAGE}
        """The source folders that could be listed. Only from those can something be said to be gone."""
        self.unreadable: dict[str, str] = {}
        self.notices: list[str] = []

    def _folders(self, tool: str, patterns: Sequence[str]) -> list[str]:
        directory = self.installed[tool].directory
        paths = (self._disk.expand(each if each[0] == "~" else f"{directory}/{each}") for each in patterns)
        return list(dict.fromkeys(map(os.path.realpath, paths)))

    def readers_of(self, path: str) -> list[str]:
        def folders(tool: str) -> list[str]:
            styles = [style for style in (SKILL_SUPPORT[tool].commands, SKILL_SUPPORT[tool].subagents) if style]
            return self._folders(
                tool, [*SKILL_SUPPORT[tool].folders, *(each for style in styles for each in style.folders)]
            )

        return [tool for tool in self.installed if any(path.startswith(f"{folder}/") for folder in folders(tool))]

    def _open(self, root: str) -> str:
        if os.access(f"{root}/", os.R_OK | os.X_OK):
            self.roots.add(root)
        return root

    def bundled(self) -> SourceItem:
        tree = portable_tree(self._disk, os.path.join(os.path.dirname(__file__), BUNDLED))
        writable = {name: node._replace(mode=node.mode | stat.S_IWUSR) for name, node in tree.items()}
        return SourceItem("skill", BUNDLED, PACKAGE, PACKAGE, writable, self.skill_readers)

    def skills(self) -> Iterator[SourceItem]:
        for name in self._disk.names(root := self._open(self.skills_root)):
            path = f"{root}/{name}"
            try:
                if not name.startswith(".") and (tree := self._skill(path)):
                    yield SourceItem("skill", name, root, path, tree, self.skill_readers)
            except Unreadable as fault:
                self.unreadable[path] = str(fault)

    def _skill(self, path: str) -> Tree | None:
        if os.path.isfile(path) or (os.access(path, os.X_OK) and not os.path.lexists(f"{path}/SKILL.md")):
            return None
        definition = self._definition(f"{path}/SKILL.md")
        if not (definition.field("name") and definition.field("description")):
            self.notices.append(f"{self._disk.short(path)} lacks a `name` or `description`, so some tools ignore it")
        tree = without_bom(portable_tree(self._disk, path))
        return tree | {"": shielded(self._disk, path, tree[""])}

    def _definition(self, path: str) -> Definition:
        if path_name(path) != path:
            raise Unreadable("its name is not UTF-8")
        if (content := self._disk.read(path)) is None:
            raise Unreadable("it is a broken link, or closed to you")
        return Definition.parse(decode(content))

    def definitions(self) -> Iterator[SourceItem]:
        folders: dict[Kind, str] = {"command": "commands", "subagent": "agents"}
        for kind, folder in folders.items():
            root = self._open(os.path.realpath(f"{self._claude}/{folder}"))
            for path in self._disk.find(root, "**/*.md"):
                try:
                    yield from self._translations(kind, root, path, self._definition(path))
                except Unreadable as fault:
                    self.unreadable[path] = str(fault)

    def _translations(self, kind: Kind, root: str, path: str, definition: Definition) -> Iterator[SourceItem]:
        # Claude knows a command by its path, and a subagent by its `name`.
        stem = os.path.relpath(path, root).removesuffix(".md") if kind == "command" else definition.field("name")
        refusals: defaultdict[str, list[str]] = defaultdict(list)
        for tool, patterns, suffix, render in self._styles(kind):
            folders = self._folders(tool, patterns)
            try:
                if stem and root not in folders:
                    node = Node("file", stat.S_IMODE(os.stat(path).st_mode), render(definition).encode())
                    yield SourceItem(
                        kind, stem + suffix, root, path, {"": shielded(self._disk, path, node)}, {tool: folders}
                    )
            except Untranslatable as reason:
                refusals[str(reason)].append(tool)
        self.notices += [
            f"{self._disk.short(path)} is not for {', '.join(tools)}: {reason}" for reason, tools in refusals.items()
        ]

    def _styles(self, kind: Kind) -> Iterator[tuple[str, Sequence[str], str, Callable[[Definition], str]]]:
        for tool in self.installed:
            if kind == "command" and (commands := SKILL_SUPPORT[tool].commands):
                yield tool, commands.folders, commands.suffix, partial(translate.command, style=commands)
            if kind == "subagent" and (agents := SKILL_SUPPORT[tool].subagents):
                yield tool, agents.folders, agents.suffix, partial(translate.subagent, style=agents)
