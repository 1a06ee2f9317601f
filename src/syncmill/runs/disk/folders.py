"""Where one project's files lie in the state home and the pools. Nothing is made by looking."""

from pathlib import Path
from typing import Literal

from syncmill.state.project import Project, open_home
from syncmill.system.places import VISIBLE_POOL, home_directory
from syncmill.workspaces.location import place_of, pool_root, recorded_directory
from syncmill.workspaces.sandbox.caches import CACHES, STRANGERS_CACHES
from syncmill.workspaces.trials import Trials

Kind = Literal["workspaces", "trials", "caches", "store", "logs", "rescued", "other"]


class Folders:
    """The folders of one project."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.directory = open_home() / "projects" / project.id
        default_root = open_home() / "workspaces"
        self.pools = _pools(project, [default_root, pool_root(project)])
        """The folders that hold its workspaces' homes and its caches."""
        self.visible_pools = _pools(project, [Path(home_directory(), VISIBLE_POOL).resolve()])
        """The folders that hold its workspaces' files, if those lie apart from their homes."""
        self._trials = [Path(trial.home) for trial in Trials(project).all()]

    @property
    def exist(self) -> bool:
        return bool(self.pools or self.visible_pools) or self.directory.exists()

    def workspaces(self) -> list[Path]:
        """List the homes of the pooled workspaces. A trial's has no lock beside it."""
        homes = [lock.with_suffix("") for pool in self.pools for lock in sorted(pool.glob("*.lock"))]
        return [home for home in homes if home.name.isdigit() and home.is_dir() and home not in self._trials]

    def parts(self) -> dict[Path, Kind]:
        """Say what each folder holds. One of them may lie within another, and then counts by itself."""
        parts: dict[Path, Kind] = {self.directory: "other"}
        parts |= dict.fromkeys([*self.pools, *self.visible_pools], "workspaces")
        for home in self.workspaces():
            parts |= dict.fromkeys(folders_of(home), "workspaces")
        for home in self._trials:
            parts |= dict.fromkeys(folders_of(home), "trials")
        for pool in self.pools:
            parts |= dict.fromkeys(caches_in(pool), "caches")
        parts[self.directory / "store.git"] = "store"
        parts[self.directory / "logs"] = "logs"
        parts[self.directory / "rescued"] = "rescued"
        return parts


def _pools(project: Project, roots: list[Path]) -> list[Path]:
    """List a project's folders in these roots, and in the pools that a worker keeps there."""
    pools = []
    for root in dict.fromkeys(roots):
        pools += [folder / project.id for folder in (root, *root.glob("worker/*"))]
    return [pool for pool in pools if pool.is_dir()]


def folders_of(home: Path) -> list[Path]:
    """List the folders that hold all of a workspace or a trial."""
    directory = recorded_directory(home)
    return list(dict.fromkeys([home, place_of(home, directory)])) if directory else [home]


def caches_in(pool: Path) -> list[Path]:
    return [pool / CACHES, pool / STRANGERS_CACHES]
