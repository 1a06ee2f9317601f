"""Giving what an apply would produce a verdict of its own."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from syncmill.engine.progress import Progress
from syncmill.gate.gate import Gate
from syncmill.gate.verifier import Verifier
from syncmill.jobs import Job
from syncmill.model import Candidate
from syncmill.runs.find import gate_of
from syncmill.snapshots.source import Snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import name_some
from syncmill.workspaces.workshop import Workshop


def require_pass(
    project: Project,
    store: Store,
    job: Job,
    candidate: Candidate,
    before: Snapshot,
    merged: str,
    accepted: Collection[str],
    progress: Progress,
) -> None:
    """Refuse the merged files unless they are `passed`, or have only the verdicts that the user accepts."""
    run = project.ledger.find(candidate.run)
    commands = gate_of(project, run)
    if not commands:
        raise Problem("there is no gate to verify with", "Set `[gate] commands`; `syncmill init` suggests one.")
    workshop = Workshop(project, store, run.id, before.head, commands, job)
    verifier = Verifier(workshop, before.commit, Gate(workshop, commands), run.prompt)
    show = partial(progress.show, "verify")

    async def examine() -> Candidate:
        await verifier.baseline.measure(show, "verify-base")
        return await verifier.examine(replace(candidate, commit=merged), show, label="verify", afresh=True)

    result = run_interruptibly(examine())
    progress.finish("verify", result.headline)
    _require_acceptable(result, accepted, workshop.logs)


def _require_acceptable(result: Candidate, accepted: Collection[str], logs: Path) -> None:
    failed = next((check for check in result.checks if not check.passed), None)
    output = f"The output is in {logs / (failed or result.checks[0]).log}"
    if result.verdict == "unchecked":
        raise Problem(f"the merged result is unchecked: {result.fault}", f"Nothing was changed. {output}")
    if result.verdict == "failed":
        if failed and not result.tests:
            cause = f"the merged result fails `{failed.command}` ({failed.summary})"
        else:
            cause = f"the merged result fails the gate: {result.why_failed}"
        raise Problem(cause, f"Nothing was changed. {output}")
    doubts = {}
    if result.verdict == "edits_tests":
        doubts["edits_tests"] = (
            f"does not pass with your own tests, since it changes {name_some(result.edited_tests, 4)}"
        )
    if result.tests and result.tests.still_failing:
        doubts["no_worse"] = f"fails {name_some(result.tests.still_failing, 3)}, as your files do now"
    if refused := [verdict for verdict in doubts if verdict not in accepted]:
        flags = " ".join(f"--accept {verdict}" for verdict in doubts)
        raise Problem(
            f"the merged result {', and '.join(doubts[verdict] for verdict in refused)}",
            f"Nothing was changed. If that is as it should be, add `{flags}`. {output}",
        )
