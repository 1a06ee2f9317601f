"""A patch, whole and in hunks."""

from msgspec import Struct

from syncmill.snapshots.patches import FilePatch
from syncmill.views.runs import PatchView


class HunkView(Struct, frozen=True):
    """Changed lines that lie close together, or a change that has no lines, such as a binary file's."""

    file: str
    """Its file, from the repository's root."""
    number: int
    """Its place among that file's hunks, from 1. In a result's whole patch, `apply --hunk FILE:NUMBER` takes it."""
    header: str
    """Its `@@` line, if it has lines."""


class DiffView(PatchView, frozen=True):
    """The change that `diff` was asked for."""

    hunks: tuple[HunkView, ...]
    """Its hunks, in order."""


def hunk_views(patches: list[FilePatch]) -> tuple[HunkView, ...]:
    return tuple(HunkView(patch.name, hunk.choice.number, hunk.header) for patch in patches for hunk in patch.hunks)
