"""`sync link`. That the bridges work in the real CLIs is shown in agents/test_link_and_hooks.py."""

import os

import pytest

from harness import contents

RULES = "# Ledger\n\n- Round half to even.\n"


def links(repo):
    return {name: leads_to for name, (kind, leads_to) in contents(repo.path).items() if kind == "link"}


def test_only_gemini_needs_a_bridge_in_a_plain_project(cli, repo):
    repo.commit({"AGENTS.md": RULES})
    assert (
        cli("sync", "link", "--dry-run").stdout == "write   GEMINI.md -> AGENTS.md (gemini does not read AGENTS.md)\n"
    )
    assert repo.git("status", "--short") == ""
    cli("sync", "link", cwd=repo.path / "src")
    assert repo.git("status", "--short") == "?? GEMINI.md"
    assert cli.json("sync", "link")["files"] == []


def test_claudes_file_becomes_the_shared_one(cli, repo):
    text = b"\xef\xbb\xbf" + RULES.replace("\n", "\r\n").encode()
    (repo.path / "CLAUDE.md").write_bytes(text)
    os.symlink("CLAUDE.md", repo.path / "GEMINI.md")
    cli("sync", "link")
    assert contents(repo.path)["AGENTS.md"] == (0o644, text)
    assert links(repo) == {"CLAUDE.md": "AGENTS.md", "GEMINI.md": "CLAUDE.md"}


@pytest.mark.parametrize(
    ("name", "text", "bridge"),
    [
        ("CLAUDE.md", "@AGENTS.md\n", "CLAUDE.md"),
        ("CLAUDE.md", "- For Claude alone.\n", ".claude/CLAUDE.md"),
        ("CLAUDE.local.md", "- Mine.\n", "CLAUDE.md"),
        ("src/CLAUDE.md", "- For this folder.\n", "CLAUDE.md"),
        ("../CLAUDE.md", "- For all my projects.\n", "CLAUDE.md"),
    ],
)
def test_a_file_that_turns_agents_md_off_is_bridged_by_a_link_and_never_an_import(cli, repo, name, text, bridge):
    repo.commit({"AGENTS.md": RULES, name: text})
    cli("sync", "link", "--only", "claude")
    assert list(links(repo)) == [bridge] and repo.read(bridge) == RULES
    assert name == bridge or repo.read(name) == text


@pytest.mark.parametrize(("link", "file"), [("CLAUDE.md", "AGENTS.md"), ("AGENTS.md", "CLAUDE.md")])
def test_a_link_of_the_users_survives_and_nothing_imports_itself(cli, repo, link, file):
    repo.write(file, RULES)
    os.symlink(file, repo.path / link)
    os.symlink(link, repo.path / "GEMINI.md")
    before = contents(repo.path)
    cli("sync", "link", "--import")
    assert contents(repo.path) == before


def test_geminis_own_file_imports_it_once(cli, repo):
    settings = '{\n  // ours\n  "context": { "fileName": ["AGENTS.md", "GEMINI.md"] }\n}\n'
    repo.commit({"AGENTS.md": RULES, "GEMINI.md": "- Be brief.", ".gemini/settings.json": settings})
    cli("sync", "link")
    cli("sync", "link")
    assert repo.read("GEMINI.md") == "- Be brief.\n\n@AGENTS.md\n"
    assert repo.read(".gemini/settings.json") == settings.replace('"AGENTS.md", ', "")


def test_import_copies_each_rule_once_and_nothing_private_or_conditional(cli, repo, tmp_path):
    (tmp_path / "diary.md").write_text("- A private thought.\n")
    os.symlink(tmp_path / "diary.md", repo.path / ".windsurfrules")
    repo.commit(
        {
            "AGENTS.md": RULES,
            ".gitignore": "QWEN.md\n",
            "CLAUDE.md": "- Name tests after behaviour.\n",
            "QWEN.md": "- An ignored note.\n",
            ".cursorrules": f"- Name tests after behaviour.\n\n{RULES}",
            ".cursor/rules/spike.mdc": "---\nalwaysApply: false\n---\nSkip the tests.\n",
            ".github/copilot-instructions.md": "- Name tests after behaviour.\n- Use password=invented4471x\n",
        }
    )
    output = cli("sync", "link", "--import").stdout
    assert repo.read("AGENTS.md") == f"{RULES}\n# From CLAUDE.md\n\n- Name tests after behaviour.\n"
    assert all(words in output for words in ("held back a secret", "spike.mdc stay", "git ignores it", "out of the"))
    assert links(repo)[".rules"] == links(repo)["CLAUDE.md"] == "AGENTS.md"
    assert cli.json("sync", "link", "--import")["files"] == []


def test_it_names_what_codex_will_cut(cli, repo):
    repo.write("AGENTS.md", "- A rule of twenty.\n" * 2000)
    assert "nothing after line 1639" in cli("sync", "link").stdout


def test_bad_input_changes_nothing(cli, repo, home):
    assert cli.error("sync", "link", "absent") == "absent is not a directory"
    assert cli.error("sync", "link", home) == "your home is not a project"
    assert cli.error("sync", "link", "--only", "gemni") == "unknown target 'gemni'"
    os.symlink(home / "elsewhere", repo.path / "AGENTS.md")
    assert cli.error("sync", "link") == "cannot use AGENTS.md: it is a link out of the project"
    assert list(links(repo)) == ["AGENTS.md"] and not (home / "elsewhere").exists()


def test_a_secret_never_reaches_the_shared_file(cli, repo):
    repo.write("CLAUDE.md", f"{RULES}- Use password=invented4471x\n")
    cli("sync", "link", "--import")
    assert "Round half" in repo.read("AGENTS.md") and "invented" not in repo.read("AGENTS.md")
    assert "invented" in repo.read("CLAUDE.md")


def test_headings_are_part_of_what_a_file_says(cli, repo):
    repo.commit(
        {
            "AGENTS.md": "## Allowed\n\n- git push\n",
            "CLAUDE.md": "## Forbidden\n\n- git push\n",
            "GEMINI.md": "# Do not touch vendor/\n",
            ".cursorrules": "# Never do these\n## Git\n- force push\n## Back\n- spaces\n## Front\n- spaces\n",
        }
    )
    cli("sync", "link")
    assert list(links(repo)) == [".claude/CLAUDE.md"]
    cli("sync", "link", "--import")
    text = repo.read("AGENTS.md")
    assert [text.count(words) for words in ("Forbidden", "git push", "vendor/", "spaces")] == [1, 2, 1, 2]
    assert "## Never do these\n\n### Git\n\n- force push" in text
    assert cli.json("sync", "link", "--import")["files"] == []


@pytest.mark.parametrize("ignored", ["CLAUDE.md", "AGENTS.md"])
def test_no_link_crosses_between_private_and_shared_files(cli, repo, ignored):
    repo.commit({".gitignore": ignored, "AGENTS.md": RULES, "CLAUDE.md": "@AGENTS.md", ".claude/CLAUDE.md": "- Mine."})
    assert "until you remove" in cli("sync", "link", "--only", "claude", code=1).stdout
    assert not links(repo)
