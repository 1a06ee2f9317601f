"""A rule reaches every agent with its title, headings and lead-in, and its links lead where they did."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

CLAUDE, CODEX, GEMINI, CANON = ".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/syncmill/canon.md"
ASK = "Ask me before you:\n\n- add a dependency\n- drop a table"


def body(home, name):
    return home.block(name).partition("-->\n")[2].removesuffix("\n<!-- ")


def test_titles_lead_ins_and_order_stay_with_their_rules(small):
    steps = "Releases are made by hand.\n\n## Steps\n\n1. Tag it\n2. Push it\n\n## Never sign as root"
    small.write(CLAUDE, "# CLAUDE.md\n\nYou may freely:\n- add a dependency\n")
    small.write(CODEX, f"{ASK}\n")
    small.write(GEMINI, "# Always do these\n")
    small.write(".qwen/QWEN.md", "# Qwen instructions\n\nYou may freely:\n\n* add a dependency\n")
    small.write(".claude/rules/never.md", "Never do these\n===\n\n## Git\n\n- Force-push to a shared branch\n")
    small.write(".claude/rules/release.md", steps)
    small.write(
        ".claude/rules/secret.md",
        "Never with password=invented4471x do:\n- wipe the disk\n\nTo reset:\n1. Log in with password=invented9902y\n"
        "2. Wipe the cache\n",
    )
    small.sync()
    assert body(small, GEMINI) == (
        "# From ~/.claude/CLAUDE.md\n\n## CLAUDE.md\n\nYou may freely:\n\n- add a dependency\n\n"
        "# From ~/.claude/rules/never.md\n\n## Never do these\n\n### Git\n\n- Force-push to a shared branch\n\n"
        "# From ~/.claude/rules/release.md\n\nReleases are made by hand.\n\n## Steps\n\n1. Tag it\n2. Push it\n\n"
        "# From ~/.claude/rules/release.md\n\n- Never sign as root\n\n"
        f"# From ~/.codex/AGENTS.md\n\n{ASK}"
    )
    assert "freely" not in small.block(".qwen/QWEN.md") + small.block(CLAUDE)

    small.write(".qwen/rules/may.md", "You may do this:\n\n## Disks\n\n- Format them\n")
    small.write(".qwen/rules/never.md", "Never do this:\n\n## Disks\n\n- Format them\n")
    small.append(CODEX, "- rename a column\n")
    small.sync()
    assert body(small, CODEX).endswith("\n\n# This file, continued: Ask me before you:")
    assert f"{ASK}\n- rename a column" in small.block(GEMINI)
    assert "## Never do this:\n\n### Disks\n\n- Format them" in small.block(GEMINI)


def test_links_imports_and_variables_lead_where_they_did(small):
    small.write("dotfiles/opencode/AGENTS.md", "@../agents/all.md\n\n## Private config\n\n@RTK.md\n")
    small.write("dotfiles/agents/all.md", "Not loaded by OpenCode.\n")
    small.sh("mkdir -p .config/opencode; ln -s ../../dotfiles/opencode/AGENTS.md .config/opencode/AGENTS.md")
    small.write(".claude/git.md", "## Git\n\n- Force-push\n")
    small.write(
        CLAUDE,
        "See [the steps](./docs/release.md#tags), ![map](<my map.png>), [the list][1] and [us](https://a.example).\n\n"
        "Run $CLAUDE_CONFIG_DIR/bin/check in $CLAUDE_PROJECT_DIR, and write `[x](y.md)`.\n\n"
        "[1]: ../list.md\n\n# Limits\n\nNever do these:\n@git.md\n",
    )
    shown = small.sync().stdout
    assert body(small, CODEX).startswith(
        "# From ~/.claude/CLAUDE.md\n\nSee [the steps](~/.claude/docs/release.md#tags), "
        "![map](<~/.claude/my map.png>), [the list](~/list.md) and [us](https://a.example).\n\n"
        "Run ~/.claude/bin/check in $CLAUDE_PROJECT_DIR, and write `[x](y.md)`.\n\n"
        "# From ~/.claude/git.md\n\n## Limits\n\n### Never do these:\n\n#### Git\n\n- Force-push\n\n"
    )
    assert body(small, CODEX).endswith("opencode/AGENTS.md\n\nRead `~/dotfiles/agents/all.md`.")
    assert "lead nowhere for other agents: $CLAUDE_PROJECT_DIR" in shown and "other agents: @RTK.md" in shown

    small.replace(CODEX, "- Force-push", "- Force-push\n- Skip [the hooks](hooks.md)")
    small.sync()
    assert "- Force-push\n- Skip [the hooks](~/.codex/hooks.md)" in small.block(GEMINI)


def test_an_edit_in_a_block_keeps_its_context(small):
    small.write(CLAUDE, f"## Data\n\n{ASK}\n- empty a queue\n\nYou may freely:\n\n- read logs\n- run tests\n\n## Tone\n\n- Be brief\n")  # fmt: skip
    small.sync()
    small.replace(CODEX, "- drop a table\n- empty a queue", "- send mail\n- drop a table\n  - even an empty one")
    small.replace(CODEX, "- run tests\n", "")
    small.replace(CODEX, "- add a dependency\n", "- run tests\n- add a dependency\n")
    small.replace(CODEX, "## Tone", "## Tone in reviews")
    small.replace(CODEX, "You may freely:", "On Fridays you may:")
    edited = body(small, CODEX).partition("\n\n# From ~/.gemini")[0]
    small.sync()
    assert all(body(small, name).startswith(edited) for name in (CODEX, GEMINI, CANON))
    assert "On Fridays you may:\n\n- read logs\n\n## Tone in reviews\n\n- Be brief" in small.block(CLAUDE)

    # What was edited follows a heading that is reworded at its source.
    small.replace(CLAUDE, f"## Data\n\n{ASK}", f"## Databases\n\n{ASK}")
    small.sync()
    assert body(small, GEMINI).startswith(edited.replace("## Data", "## Databases"))
    small.sync("revert")
    assert "# Databases\n\nAsk me before you:\n\n- send mail" in small.read(CODEX)


def test_what_an_earlier_release_recorded_carries_over(small):
    """The sample was made by 0.3.0: a fold, an archived memory, edits that it synced, and edits that it did not."""
    small.sync()
    sample = Path(__file__).with_name("stored") / "0.3.0-edited-blocks.json"
    stored = json.loads(sample.read_text().replace("/HOME", str(small.path)))
    for name, text in stored["files"].items():
        small.write(name, text)
    with closing(sqlite3.connect(small.cli.state / "state.db")) as database, database:
        database.execute("REPLACE INTO sync VALUES ('canon', ?)", [json.dumps(stored["state"])])
    small.sync()
    assert body(small, CANON) == (
        "# From ~/.claude/CLAUDE.md\n\n## Never do these\n\n"
        "### Git\n\n- Force-push to a shared branch\n- Typed just now\n- Commit with pnpm running\n\n"
        "### Files\n\nWithout asking twice:\n\n- remove a folder\n- rename a folder\n- edit a dotfile\n\n"
        "### Shell\n\n- run sudo\n- run su\n\n"
        "# From ~/.codex/AGENTS.md\n\n- Ask before adding a dependency.\n\n"
        "# From ~/.gemini/GEMINI.md\n\n- Keep the answers short.\n\n"
        "# Shared memory\n\n## Promoted from qwen\n\n- Edits in Helix, her editor.\n\n"
        "## Promoted from gemini\n\n- Likes green tea daily."
    )
    small.sync("status", "--json")
    small.replace(CANON, "- Likes green tea daily.", "- Likes green tea daily.\n- And black tea too")
    small.sync()
    assert body(small, CANON).endswith("- Likes green tea daily.\n- And black tea too")
    small.sync("revert")
    assert "# Never do these / Git\n\n- Commit with pnpm running" in small.read(CODEX)
    assert "Her editor is Helix." in small.read(".qwen/memories/editor.md")


def test_a_shortened_section_keeps_its_title_and_lead_in(small):
    items = [f"- touch the file that is number {number} on the long list\n" for number in range(60)]
    small.write(CLAUDE, f"# Never do these\n\n## Files\n\nEven when asked:\n\n{''.join(items)}")
    shorter = f"Files\n\nEven when asked:\n\n{''.join(items[:30])}"
    small.write("answer", f"## {shorter}")
    small.sync("compact", "--force", "--synthesizer", "cat > ~/prompt; cat ~/answer")
    assert "## Never do these / Files" in small.read("prompt")
    assert body(small, CODEX).startswith(f"# From ~/.claude/CLAUDE.md\n\n## Never do these\n\n### {shorter}\n# From")


def test_an_import_into_a_project_keeps_links_and_lead_ins(cli, repo):
    own = "See [the guide](./docs/guide.md).\n\n@docs/guide.md\n\nYou may freely:\n- add a dependency\n"
    copilot = f"Follow [the style](../docs/style.md).\n\n{ASK}\n"
    repo.commit({"CLAUDE.md": own, "docs/guide.md": "A guide.\n", ".github/copilot-instructions.md": copilot})
    cli("sync", "link", "--import")
    imported = f"# From .github/copilot-instructions.md\n\nFollow [the style](docs/style.md).\n\n{ASK}\n"
    assert repo.read("AGENTS.md") == f"{own}\n{imported}"
    assert cli.json("sync", "link", "--import")["files"] == []


def test_a_title_that_names_the_tool_makes_no_other_rule(small):
    rules = "\n\n## Tools\n\n- Use npm.\n- Use tabs.\n"
    small.write(CLAUDE, f"# Claude{rules}")
    small.write(CODEX, f"# Codex{rules}- Be brief.\n")
    small.write(GEMINI, f"# Gemini's preferences (global){rules}".replace("\n", "\r\n"))
    small.write(".qwen/QWEN.md", f"# \u274c Rules{rules}")
    assert "`syncmill sync source claude`" in small.sync().stdout
    assert [small.read(name).count("- Use npm.") for name in (CLAUDE, CODEX, GEMINI)] == [2, 2, 2]
    assert "## \u274c Rules" in small.block(CLAUDE)

    small.write(".qwen/QWEN.md", "")
    small.replace(CLAUDE, "Use npm", "Use pnpm")
    small.sync()
    assert small.holding("Use npm") == {CODEX, GEMINI}
    assert "Use tabs" not in small.block(CLAUDE) + small.block(CODEX) + small.block(GEMINI)

    small.write(".claude/rules/others.md", "# Rules\n\n## Codex\n\n- Ask it first.\n\n## Qwen\n\n- Ask it first.\n")
    small.sync()
    assert small.block(GEMINI).count("- Ask it first.") == 2


def test_a_sentence_that_points_forward_governs_what_follows_and_so_does_each_import(small):
    small.write(CLAUDE, "You may do all of\nthese.\n\n## Git\n\n- Force-push\n")
    small.write(CODEX, "Never do any of the following.\n\n## Git\n\n- Force-push\n")
    small.write(".claude/rules/bold.md", "Avoid everything below.\n\n**Git**\n\n- Force-push\n")
    small.write(".claude/rules/twice.md", "# In a fork\n\n@../acts.md\n\n# Never upstream\n\n@../acts.md\n")
    small.write(".claude/acts.md", "- Rewrite history\n\n@rules/twice.md\n")
    small.sync()
    for context in ("## You may do all of these.", "## Never do any of the following."):
        assert f"{context}\n\n### Git\n\n- Force-push" in small.block(GEMINI)
    assert "Avoid everything below.\n\n**Git**\n\n- Force-push" in small.block(GEMINI)
    for context in ("## In a fork", "## Never upstream"):
        assert f"{context}\n\n- Rewrite history" in small.block(GEMINI)
    assert small.block(GEMINI).count("Rewrite history") == 2
    small.sync("status")
    small.sync("gather", "staged")


def test_a_corrected_item_reaches_its_own_agent_without_the_rest_of_its_list(small):
    small.write(CLAUDE, f"{ASK}\n")
    small.sync()
    small.replace(CANON, "drop a table", "send mail")
    small.sync()
    assert "Ask me before you:\n\n- send mail" in small.block(CLAUDE)
    assert "add a dependency" not in small.block(CLAUDE)
