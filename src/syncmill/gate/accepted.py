"""The old failures that the user has accepted, and that are therefore nobody's task."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from syncmill.gate.results import TestResult
from syncmill.state.project import Project

_SEPARATOR = r"(?:::| > |[./])"


def accepted_failures(project: Project, gate: Sequence[str], failures: Collection[TestResult]) -> set[str]:
    """Name the failures that `gate.known_failures` lists, or that an applied result had."""
    patterns = project.settings.gate.known_failures
    listed = {test.name for test in failures if any(_matches(pattern, test) for pattern in patterns)}
    return listed | _applied_with(project, gate, {test.name for test in failures} - listed)


def _matches(pattern: str, test: TestResult) -> bool:
    """True if the pattern is a glob for the test's name, or its file, or whole parts of its name."""
    if pattern == test.file or fnmatchcase(test.name, pattern):
        return True
    parts = re.escape(pattern.rstrip("/"))
    return bool(parts and re.search(rf"(?:^|{_SEPARATOR}){parts}(?:$|{_SEPARATOR}|\[| #\d+$)", test.name))


def _applied_with(project: Project, gate: Sequence[str], names: set[str]) -> set[str]:
    """Pick the failures that were in an applied result. One that has passed since then is a new failure."""
    accepted: set[str] = set()
    for run in project.run_store.runs() if names else ():
        if run.state == "applied":
            for candidate in project.run_store.candidates(run.id):
                if candidate.id == run.applied and candidate.tests:
                    accepted |= names.intersection(candidate.tests.still_failing)
                    names = names.difference(candidate.tests.fixed)
        reported = [check.failing for check in run.baseline if check.tests]
        if run.gate == tuple(gate) and reported and None not in reported:
            names = names.intersection(name for failing in reported for name in failing or ())
    return accepted
