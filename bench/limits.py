"""How time and memory grow with each thing that has a limit, and how fast too much is refused. See docs/limits.md."""

import json
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from rig import OURS, Cost, Home, throw_away_home

REPEATS = 2
MB = 10**6
Command = tuple[str, ...]


def prose(size: int) -> Iterator[str]:
    """Line by line: a command's peak of memory starts at that of the process that launches it."""
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(2000)]
    return (f"- {' '.join(chance.choices(words, k=12))}.\n" for _ in range(max(size // 99, 1)))


def configure(home: Home, agent: str = "touch x", more: str = "") -> None:
    (home.path / ".config/syncmill").mkdir(parents=True, exist_ok=True)
    command = json.dumps(["sh", "-c", f"cat > /dev/null; {agent}"])
    (home.path / ".config/syncmill/config.toml").write_text(
        f'agent_priority = ["a"]\n[agents.a]\ncommand = {command}\n{more}'
    )


def given(home: Home, lines: Iterable[str], name: str = "given") -> Path:
    with (home.path / name).open("w") as file:
        file.writelines(lines)
    return home.path / name


def prompt(home: Home, size: int) -> Command:
    return "run", "--prompt-file", str(given(home, prose(size)))


def agent_output(home: Home, size: int) -> Command:
    configure(home, f"cat {given(home, prose(size))}; touch x")
    return "run", "Work"


def empty_lines(home: Home, size: int) -> Command:
    configure(home, f"yes '' | head -c {size}; touch x")
    return "run", "Work"


def gate_output(home: Home, size: int) -> Command:
    command = f"sh -c 'test -e x || ! cat {given(home, prose(size))}'"
    configure(home, more=f'[gate]\ncommands = ["{command}"]\nrepairs = 0\n')
    return "run", "Work"


def patch(home: Home, size: int) -> Command:
    configure(home, f"cp {given(home, prose(size))} x" if size < 100 * MB else f"dd of=x bs=1 count=0 seek={size}")
    return "run", "Work"


def applied_files(home: Home, count: int) -> Command:
    configure(home, f"for n in $(seq {count}); do echo $n > f$n; done")
    home.output(home.path / "project", OURS, "run", "Work")
    return ("apply",)


def plan(home: Home, size: int) -> Command:
    configure(home, more="[workflow]\nmax_agent_calls = 999\n")
    names = [f"n{number}" for number in range(max(size // 20_000, 1))]
    text = "".join(prose(min(size, 19_000)))
    nodes = (
        json.dumps({"id": name, "agent": "a", "prompt": text, "needs": names[4 * n + 1 : 4 * n + 5]}) + ",\n"
        for n, name in enumerate(names)
    )
    lines = chain(['// Edited by hand\n{"goal": "Go", "final_node": "n0", "nodes": ['], nodes, ["]}"])
    return "workflow", "plan", "--file", str(given(home, lines))


def notes(home: Home, size: int) -> Command:
    path = given(home, (json.dumps({"text": line}) + "\n" for line in prose(min(size, 10 * MB))))
    os.truncate(path, max(size, path.stat().st_size))
    return "memory", "import", str(path)


def instructions(home: Home, size: int) -> Command:
    for name in (".claude", ".codex", ".gemini"):
        (home.path / name).mkdir()
    given(home, prose(size), ".claude/CLAUDE.md")
    return "sync", "--synthesizer", "deterministic"


def settings(home: Home, size: int) -> Command:
    configure(home, more="".join(f'[teams.t{n}]\nagents = ["a"]\ngoals = ["g{n}"]\n' for n in range(size // 48)))
    return "runs", "list"


# The usual size, and one that is refused.
CASES: dict[str, tuple[Callable[[Home, int], Command], int, int]] = {
    "Prompt": (prompt, MB // 5, 20 * MB),
    "Agent's output": (agent_output, 2 * MB, 40 * MB),
    "The same in empty lines": (empty_lines, MB // 10, 40 * MB),
    "Gate's output": (gate_output, 2 * MB, 40 * MB),
    "Patch": (patch, 2 * MB, 10_000 * MB),
    "Files in an apply": (applied_files, 200, 0),
    "Plan": (plan, MB // 2, 40 * MB),
    "Imported notes": (notes, MB // 5, 300 * MB),
    "Instruction file": (instructions, MB // 10, 20 * MB),
    "Settings": (settings, MB // 10, 2 * MB),
}


def measure(case: Callable[[Home, int], Command], size: int, cache: str, *, check: bool = True) -> Cost:
    with throw_away_home() as home:
        home.environment |= {"KF_RULE_CACHE_DIR": cache, "AGENT_SYNC_BUDGET": str(10**9)}
        (project := home.path / "project").mkdir()
        (project / "README").write_text("A project\n")
        home.commit_all(project)
        configure(home)
        return home.measure(project, OURS, *case(home, size), check=check)


def row(name: str, cache: str) -> str:
    case, usual, too_much = CASES[name]
    least, once, tenfold = (
        min((measure(case, size, cache) for _ in range(REPEATS)), key=lambda cost: cost.cpu)
        for size in (1, usual, 10 * usual)
    )
    refusal = f"{too_much // MB:,} MB in {measure(case, too_much, cache, check=False).cpu:.1f} s" if too_much else ""
    times = f"{least.cpu:.2f} | {once.cpu:.2f} | {tenfold.cpu:.2f} | {tenfold.cpu / once.cpu:.1f}"
    memory = f"{once.megabytes:.0f} | {tenfold.megabytes:.0f} | {tenfold.megabytes / once.megabytes:.1f}"
    return f"| {name} | {f'{usual / MB:g} MB' if too_much else usual} | {times} | {memory} | {refusal} |"


if __name__ == "__main__":
    print(
        "| | Usual | Next to nothing, s | Usual, s | Tenfold, s | Ratio | Usual, MB | Tenfold, MB | Ratio | Refuses |"
    )
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as scanner_cache:
        for each in sys.argv[1:] or CASES:
            print(row(each, scanner_cache), flush=True)
