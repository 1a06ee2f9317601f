"""Trying a gate on the checkout as it is, in a workspace, outside any run."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.config.detect import Guess
from syncmill.engine.progress import Progress
from syncmill.gate.baseline import Baseline
from syncmill.gate.comparison import has_run
from syncmill.gate.gate import Gate
from syncmill.jobs import Jobs
from syncmill.model import Check
from syncmill.runs.live import project_subject
from syncmill.snapshots.source import snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import count, name_some, one_line
from syncmill.workspaces.provider import SetupFailed, WorkspaceProvider

_NAME = "init"


class Trial(NamedTuple):
    """How a gate fared on the checkout."""

    works: bool
    """It ran tests, or passed with no report of them."""
    summary: str


class Choice(NamedTuple):
    """The settings that fared best."""

    guess: Guess
    trial: Trial
    no_setup_because: str | None = None
    """Why the set-up that the lock files call for is left out."""


class _Outcome(NamedTuple):
    """One trial, with what it is ranked by."""

    guess: Guess
    trial: Trial
    passed: int = 0
    is_sound: bool = False
    """Every command passed or reported its tests."""
    is_green: bool = False
    may_lack_packages: bool = False
    """Python's tests were skipped, as they often are for want of an optional package."""
    timed_out: bool = False
    setup_failure: str | None = None

    @property
    def rank(self) -> tuple[bool, bool, int]:
        return self.trial.works, self.is_sound, self.passed

    @property
    def settles_it(self) -> bool:
        return self.timed_out or self.is_green or (self.is_sound and self.passed > 0)


def first_that_works(project: Project, guesses: Sequence[Guess], progress: Progress) -> Choice:
    """Try the guesses in turn. If none works, return the first, with what is wrong with it."""
    trials = _Trials(project, progress)
    outcomes = []
    for guess in guesses:
        try:
            outcomes.append(trials.best_variant(guess))
        except Problem as problem:
            return Choice(guess.with_builds(), Trial(False, f"it could not be run: {problem.cause}. {problem.hint}"))
        if outcomes[-1].settles_it:
            best = outcomes[-1]
            break
    else:
        best = max(outcomes, key=lambda outcome: outcome.rank)
    if best.guess.setup or not guesses[0].setup:
        return Choice(best.guess, best.trial)
    reason = trials.setup_failure or f"fewer tests pass after `{'; '.join(guesses[0].setup)}`."
    return Choice(best.guess, best.trial, reason)


class _Trials:
    """Runs guessed settings, each with logs of its own, and remembers a set-up that has failed."""

    def __init__(self, project: Project, progress: Progress) -> None:
        self.setup_failure: str | None = None
        self._project = project
        self._progress = progress
        self._number = 0

    def best_variant(self, guess: Guess) -> _Outcome:
        """Try a gate after its set-up and on the user's own packages, with and without its builds."""
        copying = guess._replace(setup=())
        variants = [guess, guess.with_builds()] if guess.setup else []
        # A copy of the user's build serves only until its sources change, so a gate that builds comes first.
        variants += [copying.with_builds(), copying]
        outcomes: list[_Outcome] = []
        for variant in variants:
            is_repeat = any(outcome.guess == variant for outcome in outcomes)
            # Once the gate is green, only the user's own packages could make more tests run.
            is_needless = any(outcome.is_green for outcome in outcomes) and variant != copying.with_builds()
            if is_repeat or is_needless or (variant.setup and self.setup_failure):
                continue
            outcome = self._try(variant)
            if outcome.setup_failure and variant.setup:
                self.setup_failure = outcome.setup_failure
                continue
            if outcome.timed_out or (outcome.is_green and not outcome.may_lack_packages):
                return outcome
            outcomes.append(outcome)
        return max(outcomes, key=lambda outcome: outcome.rank)

    def _try(self, guess: Guess) -> _Outcome:
        project = self._project
        if guess.setup:
            workspace = replace(project.settings.workspace, setup=tuple(guess.setup))
            project = project.with_settings(replace(project.settings, workspace=workspace))
        self._number += 1
        baseline = _measure(project, guess.commands, f"try-{self._number}", self._progress)
        result = baseline.result
        trial = _describe(project, baseline)
        if failed_setup := next((check for check in result.checks if check.command in guess.setup), None):
            problem = SetupFailed(failed_setup, project.logs(_NAME))
            return _Outcome(guess, trial, setup_failure=f"{problem.cause}. {problem.hint}")
        passed = sum(test.outcome == "passed" for test in result.tests.values())
        return _Outcome(
            guess,
            trial,
            passed,
            is_sound=trial.works and all(command.check.passed or command.tests for command in result.commands),
            is_green=trial.works and result.is_green,
            may_lack_packages=any(_skips_python_tests(check) for check in result.checks),
            timed_out=any(check.timed_out for check in result.checks),
        )


def _skips_python_tests(check: Check) -> bool:
    counts = check.tests
    return bool(counts and counts.skipped and {"pytest", "unittest"}.intersection(counts.runners))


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
        cure = "Unless it tests only changed files, put that right, or change the gate."
        return Trial(False, f"it ran no test, and a result passes only if one runs. {cure} {output}")
    if failing:
        return Trial(True, f"{count(ran, 'test')} ran, and these fail already: {one_line(name_some(failing, 4), 400)}.")
    return Trial(True, f"{count(ran, 'test')} passed.")


def _measure(project: Project, commands: Sequence[str], label: str, progress: Progress) -> Baseline:
    store = Store(project)
    store.tell = progress.say
    with Jobs(project.database).claim(project_subject(project, "gate", _NAME), wait=True) as job, store.in_use():
        files = snapshot(store)
        workspaces = WorkspaceProvider(project, store, _NAME, files.head, commands, job)
        baseline = Baseline(workspaces, Gate(workspaces, commands), files.commit)
        run_interruptibly(baseline.measure(partial(progress.show, "trying"), label))
    progress.finish("trying", "")
    return baseline
