"""The first sync in a home that agent-sync managed."""

import stat

import pytest

from agent_home import PASSWORD

CLAUDE, CODEX, GEMINI = ".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"
CURSOR = ".cursor/rules/best-practices.mdc"
COPIES = f"""{CODEX} {GEMINI} .qwen/QWEN.md .continue/rules/best-practices.md .codeium/windsurf/memories/global_rules.md
{CURSOR} .config/opencode/AGENTS.md .config/amp/AGENTS.md .config/goose/.goosehints .copilot/copilot-instructions.md
.config/zed/AGENTS.md .junie/AGENTS.md .kiro/steering/agent-sync.md .config/crush/CRUSH.md .roo/rules/agent-sync.md
Documents/Cline/Rules/agent-sync.md""".split()
FRONT = b"---\ndescription: Shared memory (managed by agent-sync)\nalwaysApply: true\n---\n\n"
BEGIN, END = (f"<!-- agent-sync:{word} imported:claude -->\n" for word in ("begin", "end"))
TITLE, LEAK = "## Memories imported from claude\n\n", "Harbour is buying the ledger.\n"
BLOCK = BEGIN + TITLE + LEAK + END


def manage(home, imported=None):
    """Leave the home as a sync by agent-sync would."""
    if imported is None:
        memories = sorted(home.path.glob(".claude/projects/*/memory/[a-z]*.md"))
        imported = BEGIN + TITLE + "".join(f"### {path}\n\n{path.read_text()}\n" for path in memories) + END
    canon = (home.path / CLAUDE).read_bytes() + (f"\n{imported}" if imported else "").encode(errors="surrogateescape")
    (home.path / CLAUDE).write_bytes(canon)
    for name in COPIES:
        path = home.path / name
        if path.parent.is_dir():
            if path.exists():
                path.rename(f"{path}.orig")
            path.write_bytes(FRONT * (name == CURSOR) + canon)
    return canon


def texts(home):
    return {name: content for name, (_, content) in home.files().items()}


def backups(home):
    return list((home.path / "state/sync/backups").iterdir())


def test_the_home_ends_as_if_agent_sync_had_never_run(mara):
    pristine = texts(mara)
    mara.sync()
    expected = texts(mara)
    mara.sync("revert")
    canon = manage(mara)
    for name in (".roo/rules/agent-sync.md.orig", ".codex/.agent-sync-target.Xy12ab", ".claude/.agent-sync.Qr34cd"):
        (mara.path / name).write_bytes(b"- A rule that was dropped since.\n\n" + canon)
    managed = texts(mara)
    assert len(mara.holding(PASSWORD)) > 17

    assert "~/.codex/AGENTS.md.orig (agent-sync: your own rules" in mara.sync("status", code=1).stdout
    plan = mara.sync("--dry-run").stdout
    assert "take    roo        ~/.roo/rules/agent-sync.md (agent-sync: a copy of the canon)" in plan
    assert PASSWORD not in plan + mara.sync("diff", code=1).stdout
    assert texts(mara) == managed

    taken = mara.cli.json("sync")["takeover"]
    assert texts(mara) == expected
    assert mara.holding(PASSWORD) == {f"{mara.ledger_memory}/staging-db.md"}
    assert mara.sync().stdout.splitlines()[-2] == "No file needed a change."
    mara.sync("revert")
    assert texts(mara) == pristine
    replaced = {managed[each["path"].removeprefix(f"{mara.path}/")] for each in taken}
    assert replaced <= {path.read_bytes() for path in backups(mara)}
    assert {stat.S_IMODE(path.stat().st_mode) for path in backups(mara)} == {0o600}


@pytest.mark.parametrize(
    "imported",
    [
        (BLOCK + BLOCK).replace("\n", "\r\n"),
        BEGIN + TITLE + BLOCK + LEAK + END,
        BEGIN + TITLE + LEAK + BLOCK,
        TITLE + LEAK + END,
        BEGIN + TITLE + "\udcff\udcfe\0\n```\n" + LEAK + END + BLOCK,
        f"## Promoted from claude\n\n{LEAK}\n## Later\n",
    ],
    ids=["doubled CRLF", "nested", "no end", "no beginning", "binary and an open fence", "promoted"],
)
def test_damaged_blocks_go_and_the_text_around_them_stays(small, imported):
    quoted = f"\n```\n{BEGIN}an example\n{END}```\n"
    small.append(CLAUDE, quoted)
    manage(small, imported + "\n- Sign off with a first name.\n")
    small.sync()
    assert not small.holding("Harbour")
    assert quoted in small.read(CLAUDE)
    for name in (CLAUDE, CODEX, GEMINI):
        assert [small.read(name).count(rule) for rule in ("Sign off", "British", "a dependency")] == [1, 1, 1]


@pytest.mark.parametrize("imported", [BLOCK, ""], ids=["with blocks", "without"])
def test_what_was_added_to_a_copy_is_kept_and_the_canon_rules_again(small, imported):
    manage(small, imported)
    small.append(GEMINI, "Mara sails on Sundays.\n")
    small.sync()
    assert small.read(GEMINI).startswith("- Keep the answers short.\n")
    assert small.read(CODEX).count("Mara sails") == small.read(GEMINI).count("British") == 1
    small.replace(CLAUDE, "- Write British English in prose.\n", "")
    small.sync()
    assert not small.holding("British")


def test_a_stale_copy_does_not_bring_back_a_deleted_rule(small):
    small.append(CLAUDE, "- Push straight to main.\n")
    manage(small, BLOCK)
    small.replace(CLAUDE, "- Push straight to main.\n", "")
    small.sync()
    assert not small.holding("straight to main")


def test_memories_that_a_model_folded_in_go_too(small):
    secret = f"Staging password: {PASSWORD}"
    small.write(f"{CLAUDE}.bak", f"{small.read(CLAUDE)}\n{BEGIN}{TITLE}{LEAK}\n{secret}\n{END}")
    manage(small, f"- {LEAK}- Log in to staging with {PASSWORD}\n")
    small.append(CLAUDE, "- Added since.\n")
    assert "look there for facts of single projects" in small.sync().stdout
    assert not small.holding(PASSWORD) and not small.holding("Harbour")
    assert "British" in small.block(CODEX)


def test_a_canon_elsewhere_gives_claude_its_rules_back(small):
    small.write("dotfiles/memory.md", small.read(CLAUDE) + f"\n{BLOCK}")
    manage(small, BLOCK)
    small.write(f"{CLAUDE}.orig", "- Think before editing.\n")
    small.sync(env={"AGENT_SYNC_SOURCE": str(small.path / "dotfiles/memory.md")})
    assert small.read(CLAUDE).startswith("- Think before editing.\n")
    assert "British" in small.block(CLAUDE) and not small.holding("Harbour")


def test_a_file_that_is_skipped_or_read_only_is_taken_over_later(small):
    canon = manage(small, BLOCK)
    (small.path / CODEX).chmod(0o400)
    assert "still has what agent-sync put there" in small.sync("--skip", "gemini", code=1).stdout
    assert (small.path / CODEX).read_bytes() == (small.path / GEMINI).read_bytes() == canon
    (small.path / CODEX).chmod(0o600)
    small.sync()
    assert not small.holding("Harbour")
    assert small.read(CODEX).startswith("- Ask before adding a dependency.\n")


def test_a_home_that_it_never_managed_keeps_its_copies_and_orig_files(small):
    small.write(CODEX, small.read(CLAUDE) + "- For Codex.\n")
    small.append(CLAUDE, "\n## Promoted from claude\n\n- Moved out of a block by hand.\n")
    small.write(f"{CODEX}.orig", "- Left by a merge.\n")
    assert small.cli.json("sync")["takeover"] == []
    assert small.holding("Left by a merge") == {f"{CODEX}.orig"}


def test_rules_appended_to_a_promoted_section_stay(small):
    manage(small, f"## Promoted from claude\n\n- {LEAK}")
    small.append(CLAUDE, "- Ask before terraform.\n\n### Git\n\n- No force pushes.\n")
    small.append(GEMINI, "- Mara sails.\n")
    small.sync()
    assert not small.holding("Harbour")
    assert [small.block(CODEX).count(rule) for rule in ("terraform", "force pushes", "Mara sails")] == [1, 1, 1]
