"""Turning text into search terms. Notes and queries go through the same steps."""

import re
import unicodedata
from collections.abc import Iterator

from syncmill.system.regex import regex

# Scripts that are written without spaces, and Korean, whose particles join the word before.
_UNSPACED = "\u0e00-\u0e7f\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
_RUN = regex(r"\w+")
_PARTS = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_WORD_MAX = 80

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being between both but by
    can could d did do does doing don down during each for from had has have having he her here hers him his
    how i if in into is it its just ll m me more most my no nor not of off on once only or other our out
    over own please re s same she should so some such t than that the their them then there these they this
    those through to too under until up us ve very was we were what when where which while who whom whose
    why will with would you your""".split()
)


def is_unspaced(term: str) -> bool:
    """True if the term is in a script that is written without spaces."""
    return not term.isascii() and re.match(f"[{_UNSPACED}]", term) is not None


def terms(text: str, *, query: bool = False) -> Iterator[str]:
    """Split text into words, the parts of identifiers, and pairs of characters where there are no spaces."""
    for run in _RUN.findall(unicodedata.normalize("NFKC", text)):
        words = [run] if run.isascii() else re.findall(f"[{_UNSPACED}]+|[^{_UNSPACED}]+", run)
        for word in words:
            if is_unspaced(word):
                yield from _pairs(word, query=query)
            else:
                yield from _whole_and_parts(word)


def _pairs(word: str, *, query: bool) -> list[str]:
    pairs = [word[at : at + 2] for at in range(len(word) - 1)]
    if query and pairs:
        return pairs
    # The last character stands alone as well, so that every character begins some term.
    return [*pairs, word[-1]]


def _whole_and_parts(word: str) -> Iterator[str]:
    """Give a word without its underscores, and then its parts if it is an identifier that has several."""
    joined = word.replace("_", "")[:_WORD_MAX]
    if not joined:
        return
    yield joined.casefold()
    parts = _PARTS.findall(word) if word.isascii() else [part for part in word.split("_") if part]
    if len(parts) > 1 and len(word) <= _WORD_MAX:
        yield from map(str.casefold, parts)


def query_terms(query: str) -> list[str]:
    """List a query's distinct terms. Stop words are kept only if there is nothing else."""
    found = list(dict.fromkeys(terms(query, query=True)))
    return [term for term in found if term not in STOP_WORDS] or found
