"""Choosing, for each name, the one version from which the other tools get their copies.

A source stays the source for as long as it is there. When it goes, no other version takes its place unasked, or a
deletion would come back.
"""

import os
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.skills.copies import OwnedCopies
from syncmill.sync.skills.definition import Definition
from syncmill.sync.skills.folders import KINDS, SourceKind
from syncmill.sync.skills.formats.write_commands import skill_name
from syncmill.sync.skills.sources import BUNDLED, PACKAGE, SourceItem, Sources
from syncmill.sync.skills.takeover import agent_syncs_copies
from syncmill.sync.skills.translations import Translations
from syncmill.sync.skills.versions import Version, read_text, versions_in
from syncmill.sync.tree import portable_tree


def origin_key(kind: str, name: str) -> str:
    """Return the key under which a name's source is recorded."""
    return f"{kind}:{name}"


class _Likeness(NamedTuple):
    """How many versions of a name could be copies of one."""

    alike: int
    """They say the same."""
    exact: int
    """They are byte for byte what we would write."""


class Origins:
    """Finds the sources, and brings `owned` up to date with them. It writes nothing."""

    def __init__(self, disk: Disk, sources: Sources, owned: OwnedCopies) -> None:
        self._disk = disk
        self._sources = sources
        self._owned = owned
        self._agent_syncs = agent_syncs_copies(disk)
        self._roots = [root for kind in KINDS for root in sources.folders.roots(kind)]
        self.listed = {root.path for root in self._roots if root.is_listable and not root.is_skipped}
        """The folders that were listed. Only from those can something be said to be gone."""
        self.versions: defaultdict[str, list[Version]] = defaultdict(list)
        """All that lies in them, our copies included, by `origin_key`."""
        for root in self._roots:
            if not root.is_skipped:
                for version in versions_in(disk, root):
                    self.versions[origin_key(root.kind, version.name)].append(version)
        self.notices: list[str] = []
        self.problems: list[str] = []
        self.unreadable: set[str] = set()
        """The sources that were skipped, whose copies stay as they are."""
        self._disputed: set[str] = set()
        self._chosen: dict[SourceKind, list[Version]] = {kind: [] for kind in KINDS}

        self.left_behind = self._note_deletions()
        """The versions and copies whose source has gone since the last sync."""
        seen: set[tuple[str, str]] = set()
        for key, versions in self.versions.items():
            source = self._choose(key, versions)
            if source is None:
                continue
            # A link under another name leads to the same thing.
            identity = (source.root.kind, os.path.realpath(source.path))
            if source.root.is_main or identity not in seen:
                seen.add(identity)
                self._chosen[source.root.kind].append(source)
        self.left_behind -= {real_path for _, real_path in seen}
        self._drop_namesakes()

    def items(self, stranded: Collection[str]) -> list[SourceItem]:
        """Make what is to be copied. `stranded` are the real paths of the neighbours that cannot lie beside a copy."""
        items = []
        for kind in KINDS:
            for source in self._chosen[kind]:
                if source.untranslatable:
                    self.notices.append(f"{self._disk.short(source.path)} is not copied: {source.untranslatable}")
                    continue
                try:
                    made = self._items_of(source, stranded)
                except Unreadable as fault:
                    self.unreadable.add(source.path)
                    remarks = self.problems if source.root.is_main else self.notices
                    remarks.append(f"{self._disk.short(source.path)} is skipped: {fault}")
                    continue
                for item in made:
                    item.is_disputed = source.path in self._disputed
                items += made
        return items

    def _items_of(self, source: Version, stranded: Collection[str]) -> list[SourceItem]:
        """Raises Unreadable."""
        if source.root.kind == "skill":
            return [self._sources.skill(source, stranded)]
        others = []
        for version in self.versions[origin_key(source.root.kind, source.name)]:
            # Two of one name in one folder are the tool's own matter.
            if version.root is not source.root:
                others.append(version)
        skill_names = {skill.name for skill in self._chosen["skill"]}
        return list(Translations(self._disk, self._sources, source, others).items(skill_names))

    def _note_deletions(self) -> set[str]:
        """Mark what a deleted or renamed source leaves behind, so that it becomes no source itself."""
        owned = self._owned
        gone = {copy.source for copy in owned.copies.values() if copy.root != PACKAGE}
        gone = {source for source in gone if not os.path.lexists(source)}
        left = set()
        for key, (source, *others) in list(owned.origins.items()):
            if any(version.path == source for version in self.versions.get(key, ())):
                continue
            if self._is_in(source, self.listed) or not os.path.lexists(source):
                del owned.origins[key]
                owned.declined.pop(source, None)
                left.update(others)
                left.update(self._copies_of(source, key))
        left.update(path for path, copy in owned.copies.items() if copy.source in gone)
        left -= owned.local
        owned.local = {path for path in owned.local | left if os.path.lexists(path)}
        return left & owned.local

    def _copies_of(self, source: str, key: str) -> list[str]:
        paths = {version.path for version in self.versions.get(key, ())}
        return [path for path, copy in self._owned.copies.items() if copy.source == source and path in paths]

    def _is_in(self, path: str, folders: Collection[str]) -> bool:
        return any(path.startswith(f"{folder}/") for folder in folders)

    def _choose(self, key: str, versions: Sequence[Version]) -> Version | None:
        """Choose and record the source of one name, if it has one."""
        known = self._owned.origins.get(key, [])
        current = known[0] if known else None
        if current and self._is_in(current, [root.path for root in self._roots if root.is_skipped]):
            return None
        candidates = [version for version in versions if self._may_be_source(version, current)]
        if not candidates:
            return None
        first = candidates[0]
        for twin in candidates[1:]:
            if twin.root is first.root and current != twin.path:
                self.notices.append(
                    f"{self._disk.short(twin.path)} is skipped: {self._disk.short(first.path)} has its name"
                )
        is_new_in_main = first.root.path == self._sources.skills_root and first.path not in known
        source = next((version for version in candidates if version.path == current), None)
        if source is None or (is_new_in_main and self._sources.has_chosen_root):
            source, is_agreed = self._likeliest(candidates)
            if not (is_agreed or source.root.is_main):
                self._disputed.add(source.path)
                return source
        # The others are remembered so as to tell, once the source is gone, one that was left from one that is new.
        users = [version.path for version in versions if not self._is_ours(version.path) and version is not source]
        self._owned.origins[key] = [source.path, *users]
        self._owned.local.difference_update(version.path for version in versions)
        return source

    def _is_ours(self, path: str) -> bool:
        copy = self._owned.copies.get(path)
        return copy is not None and not copy.adopted

    def _may_be_source(self, version: Version, current: str | None) -> bool:
        owned, path = self._owned, version.path
        if not version.root.is_source:
            return False
        if path == current:
            return True
        is_link = os.path.islink(path)
        if path in owned.local or (path in owned.copies and not is_link):
            return False
        real_path = os.path.realpath(path)
        if is_link and (real_path in owned.copies or real_path in owned.local):
            # A link in the source's own place says that the copy is the original now.
            copy = owned.copies.get(real_path)
            return copy is not None and version.root.path == copy.root
        if version.root.is_main:
            return True
        return not (path in owned.kept or path in self._agent_syncs or version.name == BUNDLED)

    def _likeliest(self, candidates: Sequence[Version]) -> tuple[Version, bool]:
        """Return the version of which most others are copies, and whether all are.

        On another machine with the same dotfiles, that tells the original from its translations.
        """
        first = candidates[0]
        if len(candidates) == 1:
            return first, True
        if first.root.path == self._sources.skills_root and self._sources.has_chosen_root:
            return first, True
        counts = [self._count_copies(version, candidates) for version in candidates]
        best = counts.index(max(counts))
        is_agreed = counts[best].alike == len(candidates)
        return (first, False) if first.root.is_main and not is_agreed else (candidates[best], is_agreed)

    def _count_copies(self, source: Version, candidates: Sequence[Version]) -> _Likeness:
        """Count the versions that are this one, or are as its copies would be."""
        try:
            items = self._items_of(source, ())
        except Unreadable:
            return _Likeness(0, 0)
        alike = 0
        exact = 0
        for version in candidates:
            with suppress(Unreadable):
                is_same = os.path.realpath(version.path) == os.path.realpath(source.path)
                tree = {} if is_same else portable_tree(self._disk, version.path)
                alike += is_same or any(item.is_had_in(tree) for item in items)
                exact += is_same or any(item.has_form(tree) for item in items)
        return _Likeness(alike, exact)

    def _drop_namesakes(self) -> None:
        """Leave another tool's skill where it is if it would hide a command, or double a skill in another folder."""
        taken = {skill_name(command.name): command.path for command in self._chosen["command"]}
        taken = {name: path for name, path in taken.items() if path not in self._prompts()}
        skills = []
        for skill in self._chosen["skill"]:
            name = skill.name
            with suppress(Unreadable):
                name = Definition.parse(read_text(self._disk, f"{skill.path}/SKILL.md")).field("name") or name
            rival = taken.get(name) or taken.get(skill.name)
            if rival and not skill.root.is_main:
                self.notices.append(
                    f"{self._disk.short(skill.path)} is not copied: {self._disk.short(rival)} has its name"
                )
            else:
                taken[name] = skill.path
                skills.append(skill)
        self._chosen["skill"] = skills

    def _prompts(self) -> list[str]:
        """List the commands that are Codex's custom prompts. A skill of that name is its successor."""
        return [command.path for command in self._chosen["command"] if command.root.tools[0] == "codex"]

    def way_to_spread(self, path: str) -> str:
        """Say how a version that stays in one tool can become the source, if it can."""
        for versions in self.versions.values():
            for version in versions:
                if version.path == path and version.root.tools:
                    take = f"syncmill sync skills take {shlex.quote(version.name)} --from {version.root.tools[0]}"
                    return f"; `{take}` gives it to the others"
        return ""
