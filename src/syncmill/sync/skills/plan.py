"""Planning which copies of skills, commands and subagents to add, update and remove."""

from collections.abc import Collection
from copy import deepcopy
from fnmatch import fnmatchcase

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk
from syncmill.sync.skills.copies import OwnedCopies, carry_out, giving_back, save_version, withdrawal
from syncmill.sync.skills.git_safety import GitSafety
from syncmill.sync.skills.layout import Layout
from syncmill.sync.skills.origins import Origins
from syncmill.sync.skills.secrets import SecretCheck
from syncmill.sync.skills.sources import BUNDLED, PACKAGE, SourceItem, Sources
from syncmill.sync.skills.takeover import take_over
from syncmill.sync.targets import locate_all, named
from syncmill.sync.tree import Tree
from syncmill.sync.writer import SyncWriter


class SkillPlan:
    """Works out the steps without writing. Its `owned` is the record, brought up to date with what was found."""

    def __init__(self, settings: SyncSettings, owned: OwnedCopies, *, bundled: bool | None = None) -> None:
        """Plan a sync of everything, or with `bundled` only put our own skill into the chosen tools or take it out."""
        self.disk = Disk()
        self.sources = Sources(self.disk, settings, locate_all(self.disk, settings))
        self.chosen = self.sources.chosen
        self._audiences = {pattern: named(settings, tools) for pattern, tools in settings.skills_for.items()}
        owned = deepcopy(owned)
        self.origins = Origins(self.disk, self.sources, owned) if bundled is None and settings.skills else None
        """None if none of the user's skills is to be copied."""
        self.git = GitSafety(self.disk)
        self.secrets = SecretCheck(self.disk, owned.clean)
        self._last_copies: dict[str, Tree] = {}
        """Those whose content may be nowhere else, and that are saved before they are changed."""

        # A neighbour that cannot come along changes the skills that need it, which may be neighbours in turn.
        stranded: set[str] = set()
        layout = self._lay_out(owned, bundled, stranded)
        while not layout.stranded <= stranded:
            stranded |= layout.stranded
            layout = self._lay_out(owned, bundled, stranded)

        self.owned = layout.owned
        self.steps = layout.steps
        self.conflicts = layout.conflicts
        self.problems = list(layout.problems)
        self.notices = [*layout.refusals.notices(), *layout.notices]
        if bundled is None and not settings.skills:
            self.notices.append("none of your skills is copied, since the setting `sync.skills` is false")
        if bundled is None:
            self.owned.clean = self.secrets.clean
            self._clean_up(layout.placed, is_narrowed=bool(settings.only or settings.skip))
        if self.origins:
            self.problems += self.origins.problems
            self.notices += [*self.origins.notices, *self._left_behind(self.origins)]
        self.problems = list(dict.fromkeys(self.problems))
        self.notices = list(dict.fromkeys(self.notices))

    def carry_out(self, writer: SyncWriter) -> None:
        """Take the steps. Afterwards, `steps` are those that were done."""
        for path, tree in self._last_copies.items():
            backup = save_version(writer, path, tree)
            self.notices.append(f"the old {self.disk.short(path)} is saved in {self.disk.short(backup)}")
        self.steps, problems = carry_out(writer, self.disk, self.owned, self.steps)
        self.problems += problems

    def _lay_out(self, owned: OwnedCopies, bundled: bool | None, stranded: Collection[str]) -> Layout:
        layout = Layout(self.disk, self.sources, deepcopy(owned), self.secrets, self.git)
        has_bundled = self._place_bundled(layout, bundled)
        if self.origins:
            items = [item for item in self.origins.items(stranded) if not (has_bundled and item.name == BUNDLED)]
            self._last_copies = take_over(self.disk, layout.owned, [item for item in items if item.kind == "skill"])
            layout.notices += [item.remark for item in items if item.remark]
            for item in items:
                self._narrow(item)
                layout.place(item, self.chosen)
            layout.place_neighbours(self.chosen, stranded)
            if denials := layout.refusals.denials(layout.owned.copies):
                layout.place(denials, self.chosen)
        return layout

    def _narrow(self, item: SourceItem) -> None:
        """Keep an item from the tools that the setting `skills_for` leaves out. A name goes before any pattern."""
        fitting = [tools for pattern, tools in self._audiences.items() if fnmatchcase(item.label, pattern)]
        if not fitting:
            return
        item.unchosen = set(item.readers) - self._audiences.get(item.label, fitting[0])
        for tool in item.readers:
            if tool in item.unchosen:
                item.refusals[tool] = "`sync.skills_for` does not name it"

    def _left_behind(self, origins: Origins) -> list[str]:
        """Name the user's versions that have just outlived their source."""
        staying = sorted(origins.left_behind & self.owned.local - self.owned.copies.keys())
        short = self.disk.short
        return [
            f"{short(path)} is not copied, since its source is gone{origins.way_to_spread(path)}" for path in staying
        ]

    def _place_bundled(self, layout: Layout, install: bool | None) -> bool:
        """Plan our own skill, and return whether any tool has it or is to get it. None leaves who gets it as it is."""
        owned = layout.owned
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
        layout.place(self.sources.bundled(), wanting)
        return True

    def _clean_up(self, placed: Collection[str], *, is_narrowed: bool) -> None:
        """Remove the copies of what was renamed, deleted or is no longer needed."""
        roots = self.origins.listed if self.origins else {copy.root for copy in self.owned.copies.values()}
        listed_roots = roots - {PACKAGE}
        unreadable = self.origins.unreadable if self.origins else set()
        for path, copy in list(self.owned.copies.items()):
            if path in placed or copy.root not in listed_roots or copy.source in unreadable:
                continue
            tools = self.sources.folders.readers_of(path)
            if step := giving_back(self.disk, self.owned, path, tools):
                self.steps.append(step)
                self._last_copies.setdefault(copy.source, step.old)
                continue
            if copy.adopted:  # the user made it, so it outlives its source
                del self.owned.copies[path]
                continue
            has_source = self.disk.exists(copy.source)
            # A tool that this run cannot find, as when its variable is unset, keeps what still has a source.
            if self.chosen.isdisjoint(tools) and (is_narrowed or has_source):
                continue
            step = withdrawal(self.disk, self.owned, path, tools, self.notices)
            if step:
                self.steps.append(step)
                if not has_source:
                    self._last_copies.setdefault(copy.source, step.old)
