"""Measuring one project, before and after it is cleaned."""

from collections import defaultdict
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
    spaces: dict[Path, Space] = {path: Space() for path in parts}
    for path, space in spaces.items():
        meter.add(path, space, without=parts.keys() - {path})
    kinds: dict[Kind, int] = defaultdict(int)
    for path, kind in parts.items():
        kinds[kind] += spaces[path].own
    shared = sum(space.shared for space in spaces.values())
    return ProjectUsage(cleaning, kinds, shared, freed=sum(spaces[path].own for path in freeable))


def free_and_measure(usage: ProjectUsage) -> ProjectUsage:
    """Clean one project, and measure what that has freed. Trouble with it does not keep the others from their turn."""
    failure = None
    try:
        usage.cleaning.free()
    except (Problem, OSError) as error:
        failure = str(error)
    if usage.cleaning.is_busy:
        return replace(usage, freed=0, error=failure)
    left = Space()
    meter = Meter()
    parts = usage.cleaning.folders.parts()
    for path in parts:
        meter.add(path, left, without=parts.keys() - {path})
    return replace(usage, freed=max(sum(usage.kinds.values()) - left.own, 0), error=failure)
