"""How often syncmill's tie-break alone picks a right patch among real agents' patches. See docs/benchmarks.md."""

import argparse
import gzip
import json
import math
import re
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from syncmill.config.schema import GateSettings
from syncmill.engine.agreement import SourceChange, source_change
from syncmill.engine.score import Entrant, Record, score
from syncmill.gate.layout import Layout
from syncmill.gate.substance import looks_like_scratch

Patch = dict[str, Any]


def read(patch: Patch) -> tuple[SourceChange, bool]:
    """Return a patch's change to the source, and whether it leaves scratch files."""
    new_files = re.findall(r"(?m)^--- /dev/null\n\+\+\+ b/(.*)", patch["patch"])
    scratch = [path for path in new_files if looks_like_scratch(path, task="")]
    layout = Layout(GateSettings(), (), re.findall(r"(?m)^\+\+\+ b/(.*)", patch["patch"]))
    return source_change(patch["patch"], layout, scratch), bool(scratch)


def chance_of_right(pool: list[Patch], records: dict[str, Record]) -> float:
    """Score a pool as a run would, and average over every priority order. The labels never reach the score."""
    entrants = []
    for patch in pool:
        change, has_scratch = read(patch)
        entrants.append(Entrant(patch["agent"], change, records.get(patch["agent"], Record()), has_scratch=has_scratch))
    scores = score(entrants, {entrant.id: entrant.change for entrant in entrants})
    best = max(points.total for points in scores.values())
    return statistics.mean(patch["right"] for patch in pool if scores[patch["agent"]].total == best)


def with_records(tasks: list[dict[str, Any]]) -> list[float]:
    """Play each repository's tasks in turn, for a user who applies a right patch where there is one."""
    records: defaultdict[str, dict[str, Record]] = defaultdict(dict)
    results = []
    for task in tasks:
        pool = task["candidates"]
        known = records[task["task"].partition("__")[0]]
        results.append(chance_of_right(pool, known))
        right = [patch["agent"] for patch in pool if patch["right"]]
        # The user takes one of the right patches. Taking them in turn favours no agent.
        taken = right[len(results) % len(right)] if right else None
        for patch in pool:
            record = known.get(patch["agent"], Record())
            known[patch["agent"]] = Record(record.decided + 1, record.chosen + (patch["agent"] == taken))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", type=Path, help="a gzipped JSON Lines file of pools")
    with gzip.open(parser.parse_args().pools, "rt", encoding="utf-8") as file:
        tasks = [json.loads(line) for line in file]
    pools = [task["candidates"] for task in tasks]
    chance = [statistics.mean(patch["right"] for patch in pool) for pool in pools]
    selectors = {
        "chance": chance,
        "tie-break, in a new project": [chance_of_right(pool, {}) for pool in pools],
        "tie-break, with each agent's record": with_records(tasks),
        "oracle": [float(share > 0) for share in chance],
    }
    mixed = [number for number, share in enumerate(chance) if 0 < share < 1]
    print(f"{len(pools)} tasks, of which {len(mixed)} have both right and wrong patches\n")
    print("| Selector | Right on all, % | On the mixed, % | Over chance on the mixed |\n|---|---|---|---|")
    for name, results in selectors.items():
        gains = [100 * (results[number] - chance[number]) for number in mixed]
        error = statistics.stdev(gains) / math.sqrt(len(gains))
        on_mixed = 100 * statistics.mean(results[number] for number in mixed)
        gain = f"{statistics.mean(gains):+.1f} ± {error:.1f}"
        print(f"| {name} | {100 * statistics.mean(results):.1f} | {on_mixed:.1f} | {gain} |")
    print("\n± is one standard error, over tasks.")


if __name__ == "__main__":
    main()
