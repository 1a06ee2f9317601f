"""A pack's text as entries of the canon: scanned like any other, importing nothing, and never reworded unasked."""

from msgspec.structs import replace

from syncmill.sync.disk import Disk
from syncmill.sync.instructions.formats import Context
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.packs.lockfile import Lockfile
from syncmill.sync.records import Source, State
from syncmill.system.problem import Problem

_PREFIX = "pack "


def gather_packs(disk: Disk, state: State, gatherer: Gatherer) -> list[str]:
    """Give the gatherer every pack's text, and return the problems.

    What cannot be read stays as it was, since nobody removed it.
    """

    def keep(prefix: str) -> None:
        for name, source in state.sources.items():
            if name.startswith(prefix):
                gatherer.add(name, source)

    try:
        lockfile = Lockfile(disk)
    except Problem as problem:
        keep(_PREFIX)
        return [f"packs are left as they were: {problem.cause}"]
    problems = []
    for pack in lockfile.packs:
        texts = lockfile.texts(pack)
        if texts is None:
            keep(f"{_PREFIX}{pack}/")
            problems.append(f"pack {pack} is not fetched; run `syncmill sync pack update --pinned`")
            continue
        for path, text in texts.items():
            name = f"{_PREFIX}{pack}/{path}"
            stem = path.removesuffix(".md")
            # A conditional rule is named after its file, and two folders may have files of one name.
            context = Context(path.replace("/", "-"), f"pack-{pack}", "rules", label=f"Pack {pack}: {stem}")
            known = state.sources.get(name)
            source = gatherer.parse(text, context, known)
            gatherer.add(name, source if source is known else _labelled(source, pack))
    return problems


def _labelled(source: Source, pack: str) -> Source:
    """Put the pack's name into each section's name, and keep its entries from being reworded as memories."""
    prefix = f"Pack {pack}: "
    entries = []
    for entry in source.entries:
        entries.append(replace(entry, heading=prefix + entry.heading.removeprefix(prefix), is_memory=False))
    return replace(source, entries=tuple(entries))
