"""The manual is true: its reference pages are current, its guide runs, and its other commands and links exist."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import click
import pytest

from harness import SYNCMILL
from syncmill.cli.main import root

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def shell_lines(page):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text("utf-8"))
    return [line for block in blocks for line in block.replace("\\\n", "").splitlines()]


def test_the_reference_pages_are_current_and_explain_everything():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "run `make docs`"
        assert re.findall(r"(?m)^.*\|  \|$", text) == []


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/quick-start.ko.md"])
def test_its_commands_run_in_order(cli, repo, home, page):
    repo.commit({"main.py": "", "task.md": "Say hello\n", "Makefile": "test:\n\ttest -f main.py\n"})
    cli.fake_claude('echo "# $$" >> main.py')
    cli.configure(codex={"driver": "claude", "command": ["claude"]})
    (home / "bin/syncmill").write_text(f'#!/bin/sh\nexec {shlex.join(SYNCMILL)} "$@"\n')
    (home / "bin/syncmill").chmod(0o755)
    # The demo and the installation have tests of their own.
    lines = [line for line in shell_lines(ROOT / page) if not line.startswith(("pipx", "syncmill demo", "make"))]
    done = subprocess.run(["bash", "-ex", "-c", "\n".join(lines)], cwd=repo.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Applied " in done.stdout and repo.git("diff", "--name-only") == ""


def unknown_words(words):
    context = click.Context(root)
    while isinstance(context.command, click.Group) and words and not words[0].startswith("-"):
        if not (command := context.command.get_command(context, words[0])):
            return [] if re.search(r"[A-Z|.]", words[0]) else words[:1]
        context, words = click.Context(command, context), words[1:]
    known = {name for each in context.command.get_params(context) for name in (*each.opts, *each.secondary_opts)}
    flags = (word.strip("[]").partition("=")[0] for word in words[: words.index("--") if "--" in words else None])
    return [flag for flag in flags if re.fullmatch(r"--?[a-z][a-z-]*", flag) and flag not in {*known, "--version"}]


def test_every_command_and_flag_that_a_page_shows_exists():
    assert unknown_words(["room", "round", "--detach", "--nonsense"]) == ["--nonsense"]
    for page in PAGES:
        quoted = re.findall(r"`(syncmill [^`\n]+)`", page.read_text("utf-8"))
        for line in (*shell_lines(page), *quoted):
            for command in re.findall(
                r"(?:^|&& |\$\()syncmill ([^#&|>)]*)", re.sub(r"\"[^\"$]*\"|'[^']*'", "TEXT", line)
            ):
                assert unknown_words(command.split()) == [], f"{page.name}: {line}"


def test_links_lead_somewhere_and_every_page_is_linked():
    linked = set()
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)(?!`)", page.read_text("utf-8")):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page.name}: {name}"
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else []
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            assert not anchor or anchor in anchors, f"{page.name}: {name}#{anchor}"
            linked |= {target} if page.name == "README.md" else set()
    assert {page.name for page in PAGES if page not in linked} == {"README.md"}
