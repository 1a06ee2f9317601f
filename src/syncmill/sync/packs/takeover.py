"""Reading the packs that agent-sync pinned."""

import os
import re
from contextlib import suppress

from msgspec.structs import replace

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.packs.address import NAME, Pack, parse_address
from syncmill.sync.takeover.folder import in_folder, read_text
from syncmill.system.problem import Problem
from syncmill.system.text import path_name


def agent_syncs_packs(disk: Disk) -> dict[str, tuple[Pack, dict[str, str]]]:
    """Read agent-sync's lockfile: each pack with its texts, by name. Raises Problem."""
    path = in_folder(disk, "packs.lock")
    packs = {}
    try:
        for line in read_text(disk, path).split("\n"):
            if not line.strip() or line.startswith("#"):
                continue
            fields = line.strip().split("\t")
            if len(fields) != 4 or not re.fullmatch(NAME, fields[0]) or not re.fullmatch("[0-9a-f]+", fields[3]):
                raise Unreadable("a line is not a name, repository, ref and commit, with tabs between")
            name, address, ref, commit = fields
            pack = replace(parse_address(address), ref=ref or "HEAD", commit=commit)
            packs[name] = (pack, _texts(disk, name))
    except (Unreadable, Problem) as fault:
        raise Problem(f"{disk.short(path)} cannot be read: {fault}", "Correct it, or delete it.") from None
    return packs


def _texts(disk: Disk, name: str) -> dict[str, str]:
    """The Markdown that agent-sync stored for a pack. Links are not followed."""
    texts = {}
    for path in disk.find(in_folder(disk, f"packs/{name}"), "*.md"):
        with suppress(Unreadable):
            if not os.path.islink(path):
                texts[path_name(os.path.basename(path))] = read_text(disk, path)
    return texts
