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
from syncmill.state.project import open_database, open_home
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
    """Add up the state home and the pools. A workspace is measured again only after it has been used."""
    database = open_database()
    everyone = [Folders(project) for project in recorded_projects(database, load(None))]
    was_quiet = not Jobs(database).alive()
    known = _read_sizes()
    meter = Meter(deadline=time.monotonic() + _MOST_SECONDS)
    total = Space()
    sizes: Sizes = {}
    counted: set[Path] = set()
    for folders in everyone:
        for home in folders.workspaces():
            # Each lease touches the lock file.
            key = ascii((str(home), home.with_suffix(".lock").stat().st_mtime_ns))
            space = Space(known.get(key, 0))
            for folder in () if key in known else folders_of(home):
                meter.add(folder, space)
            is_settled = was_quiet and not folders.project.run_store.has_unsaved_edits(int(home.name))
            if key in known or (is_settled and not meter.is_cut_short):
                sizes[key] = space.own
            total.own += space.own
            counted.update(folders_of(home))
    rest = {open_home(), *(path for folders in everyone for path in folders.parts())} - counted
    for path in rest:
        meter.add(path, total, without=counted | rest - {path})
    if sizes != known:
        with debug.ignoring("saving the workspaces' sizes", OSError):
            files.replace(open_home() / _SIZES, msgspec.json.encode(sizes))
    return Total(total.own, not meter.is_cut_short)


def _read_sizes() -> Sizes:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((open_home() / _SIZES).read_bytes(), type=Sizes)
    return {}
