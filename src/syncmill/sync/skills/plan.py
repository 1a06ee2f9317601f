"""Planning which copies of skills, commands and subagents to add, update and remove."""

from collections.abc import Collection
from copy import deepcopy

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk
from syncmill.sync.skills.copies import OwnedCopies, carry_out, giving_back, save_version, withdrawal
from syncmill.sync.skills.git_safety import GitSafety
from syncmill.sync.skills.layout import Layout
from syncmill.sync.skills.secrets import SecretCheck
from syncmill.sync.skills.sources import BUNDLED, PACKAGE, Sources
from syncmill.sync.skills.takeover import take_over
from syncmill.sync.targets import chosen, locate_all
from syncmill.sync.tree import Tree
from syncmill.sync.writer import SyncWriter


class SkillPlan:
    """Works out the steps without writing. Its `owned` is the record, brought up to date with what was found."""

    def __init__(self, settings: SyncSettings, owned: OwnedCopies, *, bundled: bool | None = None) -> None:
        """Plan a sync of everything, or with `bundled` only put our own skill into the chosen tools or take it out."""
        self.disk = Disk()
        self.sources = Sources(self.disk, settings, locate_all(self.disk, settings))
        self.chosen = chosen(settings, self.sources.installed)
        self._is_copying = settings.skills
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
        self.problems = list(dict.fromkeys(layout.problems))
        self.notices = list(dict.fromkeys([*self.sources.notices, *layout.refusals.notices(), *layout.notices]))
        if bundled is None and not settings.skills:
            self.notices.append("none of your skills is copied, since the setting `sync.skills` is false")
        if bundled is None:
            self.owned.clean = self.secrets.clean
            self._clean_up(layout.placed, is_narrowed=bool(settings.only or settings.skip))
        for path, why in self.sources.unreadable.items():
            self.problems.append(f"{self.disk.short(path)} is skipped: {why}")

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
        if bundled is None and self._is_copying:
            skills = [item for item in self.sources.skills(stranded) if not (has_bundled and item.name == BUNDLED)]
            self._last_copies = take_over(self.disk, layout.owned, skills)
            for item in (*skills, *self.sources.definitions()):
                layout.place(item, self.chosen)
            layout.place_neighbours(self.chosen, stranded)
            if denials := layout.refusals.denials(layout.owned.copies):
                layout.place(denials, self.chosen)
        return layout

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
        roots = self.sources.roots if self._is_copying else {copy.root for copy in self.owned.copies.values()}
        listed_roots = roots - {PACKAGE}
        for path, copy in list(self.owned.copies.items()):
            if path in placed or copy.root not in listed_roots or copy.source in self.sources.unreadable:
                continue
            tools = self.sources.readers_of(path)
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
