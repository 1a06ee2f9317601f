"""Running the gate again when it fails, to tell a flaky failure from a real one."""

from collections.abc import Callable, Collection

from syncmill.gate.comparison import unloaded_files
from syncmill.gate.gate import GateRequest, GateRunner
from syncmill.gate.layout import is_linter
from syncmill.gate.results import GateResult

_RUNS_MAX = 3

Suspects = Callable[[GateResult], set[str]]
"""Names the tests and commands whose failure in a run would count against a candidate, and could be chance."""


async def check_until_sure(gate: GateRunner, request: GateRequest, suspects: Suspects) -> tuple[GateResult, list[str]]:
    """Run the gate until it is clear or a failure repeats. Return the last run, and what passed after failing.

    The whole gate runs again, since a test that fails only after the others would pass alone.
    """
    result = await gate.check(request)
    failed = set(result.failed_at_first)
    for number in range(2, _RUNS_MAX + 1):
        failing = suspects(result)
        if not failing or failing & failed or result.is_repeated:
            break
        failed |= failing
        result = await gate.check(request._replace(label=f"{request.label}-try{number}", afresh=True))
    return result, sorted(failed & _passing_names(result))


def _passing_names(result: GateResult) -> set[str]:
    """Name the tests that passed, and the commands that did."""
    tests = {name for name, test in result.tests.items() if test.outcome == "passed"}
    return tests | {command.check.command for command in result.commands if command.is_green}


def may_be_chance(base: GateResult, result: GateResult, tests: Collection[str], commands: Collection[str]) -> set[str]:
    """Return these failed tests and commands, or nothing if one of the failures is sure to happen again."""
    if unloaded_files(result.tests) - unloaded_files(base.tests):
        return set()
    for after in result.commands:
        command = after.check.command
        if command not in commands:
            continue
        before = base.of(command)
        failed_before = before is None or (before.report is None and not before.check.passed)
        only_lints = after.report is None and is_linter(command)
        if failed_before or only_lints or after.check.ending != "exited":
            return set()
    return {*tests, *commands}
