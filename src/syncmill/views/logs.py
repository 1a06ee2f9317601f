"""A run's transcripts and gate output."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from syncmill.jobs import job_log
from syncmill.model import Call, Check, Run
from syncmill.pulls.watch_records import Watch
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.views.said import heard_in_words, message_views

_SHOWN_BYTES = 64 << 10
_EVIDENCE_LOG = re.compile(
    r"gate-(?:tests-of-(?P<author>\d+)-on-(?P<target>\d+)|(?P<prover>\d+)\.\d+-tests-on-base)-\d+\.log"
)


class LogSection(Struct, frozen=True):
    """What one call or one gate command printed."""

    candidate: str | None
    """The candidate that it belongs to."""
    title: str
    """Who printed it, and how that ended."""
    path: str
    """The file that holds all of it."""
    text: str
    """The text. Without `--raw`, a call's is made readable, and a long one is cut to its end."""


def log_sections(project: Project, run: Run, candidate_id: str | None, *, raw: bool) -> list[LogSection]:
    """Read a run's logs, or one candidate's: the calls first, then the gate, then the tests run on other code."""
    logs = project.logs(run.id)
    sections: list[LogSection] = []
    for call in project.run_store.calls(run.id):
        sections += _call_sections(call, logs, raw)
    if said := message_views(project, run.id):
        sections.append(LogSection(None, "what you said", str(logs), "\n".join(map(heard_in_words, said))))
    sections += _gate_sections(None, "before any change", run.baseline, logs, raw)
    for candidate in project.run_store.candidates(run.id):
        sections += _gate_sections(candidate.id, candidate.label, candidate.checks, logs, raw)
    sections += _evidence_sections(run, logs, raw)
    return [section for section in sections if candidate_id in (None, section.candidate)]


def watch_log(watch: Watch) -> LogSection:
    """Read what a watch has done. The transcripts are in the logs of its rounds."""
    path = job_log(watch.id)
    ending = "" if watch.state == "watching" else f"{watch.in_words}\n{watch.next}"
    return LogSection(None, f"{watch.task}: {watch.state}", str(path), _read(path, whole=False) + ending)


def _read(path: Path, whole: bool) -> str:
    if not path.exists():
        return ""
    if whole or path.stat().st_size <= _SHOWN_BYTES:
        return path.read_bytes().decode(errors="replace")
    return f"[only the end is shown; all of it is in {path}]\n" + files.tail(path, _SHOWN_BYTES)


def _call_sections(call: Call, logs: Path, raw: bool) -> Iterator[LogSection]:
    stdout = logs / f"call-{call.number}.stdout"
    title = f"{call.candidate or call.run} {call.agent}, {call.step}: {call.status}"
    text = _read(stdout, whole=True) if raw else _transcript(call, stdout)
    yield LogSection(call.candidate, title, str(stdout), text)

    stderr = stdout.with_suffix(".stderr")
    if (raw or call.failure) and stderr.exists() and stderr.stat().st_size:
        yield LogSection(call.candidate, f"{title} (stderr)", str(stderr), _read(stderr, raw))


def _transcript(call: Call, stdout: Path) -> str:
    """Write a call for reading: the steps that its reply does not repeat, the reply, and any failure."""
    # While a worker makes a call, only the line of each heartbeat arrives.
    activity = stdout.with_suffix(".whole-activity")
    if not activity.exists():
        activity = stdout.with_suffix(".activity")
    # Searching all of a huge reply for each line would take seconds.
    reply_lines = set(call.reply.splitlines())
    reply_end = call.reply[-_SHOWN_BYTES:]

    parts = []
    for line in _read(activity, whole=False).splitlines():
        if line and line not in reply_lines and line not in reply_end:
            parts.append(f"> {line}")
    parts.append(call.reply)
    if call.failure:
        parts.append(call.failure.message)
    return "\n".join(part for part in parts if part)


def _gate_sections(
    candidate_id: str | None, label: str, checks: Sequence[Check], logs: Path, raw: bool
) -> Iterator[LogSection]:
    for check in checks:
        verdict = _how_it_ended(check)
        way = " with your own tests" if check.users_own else ""
        path = logs / check.log
        yield LogSection(candidate_id, f"{label}, gate `{check.command}`{way}: {verdict}", str(path), _read(path, raw))


def _how_it_ended(check: Check) -> str:
    if not check.passed:
        return f"failed, {check.summary}"
    if check.tests and check.tests.failed:
        return "exit 0, but tests failed"
    if check.tests and check.failing is None:
        return "exit 0, but its test report is not whole"
    return "passed"


def _evidence_sections(run: Run, logs: Path, raw: bool) -> Iterator[LogSection]:
    """Read the logs of each candidate's new tests, as they ran on the base and on the other candidates."""
    for path in sorted(logs.glob("gate-*-on-*.log")):
        match = _EVIDENCE_LOG.fullmatch(path.name)
        if not match:
            continue
        author = f"{run.id}-{match['author'] or match['prover']}"
        target = f"{run.id}-{match['target']}" if match["target"] else "the base"
        if author != target:
            yield LogSection(author, f"{author}, its new tests on {target}", str(path), _read(path, raw))
