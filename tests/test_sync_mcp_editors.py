"""Random settings files and random edits: each edit means what it should, and removing gives back every byte."""

import random
import re

import pytest

from syncmill.sync.disk import Unreadable
from syncmill.sync.mcp.server_file import ServerFile

WORDS = ["x", "a b", 'say "hi"', "it's", "C:\\dir\\", "// no", "/* no */", "# no", "a: b", "},", "[t]", "1e3", "no", "", "é😀", "\x7f\x85\u2028", "two\nlines", "YWJj==", "${TOK}"]  # fmt: skip


def some(rng, choices):
    return rng.sample(choices, rng.randint(0, len(choices)))


def jsonc(rng):
    step = rng.choice(["  ", "    ", "\t"])

    def braces(members, depth):
        if not members:
            return rng.choice(["{}", "{ }", f"{{\n{step * depth}}}", "{\n\n}", "{ /* none */ }", "{ // none\n}"])
        if rng.random() < 0.2:
            return "{" + rng.choice(["", " "]) + ", ".join(members) + rng.choice(["", " ", ",", " /* c */ "]) + "}"
        lines = [rng.choice(["{", "{ // top"])]
        for member in members:
            comma = "," if member is not members[-1] else rng.choice(["", ","])
            lines += [step * (depth + 1) + each for each in some(rng, ['// "s": {},', "/* a\n b */"])]
            lines.append(step * (depth + 1) + member + comma + rng.choice(["", " // why }", " ", "\n"]))
        return "\n".join([*lines, *some(rng, ["// last"]), step * depth + "}"])

    servers = braces(some(rng, ['"mine": {"command": "a // b", "args": ["]",],}', '"My DB": {}']), 1)
    members = some(rng, [f'"s": {servers}', '"url": "https://example.com/*"', '"other": {"s": {"n": -1.5e+3}}'])
    return rng.choice(["", "// head\n"]) + (braces(members, 0) + "\n") * (rng.random() < 0.95)


def toml(rng):
    top = some(rng, ["# head\n", 'text = """\n[s.fake]\n\n"""\n', "list = [\n  [1], # one\n]\n", "\n", "odd = nan\n"])
    tables = ["[features] # mine\non = true\n", "\n# about hooks\n[[hooks]]\nevent = 'Stop'\n\n"]
    style = rng.choice(["tables", "tables", "dotted", "inline"])
    if style == "tables":
        tables += [
            "[s.mine]\ncommand = 'a'\n\n[s.mine.env]\nK = 'v'\n",
            '[ s . "My DB" ]\n',
            "[s]\nz = { url = 'u' }\n",
        ]
    elif style == "dotted":
        top.append("s.mine.command = 'a'\n")
    else:
        top.append(rng.choice(["s = {}\n", "s = { mine = { command = 'a' } } # c\n", "s={mine={command='a'}}\n"]))
    return "".join([*top, *some(rng, tables), *some(rng, ["# tail\n", "\n"])])


def yaml(rng, is_list=False):
    pad = rng.choice(["  ", "    ", *[""] * is_list])
    if is_list:
        items = [
            "- name: mine # why\n  args:\n  - a",
            "- {name: flow}",
            "- uses: hub/x",
            "- name: z\n  note: |\n    text",
        ]
    else:
        items = ["mine: # why\n  args:\n    - a", "flow: {cmd: a}", "z:\n  note: |\n    text", "bare:"]
    body = "".join(f"{pad}{line}\n" for item in some(rng, [*items, "# note"]) for line in item.split("\n"))
    flows = ["s: []\n", "s: [ {name: a}, ] # c\n"] if is_list else ["s: {}\n", "s: { a: {cmd: b} } # c\n"]
    section = rng.choice([f"s:\n{body}", f"s: # servers\n{body}", f"s:\n{body}", *flows])
    rest = ["# head\n", "\n", "nothing: null\n", "base: &b\n  k: 'é😀'\ncopy: *b\n", "list:\n- 1\n"]
    return rng.choice(["", "---\n"]) + "".join(some(rng, [section, *rest]))


def entry(rng):
    fields = {
        "url": rng.choice(WORDS),
        "args": rng.choices(WORDS, k=rng.randint(0, 3)),
        "env": {key: rng.choice(WORDS) for key in ["K", *some(rng, ["on", "X-A", "a.b"])]},
        "enabled": True,
    }
    return {"command": rng.choice(WORDS)} | dict(some(rng, [*fields.items()]))


@pytest.mark.parametrize(
    ("name", "make", "is_list"),
    [("a.jsonc", jsonc, False), ("a.toml", toml, False), ("a.yaml", yaml, False), ("a.yaml", lambda rng: yaml(rng, True), True)],
    ids=["jsonc", "toml", "yaml", "yaml-list"],
)  # fmt: skip
def test_adding_updating_and_removing_gives_back_every_byte(name, make, is_list):
    for seed in range(120):
        rng = random.Random(seed)
        text = make(rng)
        # Without a final line end, whatever followed a block scalar would change its value.
        text = text.removesuffix("\n") if rng.random() < 0.3 and not text.endswith("text\n") else text
        text = rng.choice(["", "\ufeff"]) + text.replace("\n", rng.choice(["\n", "\r\n"]))
        document = ServerFile(name, text, "s", is_list=is_list)
        theirs, had_section, was_blank = document.entries, document.has_section, document.is_blank
        ours = {key: {"name": key} | entry(rng) for key in ["first", *some(rng, ["on", "12", "x-y"])]}
        for key, each in ours.items():
            document.add(key, each)
        for key in some(rng, [*ours]):
            old, ours[key] = ours[key], {"name": key} | entry(rng)
            document.update(key, dict.fromkeys(old) | ours[key])
        assert ServerFile(name, document.text, "s", is_list=is_list).entries == theirs | ours, seed
        assert "\r\n" not in text or not re.search("(?<!\r)\n", document.text), seed
        for key in rng.sample([*ours], len(ours)):
            document.remove(key)
        if not had_section:
            document.drop_empty_section(and_braces=was_blank)
        assert document.text == text, seed


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yaml", "s: &shared\n  a: {}\ncopy: *shared\n"), ("a.yaml", "all: &a {b: {}}\ns: *a\n"), ("a.yaml", "s:\n  z:\n    note: |\n      text")],
)  # fmt: skip
def test_an_edit_that_would_change_anything_else_is_refused(name, text):
    document = ServerFile(name, text, "s")
    with pytest.raises(Unreadable):
        document.add("new", {"command": "x"})
    assert document.text == text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"s": {\n  "a": {\n    // mine\n    "command": "x"\n  }}}'),
        ("a.toml", "[s.a]\n# mine\ncommand = 'x'\n"),
        ("a.yaml", "s:\n  a:\n    # mine\n    command: x\n"),
    ],
)
def test_a_comment_outlives_the_entry_around_it(name, text):
    document = ServerFile(name, text, "s")
    document.remove("a")
    document.drop_empty_section(and_braces=True)
    assert "mine" in document.text and not document.entries


@pytest.mark.parametrize("text", ["s: null\nk: 1\n", "k: 1\r\ns: ~ # none\r\n", "k: 1\ns: null", "k: 1\ns:\n  null\n"])
def test_a_yaml_section_that_is_spelled_as_null_is_filled(text):
    document = ServerFile("a.yaml", text, "s")
    document.add("new", {"command": "x"})
    assert ServerFile("a.yaml", document.text, "s").entries == {"new": {"command": "x"}}
    assert "k: 1" in document.text and ("# none" in document.text) == ("# none" in text)
