"""Offering, once, to make one of several copies the source."""

from itertools import combinations

from syncmill.state.database import Database
from syncmill.sync.copies.statements import OwnFile, own_files
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.records import load_part, save_part
from syncmill.system.text import name_some, path_name

_OFFERED_PART = "offered"
_SHARED_MIN = 2


def offer_source(database: Database, plan: SyncPlan) -> list[str]:
    """Return the notice that makes the offer, if there are copies that it has not been made for, and remember them."""
    files = [file for file in own_files(plan.gatherer).values() if any(entry.is_general for _, entry in file.entries)]
    copies = {file.path: file for pair in combinations(files, 2) if _are_copies(*pair) for file in pair}
    offered = load_part(database, _OFFERED_PART, set[str]) or set()
    names = set(map(path_name, copies))
    if names <= offered:
        return []
    save_part(database, _OFFERED_PART, offered | names)
    # Claude's folder is the source of the skills too. Any choice keeps what only another file says.
    best = max(copies.values(), key=lambda file: ("claude" in file.readers, len(file.statements)))
    agent = "claude" if "claude" in best.readers else plan.gatherer.sources[best.path].origin
    paths = name_some([plan.disk.short(path) for path in copies])
    return [f"{paths} are largely copies of each other. To keep that text in one place: `syncmill sync source {agent}`"]


def _are_copies(one: OwnFile, other: OwnFile) -> bool:
    """True if the files are for different tools, and one has at least half of the other's text."""
    shared = len(one.statements & other.statements)
    smaller = min(len(one.statements), len(other.statements))
    return one.readers.isdisjoint(other.readers) and shared >= _SHARED_MIN and 2 * shared >= smaller
