"""Taking in what a worker sent back. It names no file of ours, and claims nothing that it was not asked."""

from collections.abc import Sequence
from dataclasses import replace as with_fields
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.agents.driver import REPLY_MAX_BYTES
from syncmill.cluster.commits import JobCommit
from syncmill.cluster.messages import CallResult, TrialResult, Unreadable, read
from syncmill.gate.gate import write_logs
from syncmill.gate.results import GateResult
from syncmill.model import Candidate, Usage
from syncmill.snapshots.store import Store
from syncmill.system.text import one_line
from syncmill.workspaces.capture.edits import with_commit

_WHAT = "a worker's result"


class ReturnedCall(NamedTuple):
    """A call's result, and the files that its agent left."""

    result: CallResult
    tree: str


def plausible(usage: Usage | None) -> Usage | None:
    """Drop a usage with an impossible amount. A negative price would lift the budget."""
    if usage is None:
        return None
    amounts = (usage.input, usage.cached, usage.output, usage.cost_usd or 0)
    return usage if all(0 <= amount < 10**15 for amount in amounts) else None


def take_call(packed: JobCommit, log: Path) -> ReturnedCall:
    """Read a call's result, bound what it claims, and write its logs beside `log`."""
    result = read(packed.message, CallResult, _WHAT)
    for suffix, text in result.logs.items():
        log.with_suffix(f".{suffix}").write_text(text, encoding="utf-8")
    failure = result.reply.failure
    reply = with_fields(
        result.reply,
        text=result.reply.text[-REPLY_MAX_BYTES:],
        usage=plausible(result.reply.usage),
        totals=plausible(result.reply.totals),
        failure=failure and replace(failure, message=one_line(failure.message, 1000)),
    )
    return ReturnedCall(replace(result, reply=reply, logs={}), packed.tree)


def with_edits(store: Store, candidate: Candidate, returned: ReturnedCall | None, base: str) -> Candidate:
    """Give a candidate the files that came back. With no result, it keeps those that it started from."""
    if returned is None:
        return with_commit(store, candidate, candidate.commit, base)
    commit = store.commit(returned.tree, f"{candidate.id} by {candidate.agent}", base)
    return with_commit(store, replace(candidate, left_out=returned.result.left_out), commit, base)


def take_trial(packed: JobCommit, commands: Sequence[str], setup: Sequence[str], logs: Path, label: str) -> GateResult:
    """Read a gate's result, make sure that it is for the commands that were sent, and write its logs."""
    returned = read(packed.message, TrialResult, _WHAT)
    checks = returned.result.checks
    setup_failed = len(checks) == 1 and checks[0].command in setup and not checks[0].passed
    is_as_asked = setup_failed or [check.command for check in checks] == list(commands)
    if not is_as_asked or len(returned.outputs) != len(checks):
        raise Unreadable(f"{_WHAT} is for other commands than the gate's", "Check what else uses this cluster.")
    results = []
    for command in returned.result.commands:
        check = replace(command.check, summary=one_line(command.check.summary, 400), users_own=False)
        results.append(replace(command, check=check))
    return write_logs(replace(returned.result, commands=tuple(results)), returned.outputs, logs, label)
