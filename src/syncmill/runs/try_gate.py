"""Trying a gate on the checkout as it is, in a workspace, outside any run."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from syncmill.config.detect import Guess
from syncmill.engine.progress import Progress
from syncmill.gate.baseline import Baseline
from syncmill.gate.comparison import has_run
from syncmill.gate.gate import Gate
from syncmill.jobs import Jobs
from syncmill.runs.live import project_subject
from syncmill.snapshots.source import snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import count, name_some, one_line
from syncmill.workspaces.provider import WorkspaceProvider

_NAME = "init"


class Trial(NamedTuple):
    """How a gate fared on the checkout."""

    works: bool
    """It ran tests, or passed with no report of them."""
    summary: str


def first_that_works(project: Project, guesses: Sequence[Guess], progress: Progress) -> tuple[Guess, Trial]:
    """Try the guesses in turn. If none works, return the first, with what is wrong with it."""
    trials = []
    for guess in guesses:
        try:
            baseline = _measure(project, guess.commands, progress)
        except Problem as problem:
            return guess, Trial(False, f"it could not be run: {problem.cause}. {problem.hint}")
        trials.append(_describe(project, baseline))
        if trials[-1].works:
            return guess, trials[-1]
        if any(check.timed_out for check in baseline.result.checks):
            return guess, trials[-1]
    return guesses[0], trials[0]


def _describe(project: Project, baseline: Baseline) -> Trial:
    try:
        baseline.require_usable("a run would stop")
    except Problem as problem:
        return Trial(False, f"{problem.cause}. {problem.hint}")
    result = baseline.result
    failed = next((check for check in result.checks if not check.passed), result.checks[0])
    output = f"The output is in {project.logs(_NAME) / failed.log}"
    if not result.has_report:
        if result.is_green:
            return Trial(True, "it passes. It gives no per-test results, so the exit code decides; see `gate.report`.")
        return Trial(False, f"it fails ({failed.summary}), and so would every result that does not mend that. {output}")
    tests = result.tests.values()
    failing = [test.name for test in tests if test.outcome == "failed"]
    ran = sum(map(has_run, tests))
    if not ran:
        return Trial(False, f"it ran no test, so no result could pass. Put that right, or change the gate. {output}")
    if failing:
        return Trial(True, f"{count(ran, 'test')} ran, and these fail already: {one_line(name_some(failing, 4), 400)}.")
    return Trial(True, f"{count(ran, 'test')} passed.")


def _measure(project: Project, commands: Sequence[str], progress: Progress) -> Baseline:
    store = Store(project)
    with Jobs(project.database).claim(project_subject(project, "gate", _NAME), wait=True) as job, store.in_use():
        files = snapshot(store)
        workspaces = WorkspaceProvider(project, store, _NAME, files.head, commands, job)
        baseline = Baseline(workspaces, Gate(workspaces, commands), files.commit)
        run_interruptibly(baseline.measure(partial(progress.show, "trying")))
    progress.finish("trying", "")
    return baseline
