"""What there is to copy, and the folders in which each tool would find it."""

import os
import stat
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.skills import translate
from syncmill.sync.skills.translate import Definition, Untranslatable
from syncmill.sync.targets import SKILL_SUPPORT, InstalledTarget
from syncmill.sync.targets.description import CommandFormat, SubagentFormat
from syncmill.sync.tree import Node, Tree, portable_tree, shielded
from syncmill.system.problem import Problem
from syncmill.system.text import path_name

Kind = Literal["skill", "command", "subagent"]

BUNDLED = "coordinate-agents"
"""The name of our own skill."""
PACKAGE = "package"
"""The `root` of our own skill, whose path changes with each installation."""

_CLAUDE_FOLDERS: dict[Kind, str] = {"command": "commands", "subagent": "agents"}


class SourceItem(NamedTuple):
    """A skill, or one tool's form of a command or a subagent, ready to be copied."""

    kind: Kind
    name: str
    """Its path in a tool's folder."""
    root: str
    """The source folder in which it was found."""
    source: str
    tree: Tree
    readers: Mapping[str, Sequence[str]]
    """The installed tools that take it in this form, each with its folders."""


def without_bom(tree: Tree) -> Tree:
    """Strip the byte order mark from a skill's SKILL.md, since Codex finds no front matter behind one."""
    node = tree.get("/SKILL.md")
    if node is None:
        return tree
    return tree | {"/SKILL.md": node._replace(data=node.data.removeprefix(BOM_UTF8))}


def _format_of(tool: str, kind: Kind) -> CommandFormat | SubagentFormat | None:
    """How a tool writes commands or subagents, if it has them."""
    support = SKILL_SUPPORT[tool]
    return support.commands if kind == "command" else support.subagents


class Sources:
    """Reads the skills, commands and subagents to copy, noting any that cannot be read or translated."""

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
        """Why each source that was skipped could not be read."""
        self.notices: list[str] = []

    def readers_of(self, path: str) -> list[str]:
        """The installed tools that read the folder in which a copy lies."""
        readers = []
        for tool in self.installed:
            patterns = list(SKILL_SUPPORT[tool].folders)
            for kind in _CLAUDE_FOLDERS:
                if style := _format_of(tool, kind):
                    patterns += style.folders
            if any(path.startswith(f"{folder}/") for folder in self._folders(tool, patterns)):
                readers.append(tool)
        return readers

    def bundled(self) -> SourceItem:
        """Our own skill. Its copies are writable even if the installed package is not."""
        tree = portable_tree(self._disk, os.path.join(os.path.dirname(__file__), BUNDLED))
        writable = {name: node._replace(mode=node.mode | stat.S_IWUSR) for name, node in tree.items()}
        return SourceItem("skill", BUNDLED, PACKAGE, PACKAGE, writable, self.skill_readers)

    def skills(self) -> Iterator[SourceItem]:
        """The user's skills."""
        root = self.skills_root
        self._note_if_listable(root)
        for name in self._disk.names(root):
            if name.startswith("."):
                continue
            path = f"{root}/{name}"
            try:
                tree = self._skill(path)
            except Unreadable as fault:
                self.unreadable[path] = str(fault)
                continue
            if tree:
                yield SourceItem("skill", name, root, path, tree, self.skill_readers)

    def definitions(self) -> Iterator[SourceItem]:
        """Claude's commands and subagents, translated for each tool that can take them."""
        for kind, folder in _CLAUDE_FOLDERS.items():
            root = os.path.realpath(f"{self._claude}/{folder}")
            self._note_if_listable(root)
            for path in self._disk.find(root, "**/*.md"):
                try:
                    yield from self._translations(kind, root, path, self._definition(path))
                except Unreadable as fault:
                    self.unreadable[path] = str(fault)

    def _folders(self, tool: str, patterns: Sequence[str]) -> list[str]:
        """The real paths of some of a tool's folders, each once."""
        directory = self.installed[tool].directory
        folders = []
        for pattern in patterns:
            path = pattern if pattern.startswith("~") else f"{directory}/{pattern}"
            folders.append(os.path.realpath(self._disk.expand(path)))
        return list(dict.fromkeys(folders))

    def _note_if_listable(self, root: str) -> None:
        if os.access(f"{root}/", os.R_OK | os.X_OK):
            self.roots.add(root)

    def _skill(self, path: str) -> Tree | None:
        """Read a skill's folder, or return None for what is plainly no skill. Raises Unreadable."""
        lacks_definition = os.access(path, os.X_OK) and not os.path.lexists(f"{path}/SKILL.md")
        if os.path.isfile(path) or lacks_definition:
            return None
        definition = self._definition(f"{path}/SKILL.md")
        if not (definition.field("name") and definition.field("description")):
            self.notices.append(f"{self._disk.short(path)} lacks a `name` or `description`, so some tools ignore it")
        tree = without_bom(portable_tree(self._disk, path))
        return tree | {"": shielded(self._disk, path, tree[""])}

    def _definition(self, path: str) -> Definition:
        if path_name(path) != path:
            raise Unreadable("its name is not UTF-8")
        content = self._disk.read(path)
        if content is None:
            raise Unreadable("it is a broken link, or closed to you")
        return Definition.parse(decode(content))

    def _translations(self, kind: Kind, root: str, path: str, definition: Definition) -> Iterator[SourceItem]:
        """One item for each tool that can take this definition. The others are named in a notice."""
        # Claude knows a command by its path, and a subagent by its `name`.
        stem = os.path.relpath(path, root).removesuffix(".md") if kind == "command" else definition.field("name")
        if not stem:
            return
        refusals: defaultdict[str, list[str]] = defaultdict(list)
        for tool in self.installed:
            style = _format_of(tool, kind)
            if style is None:
                continue
            folders = self._folders(tool, style.folders)
            if root in folders:  # it reads Claude's own
                continue
            try:
                text = translate.translated(definition, style)
            except Untranslatable as reason:
                refusals[str(reason)].append(tool)
                continue
            node = Node("file", stat.S_IMODE(os.stat(path).st_mode), text.encode())
            tree = {"": shielded(self._disk, path, node)}
            yield SourceItem(kind, stem + style.suffix, root, path, tree, {tool: folders})
        for why, tools in refusals.items():
            self.notices.append(f"{self._disk.short(path)} is not for {', '.join(tools)}: {why}")
