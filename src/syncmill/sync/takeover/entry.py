"""The one way from a sync into the takeover of what agent-sync left behind."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk
from syncmill.sync.packs.lockfile import Lockfile
from syncmill.sync.takeover.plan import Handover, Takeover
from syncmill.sync.targets import InstalledTarget
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem


class TakeoverResult(NamedTuple):
    """What a takeover changed, and what there is to say about it."""

    done: Sequence[Handover] = ()
    notices: Sequence[str] = ()
    problems: Sequence[str] = ()


class TakeoverPlan(NamedTuple):
    """What a sync would do to agent-sync's files."""

    handovers: list[Handover]
    """The changes to the targets that this sync writes to."""
    contents: dict[str, bytes | None]
    """By real path, what each file holds once it is taken over, whether by this sync or by a later one."""
    notices: list[str]

    def carry_out(self, writer: SyncWriter, disk: Disk) -> TakeoverResult:
        """Change each file, after a backup, and pin agent-sync's packs."""
        done = []
        refused: dict[str, str] = {}
        for handover in self.handovers:
            if handover.after in refused:
                continue
            if handover.old is not None:
                writer.keep_for_good(handover.path, handover.old)
            try:
                writer.replace(handover.path, handover.old, handover.new)
                done.append(handover)
            except Problem as problem:
                path = disk.short(handover.path)
                cause = problem.cause
                refused[handover.path] = f"{handover.target}: {path} still has what agent-sync put there: {cause}"
        with suppress(Problem):  # the sync's plan has named it, or agent-sync's files go on serving
            Lockfile(disk).take_over(writer)
        return TakeoverResult(done, self.notices, list(refused.values()))


def plan_takeover(
    disk: Disk,
    settings: SyncSettings,
    targets: Sequence[InstalledTarget],
    *,
    only: Collection[str],
    skipped: Collection[str],
) -> TakeoverPlan:
    """Find agent-sync's files, and work out what each should become. `only` counts if the settings have one."""
    found = Takeover(disk, settings, targets, skipped)
    contents = {os.path.realpath(handover.path): handover.new for handover in found.handovers}
    selected = [handover for handover in found.handovers if not settings.only or handover.target in only]
    return TakeoverPlan(selected, contents, found.notices)
