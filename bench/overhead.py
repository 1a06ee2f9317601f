"""Overhead beside syncmill 0.2.0, with instant stand-in agents. See docs/benchmarks.md."""

import argparse
import shutil
import statistics
import time
from pathlib import Path

from rig import OURS, Cost, Home, generate_files, median, throw_away_home

COMMANDS = {
    "compete, first run": ("run", "-s", "compete", "Add a file"),
    "compete, warm": ("run", "-s", "compete", "Add a file"),
    "runs list": ("runs", "list"),
    "--version": ("--version",),
}
# Its memory has no off switch, but a backend that is not installed is skipped at once.
ORIGINAL_AT_ITS_FASTEST = {"SYNCMILL_MEMORY__BACKEND": "mem0"}


def memory_share(home: Home, repeats: int) -> float:
    """The task has words in common with the earlier ones, so that notes are recalled as well as stored."""

    def cpu(backend: str) -> float:
        arguments = ("run", "-s", "compete", "Add a file by claude")
        return home.measure(home.path / "ours", OURS, *arguments, SYNCMILL_MEMORY__BACKEND=backend).cpu

    return statistics.median(cpu("builtin") / cpu("none") for _ in range(repeats)) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original", type=Path, help="the `syncmill` program of a 0.2.0 installation")
    parser.add_argument("--files", type=int, default=7000, help="how many files to generate")
    parser.add_argument("--source", type=Path, help="a directory to copy instead")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    tools = {"ours": (OURS, {}), "original": (str(options.original.absolute()), ORIGINAL_AT_ITS_FASTEST)}

    with throw_away_home() as home:
        home.install_stand_ins()
        for name in tools:
            if options.source:
                shutil.copytree(options.source, home.path / name, ignore=shutil.ignore_patterns(".git"))
            else:
                generate_files(home.path / name, options.files)
            # Git rereads every file that is as young as its index.
            time.sleep(1.1)
            home.commit_all(home.path / name)
        home.output(home.path / "original", tools["original"][0], "init")
        print(f"{len(home.output(home.path / 'ours', 'git', 'ls-files').splitlines()):,} files\n")
        print("| Command | Ours, s | 0.2.0, s | Times as fast | By CPU | Our peak, MB |\n" + "|---" * 6 + "|")
        for title, arguments in COMMANDS.items():
            costs: dict[str, list[Cost]] = {name: [] for name in tools}
            for _ in range(1 if "first" in title else options.repeats):
                for name, (program, variables) in tools.items():
                    costs[name].append(home.measure(home.path / name, program, *arguments, **variables))
            ours, theirs = median(costs["ours"]), median(costs["original"])
            ratios = f"{theirs.wall / ours.wall:.1f} | {theirs.cpu / ours.cpu:.1f}"
            print(f"| {title} | {ours.wall:.3f} | {theirs.wall:.3f} | {ratios} | {ours.megabytes:.0f} |", flush=True)
        print(f"\nMemory adds {memory_share(home, options.repeats * 3):.1%} to the CPU time of a warm compete.")
        shown = home.output(home.path / "ours", OURS, "runs", "show")
        assert shown.count("1 file +1 -0") == 3, shown


if __name__ == "__main__":
    main()
