"""The hook for `cargo test`: follow the build's messages, then report what `cargo_target.py` recorded."""

import json
import os
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import child
from .cargo_command import CargoCommand
from .cargo_target import FOLDER_VARIABLE, Plan, Record
from .report import MESSAGE_LINES, Report, Result

_RECAP_CHARACTERS = 4000
_OTHER_THAN_LIBRARY = {"bin", "test", "bench", "example", "custom-build"}


def main(arguments: list[str]) -> None:
    report = Report()
    try:
        command = CargoCommand(arguments)
        argv = command.argv()
        folder = Path(tempfile.mkdtemp(prefix="cargo-", dir=report.folder))
        build = _Build(report, folder, command.shows_json)
        report.start("cargo test")
    except Exception:  # Whatever keeps us from reporting, the command must still run.
        child.become(["cargo", *arguments])
    os.environ[FOLDER_VARIABLE] = str(folder)
    code = child.run(argv, build.hear, lambda line: child.show(line, child.STDERR))
    with suppress(Exception):
        records = Record.read_all(folder)
        is_whole = _write_results(report, build, records, code)
        failed = [record for record in records if record.code != 0]
        if failed and command.stops_early:
            if failed[0] is not records[-1]:
                _recap(failed)
            # Cargo exits as the first target that fails did, but with `--no-fail-fast` always with 101.
            if code == 101 and failed[0].code > 0:
                code = failed[0].code
        if is_whole:
            code = report.end(code)
    child.exit_as(code)


def _write_results(report: Report, build: "_Build", records: Sequence[Record], code: int) -> bool:
    """Write the results. True if there is one for every test, and they explain the exit code."""
    recorded = {record.target for record in records}
    if build.has_succeeded and build.binaries and recorded.isdisjoint(build.binaries):
        # The user has a runner of their own for this platform.
        report.withdraw()
        return False
    report.add(build.load_errors())
    report.add(result for record in records for result in record.results)
    is_whole = build.has_succeeded and recorded >= build.binaries and all(record.is_whole for record in records)
    is_explained = code == 0 or (code > 0 and any(record.code != 0 for record in records))
    return is_whole and is_explained


def _recap(records: Sequence[Record]) -> None:
    """Repeat the failures, since the targets that we made Cargo go on to have pushed them out of sight."""
    failures = [result for record in records for result in record.results if result.outcome == "failed"]
    text = "".join(f"\n---- {result.name} ----\n{result.message}\n" for result in failures)
    child.show(f"\nfailures, repeated:\n{text[:_RECAP_CHARACTERS].rstrip()}\n".encode(), child.STDERR)


class _Build:
    """Cargo's JSON messages, which end before the first test starts."""

    def __init__(self, report: Report, folder: Path, shows_json: bool) -> None:
        self._report = report
        self._folder = folder
        self._shows_json = shows_json
        self._only = report.only()
        self._has_finished = False
        self._files: dict[str, str] = {}
        self._without_harness: list[str] = []
        self._errors: dict[str, list[str]] = defaultdict(list)
        self._shown: set[str] = set()
        self.has_succeeded = False
        self.binaries: set[str] = set()

    def hear(self, line: bytes) -> None:
        is_message = not self._has_finished and line.startswith(b'{"reason":')
        if is_message:
            message = json.loads(line)
            if message["reason"] == "compiler-artifact":
                self._hear_artifact(message)
            elif message["reason"] == "compiler-message":
                self._hear_diagnostic(message["target"], message["message"])
            elif message["reason"] == "build-finished":
                self._has_finished = True
                self.has_succeeded = message["success"]
                self._plan().write(self._folder)
        if self._shows_json or not is_message:
            child.show(line)

    def _hear_artifact(self, artifact: Mapping[str, Any]) -> None:
        target = artifact["target"]
        file = self._report.relative(target["src_path"])
        if target["doctest"]:
            self._files[os.path.realpath(target["src_path"])] = file
        if artifact["profile"]["test"] and artifact["executable"]:
            binary = os.path.realpath(artifact["executable"])
            has_harness = _has_harness(artifact["manifest_path"], target)
            self.binaries.add(binary)
            self._files[binary] = file
            if not has_harness:
                self._without_harness.append(binary)

    def _hear_diagnostic(self, target: Mapping[str, Any], diagnostic: Mapping[str, Any]) -> None:
        rendered = diagnostic["rendered"] or ""
        # A library is compiled twice, with and without its tests.
        if not self._shows_json and rendered not in self._shown:
            self._shown.add(rendered)
            child.show(rendered.encode(), child.STDERR)
        if diagnostic["level"].startswith("error") and not diagnostic["message"].startswith("aborting due to"):
            self._errors[self._report.relative(target["src_path"])].append(_one_line(diagnostic))

    def _plan(self) -> Plan:
        files = set(self._files.values())
        left_out = []
        # A file that is no target's root may be a module of any target.
        if self._only and files.issuperset(self._only):
            left_out = sorted(files.difference(self._only))
        return Plan(self._report.root, self._files, self._without_harness, left_out)

    def load_errors(self) -> list[Result]:
        results = []
        for file, errors in sorted(self._errors.items()):
            distinct = list(dict.fromkeys(errors))
            results.append(Result(file, "failed", file, "\n".join(distinct[:MESSAGE_LINES]), True))
        return results


def _one_line(diagnostic: Mapping[str, Any]) -> str:
    for span in diagnostic["spans"]:
        if span["is_primary"]:
            return f"{span['file_name']}:{span['line_start']}:{span['column_start']}: {diagnostic['message']}"
    return str(diagnostic["message"])


def _has_harness(manifest_path: str, target: Mapping[str, Any]) -> bool:
    """True unless the target has `harness = false`, which only its manifest says."""
    manifest = tomllib.loads(Path(manifest_path).read_text("utf-8"))
    kind = target["kind"][0]
    if kind in _OTHER_THAN_LIBRARY:
        tables = [table for table in manifest.get(kind, []) if table.get("name") == target["name"]]
    else:
        tables = [manifest.get("lib", {})]
    return all(table.get("harness", True) for table in tables)
