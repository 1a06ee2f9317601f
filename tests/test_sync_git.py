"""Nothing private goes where git can take it, and no text gains a reader."""

import json
import re
import shlex
import subprocess
import tomllib

import pytest

from harness import Repo
from syncmill.sync.records import digest

FACT = "keeps bees in Porto"
USUAL = (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md")
GEMINI_CHANNEL = ".gemini/extensions/syncmill/syncmill.md"
LAYOUTS = {
    "linked files": (
        "git init -q dots; for f in .claude/CLAUDE.md .codex/AGENTS.md .gemini/GEMINI.md;"
        " do mv $f dots; ln -s ../dots/${f#*/} $f; done",
        ["git -C dots"],
    ),
    "linked folders": (
        "git init -q dots; for d in .claude .codex .gemini .config; do mv $d dots; ln -s dots/$d $d; done",
        ["git -C dots"],
    ),
    "a repository in each folder": (
        "for d in .claude .codex .gemini; do git init -q $d; done",
        ["git -C .claude", "git -C .codex", "git -C .gemini"],
    ),
    "the home": ("git init -q; echo /code > .gitignore", ["git"]),
    "a bare repository": (
        "git init -q --bare .mine; printf '/code\\n/.mine\\n' > .gitignore",
        ["git --git-dir .mine --work-tree ."],
    ),
}


def output(home, command):
    return subprocess.run(shlex.split(command), cwd=home.path, capture_output=True, text=True, check=True).stdout


def targets(home):
    return {target["name"]: target for target in home.cli.json("sync", "targets")}


def mode(home, name):
    return (home.path / name).stat().st_mode & 0o777


@pytest.mark.parametrize("layout", LAYOUTS)
def test_git_sees_nothing_of_a_sync_in_any_layout(small, layout):
    script, gits = LAYOUTS[layout]
    small.write(".config/syncmill/canon.md", "- Name things plainly.\n")
    small.write(".cursor/rules/sql.mdc", "---\nglobs: *.sql\n---\nName each index.\n")
    small.sh(script)
    small.write(".qwen/memories/user/bees.md", f"---\ntype: user\n---\nShe {FACT}.\n")
    small.write(".qwen/.gitignore", "/memories\n")
    small.write(".codex/memories/MEMORY.md", f"# Task Group: a\napplies_to: cwd={small.ledger.path}\n\n- Ship late.\n")
    small.write(".codex/memories/.gitignore", "MEMORY.md\n")
    for git in gits:
        small.sh(f"{git} add -A; {git} commit -qm dotfiles")
    before = small.files()

    small.sync()
    small.sync("status")
    small.sync("gather", "staged")

    assert [output(small, f"{git} status --porcelain -uall") for git in gits] == [""] * len(gits)
    assert FACT in small.read(".claude/rules/syncmill.md") and FACT in small.read(GEMINI_CHANNEL)
    assert FACT in tomllib.loads(small.read(".codex/config.toml"))["developer_instructions"]
    assert "each index" in small.read(".claude/rules/syncmill-cursor-sql.md")
    assert "Ship late" in small.read(f"{small.ledger_memory}/MEMORY.md")
    gemini = targets(small)["gemini"]
    assert (gemini["path"], gemini["in_git"]) == (str(small.path / GEMINI_CHANNEL), str(small.path / USUAL[2]))

    small.sync("revert")
    small.sh("rm -r staged")
    assert {name: file for name, file in small.files().items() if not name.endswith("/index")} == {
        name: file for name, file in before.items() if not name.endswith("/index")
    }
    assert not (small.path / ".gemini/extensions").exists()


def test_a_block_leaves_a_file_that_becomes_tracked_and_comes_back(small):
    settings = '\ufeff# Mine.\r\nmodel = "m"\r\n\r\n[features]\r\nmemories = true'
    small.write(".codex/config.toml", settings)
    small.remember("bees", f"She {FACT}, and quotes with ''' and \\d.")
    own = small.read(".codex/AGENTS.md")
    small.sync()
    small.sh("git init -q dots; mv .codex/AGENTS.md dots; ln -s ../dots/AGENTS.md .codex/AGENTS.md")
    dots = Repo(small.path / "dots")
    dots.commit()
    small.replace(
        ".codex/AGENTS.md", "- Keep the answers short.", "- Keep the answers short.\n- Typed before the move."
    )

    shown = small.sync().stdout

    assert dots.read("AGENTS.md") == own and "Typed before the move" in small.read(".gemini/GEMINI.md")
    assert FACT in output(small, re.search(r"to see, run: (.*)", shown)[1])
    assert "history" not in small.sync().stdout
    config = tomllib.loads(small.read(".codex/config.toml").removeprefix("\ufeff"))
    assert config["model"] == "m" and "and \\d." in config["developer_instructions"]

    path = small.path / ".codex/config.toml"
    path.write_bytes(
        path.read_bytes().replace(b"- Write British English in prose.", b"- Write Irish English in prose.")
    )
    small.sync()
    assert "Irish" in small.read(".gemini/GEMINI.md") and FACT in small.read(".gemini/GEMINI.md")

    dots.sh("git rm -qf --cached AGENTS.md; echo AGENTS.md > .gitignore")
    small.sync()
    assert FACT in dots.read("AGENTS.md") and path.read_bytes() == settings.encode()


def test_with_no_channel_a_tool_goes_without_and_another_machines_block_is_taken_out(small):
    body = "## From claude\n\n- A fact of the other machine."
    block = f"\n<!-- syncmill:begin {digest(body)} (shared) -->\n{body}\n<!-- syncmill:end -->\n"
    own = small.read(".codex/AGENTS.md")
    small.append(".codex/AGENTS.md", block)
    small.write(".codex/config.toml", 'model = "m"\n')
    small.write(".claude/rules/syncmill.md", block.lstrip())
    small.write(".config/zed/AGENTS.md", "- Zed's own, which is not added yet.\n")
    small.sh("git init -q; echo /code > .gitignore; git add .claude .codex .gitignore; git commit -qm x")
    small.remember("bees", f"She {FACT}.")

    shown = small.sync().stdout

    assert not small.holding("of the other machine") and shown.count("The history may still hold") == 2
    assert small.read(".codex/AGENTS.md").startswith(own)
    assert re.search(r"codex goes without .*~/.codex/AGENTS.md, since git tracks it", shown)
    assert re.search(r"zed goes without .*since git would pick it up", shown)
    assert FACT in small.read(".claude/rules/syncmill.local.md")
    small.sh("git add -A")
    assert output(small, f"git grep --cached -l '{FACT}'").split() == [f"{small.ledger_memory}/bees.md"]
    assert "AGENTS.md (in git: nothing private)" in small.sync("targets").stdout


def test_a_file_that_we_made_and_hid_becomes_the_users_when_they_write_in_it(small):
    small.sh("rm .claude/CLAUDE.md; git init -q .claude")
    claude = Repo(small.path / ".claude")
    small.sync()
    assert "answers short" in claude.read("CLAUDE.md") and claude.git("status", "--porcelain") == ""

    claude.write(".git/info/exclude", "")
    small.sync("status", code=1)
    small.sync()
    assert claude.git("status", "--porcelain") == ""

    small.append(".claude/CLAUDE.md", "- My first rule here.\n")
    small.sync()
    assert claude.git("status", "--porcelain") == "?? CLAUDE.md"
    assert claude.read("CLAUDE.md") == "- My first rule here.\n" and "answers short" in claude.read("rules/syncmill.md")


def test_a_channel_that_other_tools_load_repeats_nothing_and_keeps_restrictions(small):
    small.append(".claude/CLAUDE.md", "\n## Moon\n<!-- syncmill:only kimi-code -->\n- For Kimi alone.\n")
    small.write(".kimi-code/AGENTS.md", "- Kimi's own rule.\n")
    small.write(".config/goose/.goosehints", "")
    small.sh("git init -q .kimi-code")

    shown = small.sync().stdout

    assert "British" in small.read(".agents/AGENTS.md") and "British" not in small.read(".config/goose/.goosehints")
    assert "Kimi's own" in small.read(".config/goose/.goosehints")
    assert small.holding("Kimi alone") == {".claude/CLAUDE.md"} and "goose would read them too" in shown


@pytest.mark.parametrize("private", ["chmod 600 .claude/CLAUDE.md", "chmod 700 .claude"])
def test_private_text_gains_no_reader_and_revert_restores_the_mode(small, private):
    small.sh("chmod 755 .claude .codex .gemini; chmod 644 .claude/CLAUDE.md .codex/AGENTS.md .gemini/GEMINI.md")
    small.sync()
    assert [mode(small, name) for name in USUAL] == [0o644] * 3

    small.sh(private)
    before = mode(small, USUAL[0])
    assert "readable by you alone" in small.sync().stdout
    assert [mode(small, name) for name in USUAL] == [before, 0o600, 0o600]
    assert json.loads(small.sync("status", "--json").stdout)["ok"]

    small.sync("revert")
    assert [mode(small, name) for name in USUAL] == [before, 0o644, 0o644]


def test_revert_leaves_what_was_typed_in_a_channel_out_of_git(small):
    small.write(".codex/config.toml", 'model = "m"\n')
    small.sh("git init -q; echo /code > .gitignore; git add -A; git commit -qm x")
    small.sync()
    small.sh("git rm -q --cached .codex/config.toml; echo config.toml >> .gitignore; git commit -qam y")
    small.remember("bees", "She has a garden.")
    small.sync()
    for name in (".codex/config.toml", GEMINI_CHANNEL):
        small.replace(name, "<!-- syncmill:end", f"\nFor {name}, she {FACT}.\n<!-- syncmill:end")
    small.sync()

    small.sync("revert")

    assert small.holding(FACT) == {".codex/config.toml", GEMINI_CHANNEL}
    assert FACT in tomllib.loads(small.read(".codex/config.toml"))["developer_instructions"]
    small.sh("git add -A")
    assert FACT not in output(small, "git diff --cached")
