"""Working out where each skill, command and subagent goes, and the steps that put it there."""

import os
import shlex
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.skills.copies import Copy, CopyStep, OwnedCopies, giving_back
from syncmill.sync.skills.git_safety import Access, GitSafety
from syncmill.sync.skills.occupant import Occupant, occupant_of
from syncmill.sync.skills.placement import Placement
from syncmill.sync.skills.refusals import Refusals
from syncmill.sync.skills.secrets import SecretCheck
from syncmill.sync.skills.sources import BUNDLED, PACKAGE, SourceItem, Sources, without_bom
from syncmill.sync.tree import Tree, as_git_sees, fingerprint, shows_more, too_open


class Conflict(NamedTuple):
    """Something that only the user can settle: their own version at a path, or a source that is held back."""

    item: SourceItem
    path: str
    tools: Sequence[str]
    is_kept: bool


class _Spot(NamedTuple):
    """One path at which tools would find an item."""

    path: str
    tools: Sequence[str]
    occupant: Occupant
    wanted: Tree
    access: Access


class Layout:
    """Places one item after another. It writes nothing, and brings `owned` up to date with what it finds."""

    def __init__(self, disk: Disk, sources: Sources, owned: OwnedCopies, secrets: SecretCheck, git: GitSafety) -> None:
        self._disk = disk
        self._sources = sources
        self._secrets = secrets
        self._git = git
        self.owned = owned
        self.steps: list[CopyStep] = []
        self.problems: list[str] = []
        self.notices: list[str] = []
        self.conflicts: list[Conflict] = []
        self.placed: dict[str, str] = {}
        """The source of the item that each path is planned for."""
        self.stranded: set[str] = set()
        """The real paths of the neighbours that could not be put beside every copy that needs them."""
        self._held: dict[str, str] = {}
        """The real source of what each path has afterwards."""
        self._copies: list[tuple[SourceItem, _Spot]] = []
        """Those that we made or keep up, edited or not."""
        self.refusals = Refusals(disk, sources)

    def place(self, item: SourceItem, wanting: Collection[str]) -> None:
        """Plan the steps that give these tools one item."""
        placement = Placement(item, self._sources.installed)
        source = self._disk.short(item.source)
        rivals = [self.placed[path] for path in placement.readers if path in self.placed]
        if rivals:
            self.problems.append(f"{source} is skipped: {self._disk.short(rivals[0])} has its name")
            return
        self.placed |= dict.fromkeys(placement.readers, item.source)
        if item.root != PACKAGE:
            self._honour_deletions(item, placement)
        spots = [self._spot(item, path, tools) for path, tools in placement.readers.items()]
        standings = {spot.path: spot.occupant.standing for spot in spots}

        barred = {spot.path: f"git can take {self._disk.short(spot.path)}" for spot in spots if spot.access == "barred"}
        if item.is_disputed:
            barred |= {path: "the tools that have it disagree" for path in standings if standings[path] == "absent"}
        keeping = self.owned.coordinators if item.root == PACKAGE else item.readers
        holders, without = placement.choose_holders(standings, wanting, keeping, barred)
        is_copied = any(standings[path] in ("absent", "ours", "adopted") for path in holders)
        if is_copied and (secret := self._secrets.in_item(item)):
            self._hold_back(item, secret, spots, wanting)
            return

        for spot in spots:
            if spot.path in holders:
                self._fill(item, spot, wanting)
            elif spot.occupant.standing == "ours":
                self._remove(spot)
        for tool, why in without.items():
            self.refusals.note_without(item, tool, why)
        self.refusals.note(item, wanting, placement.finders(holders))

    def _honour_deletions(self, item: SourceItem, placement: Placement) -> None:
        """Keep an item from the tools in which the user has deleted our copy."""
        declined = self.owned.declined.get(item.source, set())
        for tool, paths in placement.paths.items():
            if any(map(os.path.lexists, paths)):
                declined.discard(tool)
            elif any(self._was_deleted(item, path) for path in paths):
                declined.add(tool)
            if tool in declined and tool not in item.refusals:
                way = f"`syncmill sync skills take {shlex.quote(item.label)}` brings it back"
                item.refusals[tool] = f"you deleted the copy; {way}"
        if declined:
            self.owned.declined[item.source] = declined
        else:
            self.owned.declined.pop(item.source, None)

    def _was_deleted(self, item: SourceItem, path: str) -> bool:
        """True if a missing copy was once there, and did not just go with its whole folder."""
        copy = self.owned.copies.get(path)
        is_finished = copy is not None and copy.source == item.source and len(copy.fingerprints) == 1
        return is_finished and os.path.isdir(path.removesuffix(item.name) or path)

    def place_neighbours(self, wanting: Collection[str], stranded: Collection[str]) -> None:
        """Plan to put beside each copy the files that it needs, and note those that cannot go there."""
        neighbours: dict[tuple[str, str], SourceItem] = {}
        for item, spot in self._copies:  # it grows, since a neighbour may need another
            for name, source in item.reach.neighbours.items():
                path = f"{os.path.dirname(spot.path)}/{name}"
                if source in (self._held.get(path), os.path.realpath(path)):
                    continue
                try:
                    if path in self.placed:
                        raise Unreadable("its name is taken")
                    if (name, source) not in neighbours:
                        neighbours[name, source] = self._sources.neighbour(name, source, item.root, stranded)
                    self._place_neighbour(neighbours[name, source], path, spot.tools, wanting)
                except Unreadable:
                    self.stranded.add(source)

    def _place_neighbour(self, item: SourceItem, path: str, tools: Sequence[str], wanting: Collection[str]) -> None:
        """Plan one copy of files that a skill needs. Raises Unreadable if it cannot be made."""
        spot = self._spot(item, path, tools)
        if (
            spot.occupant.standing == "foreign"
            or spot.access == "barred"
            or item.reach.lost
            or self._secrets.in_item(item)
        ):
            raise Unreadable("it cannot be copied there")
        self.placed[path] = item.source
        self._fill(item, spot, wanting)

    def _spot(self, item: SourceItem, path: str, tools: Sequence[str]) -> _Spot:
        occupant = occupant_of(self._disk, self._git, self.owned, item, path)
        wanted = item.tree_for(tools)
        copy = self.owned.copies.get(path)
        is_ours = occupant.standing == "absent" or (copy is not None and not copy.adopted)
        is_written = is_ours or occupant.standing == "adopted"
        access = self._git.access(item, wanted, path, is_ours=is_ours) if is_written else "open"
        return _Spot(path, tools, occupant, wanted, access)

    def _fill(self, item: SourceItem, spot: _Spot, wanting: Collection[str]) -> None:
        """Plan for a path that has the item afterwards, in our version or in the user's."""
        standing, tree = spot.occupant
        is_wanted = any(tool in wanting for tool in spot.tools)
        if standing != "foreign":
            self._held[spot.path] = os.path.realpath(item.source)
        if spot.path in self.owned.copies or standing == "absent":
            self._copies.append((item, spot))
        if standing in ("edited", "foreign", "kept"):
            is_unchosen = item.unchosen.issuperset(spot.tools)
            if is_wanted and spot.wanted and not (is_unchosen or (item.gives_way and standing == "foreign")):
                self._conflict(item, spot)
            self._hide_edited(spot)
            return
        if standing == "equal":
            return
        if not spot.wanted:  # the user's own copy of what can no longer be translated
            self._give_back(spot)
            return

        is_adopted = standing == "adopted"
        # Where git has the copy, the umask of each machine decides the modes.
        compared = as_git_sees if spot.access in ("tracked", "barred") else fingerprint
        is_stale = compared(tree) != compared(spot.wanted) or shows_more(tree, spot.wanted)
        is_as_source = as_git_sees(without_bom(tree)) in (as_git_sees(item.original), as_git_sees(spot.wanted))
        if spot.access == "barred":
            if is_stale and is_wanted and not is_as_source:
                self._conflict(item, spot)
        elif is_stale or spot.access == "hide" or (not is_adopted and too_open(tree, spot.wanted)):
            copy = Copy(item.kind, item.root, item.source, (fingerprint(spot.wanted),), is_adopted)
            action: Literal["add", "update"] = "add" if standing == "absent" else "update"
            # The user's own copy follows its source for good, but `revert` undoes a change that is only ours.
            saves = is_adopted and is_as_source
            hides = spot.access == "hide"
            self.steps.append(CopyStep(action, spot.path, spot.tools, copy, tree, spot.wanted, hides, saves))
            self.refusals.note_left_out(item)

    def _hide_edited(self, spot: _Spot) -> None:
        """Keep a copy of ours from git even though it was edited. Its record stays as it is."""
        if spot.access == "hide":
            copy = self.owned.copies[spot.path]
            self.steps.append(CopyStep("update", spot.path, spot.tools, copy, {}, {}, hides=True))

    def _remove(self, spot: _Spot) -> None:
        self.steps.append(
            CopyStep("remove", spot.path, spot.tools, self.owned.copies[spot.path], spot.occupant.tree, {})
        )
        if spot.access == "barred" and self._git.exposure.of(spot.path).is_tracked:
            self.notices.append(
                f"git tracks our copy {self._disk.short(spot.path)}, so it is taken out: commit that. "
                "The repository's history may still hold it; change any secret that was in it"
            )

    def _give_back(self, spot: _Spot) -> None:
        if step := giving_back(self._disk, self.owned, spot.path, spot.tools):
            self.steps.append(step)

    def _conflict(self, item: SourceItem, spot: _Spot) -> None:
        standing = spot.occupant.standing
        self.conflicts.append(Conflict(item, spot.path, spot.tools, is_kept=standing == "kept"))
        if standing == "kept":
            return
        source = f"our {BUNDLED}" if item.root == PACKAGE else self._disk.short(item.source)
        name = shlex.quote(item.label)
        ways = f"`syncmill sync skills keep {name}` keeps it"
        if standing in ("adopted", "ours"):
            why = f"git can take it, and that repository does not hold {source}"
        else:
            why = "it was edited" if standing == "edited" else f"it is not ours, and differs from {source}"
            ways += f", and `syncmill sync skills take {name}` replaces it, with a backup"
            if item.root != PACKAGE and item.kind != "files" and not item.gives_way:
                ways += f"; with `--from {spot.tools[0]}`, `take` gives this one to the others"
        self.problems.append(f"{self._disk.short(spot.path)} is left alone: {why}; {ways}")

    def _hold_back(self, item: SourceItem, secret: str, spots: Sequence[_Spot], wanting: Collection[str]) -> None:
        """Give an item to no tool, and take back the copies that we made of it."""
        for spot in spots:
            if spot.occupant.standing == "ours" and any(tool in wanting for tool in spot.tools):
                self._remove(spot)
            elif spot.occupant.standing == "edited":
                self._hide_edited(spot)
            else:
                self._give_back(spot)
        is_kept = item.source in self.owned.kept
        self.conflicts.append(Conflict(item, item.source, list(item.readers), is_kept))
        message = f"{self._disk.short(item.source)} is held back: {secret}"
        if is_kept:
            self.notices.append(message)
        else:
            way = f"`syncmill sync skills keep {shlex.quote(item.label)}` accepts that it is not copied"
            self.problems.append(f"{message}; take the secret out, or {way}")
