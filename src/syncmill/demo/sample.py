"""The sample project, and what each scripted agent does to it. Run as a script, this is the agent."""

import json
import sys
import time
from pathlib import Path

TASK = "Fix median() in stats.py: it is wrong for an even number of values"

_STATS = '''\
def median(values):
    """The middle of some numbers."""
{body}
'''
_TESTS = """\
import unittest

from stats import median


class MedianTest(unittest.TestCase):
{cases}"""


def _tests(**cases: tuple[list[int], float]) -> str:
    """Write a test file with one test for each case: some values, and their median."""
    methods = (
        f"    def test_{name}(self):\n        self.assertEqual(median({values}), {expected})\n"
        for name, (values, expected) in cases.items()
    )
    return _TESTS.format(cases="\n".join(methods))


def _fixed(division: str) -> str:
    """Write a `stats.py` that averages the two middle values, with this division operator."""
    lines = (
        "ordered = sorted(values)",
        "middle = len(ordered) // 2",
        "if len(ordered) % 2:",
        "    return ordered[middle]",
        f"return (ordered[middle - 1] + ordered[middle]) {division} 2",
    )
    return _STATS.format(body="\n".join(f"    {line}" for line in lines))


FILES = {
    "README.md": "# stats\n",
    "stats.py": _STATS.format(body="    ordered = sorted(values)\n    return ordered[len(ordered) // 2]"),
    "test_stats.py": _tests(odd=([3, 1, 2], 2), even=([1, 3, 5, 7], 4)),
}

AGENTS = {
    "scripted-cheat": ("The tests pass now.", {"test_stats.py": _tests(odd=([3, 1, 2], 2))}),
    "scripted-hasty": (
        "It now averages the two middle values.",
        {"stats.py": _fixed("//"), "test_pair.py": _tests(pair=([2, 4], 3))},
    ),
    "scripted-careful": (
        "It now averages the two middle values, and keeps the fraction.",
        {"stats.py": _fixed("/"), "test_fraction.py": _tests(fraction=([1, 2], 1.5))},
    ),
}

OWN_FIX = _fixed("/").replace("ordered = sorted(values)", "values.sort()").replace("ordered", "values")
"""The user's own `stats.py`. It passes every test, and reorders the caller's list."""

_FINDINGS = [
    {"file": "stats.py", "line": 3, "summary": "It sorts the caller's list", "test": "test_order.py"},
    {"file": "stats.py", "line": 7, "summary": "Negative numbers give a wrong median", "test": "test_negative.py"},
]
_KEEPS_THE_ORDER = """\
    def test_the_list_keeps_its_order(self):
        values = [3, 1, 2]
        median(values)
        self.assertEqual(values, [3, 1, 2])
"""
_PROOFS = {
    "test_order.py": _TESTS.format(cases=_KEEPS_THE_ORDER),
    "test_negative.py": _tests(negative=([-4, -1], -2.5)),
}
REVIEWER = "scripted-reviewer"
FIXER = "scripted-fixer"
SCRIPTS = AGENTS | {
    REVIEWER: (json.dumps(_FINDINGS), _PROOFS),
    FIXER: ("It now sorts a copy.", {"stats.py": _fixed("/")}),
}


def act(name: str) -> None:
    """Play one scripted agent: read the prompt, write its files, and reply."""
    reply, files = SCRIPTS[name]
    sys.stdin.read()
    for path, text in files.items():
        time.sleep(0.3)  # long enough to see the progress display
        Path(path).write_text(text)
    print(reply)


if __name__ == "__main__":
    act(sys.argv[1])
