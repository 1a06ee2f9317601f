"""How much faster four workers drain a board than one, with a stand-in agent that sleeps.

It needs the `temporal` extra, and the server that `make test-cluster` installs.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rig import OURS, Home, generate_files, throw_away_home

TEMPORAL = str(Path(sys.prefix, "temporal/bin/temporal"))
WANTED = 3.2
PROJECT = '[gate]\ncommands = ["test -s made.txt"]\n[memory]\nbackend = "none"\n'


@contextmanager
def running(home: Home, ready: str, *argv: str) -> Iterator[None]:
    log = home.path / "log"
    with log.open("w") as output:
        process = subprocess.Popen(argv, cwd=home.path, env=home.environment, stdout=output, stderr=output)
    try:
        while ready not in log.read_text():
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait()


def drain(workers: int, items: int, seconds: float) -> float:
    """On a new server, with a home for each worker."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with ExitStack() as stack:
        server, coordinator, *machines = (stack.enter_context(throw_away_home()) for _ in range(workers + 2))
        options = ("--headless", "--ip=127.0.0.1", f"--port={port}")
        stack.enter_context(running(server, f":{port}", TEMPORAL, "server", "start-dev", *options))
        server.output(server.path, "git", "init", "-q", "--bare", "exchange.git")
        for home in (coordinator, *machines):
            home.environment["SYNCMILL_CLUSTER__ADDRESS"] = f"127.0.0.1:{port}"
            home.environment["SYNCMILL_CLUSTER__REMOTE"] = str(server.path / "exchange.git")
        for home in machines:
            script = f"sleep {seconds}; grep -o 'Task [0-9]*' > made.txt"
            home.environment["SYNCMILL_AGENTS__SLEEPER__COMMAND"] = json.dumps(["sh", "-c", script])
            stack.enter_context(running(home, "is ready", OURS, "worker", "-a", "sleeper"))

        project = coordinator.path / "project"
        generate_files(project, 100)
        (project / "syncmill.toml").write_text(PROJECT)
        coordinator.commit_all(project)
        for number in range(items):
            coordinator.output(project, OURS, "board", "add", f"Task {number}")
        wall = coordinator.measure(project, OURS, "board", "run", "--loop", "--remote", "-a", "sleeper").wall
        runs = json.loads(coordinator.output(project, OURS, "runs", "list", "--json"))
        assert [run["state"] for run in runs] == ["pending"] * items, runs
        return wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=20, help="how long the agent takes for each")
    arguments = parser.parse_args()
    print("| Workers | Wall s | Overhead per item, s |\n|---|---|---|")
    walls = {}
    for workers in (1, 4):
        wall = walls[workers] = drain(workers, arguments.items, arguments.seconds)
        print(f"| {workers} | {wall:.1f} | {wall * workers / arguments.items - arguments.seconds:.1f} |", flush=True)
    ratio = walls[1] / walls[4]
    print(f"\nFour workers are {ratio:.2f} times as fast as one; at least {WANTED} is wanted.")
    sys.exit(ratio < WANTED)


if __name__ == "__main__":
    main()
