"""A run's transcripts and gate output."""

import re
from pathlib import Path

from syncmill.model import Run
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.views.runs import Document

_SHOWN_BYTES = 64 << 10
_EVIDENCE_LOG = re.compile(
    r"gate-(?:tests-of-(?P<author>\d+)-on-(?P<target>\d+)|(?P<prover>\d+)\.\d+-tests-on-base)-\d+\.log"
)


def _read(path: Path, whole: bool) -> str:
    if not path.exists():
        return ""
    if whole or path.stat().st_size <= _SHOWN_BYTES:
        return path.read_bytes().decode(errors="replace")
    return f"[only the end is shown; all of it is in {path}]\n" + files.tail(path, _SHOWN_BYTES)


def log_sections(project: Project, run: Run, candidate_id: str | None, *, raw: bool) -> list[Document]:
    logs, sections = project.logs(run.id), []

    def add(candidate: str | None, title: str, path: Path, text: str | None = None) -> None:
        text = _read(path, raw) if text is None else text
        if candidate_id in (None, candidate):
            sections.append({"candidate": candidate, "title": title, "path": str(path), "text": text})

    for call in project.run_store.calls(run.id):
        stdout = logs / f"call-{call.number}.stdout"
        title = f"{call.candidate or run.id} {call.agent}, {call.step}: {call.status}"
        # While a worker makes a call, only the line of each heartbeat arrives.
        whole = stdout.with_suffix(".whole-activity")
        activity = _read(whole if whole.exists() else stdout.with_suffix(".activity"), raw).splitlines()
        # Searching all of a huge reply for each line would take seconds.
        replied, ending = set(call.reply.splitlines()), call.reply[-_SHOWN_BYTES:]
        steps = [f"> {line}" for line in activity if line and line not in replied and line not in ending]
        readable = "\n".join(filter(None, [*steps, call.reply, call.failure.message if call.failure else ""]))
        add(call.candidate, title, stdout, None if raw else readable)
        stderr = stdout.with_suffix(".stderr")
        if (raw or call.failure) and stderr.exists() and stderr.stat().st_size:
            add(call.candidate, f"{title} (stderr)", stderr)
    owners = [(candidate.id, candidate.label, candidate.checks) for candidate in project.run_store.candidates(run.id)]
    for candidate, label, checks in [(None, "before any change", run.baseline), *owners]:
        for check in checks:
            verdict = "passed" if check.passed else f"failed, {check.summary}"
            way = " with your own tests" if check.users_own else ""
            add(candidate, f"{label}, gate `{check.command}`{way}: {verdict}", logs / check.log)
    for author, target, path in _evidence_logs(logs):
        title = f"{run.id}-{author}, its new tests on {'the base' if target == 'base' else f'{run.id}-{target}'}"
        add(f"{run.id}-{author}", title, path)
    return sections


def _evidence_logs(logs: Path) -> list[tuple[str, str, Path]]:
    """List the logs of candidates' tests on other code: the author's number, the code that they ran on, the file."""
    found = []
    for path in sorted(logs.glob("gate-*-on-*.log")):
        if match := _EVIDENCE_LOG.fullmatch(path.name):
            author = match["author"] or match["prover"]
            if author != match["target"]:
                found.append((author, match["target"] or "base", path))
    return found
