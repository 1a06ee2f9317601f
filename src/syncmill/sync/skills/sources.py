"""What there is to copy, and the folders in which each tool would find it."""

import os
import stat
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.skills import restrictions, translate, variables
from syncmill.sync.skills.definition import Definition, Untranslatable
from syncmill.sync.skills.references import Reach, Relocation, anchored
from syncmill.sync.skills.restrictions import USER_ONLY, Switch, Switches
from syncmill.sync.targets import SKILL_SUPPORT, InstalledTarget
from syncmill.sync.targets.description import CommandFormat, SubagentFormat
from syncmill.sync.tree import Node, Tree, portable_tree, shielded
from syncmill.system.problem import Problem
from syncmill.system.text import path_name

Kind = Literal["skill", "command", "subagent", "files"]
"""`files` is a neighbour that a skill needs, and that is no skill itself."""

BUNDLED = "coordinate-agents"
"""The name of our own skill."""
PACKAGE = "package"
"""The `root` of our own skill, whose path changes with each installation."""

_CLAUDE_FOLDERS: dict[Kind, str] = {"command": "commands", "subagent": "agents"}


@dataclass
class SourceItem:
    """A skill, files that one needs, or one tool's form of a command or a subagent, ready to be copied."""

    kind: Kind
    name: str
    """Its path in a tool's folder."""
    root: str
    """The source folder in which it was found."""
    source: str
    tree: Tree
    readers: Mapping[str, Sequence[str]]
    """The installed tools that take it in this form, each with its folders."""
    original: Tree = field(default_factory=dict)
    """A skill as it is in the source."""
    for_claude: Tree = field(default_factory=dict)
    """A skill with its placeholders, which Claude fills in."""
    refusals: dict[str, str] = field(default_factory=dict)
    """Why each of the readers that must go without cannot take it."""
    unheld: set[str] = field(default_factory=set)
    """Those of them that would ignore a restriction."""
    model_name: str = ""
    """The name by which to hide a skill from a model, if that keeps its restriction."""
    reach: Reach = field(default_factory=Reach)
    settings_file: str = ""
    """The file whose settings shaped the copy, if any did."""
    adapt: Callable[[str], str] = str
    """Makes the copy's text from another version of the definition's. Raises Untranslatable."""

    @property
    def label(self) -> str:
        """The name by which the user knows it."""
        return os.path.splitext(self.name)[0] if self.kind in _CLAUDE_FOLDERS else self.name

    def tree_for(self, tools: Collection[str]) -> Tree:
        """The form for a folder that these tools read."""
        return self.for_claude if self.for_claude and "claude" in tools else self.tree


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
        codex = next(place.directory for place in places if place.name == "codex")
        self.switches = Switches(disk, self._claude, codex)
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
            if tool == "opencode":
                patterns.append(restrictions.OPENCODE_EXTRA_FOLDER)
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

    def skills(self, stranded: Collection[str]) -> Iterator[SourceItem]:
        """The user's skills. `stranded` are the real paths of the neighbours that cannot lie beside a copy."""
        root = self.skills_root
        self._note_if_listable(root)
        for name in self._disk.names(root):
            path = f"{root}/{name}"
            lacks_definition = os.access(path, os.X_OK) and not os.path.lexists(f"{path}/SKILL.md")
            if name.startswith(".") or os.path.isfile(path) or lacks_definition:
                continue
            try:
                yield self._skill(path, stranded)
            except Unreadable as fault:
                self.unreadable[path] = str(fault)

    def neighbour(self, name: str, path: str, stranded: Collection[str]) -> SourceItem:
        """A file or folder that a skill needs beside it. Raises Unreadable."""
        original = self._tree(path)
        if any(os.path.basename(below) == "SKILL.md" for below in original):
            raise Unreadable("a tool would find more skills in it")
        relocation = Relocation(self._disk, path, stranded)
        tree = relocation.apply(original)
        return SourceItem("files", name, self.skills_root, path, tree, {}, original, reach=relocation.reach)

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

    def _tree(self, path: str) -> Tree:
        tree = without_bom(portable_tree(self._disk, path))
        return tree | {"": shielded(self._disk, path, tree[""])}

    def _skill(self, path: str, stranded: Collection[str]) -> SourceItem:
        """Read a skill, and put it in the form that other tools need. Raises Unreadable."""
        definition = self._definition(f"{path}/SKILL.md")
        if not (definition.field("name") and definition.field("description")):
            self.notices.append(f"{self._disk.short(path)} lacks a `name` or `description`, so some tools ignore it")
        original = self._tree(path)
        switch = self._switch_of(path, definition, original)
        limits = restrictions.restrictions_of(definition)
        if switch.is_user_only and USER_ONLY not in limits:
            limits.append(USER_ONLY)

        relocation = Relocation(self._disk, path, stranded)
        tree = relocation.apply(original)
        text = restrictions.with_flags(decode(tree["/SKILL.md"].data), limits)
        if USER_ONLY in limits:
            tree = restrictions.with_codex_policy(tree)
        item = SourceItem(
            "skill",
            os.path.basename(path),
            self.skills_root,
            path,
            _with_text(tree, variables.filled_in(text, path)),
            self.skill_readers,
            original,
            _with_text(tree, text.replace("${CLAUDE_SKILL_DIR}/..", f"{path}/..")),
            reach=relocation.reach,
            settings_file=switch.file,
            adapt=lambda other: variables.filled_in(restrictions.with_flags(other, limits), path),
        )
        if switch.is_off or limits != [restrictions.MODEL_ONLY]:
            item.model_name = definition.field("name") or item.name
        for tool in item.readers:
            unheld = self._why_off(switch) or restrictions.why_unheld(tool, limits)
            if unheld:
                item.unheld.add(tool)
            if why := unheld or next(iter(item.reach.lost), None) or variables.why_unfilled(tool, definition):
                item.refusals[tool] = why
        return item

    def _switch_of(self, path: str, definition: Definition, tree: Tree) -> Switch:
        """Say how a skill is set in the tool whose folder is the source."""
        name = os.path.basename(path)
        if self.skills_root == os.path.realpath(f"{self._claude}/skills"):
            return self.switches.in_claude("skill", name, definition.field("name"))
        switch = self.switches.in_codex(path, definition.field("name") or name)
        return switch._replace(is_user_only=restrictions.codex_forbids_model(tree))

    def _why_off(self, switch: Switch) -> str | None:
        return f"it is switched off in {self._disk.short(switch.file)}" if switch.is_off else None

    def _definition(self, path: str) -> Definition:
        if path_name(path) != path:
            raise Unreadable("its name is not UTF-8")
        content = self._disk.read(path)
        if content is None:
            raise Unreadable("it is a broken link, or closed to you")
        return Definition.parse(decode(content))

    def _translations(self, kind: Kind, root: str, path: str, definition: Definition) -> Iterator[SourceItem]:
        """One item for each tool that has a place for this definition."""
        # Claude knows a command by its path, and a subagent by its `name`.
        stem = os.path.relpath(path, root).removesuffix(".md")
        if kind == "command":
            switch = self.switches.in_claude(kind, stem.replace("/", ":"))
        else:
            switch = self.switches.in_claude(kind, definition.field("name"))
            stem = translate.subagent_name(definition, os.path.basename(stem))
        if not stem:
            return
        reach = Reach()
        fields = definition.fields | {USER_ONLY: ["true"]} if switch.is_user_only else definition.fields
        definition = Definition(fields, anchored(self._disk, path, definition.body, reach))
        for tool in self.installed:
            style = _format_of(tool, kind)
            if style is None:
                continue
            folders = self._folders(tool, style.folders)
            if root in folders:  # it reads Claude's own
                continue
            readers = {tool: folders}
            item = SourceItem(
                kind, stem + style.suffix, root, path, {}, readers, reach=reach, settings_file=switch.file
            )
            try:
                if why := self._why_off(switch):
                    raise Untranslatable(why)
                text = self._translated(definition, stem, tool, style)
                node = Node("file", stat.S_IMODE(os.stat(path).st_mode), text.encode())
                item.tree = {"": shielded(self._disk, path, node)}
                item.adapt = partial(self._translated_text, name=stem, tool=tool, style=style)
            except Untranslatable as reason:
                item.refusals[tool] = str(reason)
            yield item

    def _translated_text(self, text: str, name: str, tool: str, style: CommandFormat | SubagentFormat) -> str:
        return self._translated(Definition.parse(text), name, tool, style)

    def _translated(self, definition: Definition, name: str, tool: str, style: CommandFormat | SubagentFormat) -> str:
        if isinstance(style, CommandFormat):
            return translate.command(definition, style)
        text = translate.subagent(definition, name, tool, style)
        if tool == "codex" and translate.has_tool_list(definition) and self.switches.codex_has_servers():
            raise Untranslatable("it could not be held to its `tools`, since it would get every MCP server")
        return text


def _with_text(tree: Tree, text: str) -> Tree:
    return tree | {"/SKILL.md": tree["/SKILL.md"]._replace(data=text.encode())}
