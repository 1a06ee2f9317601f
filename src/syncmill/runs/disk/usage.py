"""Measuring one project, before and after it is cleaned."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from syncmill.runs.disk.folders import Kind
from syncmill.runs.disk.freeing import Cleaning
from syncmill.system.problem import Problem
from syncmill.system.space import Meter, Space


@dataclass(frozen=True)
class ProjectUsage:
    """What one project took, and what came of cleaning it."""

    cleaning: Cleaning
    kinds: dict[Kind, int]
    shared: int
    freed: int
    error: str | None = None


def measure(cleaning: Cleaning, meter: Meter) -> ProjectUsage:
    """Measure each part of a project. `freed` is what the parts that can go take."""
    freeable = set(cleaning.freeable())
    parts = cleaning.folders.parts()
    # Of the logs, only those of some runs go.
    parts |= dict.fromkeys(freeable - parts.keys(), "logs")
    spaces = _measure_each(parts, meter)
    kinds: dict[Kind, int] = defaultdict(int)
    for path, kind in parts.items():
        kinds[kind] += spaces[path].own
    shared = sum(space.shared for space in spaces.values())
    return ProjectUsage(cleaning, kinds, shared, freed=sum(spaces[path].own for path in freeable))


def _measure_each(folders: Collection[Path], meter: Meter) -> dict[Path, Space]:
    """Measure folders, each without those of the others that lie within it."""
    names = set(map(str, folders))
    spaces = {folder: Space() for folder in folders}
    for folder, space in spaces.items():
        meter.add(folder, space, without=names)
    return spaces


def free_and_measure(usage: ProjectUsage) -> ProjectUsage:
    """Clean one project, and measure what that has freed. Trouble with it does not keep the others from their turn."""
    failure = None
    try:
        usage.cleaning.free()
    except (Problem, OSError) as error:
        failure = str(error)
    if usage.cleaning.is_busy:
        return replace(usage, freed=0, error=failure)
    left = sum(space.own for space in _measure_each(usage.cleaning.folders.parts(), Meter()).values())
    return replace(usage, freed=max(sum(usage.kinds.values()) - left, 0), error=failure)
