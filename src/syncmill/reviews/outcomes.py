"""Reading what a run of the gate says of one reviewer's tests, and whose finding each of them is for."""

import re
from collections.abc import Sequence

from syncmill.gate.definitions import defined_name, find_definitions
from syncmill.gate.results import GateResult, TestResult
from syncmill.gate.sources import may_hold
from syncmill.reviews.duplicates import telling_words
from syncmill.reviews.reply import Claim
from syncmill.reviews.taking import TakenTest


def new_tests(result: GateResult, known: GateResult, taken: TakenTest) -> dict[str, TestResult]:
    """Return the tests that ran from a reviewer's file, but for those that the change has without it."""
    definitions = find_definitions(taken.text)
    old = known.tests

    def is_in_the_file(test: TestResult) -> bool:
        if test.file == taken.path:
            return True
        # The runner names only a package, whose other tests may have new names too, such as random ones.
        return may_hold(taken.path, test) and (not definitions or bool(defined_name(test.name, definitions)))

    tests = result.tests.items()
    return {name: test for name, test in tests if name not in old and not test.is_load_error and is_in_the_file(test)}


def load_error(result: GateResult, path: str) -> TestResult | None:
    """Return the error that kept a file of tests from being imported or compiled, if there was one."""
    return next((test for test in result.tests.values() if test.is_load_error and may_hold(path, test)), None)


def source_of(name: str, taken: TakenTest) -> str:
    """Return the definition of a test, or nothing if it cannot be found."""
    definitions = find_definitions(taken.text)
    return definitions.get(defined_name(name, definitions) or "", "")


def share_out(names: Sequence[str], claims: Sequence[Claim], taken: TakenTest) -> list[list[str]]:
    """List the tests of each claim, so that one failing test cannot confirm all the findings that name its file.

    A test that no claim names goes to the one whose words are most like its own, or else to the one in its position.
    """
    shares = [[name for name in names if _is_called(name, claim.test_name)] for claim in claims]
    unnamed = [position for position, claim in enumerate(claims) if not claim.test_name]
    left = [name for name in names if not any(name in share for share in shares)]
    for order, name in enumerate(left if unnamed else ()):
        words = telling_words(f"{name.replace(taken.path, '')} {source_of(name, taken)}")
        fits = {
            position: (len(words & telling_words(claims[position].summary)), -abs(place - order))
            for place, position in enumerate(unnamed)
        }
        shares[max(fits, key=fits.__getitem__)].append(name)
    return shares


def _is_called(name: str, given: str) -> bool:
    """True if a reviewer's name for a test fits the runner's, which may add a file, a class, a number or a case."""
    last = given.rpartition("::")[2]
    return bool(last and re.search(rf"(?:::|> |\.|^){re.escape(last)}(?:_\d+)?(?!\w|\.py| \w)", name))
