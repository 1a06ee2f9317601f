"""Seeded: markers leave the text around them alone, and no answer of a model makes a fact vanish for good."""

import random

from syncmill.sync import block
from syncmill.sync.instructions.canon import compose
from syncmill.sync.instructions.formats import Context, read_source
from syncmill.sync.instructions.rendering import document
from syncmill.sync.instructions.revision import Revision
from syncmill.sync.markdown import mentions, normalised
from syncmill.sync.records import Entry, State, Written, digest
from test_sync_files import LINES

MARKERS = ["<!-- syncmill:end -->", "<!-- syncmill:begin 0123456789abcdef -->", "# syncmill:end", "  # syncmill:begin"]
WORDS = "amber birch cedar delta ember fjord grove heron inlet juniper kelp larch marsh north otter pine".split()


def markdown(chance, lines=LINES):
    ending = chance.choice(["\n", "\r\n"])
    chosen = [chance.choice(lines).format(chance.randrange(30)) for _ in range(chance.randrange(12))]
    return chance.choice(["", "\ufeff"]) + ending.join(chosen) + ending * chance.randrange(3)


def body_of(text):
    context = Context("/rules.md", "claude", "rules")
    return document(read_source(normalised(text), context, {}, lambda _: None).entries) or "## Empty"


def test_a_block_is_found_again_replaced_and_removed_without_a_trace():
    for seed in range(1000):
        chance = random.Random(seed)
        own, first, second = markdown(chance), *(body_of(markdown(chance, LINES + MARKERS)) for _ in range(2))
        text, padding = block.with_block(block.split(own), first)
        parts = block.split(text, digest(first))
        assert (parts.body, parts.is_edited, mentions(first)) == (first, False, []), seed
        parts = block.split(block.with_block(parts, second)[0], digest(second))
        assert parts.body == second, seed
        assert block.without_block(parts, Written("claude", padding=padding)) == own, seed


def test_any_markers_are_refused_or_split_with_every_byte():
    outcomes = set()
    for seed in range(1000):
        text = markdown(random.Random(seed), LINES + MARKERS)
        try:
            parts = block.split(text)
        except block.Damaged:
            outcomes.add("refused")
        else:
            assert parts.before + parts.block + parts.after == text, seed
            outcomes.add(bool(parts.block))
    assert outcomes == {"refused", True, False}


def test_folds_keep_every_fact_and_give_way_when_one_is_removed():
    folded = 0
    for seed in range(300):
        chance, state = random.Random(seed), State()
        facts = [f"- {one} {other}" for one, other in zip(WORDS[:8], chance.sample(WORDS[8:], 8), strict=True)]
        gathered = [Entry(f"k{n}", text, "Facts", "claude", is_memory=n > 1) for n, text in enumerate(facts)]
        for known in (5, 8):
            canon = compose(gathered[:known], state)
            shown = [entry for entry in canon if entry.is_memory or entry.fold]
            answer = [chance.choice([f"{entry.text} too", entry.text, "", "- made up"]) for entry in shown]
            Revision({"Facts": "\n".join(["## Facts", *answer])}, shown, gathered[:2]).install(state)
        canon = compose(gathered, state)
        folded += any(entry.fold for entry in canon)
        said = set(document(canon).split())
        assert {entry.id for entry in canon} >= {"k0", "k1"}, seed
        assert said >= set(WORDS), seed
        gone = gathered.pop(chance.randrange(len(gathered)))
        assert set(WORDS) - set(document(compose(gathered, state)).split()) == set(gone.text.split()[1:]), seed
    assert folded > 200
