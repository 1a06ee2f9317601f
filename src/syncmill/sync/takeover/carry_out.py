"""Changing agent-sync's files, each after a backup."""

from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.takeover.plan import Handover
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem


def carry_out(writer: SyncWriter, plan: SyncPlan) -> tuple[list[Handover], list[str]]:
    """Those that were done, and a line on each that was not."""
    done: list[Handover] = []
    refused: dict[str, str] = {}
    for each in plan.handovers:
        if each.after in refused:
            continue
        if each.old is not None:
            writer.keep_for_good(each.path, each.old)
        try:
            writer.replace(each.path, each.old, each.new)
            done.append(each)
        except Problem as problem:
            short = plan.disk.short(each.path)
            refused[each.path] = f"{each.target}: {short} still has what agent-sync put there: {problem.cause}"
    return done, list(refused.values())
