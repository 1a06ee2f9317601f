"""Running the gate on what an apply would produce."""

from functools import partial

from syncmill.engine.gate import Gate, Trial
from syncmill.engine.progress import Progress
from syncmill.engine.workshop import Workshop
from syncmill.jobs import Job
from syncmill.model import Run
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly


def require_pass(
    project: Project, store: Store, job: Job, run: Run, head: str | None, merged: str, progress: Progress
) -> None:
    commands = project.settings.gate.commands or run.gate
    if not commands:
        raise Problem("there is no gate to verify with", "Set `[gate] commands`; `syncmill init` suggests one.")
    workshop = Workshop(project, store, run.id, head, commands, job)
    checks = run_interruptibly(Gate(workshop, commands).run(Trial(merged, "verify", partial(progress.show, "verify"))))
    failed = next((check for check in checks if not check.passed), None)
    progress.finish("verify", "failed" if failed else "passed")
    if failed:
        raise Problem(
            f"the merged result fails `{failed.command}` ({failed.summary})",
            f"Nothing was changed. The output is in {workshop.logs / failed.log}",
        )
