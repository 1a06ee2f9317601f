"""The harness's options, and its table."""

from collections import Counter, defaultdict

from faults.mishaps import MISHAPS
from faults.table import SCENES


def pytest_addoption(parser):
    group = parser.getgroup("faults")
    for name, default in zip(MISHAPS, (len(SCENES), 7, 7), strict=True):
        group.addoption(f"--{name}", dest=name, type=int, default=default, help="How many must hit, over all scenes.")
    group.addoption("--seed", type=int, default=0)
    group.addoption("--jobs", dest="numprocesses", type=int, help="Scenes to play at once.")
    group.addoption("--replay", metavar="SCENE/MISHAP/SEED", help="Only this, as a failure names it.")


def pytest_terminal_summary(terminalreporter):
    rows = defaultdict(Counter)
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        for scene, counts in report.user_properties:
            rows[scene].update(counts)
    columns = ["places", *MISHAPS, "missed", "failed"]
    lines = [["scene", *columns]]
    for name, counts in [*sorted(rows.items()), ("all", sum(rows.values(), Counter()))]:
        lines.append([name, *(counts[column] for column in columns)])
    for first, *cells in lines:
        terminalreporter.write_line(f"{first:16}" + "".join(f"{cell:>12}" for cell in cells))
