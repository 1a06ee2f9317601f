"""Turning the events of one Go package into results, and into the text that plain `go test` prints."""

import re
from collections.abc import Iterator

from .report import MESSAGE_LINES, Result

_OUTCOMES = {"pass": "passed", "skip": "skipped", "fail": "failed"}
_BEST_FIRST = ("passed", "skipped", "failed")
_PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME|ATTR) ")
_VERDICT = re.compile(r"--- (PASS|SKIP|FAIL): (\S+) \([\d.]+s\)\n")
_SUMMARY = re.compile(r"(ok  |FAIL|\?   )\t")
_CRASH = re.compile(r"panic: |fatal error: |WARNING: DATA RACE")
_PANIC = re.compile(r"panic: (?!test timed out)|fatal error: ")
_LOGGED = re.compile(r"\S+\.go:\d+: ")


class Package:
    """What has been heard of one package."""

    def __init__(self, path: str, file: str) -> None:
        self.path = path
        self.file = file
        self.outcome = ""
        self.has_tests = True
        self._has_finished_tests = False
        self._is_summed_up = False
        self._has_panic_output = False
        self._is_panic_recovered = False
        self._is_marked_whole = False
        self._outcomes: dict[str, str] = {}
        self._running: set[str] = set()
        self._paused: set[str] = set()
        # By test. The package's own output has the empty name.
        self._output: dict[str, list[str]] = {"": []}

    def hear(self, action: str, test: str, output: str) -> None:
        """Take in one event."""
        if action == "output":
            self._hear_output(test, output)
        elif action == "run":
            self._running.add(test)
            self._output.setdefault(test, [])
        elif action == "pause":
            self._paused.add(test)
        elif action == "cont":
            self._paused.discard(test)
        # Before Go 1.20 the package's last event names the test that was running, if that test ended the binary.
        elif action in _OUTCOMES and test and not self._is_summed_up:
            self._finish(test, _OUTCOMES[action])
        elif action in _OUTCOMES:
            self.outcome = _OUTCOMES[action]

    def _hear_output(self, test: str, output: str) -> None:
        # Before Go 1.20 a verdict gives no event if the test's own output lacks its last line break.
        if (verdict := _VERDICT.search(output)) and output[: verdict.start()].strip():
            self._finish(verdict[2], _OUTCOMES[verdict[1].lower()])
        if _PANIC.match(output):
            self._has_panic_output = True
        if self._has_panic_output and "[recovered" in output:
            self._is_panic_recovered = True
        # The test binary prints a bare PASS or FAIL once all its tests have run.
        if output.endswith(("PASS\n", "FAIL\n")) and not test:
            self._has_finished_tests = True
        self._is_summed_up = bool(_SUMMARY.match(output)) and output.split()[1:2] == [self.path]
        if self._is_summed_up:
            self.has_tests = "[no test files]" not in output
            test = ""
        if output.startswith(f"\t{self.path}\t"):  # With -cover, this replaces "[no test files]".
            self.has_tests = False
        if test not in self._output:
            test = ""
        if not _PROGRESS.match(output):
            self._output[test].append(output)

    def _finish(self, test: str, outcome: str) -> None:
        # Before Go 1.20 a printed line that looks like a verdict gives an event.
        if test not in self._output:
            return
        self._running.discard(test)
        self._outcomes[test] = max(outcome, self._outcomes.get(test, outcome), key=_BEST_FIRST.index)

    def _interrupted(self) -> list[str]:
        """Return the tests that were running when the binary ended. A benchmark that passes has no last event."""
        return sorted(test for test in self._running - self._paused if not test.startswith("Benchmark"))

    def _all_outcomes(self) -> dict[str, str]:
        return self._outcomes | dict.fromkeys(self._interrupted(), "failed")

    def has_panicked(self) -> bool:
        """True if a panic ended the binary, and there is a test to blame. A timeout blames whichever ran last."""
        if self.outcome != "failed" or not self._has_panic_output or self.is_whole():
            return False
        # Go recovers a panic in a test's own goroutine, fails that test and panics again.
        if self._is_panic_recovered and "failed" in self._outcomes.values():
            return True
        return bool(self._interrupted())

    def drop_unfinished_tests(self) -> None:
        """Forget the parallel tests that another's panic caught waiting or running, so that they can run again."""
        culprits = [test for test, outcome in self._outcomes.items() if outcome == "failed"]
        if not (self._is_panic_recovered and culprits):
            culprits += self._interrupted()
        unfinished = set(map(_top_level, self._running)) - set(map(_top_level, culprits))
        self._running = {test for test in self._running if _top_level(test) not in unfinished}
        self._outcomes = {test: value for test, value in self._outcomes.items() if _top_level(test) not in unfinished}

    def top_level_tests(self) -> set[str]:
        """Name the test functions that have a result."""
        return set(map(_top_level, self._all_outcomes()))

    def mark_whole(self) -> None:
        """Note that the test which panicked was the last."""
        self._is_marked_whole = True

    def is_whole(self) -> bool:
        """True if every selected test has a result."""
        return self._is_marked_whole or not self.has_tests or self._has_run_to_the_end()

    def _has_run_to_the_end(self) -> bool:
        return bool(self.outcome) and self._has_finished_tests and not self._interrupted()

    def results(self) -> Iterator[Result]:
        """Give a result for each test without subtests, and for each failure that no subtest or test explains."""
        outcomes = self._all_outcomes()
        failed = [test for test, outcome in outcomes.items() if outcome == "failed"]
        parents = {parent for test in outcomes for parent in _ancestors(test)}
        explained = {parent for test in failed for parent in _ancestors(test)}
        for test, outcome in sorted(outcomes.items()):
            name = f"{self.path}::{test}"
            if outcome == "failed" and test not in explained:
                yield Result(name, outcome, self.file, self._message(test))
            elif test not in parents:
                yield Result(name, outcome, self.file)
        if self.outcome == "failed" and not failed:
            # The bare import path is the name of a load error, which this failure must not excuse.
            yield Result(f"{self.path} (outside its tests)", "failed", self.file, self._message(""))

    def _message(self, test: str) -> str:
        """Say why a test failed. Go may file a panic under a parent, or under the package."""
        lines = self._lines(test)
        suspects = [test]
        if not self._has_run_to_the_end():
            suspects += _ancestors(test)
        if test in self._running:
            suspects.append("")
        for suspect in suspects:
            printed = self._lines(suspect)
            for index, line in enumerate(printed):
                if _CRASH.match(line):
                    return "\n".join(printed[index : index + MESSAGE_LINES])
        if test in self._running:
            return "\n".join(["the test did not finish", *lines[-MESSAGE_LINES:]])
        # `t.Log` and `t.Error` look alike. Of a long log the end is likelier to hold the error.
        logged = [index for index, line in enumerate(lines) if _LOGGED.match(line)]
        if not logged:
            return "\n".join(lines[-MESSAGE_LINES:])
        start = next((index for index in logged if len(lines) - index <= MESSAGE_LINES), logged[-1])
        return "\n".join(lines[start : start + MESSAGE_LINES])

    def _lines(self, test: str) -> list[str]:
        lines = _VERDICT.sub("\n", "".join(self._output.get(test, []))).splitlines()
        lines = [line.strip() for line in lines if not _SUMMARY.match(line)]
        return [line for line in lines if line not in ("", "PASS", "FAIL")]

    def text(self) -> str:
        """Return what `go test` prints without `-v`: one line, or the output of the failures."""
        own = self._output[""]
        if self.outcome != "failed":
            return "".join(own[-1:])
        outcomes = self._all_outcomes()
        parts = []
        for test, output in self._output.items():
            # Before Go 1.20 a crash is filed under the test that spoke last.
            if test and (outcomes.get(test) == "failed" or any(map(_CRASH.match, output))):
                verdicts = [line for line in output if _VERDICT.match(line.lstrip())]
                parts += verdicts[:1] or [f"--- FAIL: {test}\n"]
                parts += [line for line in output if line not in verdicts]
        return "".join([*parts, *own])


def _top_level(test: str) -> str:
    return test.partition("/")[0]


def _ancestors(test: str) -> list[str]:
    return [test[:index] for index, character in enumerate(test) if character == "/"]
