"""Reading the results of libtest, the harness of Rust's tests and doc tests.

Outcomes come from its log file, which no test prints to. Only the messages come from the console.
"""

import os
import re
from collections.abc import Iterator

from .report import MESSAGE_LINES, Result

_OUTCOMES = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
# "ok NAME", or "failed: REASON NAME" with a reason of any number of lines.
_RECORD = re.compile(r"^(ok|failed|ignored)(:?) (.*?)\n(?=(?:ok|failed|ignored):? |\Z)", re.M | re.S)
_ANNOUNCED = re.compile(r"^running (\d+) tests?$", re.M)
_CAPTURED = re.compile(r"^---- ([^\n]+) stdout ----\n(.*?)(?=^---- [^\n]+ stdout ----$|^failures:$|\Z)", re.M | re.S)
_PANIC = re.compile(
    r"thread '([^\n]*?)'(?: \(\d+\))? panicked at ([^\n]*?):\n"
    r"(.*?)(?=^note: run with `RUST_BACKTRACE|^stack backtrace:|^thread '|^test |^FAILED$|^failures:$|\Z)",
    re.M | re.S,
)
_DOC_NAME = re.compile(r"(.*?) - (.*?) ?\(line (\d+)\)")
_COLOUR = re.compile(r"\x1b(\[[\d;]*m|\(B)")


class Libtest:
    """What one test binary, or rustdoc, logged and printed."""

    def __init__(self, log: str, console: str) -> None:
        self._records = _RECORD.findall(log)
        self._console = _COLOUR.sub("", console)
        self._captured = dict(_CAPTURED.findall(self._console))

    def is_whole(self, is_doc: bool) -> bool:
        """True if it logged as many tests as it announced."""
        counts = [int(count) for count in _ANNOUNCED.findall(self._console)]
        # Rustdoc may run its tests in several batches. In a binary, any later announcement is a test's own output.
        if is_doc:
            return sum(counts) == len(self._records)
        return counts[:1] == [len(self._records)]

    def tests(self, file: str) -> Iterator[Result]:
        """Give the results of a test binary."""
        for name, outcome, message in sorted(self._read()):
            yield Result(f"{file}::{name}", outcome, file, message)

    def doc_tests(self, file: str, workspace: str) -> Iterator[Result]:
        """Give rustdoc's results in the order of their lines. Line numbers change with any edit, so names omit them."""
        found = []
        for name, outcome, message in self._read():
            line = 0
            if parts := _DOC_NAME.match(name):
                source = os.path.relpath(os.path.realpath(parts[1]), workspace)
                name = f"{source}::{parts[2]}".removesuffix("::")
                line = int(parts[3])
            found.append((f"{name} (doc test)", line, outcome, message))
        for name, _, outcome, message in sorted(found):
            yield Result(name, outcome, file, message)

    def _read(self) -> Iterator[tuple[str, str, str]]:
        for word, has_reason, name in self._records:
            reason = ""
            if has_reason:
                reason, _, name = name.rpartition(" ")
            message = ""
            if word == "failed":
                message = reason or self._message(name)
            yield name, _OUTCOMES[word], message

    def _message(self, name: str) -> str:
        """Say why a test failed: by its last panic, or else by what it printed."""
        captured = self._captured.get(name, "")
        panics = _PANIC.findall(captured)
        if not panics:  # With `--nocapture` the panic is printed at once, by a thread with the test's name.
            panics = [panic for panic in _PANIC.findall(self._console) if panic[0] == name]
        if panics:
            _, place, text = panics[-1]
            return "\n".join([*text.strip().splitlines()[:MESSAGE_LINES], f"at {place}"])
        lines = captured.strip().splitlines()
        errors = [index for index, line in enumerate(lines) if line.startswith(("error", "Error: "))]
        start = min(errors, default=max(len(lines) - MESSAGE_LINES, 0))
        return "\n".join(lines[start : start + MESSAGE_LINES])

    def last_lines(self) -> list[str]:
        return self._console.strip().splitlines()[-MESSAGE_LINES:]
