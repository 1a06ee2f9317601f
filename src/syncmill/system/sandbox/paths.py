"""Comparing paths by what contains what."""

from collections.abc import Iterable
from pathlib import Path


def within(path: Path, folders: Iterable[Path]) -> bool:
    """True if the path is one of the folders, or lies inside one."""
    # As texts, since `is_relative_to` is slow, and each command asks this for hundreds of pairs.
    inner = f"{path}/"
    return any(inner.startswith(f"{folder}/".replace("//", "/")) for folder in folders)


def outermost(paths: Iterable[Path]) -> list[Path]:
    """Drop the paths that lie inside another, and resolve the rest.

    They are resolved only afterwards: a command may have made a link of any path within one that it can write.
    """
    kept: list[Path] = []
    for path in sorted(paths):
        if within(path, kept):
            continue
        in_real_parent = path.parent.resolve() / path.name
        if not within(in_real_parent, map(Path.resolve, kept)):
            kept.append(path)
    return [path.resolve() for path in kept]
