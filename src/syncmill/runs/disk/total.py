"""The space that syncmill takes in all, as quickly as `doctor` needs it."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from syncmill.config.load import load
from syncmill.jobs import Jobs
from syncmill.runs.disk.folders import Folders, folders_of
from syncmill.runs.disk.known import recorded_projects
from syncmill.state.project import Project, open_database, open_home
from syncmill.system import debug, files
from syncmill.system.space import Meter, Space

_MOST_SECONDS = 1.5
_SIZES = "sizes.json"

Sizes = dict[str, int]
"""The bytes of each workspace, by its home and the time of its last use."""


class Total(NamedTuple):
    size: int
    is_whole: bool
    """False if the time ran out before everything was counted."""


def quick_total() -> Total:
    """Add up the state home and the pools, as far as that can be done in a few seconds."""
    database = open_database()
    everyone = [Folders(project) for project in recorded_projects(database, load(None))]
    homes = {home: folders.project for folders in everyone for home in folders.workspaces()}
    workspaces = _total_of_workspaces(homes, is_quiet=not Jobs(database).alive())

    counted = {folder for home in homes for folder in folders_of(home)}
    rest = {open_home(), *(path for folders in everyone for path in folders.parts())} - counted
    by_themselves = set(map(str, counted | rest))
    meter = Meter(deadline=time.monotonic() + _MOST_SECONDS)
    space = Space()
    for path in rest:
        meter.add(path, space, without=by_themselves)
    return Total(workspaces.size + space.own, workspaces.is_whole and not meter.is_cut_short)


def _total_of_workspaces(homes: dict[Path, Project], *, is_quiet: bool) -> Total:
    """Add up the workspaces. One is measured again only after it has been used, so each call gets further.

    The sizes are saved only if it `is_quiet`, with no job at work that could be changing them.
    """
    known = _read_sizes()
    deadline = time.monotonic() + _MOST_SECONDS
    meter = Meter()
    sizes: Sizes = {}
    settled: Sizes = {}
    for home, project in homes.items():
        # Each lease touches the lock file.
        key = ascii((str(home), home.with_suffix(".lock").stat().st_mtime_ns))
        if key not in known and time.monotonic() > deadline:
            continue
        space = Space(known.get(key, 0))
        if key not in known:
            for folder in folders_of(home):
                meter.add(folder, space)
        sizes[key] = space.own
        if not project.run_store.has_unsaved_edits(int(home.name)):
            settled[key] = space.own
    if is_quiet and settled != known:
        with debug.ignoring("saving the workspaces' sizes", OSError):
            files.replace(open_home() / _SIZES, msgspec.json.encode(settled))
    return Total(sum(sizes.values()), is_whole=len(sizes) == len(homes))


def _read_sizes() -> Sizes:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((open_home() / _SIZES).read_bytes(), type=Sizes)
    return {}
