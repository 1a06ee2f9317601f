"""Reading what test runners print."""

import re

_FAILED_TEST = re.compile(
    r"^(?:FAILED|ERROR) (\S+::\S.*?)(?: - .*)?$"  # pytest
    r"|^(?:FAIL|ERROR): (\w+ \([\w.]+\))"  # unittest
    r"|^ *--- FAIL: (\S+)"  # Go
    r"|^test (\S+) \.\.\. FAILED"  # Cargo
    r"|^ {2}● (?!Console)(.+)$"  # Jest
    r"|^ FAIL ++(.+ > .+)$"  # Vitest
    r"|^ *not ok \d+ - (.+)$",  # TAP, as from `node --test`
    re.MULTILINE,
)
# After one of these, a test that is not named may never have run.
_STOPPED_EARLY = re.compile(
    r"^!+ (?:stopping after|Interrupted)|^ERROR [^\s:]+(?: - .*)?$|unittest\.loader\._FailedTest|^panic: "
    r"|\[(?:build|setup) failed\]|could not compile|Test suite failed to run|Failed Suites \d"
    r"|^ *not ok \d+ - \S+\.[cm]?[jt]s$",
    re.MULTILINE,
)
_TOOL_IS_MISSING = re.compile(
    r"python[\d.]*: No module named (?:pytest|ruff|mypy|tox|nox|coverage|flake8|pylint|black|nose2?)$"
    r"|^make(?:\[\d+\])?: \*\*\* (?:.* Error 127$|No rule to make target '[\w-]+'\. )|^error: Failed to spawn: "
    r"|^npm (?:error|ERR!) Missing script",
    re.MULTILINE,
)
_NO_TEST_FAILED = re.compile(
    r"^(?:FAIL Required test coverage|ERROR: Coverage (?:failure|for )|Jest: .*coverage threshold"
    r"|ERROR: file or directory not|=* ?no tests ran|NO TESTS RAN|No tests found|No test files found)",
    re.MULTILINE,
)
_SHELL_COULD_NOT_RUN = (126, 127)
_NAMES_MAX = 2000


def failing_tests(output: str) -> tuple[str, ...] | None:
    """None unless the output names every test that did not pass. A coverage limit, or no tests at all, names none."""
    names = {next(filter(None, groups)).strip() for groups in _FAILED_TEST.findall(output)}
    is_whole = len(names) <= _NAMES_MAX and not _STOPPED_EARLY.search(output)
    return tuple(sorted(names)) if is_whole and (names or _NO_TEST_FAILED.search(output)) else None


def could_not_start(exit_code: int | None, output: str) -> bool:
    """The command itself started, but the runner that it wraps did not."""
    return exit_code in _SHELL_COULD_NOT_RUN or bool(
        exit_code and len(output) < 2000 and _TOOL_IS_MISSING.search(output)
    )
