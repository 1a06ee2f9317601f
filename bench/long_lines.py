"""How each reader of text grows on one piece repeated, which is what trips a regular expression. See docs/limits.md."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product

from syncmill.agents.answers import json_values
from syncmill.agents.failures import diagnose
from syncmill.gate.definitions import find_definitions
from syncmill.memory.analyser import query_terms
from syncmill.memory.lessons import lessons_in
from syncmill.sync.block import Damaged, split
from syncmill.sync.disk import Unreadable
from syncmill.sync.editors import jsonc_editor
from syncmill.sync.instructions.formats import Context, read_source
from syncmill.sync.markdown import harmless
from syncmill.system.secrets import dotenv_values, mask, secret_spans
from syncmill.workflows.plan import InvalidPlan
from syncmill.workflows.reading import plan_in_file

SIZE = 2000
COMMON = [" ", "\n", "a", "a ", "-", "1", '"', "`", "@", "[", "(", "{", "#", "*", "\\", ":"]


def read_as(form: str, text: str) -> object:
    secrets = {number: "token" for number, line in enumerate(text.split("\n"), 1) if "hunter2" in line}
    return read_source(text, Context("/MEMORY.md", "claude", form), secrets, lambda _: None)


def secrets(text: str) -> object:
    return mask(text), secret_spans(text), dotenv_values(text)


MARKDOWN = (
    ["", "# a", "---\n", "---\nglobs: ", "<!-- syncmill:only ", "applies_to:", "```", "```\n", "@a", "- "],
    [
        "<!--",
        "<!-- syncmill:only ",
        " #",
        "[Task 1]",
        "---\n",
        "# a\n",
        "- a\n",
        "``a",
        "@a.",
        "# hunter2\na\n",
        "~",
        "<!-- agent-sync:begin imported:a -->\n<!-- agent-sync:end imported:a -->\n",
        "<!-- agent-sync:end imported:a -->\n",
    ],
)
# Each with the openings and the pieces that mean something to it.
READERS: dict[str, tuple[Callable[[str], object], list[str], list[str]]] = {
    "Secrets": (
        secrets,
        ["", "token=", "a=", "://", "bearer "],
        ["token", "token=a", "://a:", "eyJ", "sk-", 'a="', "a='\n"],
    ),
    "A test file": (find_definitions, ["", "#[test]", "it('", "def test"], ["#[test", "#[a]", "' ", "it("]),
    "An agent's error": (
        lambda text: diagnose(text, 0),
        ["", "retry in ", "hit your "],
        ["1s", "1s ", "retry in ", "1."],
    ),
    "Lessons": (lessons_in, ["", "Lesson:", "Lesson"], ["_", "Lesson:", ">"]),
    "JSON in a reply": (json_values, ["", "{", "["], ['{"a":', '["', "{ ", "[ "]),
    "Search terms": (query_terms, [""], ["A", "aA", "_", "한"]),
    "Instructions": (partial(read_as, "rules"), *MARKDOWN),
    "Memories": (partial(read_as, "facts"), *MARKDOWN),
    "Codex's handbook": (partial(read_as, "codex-handbook"), *MARKDOWN),
    "Markers": (lambda text: (harmless(text), split(text + "syncmill:")), *MARKDOWN),
    "Settings": (jsonc_editor.parse, ["", "{", "["], ["/*", "/* ", "//", ",", ", ", ",/**/", '\\"', "/**/", ",/*"]),
    "Plans": (lambda text: plan_in_file(text.encode()), ["{", "["], ["```", "/* ", ",", "1,"]),
}


def seconds(read: Callable[[str], object], opening: str, piece: str, size: int) -> float:
    text, started = opening + piece * (size // len(piece)) + "\0", time.process_time()
    with suppress(Damaged, InvalidPlan, Unreadable):
        read(text)
    return time.process_time() - started


def row(name: str) -> str:
    """For the text that is slowest at ten times the size."""
    read, openings, pieces = READERS[name]
    shapes = product(openings, [*COMMON, *pieces])
    slowest = max(shapes, key=lambda shape: seconds(read, *shape, 10 * SIZE))
    usual, tenfold = (min(seconds(read, *slowest, size) for _ in range(3)) for size in (SIZE, 10 * SIZE))
    return f"| {name} | {usual * 1000:.1f} | {tenfold * 1000:.1f} | {tenfold / usual:.0f} |"


if __name__ == "__main__":
    print(f"| Reader | {SIZE:,} characters, ms | {10 * SIZE:,}, ms | Ratio |\n|---|---|---|---|")
    for reader in READERS:
        print(row(reader), flush=True)
