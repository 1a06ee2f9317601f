"""Giving what an apply would produce a verdict of its own."""

from functools import partial

from msgspec.structs import replace

from syncmill.engine.examiner import Examiner
from syncmill.engine.progress import Progress
from syncmill.gate.gate import Gate
from syncmill.jobs import Job
from syncmill.model import Candidate
from syncmill.snapshots.source import Snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.workspaces.workshop import Workshop


def require_pass(
    project: Project, store: Store, job: Job, candidate: Candidate, before: Snapshot, merged: str, progress: Progress
) -> None:
    commands = project.settings.gate.commands or project.ledger.find(candidate.run).gate
    if not commands:
        raise Problem("there is no gate to verify with", "Set `[gate] commands`; `syncmill init` suggests one.")
    workshop = Workshop(project, store, candidate.run, before.head, commands, job)
    examiner = Examiner(workshop, before.commit, Gate(workshop, commands, afresh=True))
    show = partial(progress.show, "verify")
    result = run_interruptibly(examiner.examine(replace(candidate, commit=merged), None, show, "verify"))
    progress.finish("verify", result.verdict)
    if result.verdict != "passed":
        failed = next(check for check in result.checks if not check.passed)
        raise Problem(
            f"the merged result fails `{failed.command}`{' with your own tests' * failed.users_own} ({failed.summary})",
            f"Nothing was changed. The output is in {workshop.logs / failed.log}",
        )
