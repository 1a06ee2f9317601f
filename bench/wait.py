"""How long a three-agent compete makes one wait beyond the agents' time, in suite lengths. See docs/benchmarks.md."""

import argparse
import json
import sys
from pathlib import Path

from rig import OURS, Home, throw_away_home

AGENTS = ("first", "second", "third")
TEST = """import time

from calc import half


def test_even_{number}():
    time.sleep({seconds})
    assert half({number} * 2) == {number}
"""
AGENT = """#!/bin/sh
cat > /dev/null
sleep "$(cat agent-seconds)"
printf 'def half(n):\\n    return {fix}\\n' > calc.py
printf '\\n\\ndef test_odd_{name}():\\n    assert half({odd}) == {odd} / 2\\n' >> tests/test_{number:02}.py
"""
FIXES = ("n / 2", "n * 0.5", "0.5 * n")


def make_project(home: Home, name: str, files: int, seconds: float, gate_settings: str) -> Path:
    project = home.path / name
    (project / "tests").mkdir(parents=True)
    (project / "calc.py").write_text("def half(n):\n    return n // 2\n")
    (project / ".gitignore").write_text("__pycache__/\n.pytest_cache/\n")
    for number in range(files):
        (project / f"tests/test_{number:02}.py").write_text(TEST.format(number=number, seconds=seconds))
    gate = json.dumps(f"{sys.executable} -m pytest -q")
    (project / "syncmill.toml").write_text(f"[gate]\ncommands = [{gate}]\n{gate_settings}")
    home.commit_all(project)
    return project


def install_agents(home: Home) -> None:
    settings = home.path / ".config/syncmill/config.toml"
    settings.parent.mkdir(parents=True)
    tables = []
    for number, (name, fix) in enumerate(zip(AGENTS, FIXES, strict=True)):
        script = home.path / "bin" / name
        script.write_text(AGENT.format(name=name, fix=fix, odd=2 * number + 3, number=number))
        script.chmod(0o755)
        tables.append(f"[agents.{name}]\ncommand = [{json.dumps(str(script))}]\n")
    settings.write_text("\n".join(tables))


def wait_beyond_the_agents(home: Home, project: Path, program: str, agent_seconds: float) -> float:
    # A file that differs each time, so that no pass of an earlier run is reused.
    (project / "agent-seconds").write_text(f"{agent_seconds}\n")
    named = [word for name in AGENTS for word in ("-a", name)]
    cost = home.measure(project, program, "run", "-s", "compete", *named, "half(3) should be 1.5")
    run = json.loads(home.output(project, program, "runs", "show", "--json"))
    verdicts = [candidate["verdict"] for candidate in run["candidates"]]
    assert verdicts == ["passed"] * len(AGENTS), verdicts
    assert [suite["counted"] for suite in run["evidence"]["suites"]] == [True] * len(AGENTS), run["evidence"]
    return cost.wall - agent_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=OURS, help="another `syncmill` to measure")
    parser.add_argument("--files", type=int, default=30, help="how many test files the suite has")
    parser.add_argument("--seconds", type=float, default=1, help="how long each takes")
    options = parser.parse_args()

    with throw_away_home() as home:
        home.environment["SYNCMILL_SANDBOX__MODE"] = "require"
        install_agents(home)
        print("| Gates | Suite, s | First run | Later, instant agents | Later, agents as slow as the suite |")
        print("|---" * 5 + "|")
        for title, name, settings in (("In turn", "turns", "parallel = 1\n"), ("Overlapping", "overlap", "")):
            project = make_project(home, name, options.files, options.seconds, settings)
            suite = home.measure(project, sys.executable, "-m", "pytest", "-q").wall
            waits = [wait_beyond_the_agents(home, project, options.program, time) for time in (0, 0.01, round(suite))]
            lengths = " | ".join(f"{wait / suite:.2f}" for wait in waits)
            print(f"| {title} | {suite:.1f} | {lengths} |", flush=True)


if __name__ == "__main__":
    main()
