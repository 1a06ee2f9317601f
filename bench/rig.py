"""What the benchmarks share: a throw-away home, instant stand-in agents, and timing."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

OURS = str(Path(sys.executable).with_name("syncmill"))

_SESSION = "00000000-0000-4000-8000-000000000000"
_REPLIES = {
    "claude": [f'{{"type":"result","subtype":"success","result":"Done.","session_id":"{_SESSION}"}}'],
    "codex": [
        f'{{"type":"thread.started","thread_id":"{_SESSION}"}}',
        '{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}',
        '{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":1}}',
    ],
    "kimi": [
        '{"role":"assistant","content":"Done."}',
        f'{{"role":"meta","type":"session.resume_hint","session_id":"{_SESSION}"}}',
    ],
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """The peak of the largest single process."""


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        (path / "bin").mkdir()
        (path / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n")
        self.environment = {"HOME": str(path), "PATH": f"{path}/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.environment["SYNCMILL_TRUST"] = "1"

    def install_stand_ins(self) -> None:
        for name, lines in _REPLIES.items():
            script = [
                "#!/bin/sh",
                'case "$*" in *"mcp list"*) echo "[]"; exit;; esac',
                # New each time, or a gate's verdict would come from its cache.
                f"od -An -N8 -tx8 /dev/urandom > by-{name}.txt",
                *(f"echo '{line}'" for line in lines),
            ]
            (self.path / "bin" / name).write_text("\n".join(script) + "\n")
            (self.path / "bin" / name).chmod(0o755)

    def output(self, directory: Path, *argv: str, check: bool = True) -> str:
        done = subprocess.run(argv, cwd=directory, env=self.environment, text=True, capture_output=True, check=check)
        return done.stdout

    def measure(self, directory: Path, *argv: str, check: bool = True, **variables: str) -> Cost:
        with tempfile.TemporaryFile() as log:
            started = time.perf_counter()
            process = subprocess.Popen(
                argv, cwd=directory, env=self.environment | variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode and check:
                log.seek(0)
                sys.exit(f"{argv} failed:\n{log.read().decode()}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)

    def commit_all(self, directory: Path) -> None:
        for command in ("init -q", "add -A", "commit -qm Start", "gc -q"):
            self.output(directory, "git", *command.split())


@contextmanager
def throw_away_home() -> Iterator[Home]:
    with tempfile.TemporaryDirectory(prefix="syncmill-bench-") as directory:
        yield Home(Path(directory).resolve())


def generate_files(directory: Path, count: int) -> None:
    """About 6 kB a file and 5 files a directory."""
    chance = random.Random(0)
    for number in range(count):
        path = directory / f"package{number // 350}" / f"part{number // 5}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{line} = {chance.getrandbits(32)}\n" for line in range(280)))
