"""What git knows of a private block that another machine wrote and committed, and of which we have no record."""

from collections.abc import Iterator
from contextlib import suppress

from syncmill.sync import block
from syncmill.sync.disk import Unreadable, decode
from syncmill.sync.exposure import Standing


def _versions(standing: Standing) -> Iterator[block.Parts]:
    if not (standing.repository and standing.is_tracked):
        return
    for content in standing.repository.committed_versions(standing.path):
        with suppress(Unreadable, block.Damaged):
            yield block.split(decode(content))


def unedited_body(standing: Standing, stated: str) -> str:
    """Return the body that a block with this digest had before anyone edited it, or nothing."""
    return next((parts.body for parts in _versions(standing) if parts.stated == stated and not parts.is_edited), "")


def first_padding(standing: Standing) -> int:
    """Count the line ends that were added to a tracked file for its block, on whichever machine added them."""
    has_seen_block = False
    for parts in _versions(standing):
        if not parts.block:
            return block.padding_needed(parts) if has_seen_block else 0
        has_seen_block = True
    return 0
