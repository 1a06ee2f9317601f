"""Seeded: every entry appears in each output under the headings and lead-in of its source, and under no others.

The outputs are read with a CommonMark parser, and not with ours.
"""

import random
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from syncmill.sync.instructions.canon import compose, lacking
from syncmill.sync.instructions.edits import absorb, entry_mark
from syncmill.sync.instructions.formats import Context, read_source
from syncmill.sync.instructions.outputs import Output
from syncmill.sync.instructions.rendering import Renderer
from syncmill.sync.records import State, Written, digest

# So few, that files often have the same words in another context, and the same context with other words.
TITLES = ["Never do these", "Always do these", "Git", "Tests"]
LEADS = ["Ask me before you:", "You may freely:", "Avoid all of the following.", "**Forbidden**"]
ITEMS = [f"touch the {thing}" for thing in ("lock file", "schema", "main branch", "cache", "vendor folder")]
PARSER = MarkdownIt()


class Said(NamedTuple):
    headings: tuple[str, ...]
    lead: str
    item: str


def write_list(chance, headings, lead, lines, said):
    is_numbered = chance.random() < 0.3
    for number, words in enumerate(chance.sample(ITEMS, chance.randint(1, 3)), 1):
        bullet = f"{number}." if is_numbered else "-"
        item = f"{bullet} {words}"
        if chance.random() < 0.2:
            item += f"\n{' ' * len(bullet)} - on Fridays"
        lines.append(item)
        said.append(Said(headings, lead, item))
    lines.append("")


def write_section(chance, headings, lines, said):
    if chance.random() < 0.6:
        write_list(chance, headings, "", lines, said)
    for lead in chance.sample(LEADS[:3], chance.randrange(3)) + LEADS[3:] * (chance.random() < 0.2):
        lines += [lead, ""]
        write_list(chance, headings, lead, lines, said)
    if len(headings) == 3:
        return
    for title in chance.sample(TITLES, chance.randrange(3)):
        level = len(headings) + 1
        is_underlined = level < 3 and chance.random() < 0.3
        section = [title, "===" if level == 1 else "---"] if is_underlined else [f"{'#' * level} {title}"]
        count_before = len(said)
        write_section(chance, (*headings, title), section, said)
        if len(said) > count_before:
            lines += section


def source_file(chance):
    lines, said = [], []
    write_section(chance, (), lines, said)
    return "\n".join(lines), said


def read_output(text):
    """List what a text says, by the first-level heading that it is under."""
    lines = text.split("\n")
    runs = {}
    stack, lead = [], ""
    for node in SyntaxTreeNode(PARSER.parse(text)).children:
        if node.type == "heading":
            stack[int(node.tag[1]) - 1 :] = [node.children[0].content]
            lead = ""
        elif node.type == "paragraph":
            lead = node.children[0].content
            assert node.next_sibling is not None and node.next_sibling.type.endswith("_list"), f"nothing after {lead}"
        else:
            items = ["\n".join(lines[slice(*item.map)]).strip() for item in node.children]
            runs.setdefault(stack[0], []).extend(Said(tuple(stack[1:]), lead, item) for item in items)
    return runs


def is_in_order(part, whole):
    rest = iter(whole)
    return all(said in rest for said in part)


def scene(seed):
    chance = random.Random(seed)
    files = {name: source_file(chance) for name in ("one", "two", "three")}
    files["copy"] = files["one"]
    entries = {}
    for name, (text, _) in files.items():
        entries[name] = read_source(text, Context(f"/{name}.md", name, "rules"), {}, lambda _: None).entries
    return chance, files, entries


def test_every_entry_is_under_the_headings_and_lead_in_of_its_source():
    checked = 0
    for seed in range(60):
        chance, files, entries = scene(seed)
        canon = compose([entry for own in entries.values() for entry in own], State())
        everything = {said for _, own in files.values() for said in own}
        for name, (_, own) in [*files.items(), ("bare", ("", []))]:
            wanted = lacking(canon, {entry.id for entry in entries.get(name, ())})
            limit = chance.choice([None, None, 700])
            body, _, left_out = Renderer().fit(Output("", name, wanted, max_characters=limit), "")
            runs = read_output(f"# My own title\n\n{body}")
            for label, run in runs.items():
                origin = label.removeprefix("From /").removesuffix(".md")
                assert is_in_order(run, files[origin][1]), seed
                assert files[origin] != files.get(name), seed
                for said in set(run):
                    siblings = {other for other in files[origin][1] if other[:2] == said[:2]}
                    assert not said.lead or siblings <= set(run), seed
                checked += len(run)
            if not left_out:
                assert set(own).union(*runs.values()) == everything, seed
    assert checked > 3000


def test_a_line_typed_anywhere_in_a_block_stays_where_it_was_typed():
    for seed in range(60):
        chance, _, entries = scene(seed)
        gathered = [entry for own in entries.values() for entry in own]
        state = State()
        for turn in range(3):
            canon = compose(gathered, state)
            body, shown, _ = Renderer().fit(Output("", "canon", canon), "")
            lines = body.split("\n")
            places = [number for number, line in enumerate(lines) if line.startswith("- ")]
            if not places:
                break
            state.marks = {entry_mark(entry): entry.id for entry in shown}
            written = Written("canon", digest=digest(body), marks=" ".join(map(entry_mark, shown)))
            lines.insert(chance.choice(places), f"- typed in turn {turn}")
            edited = "\n".join(lines)
            absorb(edited, digest(body), written, {entry.id: entry for entry in canon}, state, {})
            after, _, _ = Renderer().fit(Output("", "canon", compose(gathered, state)), "")
            assert read_output(after) == read_output(edited), seed
