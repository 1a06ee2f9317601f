"""Giving what an apply would produce a verdict of its own."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from syncmill.engine.progress import Progress
from syncmill.gate.gate import Gate
from syncmill.gate.verifier import Verifier
from syncmill.jobs import Job
from syncmill.model import Candidate, all_passed
from syncmill.runs.find import gate_of
from syncmill.snapshots.source import Snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import name_some
from syncmill.workspaces.provider import WorkspaceProvider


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
    result = verdict_on(project, store, job, candidate, before, merged, progress)
    _require_acceptable(result, accepted, project.logs(candidate.run), _missing_installs(project, candidate))


def verdict_on(
    project: Project, store: Store, job: Job, candidate: Candidate, before: Snapshot, merged: str, progress: Progress
) -> Candidate:
    """Return the candidate with the verdict that the merged files get beside those before. Nothing is stored."""
    run = project.run_store.find(candidate.run)
    commands = gate_of(project, run)
    if not commands:
        raise Problem("there is no gate to verify with", "Set `[gate] commands`; `syncmill init` suggests one.")
    workspaces = WorkspaceProvider(project, store, run.id, before.head, commands, job)
    gate = Gate(workspaces, commands)
    show = partial(progress.show, "verify")

    async def examine(*, beside_base: bool) -> Candidate:
        verifier = Verifier(workspaces, before.commit, gate, run.task)
        if beside_base:
            await verifier.baseline.measure(show, "verify-base")
        return await verifier.examine(replace(candidate, commit=merged), show, label="verify", afresh=True)

    # Where exit codes decide, the user's files need no run of their own.
    has_reports = any(check.tests for check in run.baseline)
    result = run_interruptibly(examine(beside_base=has_reports))
    if not has_reports and (result.tests or (result.fault and all_passed(result.checks))):
        result = run_interruptibly(examine(beside_base=True))
    progress.finish("verify", result.headline)
    return result


def _missing_installs(project: Project, candidate: Candidate) -> list[str]:
    """Say so if a candidate declares dependencies that nothing has installed for its gate."""
    if not candidate.new_dependencies or candidate.installs or project.settings.workspace.setup:
        return []
    return ["It changes the dependencies, and its agent installed none: `[workspace] setup` can do that."]


def _require_acceptable(result: Candidate, accepted: Collection[str], logs: Path, advice: list[str]) -> None:
    failed = next((check for check in result.checks if not check.passed), None)
    output = f"The output is in {logs / (failed or result.checks[0]).log}"
    if result.verdict == "unchecked":
        raise Problem(f"the merged result is unchecked: {result.fault}", f"Nothing was changed. {output}")
    if result.verdict == "failed":
        if failed and not result.tests:
            cause = f"the merged result fails `{failed.command}` ({failed.summary})"
        else:
            cause = f"the merged result fails the gate: {result.why_failed}"
        if result.was_put_back:
            cause += f"; {result.was_put_back}"
        raise Problem(cause, " ".join(["Nothing was changed.", *advice, output]))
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
