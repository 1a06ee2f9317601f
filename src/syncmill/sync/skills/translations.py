"""One command or subagent, in the form and at the place that each other tool needs."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.skills import formats
from syncmill.sync.skills.definition import Definition
from syncmill.sync.skills.folders import COMMANDS_AS_SKILLS
from syncmill.sync.skills.formats import Portable, Untranslatable, Written, tool_lists
from syncmill.sync.skills.formats.write_commands import skill_name
from syncmill.sync.skills.references import Reach, anchored
from syncmill.sync.skills.restrictions import USER_ONLY
from syncmill.sync.skills.sources import SourceItem, Sources
from syncmill.sync.skills.versions import Version
from syncmill.sync.tree import Node, Tree, shielded


def _write(tool: str, portable: Portable) -> Written:
    is_skill = portable.kind == "command" and tool in COMMANDS_AS_SKILLS
    return formats.write_as_skill(tool, portable) if is_skill else formats.write(tool, portable)


class Translations:
    """Makes the items for one source. `others` are the versions of its name that lie in any tool's folder."""

    def __init__(self, disk: Disk, sources: Sources, source: Version, others: Sequence[Version]) -> None:
        """Raises Unreadable."""
        if source.portable is None:
            raise Unreadable(source.unreadable or source.untranslatable)
        self._disk = disk
        self._sources = sources
        self._folders = sources.folders
        self._source = source
        self._others = others
        portable = source.portable
        definition = portable.definition
        # Claude knows a command by its path, and a subagent by its `name`.
        known_as = portable.name.replace("/", ":") if portable.kind == "command" else definition.field("name")
        self._switch = sources.switch_of(source, known_as)
        self._reach = Reach()
        fields = definition.fields | {USER_ONLY: ["true"]} if self._switch.is_user_only else definition.fields
        body = anchored(disk, source.path, definition.body, self._reach)
        self._portable = portable._replace(definition=Definition(fields, body))

    def items(self, skill_names: Collection[str]) -> Iterator[SourceItem]:
        """Yield one item for each tool that has a place for it. `skill_names` are those of the skills that travel."""
        kind = self._portable.kind
        served = {self._source.root.path}
        for tool in self._folders.installed:
            if kind == "command" and tool in COMMANDS_AS_SKILLS:
                yield self._as_skill(tool, skill_names)
                continue
            folders = self._folders.of(tool, kind)
            # Through a link, one folder may be that of several tools.
            if folders and served.isdisjoint(folders) and not self._has_it_anyway(tool):
                served.update(folders)
                yield self._as_file(tool, folders)

    def _has_it_anyway(self, tool: str) -> bool:
        """True if a tool has a link to the source, or is Cursor, which reads Claude's subagents."""
        real_source = os.path.realpath(self._source.path)
        if any(tool in other.root.tools and os.path.realpath(other.path) == real_source for other in self._others):
            return True
        has_own = any(tool in other.root.tools for other in self._others)
        return tool == "cursor" and self._cursor_reads_claudes() and not has_own

    def _cursor_reads_claudes(self) -> bool:
        return self._portable.kind == "subagent" and {"claude", "cursor"} <= self._folders.installed.keys()

    def _as_file(self, tool: str, folders: list[str]) -> SourceItem:
        name = self._portable.name + (formats.suffix(tool, self._portable.kind) or "")
        item = self._item(tool, name, folders)
        try:
            [(item.name, text)] = self._written(tool, item).files.items()
            item.tree = {"": self._node(text)}
            item.says_the_same = partial(self._says_the_same, tool, text)
            item.adapt = partial(self._adapted, tool)
        except Untranslatable as reason:
            item.refusals[tool] = str(reason)
        # A version in a file of another name is the tool's one of this name all the same.
        usual = [f"{folder}/{item.name}" for folder in folders]
        found = [other.path for other in self._others if other.root.path in folders]
        if elsewhere := [path for path in found if path not in usual]:
            item.paths = [*elsewhere, *usual]
        return item

    def _as_skill(self, tool: str, skill_names: Collection[str]) -> SourceItem:
        name = skill_name(self._portable.name)
        folder = self._folders.own_skills(tool)
        item = self._item(tool, name, [folder])
        item.gives_way = True
        elsewhere = [other for other in self._folders.skill_readers[tool] if other != folder]
        sharers = [other for other in self._folders.readers_of(f"{folder}/") if other not in (tool, "cursor")]
        try:
            if name in skill_names or any(self._disk.exists(f"{other}/{name}/SKILL.md") for other in elsewhere):
                raise Untranslatable("it would be a skill there, and a skill has its name")
            if sharers:
                raise Untranslatable(f"it would be a skill there, in a folder that {sharers[0]} reads too")
            item.tree = self._folder_tree(self._written(tool, item).files, name)
            item.adapt = partial(self._adapted, tool)
        except Untranslatable as reason:
            item.refusals[tool] = str(reason)
            item.readers = {tool: []}  # what lies there may be a skill's, and a copy of ours goes with the leftovers
        return item

    def _item(self, tool: str, name: str, folders: list[str]) -> SourceItem:
        source = self._source
        return SourceItem(
            source.root.kind,
            name,
            source.root.path,
            source.path,
            {},
            {tool: folders},
            reach=self._reach,
            settings_file=self._switch.file,
            known_as=source.name,
        )

    def _written(self, tool: str, item: SourceItem) -> Written:
        """Translate for a tool, and note on the item what is left out. Raises Untranslatable."""
        if why := self._sources.why_off(self._switch):
            raise Untranslatable(why)
        portable = self._portable
        written = _write(tool, self._for_codex() if tool == "codex" else portable)
        if portable.kind == "subagent" and tool_lists.allowed(portable.definition) is not None:
            self._refuse_wider_tools(tool)
        item.left_out = written.left_out
        return written

    def _for_codex(self) -> Portable:
        """Let a list of tools lack WebSearch where Codex has none to give. Raises Untranslatable."""
        definition = self._portable.definition
        listed = tool_lists.allowed(definition) if self._portable.kind == "subagent" else None
        if listed is None or "WebSearch" in listed:
            return self._portable
        fields = definition.fields | {"tools": [*listed, "WebSearch"], "disallowedtools": []}
        searching = self._portable._replace(definition=Definition(fields, definition.body))
        _write("codex", searching)  # any other obstacle is named first
        if self._sources.switches.codex_can_search():
            raise Untranslatable(
                'its `tools` lack WebSearch, which it would get unless Codex has `web_search = "disabled"`'
            )
        return searching

    def _refuse_wider_tools(self, tool: str) -> None:
        """Refuse a subagent with a list of tools where this machine's set-up would give it more."""
        if tool == "codex" and self._sources.switches.codex_has_servers():
            raise Untranslatable("it could not be held to its `tools`, since it would get every MCP server")
        # A file of Cursor's own goes before Claude's of that name.
        is_shadowed = any("cursor" in version.root.tools for version in (self._source, *self._others))
        if tool == "claude" and self._cursor_reads_claudes() and "cursor" in self._sources.chosen and not is_shadowed:
            raise Untranslatable("cursor reads that folder too, and would ignore its `tools`")

    def _adapted(self, tool: str, text: str) -> str:
        """Translate another version of the source's text. Raises Untranslatable."""
        portable = formats.read(self._source.root.tools[0], self._portable.kind, self._portable.name, text)
        return next(iter(_write(tool, portable).files.values()))

    def _says_the_same(self, tool: str, copy: str, tree: Tree) -> bool:
        """True if a file of the user's comes out as our copy does, once both are read and written again."""

        def rewritten(text: str) -> dict[str, str]:
            return formats.write(tool, formats.read(tool, self._portable.kind, self._portable.name, text)).files

        try:
            return "" in tree and rewritten(decode(tree[""].data)) == rewritten(copy)
        except (Unreadable, Untranslatable):
            return False

    def _node(self, text: str) -> Node:
        path = self._source.path
        return shielded(self._disk, path, Node("file", stat.S_IMODE(os.stat(path).st_mode), text.encode()))

    def _folder_tree(self, files: dict[str, str], name: str) -> Tree:
        tree = {}
        for path, text in files.items():
            below = path.removeprefix(name)
            node = self._node(text)
            is_private = not node.mode & stat.S_IROTH
            tree[os.path.dirname(below).rstrip("/")] = Node("directory", 0o700 if is_private else 0o755)
            tree[below] = node
        return tree
