"""Names on a file system that ignores case, where two spellings lead to the same file."""

import os
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


def folded(name: bytes) -> str:
    """Return what two names have in common if a file system that ignores case takes them for one."""
    return unicodedata.normalize("NFC", os.fsdecode(name)).casefold()


def listed_names(directory: Path) -> set[bytes]:
    """List a directory's entries, spelled as git spells them. What is no directory has none."""
    try:
        names = os.listdir(directory)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return set()
    if sys.platform == "darwin":  # git composes the accents that macOS may keep apart
        names = [*names, *(unicodedata.normalize("NFC", name) for name in names)]
    return set(map(os.fsencode, names))


def respell(source: Path, target: Path) -> None:
    """Change the case of a name, on a file system that ignores it."""
    source.rename(target)
    if os.fsencode(target.name) not in listed_names(target.parent):  # Linux may take that for a rename to itself
        between = source.with_name(f".syncmill-{os.urandom(6).hex()}.tmp")
        source.rename(between)
        between.rename(target)


def file_system_ignores_case(checkout: Path) -> bool:
    return os.path.lexists(checkout / ".GIT")


def respelt(paths: Iterable[bytes]) -> dict[bytes, list[bytes]]:
    """Map each path that differs from others only in case to those others."""
    spellings = defaultdict(list)
    for path in set(paths):
        spellings[folded(path)].append(path)
    found: dict[bytes, list[bytes]] = {}
    for group in spellings.values():
        if len(group) > 1:
            found |= {path: [other for other in group if other != path] for path in group}
    return found


def is_spelled_so(root: Path, path: bytes) -> bool:
    """True if a path under a root exists with exactly this case, in each of its parts."""
    parts = path.split(b"/")
    return all(part in listed_names(root / os.fsdecode(b"/".join(parts[:depth]))) for depth, part in enumerate(parts))
