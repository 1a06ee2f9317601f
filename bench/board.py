"""What the board costs at 1,000 items and at 10,000, and whether eight processes run each of 200 items once."""

import argparse
import json
import os
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import OURS, Home, median, throw_away_home

from syncmill.board import edits
from syncmill.board.claims import claim_next, requeue
from syncmill.state.project import Project, open_project

SIZES = (1_000, 10_000)
DRAINED, PROCESSES = 200, 8
SETTINGS = """\
agent_priority = ["instant"]
[agents.instant]
command = ["sh", "-c", "grep -o 'Task [0-9]*' | tee -a ~/calls > made.txt"]
[gate]
commands = ["true"]
[memory]
backend = "none"
"""


def new_project(home: Home) -> Project:
    directory = home.path / "project"
    directory.mkdir()
    (directory / "syncmill.toml").write_text(SETTINGS)
    home.commit_all(directory)
    os.environ.clear()
    os.environ.update(home.environment)
    return open_project(directory)


def fill(project: Project, size: int) -> None:
    """A third are done and a third wait, all ahead of those that are ready: the hard case for a claim."""
    with project.database.transaction():
        obstacle = edits.add(project, "Decide", None, (), human_required=True)
        for number in range(1, size):
            third = 3 * number // size
            item = edits.add(project, f"Task {number}", f"goal{number % 5}", [obstacle.id] * (third == 1), False)
            if third == 0:
                edits.update(project, item.id, edits.Edit(state="done", sign_off=True))


def claim_cost(project: Project, goal: str | None) -> float:
    started = time.process_time()
    item = claim_next(project, "bench", goal)
    seconds = time.process_time() - started
    assert item
    requeue(project, item)
    return seconds


def costs(size: int, repeats: int) -> dict[str, float]:
    with throw_away_home() as home:
        project = new_project(home)
        fill(project, size)
        found = {
            name: statistics.median(claim_cost(project, goal) for _ in range(200))
            for name, goal in {"A claim": None, "A claim by goal": "goal3"}.items()
        }
        for command in ("board list", "board list --state done --goal goal3", "board run"):
            runs = [home.measure(project.checkout.root, OURS, *command.split()) for _ in range(repeats)]
            found[f"`{command}`"] = median(runs).cpu
        return found


def drain() -> None:
    with throw_away_home() as home:
        project = new_project(home)
        root, tasks = project.checkout.root, [f"Task {number}" for number in range(DRAINED)]
        for task in tasks:
            edits.add(project, task, None, (), human_required=False)
        started = time.perf_counter()
        with ThreadPoolExecutor(PROCESSES) as pool:
            outputs = pool.map(lambda _: home.output(root, OURS, "board", "run", "--loop", "--json"), range(PROCESSES))
            shares = sorted(len(json.loads(output)["items"]) for output in outputs)
        seconds = time.perf_counter() - started
        items = json.loads(home.output(root, OURS, "board", "list", "--all", "--json"))
        assert Counter(Path(home.path, "calls").read_text().splitlines()) == Counter(tasks)
        assert [(item["state"], len(item["runs"])) for item in items] == [("review", 1)] * DRAINED
        print(f"{PROCESSES} processes ran each of {DRAINED} items once, in {seconds:.0f} s. Their shares: {shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()

    small, large = (costs(size, options.repeats) for size in SIZES)
    print(f"| | {SIZES[0]:,} items, CPU ms | {SIZES[1]:,} items, CPU ms | Ratio |\n" + "|---" * 4 + "|")
    for name in small:
        print(f"| {name} | {small[name] * 1000:.2f} | {large[name] * 1000:.2f} | {large[name] / small[name]:.2f} |")
    print(flush=True)
    drain()


if __name__ == "__main__":
    main()
