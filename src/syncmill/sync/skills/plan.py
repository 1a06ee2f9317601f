"""Planning which copies of skills, commands and subagents to add, update and remove."""

import os
from collections.abc import Collection
from typing import NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.skills.copies import Copy, CopyStep, OwnedCopies, carry_out, withdrawal
from syncmill.sync.skills.placement import Placement, Standing
from syncmill.sync.skills.sources import BUNDLED, PACKAGE, SourceItem, Sources, without_bom
from syncmill.sync.skills.takeover import take_over
from syncmill.sync.targets import chosen, locate_all
from syncmill.sync.tree import Tree, fingerprint, portable_tree, read_tree
from syncmill.sync.writer import SyncWriter
from syncmill.system import files

_WHY_LEFT = {
    "edited": "it was edited; move the edit to {source}, or delete this copy",
    "foreign": "it is not ours, and differs from {source} in content or file modes; rename or delete one of them",
}


class _Occupant(NamedTuple):
    """What is at a path where an item could go."""

    standing: Standing
    tree: Tree


class SkillPlan:
    """Works out the steps without writing. It brings `owned` up to date with what it finds."""

    def __init__(self, settings: SyncSettings, owned: OwnedCopies, *, bundled: bool | None = None) -> None:
        """Plan a sync of everything, or with `bundled` only put our own skill into the chosen tools or take it out."""
        self.disk = Disk()
        self.owned = owned
        self.sources = Sources(self.disk, settings, locate_all(self.disk, settings))
        self.chosen = chosen(settings, self.sources.installed)
        self.steps: list[CopyStep] = []
        self.problems: list[str] = []
        self.notices = self.sources.notices
        self._scanner = SecretScanner()
        self._last_copies: dict[str, Tree] = {}
        """Those whose content may be nowhere else, and that are saved before they are changed."""
        self._placed: dict[str, str] = {}
        """The source of the item that each path is planned for."""

        has_bundled = self._place_bundled(bundled)
        if bundled is None:
            skills = [item for item in self.sources.skills() if not (has_bundled and item.name == BUNDLED)]
            self._last_copies = take_over(self.disk, owned, skills)
            for item in (*skills, *self.sources.definitions()):
                self._place(item, self.chosen)
            self._clean_up(is_narrowed=bool(settings.only or settings.skip))
        for path, why in self.sources.unreadable.items():
            self.problems.append(f"{self.disk.short(path)} is skipped: {why}")

    def carry_out(self, writer: SyncWriter) -> None:
        """Take the steps. Afterwards, `steps` are those that were done."""
        for path, tree in self._last_copies.items():
            backup = writer.backup_of(f"{path}.{fingerprint(tree)[:8]}")
            files.remove(backup)
            writer.replace_tree(str(backup), {}, tree)
            self.notices.append(f"the old {self.disk.short(path)} is saved in {self.disk.short(str(backup))}")
        self.steps, problems = carry_out(writer, self.disk, self.owned, self.steps)
        self.problems += problems

    def _place_bundled(self, install: bool | None) -> bool:
        """Plan our own skill, and return whether any tool has it or is to get it. None leaves who gets it as it is."""
        owned = self.owned
        if install is False:
            owned.coordinators -= self.chosen
            # Taking it from one tool may move the copy that another was reading.
            wanting = owned.coordinators
        else:
            if install:
                owned.coordinators |= self.chosen
            wanting = self.chosen & owned.coordinators
        has_copies = any(copy.root == PACKAGE for copy in owned.copies.values())
        if not (owned.coordinators or has_copies):
            return False
        self._place(self.sources.bundled(), wanting)
        return True

    def _place(self, item: SourceItem, wanting: Collection[str]) -> None:
        """Plan the steps that give these tools one item."""
        placement = Placement(item, self.sources.installed)
        readers = placement.readers
        source = self.disk.short(item.source)
        rivals = [self._placed[path] for path in readers if path in self._placed]
        if rivals:
            self.problems.append(f"{source} is skipped: {self.disk.short(rivals[0])} has its name")
            return
        self._placed |= dict.fromkeys(readers, item.source)

        occupants = {path: self._occupant(item, path) for path in readers}
        standings = {path: occupant.standing for path, occupant in occupants.items()}
        keeping = self.owned.coordinators if item.root == PACKAGE else item.readers
        holders, notices = placement.choose_holders(standings, wanting, keeping)
        self.notices += notices

        steps = []
        wanted = fingerprint(item.tree)
        for path, (standing, tree) in occupants.items():
            tools = readers[path]
            is_wanted_here = any(tool in wanting for tool in tools)
            if not is_wanted_here and self.chosen.isdisjoint(tools):
                continue
            if standing in _WHY_LEFT and is_wanted_here:
                self.problems.append(f"{self.disk.short(path)} is left alone: {self._why_left(item, standing)}")
            elif path not in holders and standing == "ours":
                steps.append(CopyStep("remove", path, tools, self.owned.copies[path], tree, {}))
            elif path in holders and standing in ("absent", "ours", "adopted") and fingerprint(tree) != wanted:
                copy = Copy(item.kind, item.root, item.source, (wanted,), adopted=standing == "adopted")
                steps.append(CopyStep("add" if standing == "absent" else "update", path, tools, copy, tree, item.tree))
        if any(step.new for step in steps) and (secret := self._secret(item)):
            self.problems.append(f"{source} is held back: {secret}")
        else:
            self.steps += steps

    def _occupant(self, item: SourceItem, path: str) -> _Occupant:
        """See what is at a path, and correct its record."""
        copy = self.owned.copies.get(path)
        wanted = fingerprint(item.tree)
        try:
            # A link or a clone is kept up by other means, and the source is nobody's copy.
            if os.path.islink(path) or os.path.exists(f"{path}/.git") or path == os.path.realpath(item.source):
                self.owned.copies.pop(path, None)
                is_equal = fingerprint(without_bom(portable_tree(self.disk, path))) == wanted
                return _Occupant("equal" if is_equal else "foreign", {})
            tree = read_tree(self.disk, path)
        except Unreadable:
            return _Occupant("foreign", {})
        found = fingerprint(tree)
        if not found:
            self.owned.copies.pop(path, None)
            return _Occupant("absent", tree)
        is_as_written = copy is not None and found in copy.fingerprints
        if not is_as_written and fingerprint(without_bom(tree)) != wanted:
            return _Occupant("edited" if copy else "foreign", tree)
        adopted = copy is None or copy.adopted
        self.owned.copies[path] = Copy(item.kind, item.root, item.source, (found,), adopted)
        return _Occupant("adopted" if adopted else "ours", tree)

    def _why_left(self, item: SourceItem, standing: Standing) -> str:
        if item.root == PACKAGE:
            return f"it differs from our {BUNDLED}; rename or delete it"
        return _WHY_LEFT[standing].format(source=self.disk.short(item.source))

    def _secret(self, item: SourceItem) -> str:
        """Say where an item has a secret, if it has. Only the text that a tool sends to its model is scanned."""
        if item.root == PACKAGE:
            return ""
        for name, node in item.tree.items():
            is_whole_item = name == ""
            if node.kind != "file" or not (is_whole_item or name.endswith(".md")):
                continue
            secrets = self._scanner.lines(node.data.decode(errors="replace"))
            if secrets:
                line, kind = next(iter(secrets.items()))
                where = "it" if is_whole_item else f"{name[1:]}, line {line},"
                return f"{where} has a secret ({kind})"
        return ""

    def _clean_up(self, *, is_narrowed: bool) -> None:
        """Remove the copies of what was renamed, deleted or can no longer be translated."""
        listed_roots = self.sources.roots - {PACKAGE}
        for path, copy in list(self.owned.copies.items()):
            if path in self._placed or copy.root not in listed_roots or copy.source in self.sources.unreadable:
                continue
            if copy.adopted:  # the user made it, so it outlives its source
                del self.owned.copies[path]
                continue
            tools = self.sources.readers_of(path)
            has_source = self.disk.exists(copy.source)
            # A tool that this run cannot find, as when its variable is unset, keeps what still has a source.
            if self.chosen.isdisjoint(tools) and (is_narrowed or has_source):
                continue
            step = withdrawal(self.disk, self.owned, path, tools, self.notices)
            if step:
                self.steps.append(step)
                if not has_source:
                    self._last_copies.setdefault(copy.source, step.old)
