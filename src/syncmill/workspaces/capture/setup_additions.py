"""Finding an agent's work within the folders that the set-up made, of which no patch holds anything."""

import os

from syncmill.workspaces.capture.by_products import is_by_product
from syncmill.workspaces.dependencies.dependencies import read_stamp
from syncmill.workspaces.dependencies.listing import FOLDER, differences, list_files
from syncmill.workspaces.workspace import Workspace


def work_in_setup_folders(workspace: Workspace) -> list[bytes]:
    """Name the files that were added there, and in a submodule also those that were edited.

    Elsewhere an edited file has most likely just been built again.
    """
    paths = {name: workspace.directory / name for name in workspace.marked("dependencies")}
    folders = {name: path for name, path in paths.items() if path.is_dir() and not is_by_product(path)}
    if not folders or not (stamp := read_stamp(workspace)).sources:
        return []
    included = workspace.marked("included")
    submodules = workspace.marked("submodules")
    found = []
    for name, root in folders.items():
        is_cargos = any(f"{name}/".startswith(f"{target}/") for target in stamp.targets)
        if is_cargos or name not in stamp.made or not workspace.holds(root):
            continue
        before = stamp.made[name]
        now = list_files(root)
        covered: set[str] = set()
        for path in filter(None, differences(before, now)):
            is_work = path in now and (path not in before or name in submodules) and f"{name}/{path}" not in included
            if os.path.dirname(path) in covered or ".git" in path.split("/") or is_by_product(root / path):
                covered.add(path)
            elif is_work and now[path] != FOLDER:
                found.append(os.fsencode(f"{name}/{path}"))
    return found
