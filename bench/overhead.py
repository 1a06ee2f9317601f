"""Overhead beside an earlier syncmill, with instant stand-in agents. See docs/benchmarks.md."""

import argparse
import os
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from rig import OURS, Cost, Home, generate_files, median, throw_away_home

COMPETE = ("run", "-s", "compete", "Add a file")
GATED = {"SYNCMILL_GATE__COMMANDS": '["true"]'}
# The least that three agents in linked worktrees can cost: make each, save its change, and remove it.
# Git fails if it registers two at once.
WORKTREES = """set -e; agents="claude codex kimi"
for name in $agents; do git worktree add -q --detach --no-checkout ../floor-$name; done
for name in $agents; do
    (cd ../floor-$name; git reset -q --hard; $name; git add -A; git diff --cached; cd ..; rm -rf floor-$name) &
    jobs="$jobs $!"
done
for job in $jobs; do wait $job; done
git worktree prune"""
# Its memory has no off switch, but a backend that is not installed is skipped at once.
ORIGINAL_AT_ITS_FASTEST = {"SYNCMILL_MEMORY__BACKEND": "mem0"}


def memory_share(home: Home, repeats: int) -> float:
    """The task has words in common with the earlier ones, so that notes are recalled as well as stored."""

    def cpu(backend: str) -> float:
        arguments = (*COMPETE[:-1], "Add a file by claude")
        return home.measure(home.path / "ours", OURS, *arguments, SYNCMILL_MEMORY__BACKEND=backend).cpu

    return statistics.median(cpu("builtin") / cpu("none") for _ in range(repeats)) - 1


class Tool(NamedTuple):
    home: Home
    name: str
    program: str
    variables: dict[str, str]

    def measure(self, *arguments: str, **variables: str) -> Cost:
        return self.home.measure(self.home.path / self.name, self.program, *arguments, **self.variables, **variables)

    def output(self, *argv: str) -> str:
        assignments = [f"{name}={value}" for name, value in self.variables.items()]
        return self.home.output(self.home.path / self.name, "env", *assignments, *argv)

    def measure_apply(self) -> Cost:
        self.measure("run", "-a", "claude", "Add a file")
        rows = (line.split() for line in self.output(self.program, "runs", "list").splitlines())
        cost = self.measure("apply", next(row[0] for row in rows if "pending" in row))
        (self.home.path / self.name / "by-claude.txt").unlink()
        return cost


def compare(title: str, tools: Sequence[Tool], measure: Callable[[Tool], Cost], repeats: int) -> None:
    ours, theirs = map(median, zip(*([*map(measure, tools)] for _ in range(repeats)), strict=True))
    ratios = f"{theirs.wall / ours.wall:.1f} | {theirs.cpu / ours.cpu:.1f}"
    print(f"| {title} | {ours.wall:.2f} | {theirs.wall:.2f} | {ratios} | {ours.megabytes:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original", type=Path, help="the `syncmill` program of 0.2.0, or of a later release")
    parser.add_argument("--files", type=int, default=7000, help="how many files to generate")
    parser.add_argument("--source", type=Path, help="a directory to copy instead")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    repeats = options.repeats

    with throw_away_home() as home:
        home.install_stand_ins()
        ours = Tool(home, "ours", OURS, {"SYNCMILL_SANDBOX__MODE": "require"})
        original = str(options.original.absolute())
        version = home.output(home.path, original, "--version").split()[-1]
        is_the_other_program = version.startswith("0.2.")
        like_ours = ours.variables | {"SYNCMILL_HOME": str(home.path / "earlier-state")}
        tools = [ours, Tool(home, "original", original, ORIGINAL_AT_ITS_FASTEST if is_the_other_program else like_ours)]
        for tool in tools:
            if options.source:
                shutil.copytree(options.source, home.path / tool.name, ignore=shutil.ignore_patterns(".git"))
            else:
                generate_files(home.path / tool.name, options.files)
            # Git rereads every file that is as young as its index.
            time.sleep(1.1)
            home.commit_all(home.path / tool.name)
        if is_the_other_program:
            tools[1].output(tools[1].program, "init")
        os.sync()
        print(f"{len(ours.output('git', 'ls-files').splitlines()):,} files\n")
        print(f"| Command | Ours, s | {version}, s | Times as fast | By CPU time | Our peak, MB |\n" + "|---" * 6 + "|")
        compare("Three-agent compete, first run", tools, lambda tool: tool.measure(*COMPETE), 1)
        compare("Three-agent compete, warm", tools, lambda tool: tool.measure(*COMPETE), repeats)
        compare("The same with a gate", tools, lambda tool: tool.measure(*COMPETE, **GATED), repeats)
        shown = ours.output(OURS, "runs", "show")
        assert shown.count("passed   1 file +1 -0") == 3, shown
        compare("`apply`", tools, Tool.measure_apply, repeats)
        compare("`runs list`", tools, lambda tool: tool.measure("runs", "list"), repeats)
        compare("`--version`", tools, lambda tool: tool.measure("--version"), repeats)
        floor = median([home.measure(home.path / "ours", "sh", "-c", WORKTREES) for _ in range(repeats)])
        print(f"\nThree plain `git worktree`s take {floor.wall:.2f} s, and {floor.cpu:.2f} s of CPU time.")
        print(f"Memory adds {memory_share(home, repeats * 3):.1%} to the CPU time of a warm compete.")


if __name__ == "__main__":
    main()
