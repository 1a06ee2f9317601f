"""One mount of bubblewrap's, which the caches, the homes and the masks each ask for."""

from pathlib import Path
from typing import NamedTuple, Self


class Mount(NamedTuple):
    """One of bubblewrap's mount options, with its two paths."""

    option: str
    source: Path
    destination: Path

    @classmethod
    def in_place(cls, option: str, path: Path) -> Self:
        return cls(option, path, path)
