"""Finding the targets on this machine, and choosing among them by name."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from syncmill.config.schema import SyncSettings
from syncmill.sync.block import Damaged, split
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.targets.built_in import ALIASES, BUILT_IN
from syncmill.sync.targets.configured import follow_settings
from syncmill.sync.targets.configured.setup import Setup
from syncmill.sync.targets.description import LOCAL_CANON, MemoryStore, Target
from syncmill.system.places import config_file
from syncmill.system.problem import Problem, nearest

CANON = "canon"


@dataclass(frozen=True)
class InstalledTarget:
    """A target with its paths on this machine. If it is not installed, they are where it would be."""

    setup: Setup
    file: str
    installed: bool
    shadowed: bool = False
    """The file is the target's `shadowed_by`."""

    @property
    def target(self) -> Target:
        """The target, with the paths that its own settings give it."""
        return self.setup.target

    @property
    def directory(self) -> str:
        return self.setup.directory

    @property
    def name(self) -> str:
        return self.target.name


def locate_all(disk: Disk, settings: SyncSettings) -> list[InstalledTarget]:
    """Locate every target, built in or the user's own. The canon's own file comes first."""
    targets = {target.name: target for target in BUILT_IN}
    for name, table in settings.targets.items():
        targets[name] = Target(
            name=name,
            directory=table.directory,
            file=table.file,
            also_loads=table.also_loads,
            stores=tuple(MemoryStore(pattern, archivable=False) for pattern in table.stores),
            max_characters=table.max_characters,
        )
    return [_locate_canon(disk, settings), *(_locate(disk, target) for target in targets.values())]


def named(settings: SyncSettings, names: Iterable[str]) -> set[str]:
    """The targets that a person means by these names. Raises Problem for an unknown one."""
    known = {CANON, *(target.name for target in BUILT_IN), *settings.targets}
    wanted = {ALIASES.get(name, name) for name in names}
    unknown = sorted(wanted - known)
    if unknown:
        raise Problem(f"unknown target {unknown[0]!r}", f"Did you mean `{nearest(unknown[0], known)}`?")
    return wanted


def chosen(settings: SyncSettings, names: Iterable[str]) -> set[str]:
    """Narrow these targets to what the `only` and `skip` settings leave."""
    only = named(settings, settings.only)
    skip = named(settings, settings.skip)
    left = set(names) - skip
    return left & only if only else left


def _locate_canon(disk: Disk, settings: SyncSettings) -> InstalledTarget:
    path = disk.expand(settings.source or os.path.join(os.path.dirname(config_file()), "canon.md"))
    canon = Target(
        name=CANON,
        directory=os.path.dirname(path),
        file=os.path.basename(path),
        also_loads=(os.path.join(os.path.dirname(config_file()), LOCAL_CANON),),
        imports="anywhere",
    )
    return InstalledTarget(Setup(canon, canon.directory), path, installed=True)


def _locate(disk: Disk, target: Target) -> InstalledTarget:
    choices = _possible_directories(disk, target)
    directory = next(filter(disk.is_directory, choices), None)
    if directory is None:
        return InstalledTarget(Setup(target, choices[0]), os.path.join(choices[0], target.file), installed=False)
    # A target that the user has described is as they say.
    setup = follow_settings(disk, target, directory) if target in BUILT_IN else Setup(target, directory)
    if target.shadowed_by:
        override = os.path.join(directory, target.shadowed_by)
        if _has_own_text(disk, override):
            return InstalledTarget(setup, override, installed=True, shadowed=True)
    # ~/.cline keeps the same folder under a small letter.
    file = target.file.lower() if directory.endswith("/.cline") else setup.target.file
    return InstalledTarget(setup, os.path.join(setup.directory, file), installed=True)


def _possible_directories(disk: Disk, target: Target) -> list[str]:
    """Where the target may be, the likeliest first. A variable that moves it rules out the usual places."""
    moved = []
    for override in target.moved_by:
        variable, _, below = override.partition("/")
        value = disk.variable(variable)
        if value:
            moved.append(os.path.join(value, below))
    if moved:
        return [disk.expand(moved[0])]
    return [disk.expand(directory) for directory in (target.directory, *target.also_in)]


def _has_own_text(disk: Disk, path: str) -> bool:
    """Whether a file has text outside our block, which must not be what keeps an override in force."""
    try:
        text = decode(disk.read(path) or b"")
        return bool(split(text).outside.strip())
    except (Unreadable, Damaged):
        return True
