"""Where each item belongs, so that every chosen tool finds it and none finds it twice."""

import os
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.skills.copies import Copy, CopyStep, OwnedCopies, carry_out, withdrawal
from syncmill.sync.skills.sources import BUNDLED, PACKAGE, SourceItem, Sources, without_bom
from syncmill.sync.skills.takeover import take_over
from syncmill.sync.targets import SKILL_SUPPORT, chosen, locate_all
from syncmill.sync.tree import Tree, fingerprint, portable_tree, read_tree
from syncmill.sync.writer import SyncWriter
from syncmill.system import files

Standing = Literal["absent", "ours", "adopted", "equal", "edited", "foreign"]
_WHY_LEFT = {
    "edited": "it was edited; move the edit to {source}, or delete this copy",
    "foreign": "it is not ours, and differs from {source} in content or file modes; rename or delete one of them",
}


class _Found(NamedTuple):
    standing: Standing
    tree: Tree


def _paths(item: SourceItem) -> dict[str, list[str]]:
    """Where each tool would find the item. A link from one tool's folder to another's stands for what it leads to."""
    folders, source = {folder for each in item.readers.values() for folder in each}, os.path.realpath(item.source)

    def path_in(folder: str) -> str:
        if os.path.dirname(source) == folder:
            return source
        target = os.path.realpath(path := f"{folder}/{item.name}")
        return target if os.path.dirname(target) in folders and os.path.basename(target) == item.name else path

    return {tool: [*map(path_in, each)] for tool, each in item.readers.items()}


class SkillPlan:
    """Works out the steps without writing. It brings `owned` up to date with what it finds."""

    def __init__(self, settings: SyncSettings, owned: OwnedCopies, *, bundled: bool | None = None) -> None:
        """With `bundled`, only our own skill is planned: put into the chosen tools, or taken out of them."""
        self.disk, self.owned, self._scanner = Disk(), owned, SecretScanner()
        places = locate_all(self.disk, settings)
        self.sources = sources = Sources(self.disk, settings, places)
        self.chosen = chosen(settings, sources.installed)
        self.steps: list[CopyStep] = []
        self.problems: list[str] = []
        self.notices = sources.notices
        self._last_copies: dict[str, Tree] = {}
        """Those whose content may be nowhere else, and that are saved before they are changed."""
        self._placed: dict[str, str] = {}
        if bundled is not None:
            owned.coordinators = owned.coordinators | self.chosen if bundled else owned.coordinators - self.chosen
        has_bundled = bool(owned.coordinators) or any(copy.root == PACKAGE for copy in owned.copies.values())
        if has_bundled:
            # Taking it from one tool may move the copy that another was reading.
            self._place(sources.bundled(), owned.coordinators if bundled is False else self.chosen & owned.coordinators)
        if bundled is None:
            skills = [item for item in sources.skills() if not (has_bundled and item.name == BUNDLED)]
            self._last_copies = take_over(self.disk, owned, skills)
            for item in (*skills, *sources.definitions()):
                self._place(item, self.chosen)
            self._clean_up(is_narrowed=bool(settings.only or settings.skip))
        self.problems += [f"{self.disk.short(path)} is skipped: {why}" for path, why in sources.unreadable.items()]

    def carry_out(self, writer: SyncWriter) -> None:
        """Afterwards, `steps` are those that were done."""
        for path, tree in self._last_copies.items():
            files.remove(backup := writer.backup_of(f"{path}.{fingerprint(tree)[:8]}"))
            writer.replace_tree(str(backup), {}, tree)
            self.notices.append(f"the old {self.disk.short(path)} is saved in {self.disk.short(str(backup))}")
        self.steps, problems = carry_out(writer, self.disk, self.owned, self.steps)
        self.problems += problems

    def _look(self, item: SourceItem, path: str) -> _Found:
        copy, wanted = self.owned.copies.get(path), fingerprint(item.tree)
        try:
            # A link or a clone is kept up by other means, and the source is nobody's copy.
            if os.path.islink(path) or os.path.exists(f"{path}/.git") or path == os.path.realpath(item.source):
                self.owned.copies.pop(path, None)
                is_equal = fingerprint(without_bom(portable_tree(self.disk, path))) == wanted
                return _Found("equal" if is_equal else "foreign", {})
            tree = read_tree(self.disk, path)
        except Unreadable:
            return _Found("foreign", {})
        if not (found := fingerprint(tree)):
            self.owned.copies.pop(path, None)
            return _Found("absent", tree)
        if fingerprint(without_bom(tree)) != wanted and not (copy and found in copy.fingerprints):
            return _Found("edited" if copy else "foreign", tree)
        adopted = copy.adopted if copy else True
        self.owned.copies[path] = Copy(item.kind, item.root, item.source, (found,), adopted)
        return _Found("adopted" if adopted else "ours", tree)

    def _place(self, item: SourceItem, wanting: Collection[str]) -> None:
        paths = _paths(item)
        readers = {path: [tool for tool in paths if path in paths[tool]] for each in paths.values() for path in each}
        if rival := next((self._placed[path] for path in readers if path in self._placed), None):
            self.problems.append(f"{self.disk.short(item.source)} is skipped: {self.disk.short(rival)} has its name")
            return
        self._placed |= dict.fromkeys(readers, item.source)
        found = {path: self._look(item, path) for path in readers}
        holders = self._holders(item, wanting, paths, readers, found)
        steps, wanted = [], fingerprint(item.tree)
        for path, (standing, tree) in found.items():
            if {*self.chosen, *wanting}.isdisjoint(readers[path]):
                continue
            if standing in _WHY_LEFT and any(tool in wanting for tool in readers[path]):
                why = _WHY_LEFT[standing].format(source=self.disk.short(item.source))
                why = why if item.root != PACKAGE else f"it differs from our {BUNDLED}; rename or delete it"
                self.problems.append(f"{self.disk.short(path)} is left alone: {why}")
            elif path not in holders and standing == "ours":
                steps.append(CopyStep("remove", path, readers[path], self.owned.copies[path], tree, {}))
            elif path in holders and standing in ("absent", "ours", "adopted") and fingerprint(tree) != wanted:
                copy = Copy(item.kind, item.root, item.source, (wanted,), standing == "adopted")
                steps.append(
                    CopyStep("add" if standing == "absent" else "update", path, readers[path], copy, tree, item.tree)
                )
        if any(step.new for step in steps) and (secret := self._secret(item)):
            self.problems.append(f"{self.disk.short(item.source)} is held back: {secret}")
        else:
            self.steps += steps

    def _holders(
        self,
        item: SourceItem,
        wanting: Collection[str],
        paths: Mapping[str, list[str]],
        readers: Mapping[str, list[str]],
        found: Mapping[str, _Found],
    ) -> set[str]:
        """The paths that have the item afterwards."""
        holders = {path for path, each in found.items() if each.standing not in ("absent", "ours")}
        keeping = self.owned.coordinators if item.root == PACKAGE else paths
        for tool in (tool for tool in keeping if tool in paths and tool not in wanting):
            # A tool that is left out of this run keeps what it has.
            if holders.isdisjoint(paths[tool]):
                holders.update([path for path in paths[tool] if found[path].standing == "ours"][:1])

        def objectors(tool: str, path: str) -> list[str]:
            """The other tools that would list it twice, or that are not to get it."""
            is_own = path.startswith(os.path.realpath(self.sources.installed[tool].directory) + "/")
            return [
                other
                for other in readers[path]
                if (
                    not (other in wanting or is_own)
                    if holders.isdisjoint(paths[other])
                    else not SKILL_SUPPORT[other].merges
                )
            ]

        for tool in sorted((tool for tool in paths if tool in wanting), key=lambda tool: len(paths[tool])):
            if holders.isdisjoint(paths[tool]):
                if path := next((path for path in paths[tool] if not objectors(tool, path)), None):
                    holders.add(path)
                else:
                    others = ", ".join(objectors(tool, paths[tool][0]))
                    self.notices.append(f"{tool} goes without {item.name}: it shares its folder with {others}")
        return holders

    def _secret(self, item: SourceItem) -> str:
        """Only the text that a tool sends to its model is scanned."""
        for name, node in item.tree.items():
            if node.kind == "file" and item.root != PACKAGE and (not name or name.endswith(".md")):
                for line, kind in self._scanner.lines(node.data.decode(errors="replace")).items():
                    return f"{f'{name[1:]}, line {line},' if name else 'it'} has a secret ({kind})"
        return ""

    def _clean_up(self, *, is_narrowed: bool) -> None:
        """Remove the copies of what was renamed, deleted or can no longer be translated."""
        sources = self.sources
        for path, copy in list(self.owned.copies.items()):
            if path in self._placed or copy.root not in sources.roots - {PACKAGE} or copy.source in sources.unreadable:
                continue
            if copy.adopted:  # the user made it, so it outlives its source
                del self.owned.copies[path]
                continue
            tools = sources.readers_of(path)
            # A tool that this run cannot find, as when its variable is unset, keeps what still has a source.
            if self.chosen.intersection(tools) or not (is_narrowed or self.disk.exists(copy.source)):
                for step in withdrawal(self.disk, self.owned, path, tools, self.notices):
                    self.steps.append(step)
                    if not self.disk.exists(copy.source):
                        self._last_copies.setdefault(copy.source, step.old)
