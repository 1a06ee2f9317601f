"""How often each way of choosing picks a right solution, by driving syncmill itself. See docs/benchmarks.md."""

import argparse
import json
import math
import resource
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tomlkit
from rig import OURS, throw_away_home

Pool = dict[str, Any]


def test_file(assertions: list[str]) -> str:
    methods = (f"    def test_{n}(self):\n{textwrap.indent(code, ' ' * 8)}\n" for n, code in enumerate(assertions))
    return "import unittest\nfrom solution import *\n\n\nclass Tests(unittest.TestCase):\n" + "\n".join(methods)


def write(directory: Path, files: dict[str, str]) -> None:
    directory.mkdir()
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")


def picks(pool: Pool) -> dict[str, bool]:
    """Whether each selector's pick is right. The `correct` labels never reach syncmill."""
    with throw_away_home() as home:
        agents = {}
        for number, candidate in enumerate(pool["candidates"]):
            tests = {"test_new.py": test_file(candidate["tests"])} if candidate["tests"] else {}
            write(home.path / f"answer{number}", {"solution.py": candidate["source"], **tests})
            agents[f"agent{number}"] = {"command": ["cp", "-R", f"{home.path}/answer{number}/.", "."]}
        gate = {"commands": [f"{sys.executable} -S -m unittest"], "repairs": 0, "timeout_seconds": 5}
        settings = tomlkit.dumps({"agent_priority": list(agents), "agents": agents, "gate": gate})
        smoke = test_file([f"assert callable({pool['function']})"])
        project = home.path / "project"
        write(project, {"solution.py": pool["stub"], "test_smoke.py": smoke, "syncmill.toml": settings})
        home.commit_all(project)

        def is_right(mode: str) -> bool:
            arguments = ("run", "-s", "compete", "--selection", mode, "--json", f"Implement {pool['function']}")
            run = json.loads(home.output(project, OURS, *arguments, check=False))
            results = zip(run["candidates"], pool["candidates"], strict=True)
            return any(made["id"] == run["winner"] and given["correct"] for made, given in results)

        oracle = any(candidate["correct"] for candidate in pool["candidates"])
        return {"first to pass": is_right("verified"), "evidence": is_right("evidence"), "oracle": oracle}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", type=Path, help="a JSON Lines file of pools")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    # The solutions were written by a model, and some exhaust memory.
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    pools = [json.loads(line) for line in options.pools.read_text(encoding="utf-8").splitlines()]
    with ThreadPoolExecutor(options.jobs) as threads:
        results = list(threads.map(picks, pools))

    print(f"{len(pools)} pools\n\n| Selector | Right, % |\n|---|---|")
    for name in results[0]:
        print(f"| {name} | {100 * sum(result[name] for result in results) / len(pools):.1f} |")
    gains = [result["evidence"] - result["first to pass"] for result in results]
    mean = sum(gains) / len(gains)
    margin = 1.96 * math.sqrt(sum((gain - mean) ** 2 for gain in gains)) / len(gains)
    print(f"\nevidence gains {100 * mean:.1f} ± {100 * margin:.1f} points (paired, 95%)")
    print(f"It is better in {gains.count(1)} pools and worse in {gains.count(-1)}.")


if __name__ == "__main__":
    main()
