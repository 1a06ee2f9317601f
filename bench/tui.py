"""The time from starting Python to showing the newest run in the terminal UI, with 10 runs and with 1,000."""

import argparse
import asyncio
import json
import os
import sys
from pathlib import Path

from msgspec.structs import replace
from rig import OURS, Home, median, throw_away_home

from syncmill.state.project import open_project

SIZES = (10, 1_000)
TABS = ("runs", "reports")


def fill(home: Home, size: int) -> Path:
    """Make a project whose runs are copies of one real run of three agents."""
    directory = home.path / "project"
    directory.mkdir()
    (directory / "README.md").write_text("A project\n")
    home.commit_all(directory)
    home.install_stand_ins()
    made = json.loads(home.output(directory, OURS, "run", "-s", "compete", "Add a file", "--json"))["id"]
    os.environ.clear()
    os.environ.update(home.environment)
    project = open_project(directory)
    run_store = project.run_store
    with project.database.transaction():
        for name in (f"r{number:03}" for number in range(1, size)):
            run_store.add_run(replace(run_store.find(made), id=name, winner=f"{name}-1"))
            for candidate in run_store.candidates(made):
                run_store.save_candidate(replace(candidate, run=name))
            for call in run_store.calls(made):
                run_store.save_call(replace(call, run=name, candidate=f"{name}-{call.number}"))
    return directory


def open_and_quit(tab: str) -> None:
    from textual.pilot import Pilot

    from syncmill.tui.app import Tui

    async def quit_when_shown(pilot: Pilot[None]) -> None:
        while not app.view.pager.lines:
            await asyncio.sleep(0.005)
        await pilot.pause(0)
        app.exit()

    app = Tui(open_project(None), 2, tab)
    app.run(headless=True, size=(160, 48), auto_pilot=quit_when_shown)
    sys.exit(app.return_code)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--open", choices=TABS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.open:
        open_and_quit(options.open)

    print(f"| Tab | {SIZES[0]} runs, CPU s | {SIZES[1]:,} runs, CPU s | Ratio | By the clock |")
    print("|---|---|---|---|---|")
    with throw_away_home() as few, throw_away_home() as many:
        projects = [(home, fill(home, size)) for home, size in zip((few, many), SIZES, strict=True)]
        for tab in TABS:
            argv = (sys.executable, str(Path(__file__).resolve()), "--open", tab)
            pairs = []
            for _ in range(options.repeats):
                pairs.append([home.measure(directory, *argv) for home, directory in projects])
            small, large = map(median, zip(*pairs, strict=True))
            ratios = f"{large.cpu / small.cpu:.2f} | {large.wall / small.wall:.2f}"
            print(f"| {tab.title()} | {small.cpu:.2f} | {large.cpu:.2f} | {ratios} |")


if __name__ == "__main__":
    main()
