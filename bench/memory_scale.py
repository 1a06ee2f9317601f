"""What a 200-word prompt costs the built-in memory at 10,000 notes and at 100,000."""

import argparse
import itertools
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable

from syncmill.config.schema import MemorySettings
from syncmill.memory.note import Note
from syncmill.memory.notebook import open_notebook

SIZES = (10_000, 100_000)
# In the small one no word is rare, which is the hard case for cutting a prompt to its rarest words.
VOCABULARIES = (50_000, 2_000, 300)
NOTE_WORDS, PROMPT_WORDS = 60, 200


def writer(vocabulary: int) -> Callable[[int], str]:
    """Makes text of invented words, whose frequencies follow Zipf's law."""
    chance = random.Random(0)
    words = ["".join(chance.choices("bcdfghklmnprtvz", k=7)) for _ in range(vocabulary)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, vocabulary + 1)))
    return lambda length: " ".join(chance.choices(words, cum_weights=weights, k=length))


def cost(prompt: str) -> float:
    """CPU milliseconds to open the store and search it, as a run does."""
    started = time.process_time()
    with open_notebook(MemorySettings(), "project") as notebook:
        hits = notebook.search(prompt, ["claude"], (), 5, offered_only=True)
    assert len(hits) == 5
    return (time.process_time() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=21)
    options = parser.parse_args()

    print(f"| Vocabulary | {SIZES[0]:,} notes, CPU ms | {SIZES[1]:,} notes, CPU ms | Ratio |\n" + "|---" * 4 + "|")
    for vocabulary in VOCABULARIES:
        write, medians = writer(vocabulary), []
        prompts = [write(PROMPT_WORDS) for _ in range(options.prompts)]
        with tempfile.TemporaryDirectory(prefix="syncmill-bench-") as directory:
            os.environ["SYNCMILL_HOME"] = directory
            for start, size in itertools.pairwise((0, *SIZES)):
                with open_notebook(MemorySettings(), "project") as notebook:
                    notebook.backend.put([Note(str(at), write(NOTE_WORDS), "project") for at in range(start, size)])
                medians.append(statistics.median(map(cost, prompts)))
        print(f"| {vocabulary:,} | {medians[0]:.1f} | {medians[1]:.1f} | {medians[1] / medians[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
