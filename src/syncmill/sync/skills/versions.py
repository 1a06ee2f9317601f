"""Finding every skill, command and subagent that lies in the tools' folders, whoever put it there."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.skills import formats
from syncmill.sync.skills.folders import Root
from syncmill.sync.skills.formats import Portable, Untranslatable
from syncmill.system.text import path_name

# What a tool installs for itself, which a link in its folder may lead to.
_TOOLS_OWN = ("/.system/", "/skills-cursor/", "/plugins/cache/", "/installed-plugins/")


class Version(NamedTuple):
    """One tool's skill, command or subagent of some name."""

    root: Root
    name: str
    path: str
    portable: Portable | None = None
    """A command or a subagent, unless it is `unreadable` or `untranslatable`."""
    unreadable: str = ""
    untranslatable: str = ""


def read_text(disk: Disk, path: str) -> str:
    """Read the file that defines something. Raises Unreadable."""
    if path_name(path) != path:
        raise Unreadable("its name is not UTF-8")
    content = disk.read(path)
    if content is None:
        raise Unreadable("it is a broken link, or closed to you")
    return decode(content)


def versions_in(disk: Disk, root: Root) -> Iterator[Version]:
    """Yield what lies in one folder, but for what the tool itself brought."""
    for version in _skills(disk, root) if root.kind == "skill" else _definitions(disk, root):
        real_path = os.path.realpath(version.path)
        if root.is_main or not any(part in real_path for part in _TOOLS_OWN):
            yield version


def _skills(disk: Disk, root: Root) -> Iterator[Version]:
    for name in disk.names(root.path):
        path = f"{root.path}/{name}"
        lacks_definition = os.access(path, os.X_OK) and not os.path.lexists(f"{path}/SKILL.md")
        if not (name.startswith(".") or os.path.isfile(path) or lacks_definition):
            yield Version(root, name, path)


def _definitions(disk: Disk, root: Root) -> Iterator[Version]:
    assert root.kind != "skill"
    tool = root.tools[0]
    # Copilot takes a plain `.md` too.
    extension = (formats.suffix(tool, root.kind) or "").rpartition(".")[2]
    for path in disk.find(root.path, f"**/*.{extension}"):
        name = formats.name_of(os.path.relpath(path, root.path))
        if not root.is_main and os.path.basename(name).lower() == "readme":
            continue
        version = Version(root, name if root.kind == "command" else os.path.basename(name), path)
        try:
            portable = formats.read(tool, root.kind, name, read_text(disk, path))
        except Unreadable as fault:
            yield version._replace(unreadable=str(fault))
        except Untranslatable as reason:
            yield version._replace(untranslatable=str(reason))
        else:
            if portable.name:
                yield version._replace(name=portable.name, portable=portable)
