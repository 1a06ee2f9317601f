"""Recall of each memory backend on LoCoMo. `make test-backends` builds a Python that has them all."""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from syncmill.config.schema import MemorySettings
from syncmill.memory.embeddings import DEFAULT_MODEL
from syncmill.memory.note import Note
from syncmill.memory.notebook import open_notebook
from syncmill.system.problem import Problem

BACKENDS = {
    "builtin": MemorySettings(),
    "embeddings": MemorySettings(embedding_model=DEFAULT_MODEL),
    "memtomem": MemorySettings("memtomem"),
    "mem0": MemorySettings("mem0"),
    "langgraph": MemorySettings("langgraph"),
}
DEPTHS = (5, 10)


def ask(settings: MemorySettings, conversation: dict[str, Any]) -> Iterator[tuple[float, ...]]:
    """For each question, the share of its evidence found at each depth, and then the milliseconds taken."""
    with open_notebook(settings, "locomo") as notebook:
        notebook.backend.put([Note(str(number), turn, "locomo") for number, turn in enumerate(conversation["turns"])])
        for question in conversation["questions"]:
            if evidence := set(question["evidence"]):
                started = time.perf_counter()
                ranked = [int(hit.note.id) for hit in notebook.search(question["question"], (), (), max(DEPTHS))]
                milliseconds = (time.perf_counter() - started) * 1000
                yield *(len(evidence.intersection(ranked[:depth])) / len(evidence) for depth in DEPTHS), milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="JSON lines of `turns`, and `questions` whose `evidence` indexes them")
    parser.add_argument("--backend", action="append", choices=BACKENDS, help="only this one; may be repeated")
    options = parser.parse_args()
    conversations = [json.loads(line) for line in options.path.read_text().splitlines() if line.strip()]

    print("| Backend | Questions | Recall@5 | Recall@10 | Median search, ms |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory(prefix="syncmill-bench-") as directory:
        for name in options.backend or BACKENDS:
            rows: list[tuple[float, ...]] = []
            try:
                for number, conversation in enumerate(conversations):
                    os.environ["SYNCMILL_HOME"] = f"{directory}/{name}-{number}"
                    rows += ask(BACKENDS[name], conversation)
            except Problem as problem:
                print(f"| {name} | {problem.cause} | | | |")
                continue
            *recalls, times = zip(*rows, strict=True)
            shares = " | ".join(f"{statistics.mean(recall):.3f}" for recall in recalls)
            print(f"| {name} | {len(rows)} | {shares} | {statistics.median(times):.1f} |", flush=True)


if __name__ == "__main__":
    main()
