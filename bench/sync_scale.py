"""How sync grows with the number of memories, against a bare Python start. See docs/benchmarks.md."""

import random
import sys

from rig import OURS, median, throw_away_home

from syncmill.sync.targets import BUILT_IN

SYNC = (OURS, "sync", "--synthesizer", "deterministic")
REPEATS = 15


def row(memories: int) -> str:
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(5000)]
    with throw_away_home() as home:
        home.environment["AGENT_SYNC_BUDGET"] = str(10**9)
        for target in BUILT_IN:
            (home.path / target.directory[2:]).mkdir(parents=True)
        store = home.path / ".claude/projects/-gone/memory"
        store.mkdir(parents=True)

        def remember(number: int) -> None:
            (store / f"{number}.md").write_text(f"---\ntype: user\n---\n{' '.join(chance.choices(words, k=60))}\n")

        # The secret scanner compiles its rules once for each machine.
        remember(0)
        home.measure(home.path, *SYNC)
        for number in range(memories):
            remember(number)
        first = home.measure(home.path, *SYNC)
        remember(memories)
        one_more = home.measure(home.path, *SYNC)
        assert (store / f"{memories}.md").read_text().splitlines()[-1] in (home.path / ".codex/AGENTS.md").read_text()
        commands = [(sys.executable, "-c", "pass"), SYNC, (OURS, "sync", "status")]
        rounds = [[home.measure(home.path, *command) for command in commands] for _ in range(REPEATS)]
        bare, no_op, status = (median(costs).wall for costs in zip(*rounds, strict=True))
    return f"| {memories:,} | {first.wall:.2f} | {one_more.wall:.2f} | {no_op / bare:.1f} | {status / bare:.1f} |"


if __name__ == "__main__":
    print("| Memories | All new, s | One new, s | No-op, in Python starts | `status`, in Python starts |")
    print("|---" * 5 + "|")
    for size in (50, 500, 5000):
        print(row(size), flush=True)
