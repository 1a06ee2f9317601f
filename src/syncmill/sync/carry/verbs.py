"""What `sync carry`, `sync --all`, `sync status` and `sync revert` do with a carrier."""

from msgspec.structs import replace

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.carry.carrier import DIALECTS, Carrier
from syncmill.sync.carry.record import KINDS, CarryRecord, Kind, load_record, save_record
from syncmill.sync.checks import SetupCheck
from syncmill.sync.disk import Disk
from syncmill.sync.targets import chosen
from syncmill.sync.writer import SyncWriter

_NOUNS = {"deny": "deny rules", "hooks": "hooks"}


def carry(kind: Kind, database: Database, writer: SyncWriter | None, settings: SyncSettings) -> Carrier:
    """Carry to the chosen tools, and remember that the user has asked for it."""
    carrier = Carrier(kind, database, writer, settings, Disk())
    able = [tool for tool in carrier.installed if tool in DIALECTS[kind]]
    sources = chosen(replace(settings, only=()), able)
    targets = chosen(settings, able)
    carrier.record.sources |= sources
    carrier.record.targets |= targets
    carrier.carry(sources, targets)
    unable = sorted(chosen(settings, carrier.installed) - targets)
    if unable:
        carrier.notices.append(f"{_NOUNS[kind]} are not carried to or from {', '.join(unable)}")
    return carrier


def remove(kind: Kind, database: Database, writer: SyncWriter | None, settings: SyncSettings) -> Carrier:
    """Take the copies out of the chosen tools."""
    carrier = Carrier(kind, database, writer, settings, Disk())
    carrier.take_back(chosen(settings, DIALECTS[kind]))
    return carrier


def keep_up(kind: Kind, database: Database, writer: SyncWriter | None, settings: SyncSettings, disk: Disk) -> Carrier:
    """Carry between the tools for which the user has asked before."""
    carrier = Carrier(kind, database, writer, settings, disk)
    sources = chosen(replace(settings, only=()), carrier.record.sources)
    carrier.carry(sources, chosen(settings, carrier.record.targets))
    return carrier


def check_carried(kind: Kind, database: Database, settings: SyncSettings, disk: Disk) -> list[SetupCheck]:
    """Say how the copies stand. `disk` is given all that the answer rests on."""
    carrier = keep_up(kind, database, None, settings, disk)
    cure = "syncmill sync --all"
    checks = []
    for step in carrier.steps:
        checks.append(SetupCheck(kind, "stale", f"{disk.short(step.path)}: {step.text}: to {step.action}", cure))
    checks += [SetupCheck(kind, "problem", problem, cure) for problem in carrier.problems]
    return checks or [SetupCheck(kind, "ok", f"every copy of your {_NOUNS[kind]} is up to date")]


def take_back_all(writer: SyncWriter, settings: SyncSettings) -> list[Carrier]:
    """Remove every copy. What made room for them stays on record while something else is in it."""
    return [remove(kind, writer.database, writer, settings) for kind in KINDS]


def clear_traces(writer: SyncWriter, settings: SyncSettings) -> None:
    """Remove the lists and tables that our own hooks or servers' rules had kept in use, and forget the rest."""
    take_back_all(writer, settings)
    for kind in KINDS:
        files = load_record(writer.database, kind).files
        save_record(writer.database, kind, CarryRecord({path: file for path, file in files.items() if file.placed}))
