"""Bringing what the package managers will find in a workspace in line with the files that a reset has put there."""

import os
from collections.abc import Sequence
from pathlib import Path

from syncmill.system import files
from syncmill.workspaces.dependencies.inventory import Inventory
from syncmill.workspaces.dependencies.relocate import Moves, copy_relocated, signature
from syncmill.workspaces.dependencies.toolchains import poetry, uv
from syncmill.workspaces.dependencies.toolchains.generated import Build


def fit_toolchains(inventory: Inventory, directory: Path, moves: Moves) -> None:
    """Give the workspace at `directory` what a set-up starts from, and take away builds of other files."""
    _plant_seeds(inventory, directory, moves)
    unfit = _remove_unfit_builds(inventory, directory)
    _update_uv_records(inventory, unfit, moves)
    if inventory.poetry:
        poetry.link_copies(inventory.poetry, moves)


def _plant_seeds(inventory: Inventory, directory: Path, moves: Moves) -> None:
    """Copy in each seed that a workspace lacks, or that is a file which the user has since changed."""
    for name in inventory.seeds:
        source = inventory.checkouts[0] / name
        copy = directory / name
        if not copy.parent.resolve().is_relative_to(directory) or not source.exists():
            continue
        is_missing = not os.path.lexists(copy)
        if is_missing or (source.is_file() and source.stat().st_mtime_ns > copy.lstat().st_mtime_ns):
            copy_relocated(source.resolve(), copy, moves)


def _remove_unfit_builds(inventory: Inventory, directory: Path) -> list[Build]:
    """Take from a workspace the user's builds of other sources than its own, and list them."""
    root = inventory.checkouts[0]
    fits: dict[object, bool] = {}
    unfit = []
    for build in inventory.builds:
        sources = (build.folder, build.patterns)
        if sources not in fits:
            fits[sources] = build.fits(root, directory)
        if fits[sources]:
            continue
        unfit.append(build)
        copy = directory / build.name
        # One that differs from the user's was built in the workspace since its last reset.
        if copy.parent.resolve().is_relative_to(directory) and signature(copy) == signature(root / build.name):
            files.remove(copy)
    return unfit


def _update_uv_records(inventory: Inventory, unfit: Sequence[Build], moves: Moves) -> None:
    """Have uv build again the packages that have lost their build, and no others."""
    to_build = {inventory.checkouts[0] / build.folder for build in unfit if build.is_extension}
    for record, source in inventory.uv_records.items():
        copy = Path(moves(str(record)))
        if copy == record or copy.resolve() != copy:  # an agent may have put a link on the way
            continue
        if source in to_build:
            uv.force_a_build(copy)
        else:
            uv.carry_over(record, copy, source, Path(moves(str(source))))
