"""Leading Poetry, which names an environment after its project's path, to a workspace's copy of the user's."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from syncmill.system import files
from syncmill.system.poetry import path_mark


def variables(environments: Mapping[Path, Sequence[Path]], moves: Callable[[str], str]) -> dict[str, str]:
    """Return the variable that has Poetry look among the links to a workspace's copies."""
    return {"POETRY_VIRTUALENVS_PATH": str(_folder_of_links(environments, moves))}


def link_copies(environments: Mapping[Path, Sequence[Path]], moves: Callable[[str], str]) -> None:
    """Link each copy under the name that Poetry looks for.

    `environments` has the user's, for the folder of each project.
    """
    links: dict[str, Path] = {}
    choices = []
    for project, originals in environments.items():
        mark = path_mark(Path(moves(str(project))))
        for original in originals:
            name, _, version = original.name.replace(path_mark(project), mark).rpartition("-py")
            links[f"{name}-py{version}"] = Path(moves(str(original)))
            if len(originals) == 1:
                choices.append(f"[{json.dumps(name, ensure_ascii=False)}]\nminor = {json.dumps(version)}\n")

    folder = _folder_of_links(environments, moves)
    folder.mkdir(exist_ok=True)
    for name, copy in links.items():
        link = folder / name
        if not link.is_symlink() or link.readlink() != copy:
            files.remove(link)
            link.symlink_to(copy)
    files.replace(folder / "envs.toml", "".join(choices).encode())


def _folder_of_links(environments: Mapping[Path, Sequence[Path]], moves: Callable[[str], str]) -> Path:
    """Return a folder beside the copies, where only we can write."""
    first = next(iter(environments.values()))[0]
    return Path(moves(str(first))).with_name("poetry")
