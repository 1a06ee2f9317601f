"""What there is to copy, and how a skill is put in the form that other tools need."""

import os
import stat
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.skills import restrictions, variables
from syncmill.sync.skills.definition import Definition
from syncmill.sync.skills.folders import Folders
from syncmill.sync.skills.references import Reach, Relocation
from syncmill.sync.skills.restrictions import USER_ONLY, Switch, Switches
from syncmill.sync.skills.versions import Version, read_text
from syncmill.sync.targets import InstalledTarget, chosen
from syncmill.sync.tree import Tree, as_git_sees, portable_tree, shielded
from syncmill.system.problem import Problem

Kind = Literal["skill", "command", "subagent", "files"]
"""`files` is a neighbour that a skill needs, and that is no skill itself."""

BUNDLED = "coordinate-agents"
"""The name of our own skill."""
PACKAGE = "package"
"""The `root` of our own skill, whose path changes with each installation."""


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
    says_the_same: Callable[[Tree], bool] | None = None
    """Tells whether a tool's own file is this command or subagent, however it is quoted and laid out."""
    known_as: str = ""
    """The name of a command or a subagent, whatever its file is called."""
    paths: Sequence[str] = ()
    """Where its one reader would find it, if that is not just under its name in each folder."""
    left_out: Sequence[str] = ()
    """The source's settings and tools that this form lacks."""
    unchosen: set[str] = field(default_factory=set)
    """Those of the readers that go without because the user wants it so."""
    is_disputed: bool = False
    """Tools have different versions, and nothing says which is to spread."""
    gives_way: bool = False
    """It is a command in the form of a skill, so a skill of the user's in its place is no conflict."""
    remark: str = ""
    """What the user should know about the source."""

    @property
    def label(self) -> str:
        """The name by which the user knows it."""
        return self.known_as or self.name

    def has_form(self, tree: Tree) -> bool:
        """Whether these files are the source's, or a copy as we write it."""
        forms = {as_git_sees(form) for form in (self.tree, self.original, self.for_claude) if form}
        return as_git_sees(without_bom(tree)) in forms

    def is_had_in(self, tree: Tree) -> bool:
        """Whether a tool that has these files needs no copy."""
        return self.has_form(tree) or bool(self.says_the_same and self.says_the_same(tree))

    def tree_for(self, tools: Collection[str]) -> Tree:
        """The form for a folder that these tools read."""
        return self.for_claude if self.for_claude and "claude" in tools else self.tree


def without_bom(tree: Tree) -> Tree:
    """Strip the byte order mark from a skill's SKILL.md, since Codex finds no front matter behind one."""
    node = tree.get("/SKILL.md")
    if node is None:
        return tree
    return tree | {"/SKILL.md": node._replace(data=node.data.removeprefix(BOM_UTF8))}


class Sources:
    """Reads skills, and what the tools' settings say of any source."""

    def __init__(self, disk: Disk, settings: SyncSettings, places: Sequence[InstalledTarget]) -> None:
        self._disk = disk
        self.folders = Folders(disk, settings, places)
        self.installed = self.folders.installed
        self.chosen = chosen(settings, self.installed)
        directories = self.folders.directories
        self.switches = Switches(disk, directories["claude"], directories["codex"], directories)
        self.skills_root = self.folders.skills_root
        self.has_chosen_root = bool(settings.skills_source)
        self.skill_readers = self.folders.skill_readers

    def bundled(self) -> SourceItem:
        """Our own skill. Its copies are writable even if the installed package is not."""
        tree = portable_tree(self._disk, os.path.join(os.path.dirname(__file__), BUNDLED))
        writable = {name: node._replace(mode=node.mode | stat.S_IWUSR) for name, node in tree.items()}
        return SourceItem("skill", BUNDLED, PACKAGE, PACKAGE, writable, self.skill_readers)

    def neighbour(self, name: str, path: str, root: str, stranded: Collection[str]) -> SourceItem:
        """A file or folder that a skill needs beside it. Raises Unreadable."""
        original = self._tree(path)
        if any(os.path.basename(below) == "SKILL.md" for below in original):
            raise Unreadable("a tool would find more skills in it")
        relocation = Relocation(self._disk, path, stranded)
        tree = relocation.apply(original)
        return SourceItem("files", name, root, path, tree, {}, original, reach=relocation.reach)

    def _tree(self, path: str) -> Tree:
        tree = without_bom(portable_tree(self._disk, path))
        return tree | {"": shielded(self._disk, path, tree[""])}

    def skill(self, source: Version, stranded: Collection[str]) -> SourceItem:
        """Read a skill, and put it in the form that other tools need. Raises Unreadable."""
        path = source.path
        definition = Definition.parse(read_text(self._disk, f"{path}/SKILL.md"))
        original = self._tree(path)
        switch = self.switch_of(source, definition.field("name") or source.name)
        if source.root.path != self.folders.claudes_skills:
            switch = switch._replace(is_user_only=restrictions.codex_forbids_model(original))
        limits = restrictions.restrictions_of(definition)
        if switch.is_user_only and USER_ONLY not in limits:
            limits.append(USER_ONLY)

        relocation = Relocation(self._disk, path, stranded)
        tree = relocation.apply(original)
        text = restrictions.with_flags(decode(tree["/SKILL.md"].data), limits)
        if USER_ONLY in limits:
            tree = restrictions.with_codex_policy(tree)
        claudes_text = text.replace("${CLAUDE_SKILL_DIR}/..", f"{path}/..")
        if not source.root.is_main:
            # Claude would act on these, and the user has agreed to that only for what they gave to Claude.
            claudes_text = variables.without_shell(restrictions.without_field(claudes_text, "allowed-tools"))
        item = SourceItem(
            "skill",
            source.name,
            source.root.path,
            path,
            _with_text(tree, variables.filled_in(text, path)),
            self.skill_readers,
            original,
            _with_text(tree, claudes_text),
            reach=relocation.reach,
            settings_file=switch.file,
            adapt=lambda other: variables.filled_in(restrictions.with_flags(other, limits), path),
        )
        if not (definition.field("name") and definition.field("description")):
            item.remark = f"{self._disk.short(path)} lacks a `name` or `description`, so some tools ignore it"
        if switch.is_off or limits != [restrictions.MODEL_ONLY]:
            item.model_name = definition.field("name") or item.name
        for tool in item.readers:
            unheld = self.why_off(switch) or restrictions.why_unheld(tool, limits)
            if unheld:
                item.unheld.add(tool)
            if why := unheld or next(iter(item.reach.lost), None) or variables.why_unfilled(tool, definition):
                item.refusals[tool] = why
        if (
            not source.root.is_main
            and "claude" in item.readers
            and (why := restrictions.why_unsafe_in_claude(definition))
        ):
            item.refusals["claude"] = why
        return item

    def switch_of(self, source: Version, name: str) -> Switch:
        """Say how a source is set in the tools whose folder it lies in. Raises Unreadable."""
        root = source.root
        if "claude" in root.tools:
            names = (source.name, name) if root.kind == "skill" else (name,)
            return self.switches.in_claude(root.kind, *names)
        try:
            # Codex can switch a skill off by its path, wherever that is.
            for tool in root.tools or ("codex",):
                switch = self.switches.in_tool(tool, root.kind, source.path, name)
                if switch.is_off:
                    return switch
        except Problem as problem:
            if root.is_main:
                raise
            raise Unreadable(problem.cause) from None
        return Switch()

    def why_off(self, switch: Switch) -> str | None:
        """Say why nothing is to be copied, if a switch says so."""
        return f"it is {switch.how} in {self._disk.short(switch.file)}" if switch.is_off else None


def _with_text(tree: Tree, text: str) -> Tree:
    return tree | {"/SKILL.md": tree["/SKILL.md"]._replace(data=text.encode())}
