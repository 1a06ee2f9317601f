"""The hook for `go test`: run it with `-json`, report the events, and print them as the user asked."""

import json
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from . import child
from .go_command import GoCommand
from .go_package import Package
from .report import MESSAGE_LINES, Report, Result

_NOT_BUILT = re.compile(r"FAIL\t(\S+) \[(build|setup) failed\]")
# The compiler heads its errors with "# path", "# path_test [path.test]" or, for vet, "# [path]".
_HEADING = re.compile(r"# \[?([^\s\]]+)")
_COMPILE_ERROR = re.compile(r"\S+\.go:\d+:\d+: (?!warning|note)")
_RERUNS_MAX = 10  # For each package.
_PATTERN_CHARACTERS_MAX = 30_000  # Linux refuses an argument of over 128 KiB.


def main(arguments: list[str]) -> None:
    report = Report()
    try:
        command = GoCommand(arguments)
        files = {path: report.relative(folder) for path, folder in command.packages().items() if folder}
        patterns = command.patterns
        wanted = _narrow(files, report.only())
        if wanted != files:
            files = wanted
            patterns = list(wanted)
        report.start("go test")
    except Exception:  # Whatever keeps us from reporting, the command must still run.
        child.become(["go", *arguments])
    run = _Run(command, files)
    code = child.run(command.argv(patterns), run.hear_stdout, run.hear_stderr)
    with suppress(Exception):
        if code > 0:
            run.go_on_past_panics()
        code = run.finish(report, code)
    child.exit_as(code)


def _narrow(files: dict[str, str], only: Sequence[str]) -> dict[str, str]:
    """Keep the packages that hold the wanted files. Keep all if a file, such as test data, is in no package."""
    folders = set()
    for file in only:
        if file.endswith("_test.go"):
            folders.add(os.path.dirname(file) or ".")
        elif file in files.values():
            folders.add(file)
        else:
            return files
    return {path: file for path, file in files.items() if file in folders} or files


class _Run:
    """The output of one `go test -json`, and of the further ones that a panic makes necessary."""

    def __init__(self, command: GoCommand, files: Mapping[str, str]) -> None:
        self._command = command
        self._shows_json = command.has("json")
        self._shows_all = command.has("v") or command.has("bench")
        self._packages = {path: Package(path, file) for path, file in files.items()}
        self._heading = ""
        self._build_output: dict[str, list[str]] = defaultdict(list)
        # For each package that was not built, the one whose errors say why.
        self._not_built: dict[str, str] = {}
        # For each package, the results of its runs that ended in a panic.
        self._before_panics: dict[str, list[Result]] = defaultdict(list)

    def hear_stdout(self, line: bytes) -> None:
        if line.startswith(b'{"'):
            self._hear_event(json.loads(line.decode(errors="replace")))
            if self._shows_json:
                child.show(line)
        else:
            self._hear_build(line.decode(errors="replace"))
            child.show(line)

    def hear_stderr(self, line: bytes) -> None:
        self._hear_build(line.decode(errors="replace"))
        child.show(line, child.STDERR)

    def _hear_build(self, text: str) -> None:
        """Take in the build's output. It is plain text before Go 1.24."""
        for line in text.splitlines():
            if failure := _NOT_BUILT.match(line):
                self._not_built.setdefault(failure[1], failure[1])
            elif heading := _HEADING.match(line):
                self._heading = self._tested(heading[1])
            elif not line.startswith("go: downloading "):
                self._build_output[self._heading].append(line)

    def _tested(self, path: str) -> str:
        """Return the package that an external test package or a test binary belongs to."""
        if path in self._packages:
            return path
        return path.removesuffix("_test").removesuffix(".test")

    def _hear_event(self, event: Mapping[str, Any]) -> None:
        action = event["Action"]
        output = event.get("Output", "")
        if action == "build-output":
            self._hear_build(output)
            if not self._shows_json:
                child.show(output.encode(), child.STDERR)
        path = event.get("Package")
        if not path:
            return
        test = event.get("Test", "")
        if not test and _NOT_BUILT.match(output):
            self._hear_build(output)
        if cause := event.get("FailedBuild"):
            self._not_built[path] = self._tested(cause.split()[0])
        package = self._package(path)
        had_ended = bool(package.outcome)
        package.hear(action, test, output)
        if self._shows_json:
            return
        if self._shows_all:
            child.show(output.encode())
        elif package.outcome and not had_ended:
            child.show(package.text().encode())

    def _package(self, path: str) -> Package:
        # `go list` gives no folder for a pattern that is no package.
        if path not in self._packages:
            self._packages[path] = Package(path, path)
        return self._packages[path]

    def go_on_past_panics(self) -> None:
        """Run the tests that were left out because a panic ended their package's binary."""
        panicked = [path for path, package in self._packages.items() if package.has_panicked()]
        for path in panicked:
            with suppress(ValueError, OSError, subprocess.SubprocessError):  # Then the report stays cut short.
                self._run_remaining_tests(path)
        if panicked and not self._shows_json:
            child.show(b"FAIL\n")

    def _run_remaining_tests(self, path: str) -> None:
        # A package that the command gives as a list of files has no import path to ask for.
        patterns = self._command.patterns if path == "command-line-arguments" else [path]
        remaining = self._command.tests(patterns)
        for _ in range(_RERUNS_MAX):
            package = self._packages[path]
            if not package.has_panicked():
                return
            package.drop_unfinished_tests()
            finished = package.top_level_tests()
            remaining = [test for test in remaining if test not in finished]
            if not remaining:
                package.mark_whole()
                return
            selection = f"^({'|'.join(map(re.escape, remaining))})$"
            if len(selection) > _PATTERN_CHARACTERS_MAX:
                return
            self._before_panics[path] += package.results()
            self._packages[path] = Package(path, package.file)
            child.run(self._command.argv_for_tests(patterns, selection), self.hear_stdout, self.hear_stderr)

    def finish(self, report: Report, code: int) -> int:
        """Write the results, and the end if there is one for every test. Return the code to exit with."""
        for path in self._not_built:
            self._package(path)
        results: list[Result] = []
        is_whole = code >= 0
        for path, package in self._packages.items():
            results += self._before_panics[path]
            if path in self._not_built or (code != 0 and self._is_broken_without_tests(package)):
                results.append(Result(path, "failed", package.file, self._build_errors(path), True))
            else:
                results += package.results()
                is_whole = is_whole and package.is_whole()
        report.add(results)
        is_explained = code == 0 or any(result.outcome == "failed" for result in results)
        if is_whole and is_explained:
            return report.end(code)
        return code

    def _is_broken_without_tests(self, package: Package) -> bool:
        """True if a package without tests does not compile. Old versions of Go print only the errors."""
        if package.has_tests and package.outcome:
            return False
        return any(map(_COMPILE_ERROR.match, self._build_output.get(package.path, [])))

    def _build_errors(self, path: str) -> str:
        lines = self._build_output.get(self._not_built.get(path, path))
        if not lines:
            # Before Go 1.24 nothing says which of its imports kept a package from being built.
            lines = [line for output in self._build_output.values() for line in output]
        return "\n".join(lines[:MESSAGE_LINES])
