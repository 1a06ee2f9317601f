"""Finding the targets on this machine, and choosing among them by name."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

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
# Up to 0.3.0 these needed a table of the user's own, which may have any name and any way of spelling the path.
_ONCE_CUSTOM = ("pi", "droid", "kilo", "vibe", "devin", "antigravity")


@dataclass(frozen=True)
class InstalledTarget:
    """A target with its paths on this machine. If it is not installed, they are where it would be."""

    setup: Setup
    file: str
    installed: bool
    shadowed: bool = False
    """The file is the target's `shadowed_by`."""
    is_custom: bool = False
    """The user's settings describe it."""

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
    located = {name: _locate(disk, target) for name, target in targets.items()}
    located |= {name: replace(located[name], is_custom=True) for name in settings.targets}
    own = [located[name] for name in settings.targets if located[name].installed]
    for target in BUILT_IN:
        if own and target.name in _ONCE_CUSTOM:
            located[target.name] = _yielding(disk, located[target.name], _locate(disk, target), own)
    return [_locate_canon(disk, settings), *located.values()]


def _yielding(
    disk: Disk, tool: InstalledTarget, built_in: InstalledTarget, own: Sequence[InstalledTarget]
) -> InstalledTarget:
    """Leave a tool's text to the user's own target for it, and keep its servers and skills where the tool looks."""
    if tool in own:
        if not (built_in.installed and built_in.directory.startswith(f"{tool.directory}/")):
            return tool
        # The table names a folder above the tool's own, as ~/.pi is. Its paths still start from there.
        target = tool.target
        stores = [replace(store, pattern=_from(disk, tool, store.pattern)) for store in target.stores]
        also_loads = [_from(disk, tool, pattern) for pattern in target.also_loads]
        target = replace(target, file=tool.file, also_loads=tuple(also_loads), stores=tuple(stores))
        return replace(tool, setup=Setup(target, built_in.directory))
    for other in own:
        if other.file == tool.file and not tool.target.text_through:
            return replace(tool, setup=tool.setup.with_target(text_through=other.name))
    return tool


def _from(disk: Disk, tool: InstalledTarget, pattern: str) -> str:
    return disk.expand(pattern) if pattern.startswith("~") else os.path.join(tool.directory, pattern)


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
        file = os.path.normpath(os.path.join(choices[0], target.file))
        return InstalledTarget(Setup(target, choices[0]), file, installed=False)
    # A target that the user has described is as they say.
    setup = follow_settings(disk, target, directory) if target in BUILT_IN else Setup(target, directory)
    if target.shadowed_by:
        override = os.path.join(directory, target.shadowed_by)
        if _has_own_text(disk, override):
            return InstalledTarget(setup, override, installed=True, shadowed=True)
    # ~/.cline keeps the same folder under a small letter.
    file = target.file.lower() if directory.endswith("/.cline") else setup.target.file
    return InstalledTarget(setup, os.path.normpath(os.path.join(setup.directory, file)), installed=True)


def _possible_directories(disk: Disk, target: Target) -> list[str]:
    """Where the target may be, the likeliest first. A variable that moves it rules out the usual places."""
    if moved := moved_path(disk, target.moved_by):
        return [moved]
    return [disk.expand(directory) for directory in (target.directory, *target.also_in)]


def moved_path(disk: Disk, overrides: Iterable[str]) -> str | None:
    """The path that the first of these variables that is set leads to. Each may have a path to add to its value."""
    for override in overrides:
        variable, _, below = override.partition("/")
        if value := disk.variable(variable):
            return disk.expand(os.path.join(value, below))
    return None


def _has_own_text(disk: Disk, path: str) -> bool:
    """Whether a file has text outside our block, which must not be what keeps an override in force."""
    try:
        text = decode(disk.read(path) or b"")
        return bool(split(text).outside.strip())
    except (Unreadable, Damaged):
        return True
