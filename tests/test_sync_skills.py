"""`sync skills sync`: skills, slash commands and subagents."""

import os
import shutil
import tomllib

import pytest

from harness import contents

SOURCE, SHARED = ".claude/skills", ".agents/skills"


def skill(name, text="Do it well."):
    return f"---\nname: {name}\ndescription: About {name}.\n---\n\n{text}\n"


def sync(home, *arguments, **options):
    return home.sync("skills", "sync", *arguments, **options).stdout


def copies(home, name="tidy"):
    found = {path.removesuffix(f"/{name}/SKILL.md") for path in home.files() if path.endswith(f"/{name}/SKILL.md")}
    return found - {SOURCE}


@pytest.fixture
def tidy(small):
    small.write(f"{SOURCE}/tidy/SKILL.md", skill("tidy"))
    return small


def test_each_of_the_18_tools_gets_one_copy_and_revert_takes_them_back(mara):
    before = mara.files()
    plan = mara.cli.json("sync", "skills", "sync", "--dry-run")
    assert mara.files() == before
    assert mara.cli.json("sync", "skills", "sync")["changes"] == plan["changes"]
    assert copies(mara, "release-notes") == {SHARED, ".continue/skills", ".junie/skills", ".kiro/skills"}
    assert len({tool for change in plan["changes"] for tool in change["tools"]}) == 17
    assert sync(mara) == "No copy needed a change.\n"
    assert "cleared ~/.agents/skills/release-notes" in mara.sync("revert").stdout
    assert mara.files() == before
    assert not (mara.path / ".agents").exists()


def test_a_copy_follows_its_source_with_modes_and_links(tidy):
    source, copy = tidy.path / SOURCE / "tidy", tidy.path / SHARED / "tidy"
    tidy.write("notes/style.txt", "plain\n")
    tidy.sh(f"cd {source}; mkdir bin; echo a > bin/run; echo b > old; chmod 755 bin/run; chmod 700 .; ln -s ../../../notes shared; ln -s ../../../notes/style.txt style")  # fmt: skip
    assert sync(tidy) == "synced  skill    ~/.agents/skills/tidy  (codex, gemini)\n"
    assert (copy / "shared/style.txt").read_text() == (copy / "style").read_text() == "plain\n"
    assert (contents(copy)["bin/run"], copy.stat().st_mode & 0o777) == ((0o755, b"a\n"), 0o700)
    tidy.write(f"{SHARED}/tidy/bin/__pycache__/run.pyc", "from running it")
    tidy.sh(f"cd {source}; rm old shared style; mkdir old; echo c > old/new; chmod 600 bin/run")
    sync(tidy)
    assert contents(copy).keys() - contents(source).keys() == {"bin/__pycache__/run.pyc"}
    assert contents(source).items() <= contents(copy).items()


def test_an_edited_copy_is_never_replaced_or_removed(tidy):
    sync(tidy)
    tidy.append(f"{SHARED}/tidy/SKILL.md", "My edit.\n")
    tidy.write(f"{SOURCE}/other/SKILL.md", skill("other"))
    assert "~/.agents/skills/tidy is left alone: it was edited" in sync(tidy, code=1)
    assert copies(tidy, "other") == {SHARED}
    shutil.rmtree(tidy.path / SOURCE / "tidy")
    assert "was edited, so it stays" in sync(tidy)
    tidy.append(f"{SHARED}/other/SKILL.md", "My edit.\n")
    tidy.sync("revert")
    assert tidy.holding("My edit.") == {f"{SHARED}/tidy/SKILL.md", f"{SHARED}/other/SKILL.md"}


def test_a_renamed_skill_leaves_no_copy_behind_and_a_tools_own_stays(tidy):
    tidy.write(f"{SHARED}/theirs/SKILL.md", skill("theirs", "Theirs."))
    sync(tidy)
    (tidy.path / SOURCE / "tidy").rename(tidy.path / SOURCE / "neat")
    assert "the old ~/.claude/skills/tidy is saved in ~/state/sync/backups/" in sync(tidy)
    assert sorted(os.listdir(tidy.path / SHARED)) == ["neat", "theirs"]


def test_a_collision_is_reported_and_the_others_get_the_skill_elsewhere(tidy):
    sync(tidy)
    tidy.write(".codex/skills/tidy/SKILL.md", skill("tidy", "Mine."))
    assert "~/.codex/skills/tidy is left alone: it is not ours" in sync(tidy, code=1)
    assert copies(tidy) == {".codex/skills", ".gemini/skills"}
    assert tidy.holding("Mine.") == {".codex/skills/tidy/SKILL.md"}


def test_an_identical_copy_is_adopted_where_it_is(tidy):
    tidy.write(".codex/skills/tidy/SKILL.md", skill("tidy"))
    sync(tidy)
    tidy.append(f"{SOURCE}/tidy/SKILL.md", "More.\n")
    sync(tidy)
    assert len(tidy.holding("More.")) == 3
    tidy.sync("revert")
    assert copies(tidy) == {".codex/skills"}


def test_a_tool_that_is_left_out_neither_gains_nor_loses(tidy):
    sync(tidy, env={"AGENT_SYNC_SKIP": "codex"})
    assert copies(tidy) == {".gemini/skills"}
    sync(tidy)
    assert copies(tidy) == {SHARED}
    assert sync(tidy, "--only", "gemini") == "No copy needed a change.\n"
    assert tidy.cli.error("sync", "skills", "sync", "--only", "codx") == "unknown target 'codx'"


@pytest.mark.parametrize(
    "links",
    [
        f"rm -r {SOURCE}/tidy; ln -s ~/{SHARED}/tidy {SOURCE}/tidy",
        f"rm -r {SOURCE}/tidy; ln -s ~/{SHARED}/tidy {SOURCE}/neat",
        f"rm -r {SHARED}; ln -s ~/{SOURCE} {SHARED}",
        f"mkdir .codex/skills; ln -s ~/{SHARED}/tidy .codex/skills/tidy",
    ],
)
def test_links_between_the_folders_lose_and_double_nothing(tidy, links):
    sync(tidy)
    tidy.sh(links)
    before = tidy.files()
    assert sync(tidy) == "No copy needed a change.\n"
    assert tidy.files() == before
    tidy.sync("revert")
    assert [path.read_text() for path in (tidy.path / SOURCE).glob("*/SKILL.md")] == [skill("tidy")]


def test_another_source_reaches_claude_and_a_missing_one_removes_nothing(tidy):
    sync(tidy)
    tidy.write("dotfiles/lint/SKILL.md", skill("lint"))
    sync(tidy, env={"AGENT_SYNC_SKILLS_SOURCE": "~/dotfiles"})
    assert tidy.read(f"{SOURCE}/lint/SKILL.md") == tidy.read(f"{SHARED}/lint/SKILL.md") == skill("lint")
    assert "not a directory" in tidy.cli.error("sync", "skills", "sync", env={"AGENT_SYNC_SKILLS_SOURCE": "~/nope"})
    shutil.rmtree(tidy.path / SOURCE)
    sync(tidy)
    assert copies(tidy) == {SHARED}


def test_what_cannot_be_read_written_or_shared_is_named_while_the_rest_go_on(tidy):
    sync(tidy)
    tidy.sh(f"mv {SOURCE}/tidy away; ln -s nowhere {SOURCE}/tidy; mkdir -p .kiro/skills .junie; chmod 555 .kiro/skills; touch .junie/skills")  # fmt: skip
    tidy.write(f"{SOURCE}/fine/SKILL.md", skill("fine"))
    tidy.write(f"{SOURCE}/leaky/SKILL.md", skill("leaky", "Use postgres://admin:invented-pw-4471@db.internal/app"))
    output = sync(tidy, code=1)
    assert "~/.claude/skills/tidy is skipped: it is a broken link" in output
    assert "~/.claude/skills/leaky is held back: SKILL.md, line 6, has a secret" in output
    assert "~/.kiro/skills/fine is left alone: it is read-only" in output
    assert "~/.junie/skills/fine is left alone: another file is in the way" in output
    assert sorted(os.listdir(tidy.path / SHARED)) == ["fine", "tidy"]


def test_agent_syncs_copies_are_taken_over_and_none_is_doubled(tidy):
    tidy.write(f"{SOURCE}/lint/SKILL.md", skill("lint"))
    old = {
        ".codex/skills/tidy": (skill("tidy"), 0),
        ".gemini/skills/tidy": (skill("tidy", "An older wording."), 0),
        ".codex/skills/lint": (skill("lint", "Edited since."), 2**32),
        ".codex/skills/orphan": (skill("orphan"), 0),
    }
    for folder, (text, time) in old.items():
        tidy.write(f"{folder}/SKILL.md", text)
        os.utime(tidy.path / folder / "SKILL.md", (time, time))
    tidy.write(".config/agent-sync/skills-owned", "".join(f"{tidy.path / folder}\r\n" for folder in old))
    assert "~/.codex/skills/lint is left alone: it was edited" in sync(tidy, code=1)
    assert (copies(tidy), copies(tidy, "orphan")) == ({SHARED}, {".codex/skills"})
    assert tidy.holding("Edited since.") == {".codex/skills/lint/SKILL.md"}
    [saved] = tidy.holding("An older wording.", with_state=True)
    assert saved.startswith("state/sync/backups/")


def test_commands_are_translated_or_refused(small):
    small.sh("mkdir .qwen .config/opencode")
    text = 'Fix $ARGUMENTS in """C:\\new""".\nState: !`git status`\n'
    small.write(".claude/commands/git/fix.md", f"\ufeff---\ndescription: Fix: it\nmodel: haiku\n---\n{text}".replace("\n", "\r\n"))  # fmt: skip
    small.write(".claude/commands/ahead.md", "Show git log @{u}..\n")
    small.write(".claude/commands/pair.md", "Compare $0 with $1.\n")
    output = sync(small)
    braces = 'Fix {{args}} in """C:\\new""".\nState: !{git status}\n'
    assert tomllib.loads(small.read(".gemini/commands/git/fix.toml")) == {"description": "Fix: it", "prompt": braces}
    assert small.read(".qwen/commands/git/fix.md") == f'---\ndescription: "Fix: it"\n---\n\n{braces}'
    assert small.read(".config/opencode/commands/git/fix.md").endswith(text)
    assert "ahead.md is not for gemini, qwen: its `@{` would be expanded" in output
    assert len(small.holding("@{u}")) == 3 and len(small.holding("Compare")) == 1
    (small.path / ".claude/commands/git/fix.md").unlink()
    sync(small)
    assert not small.holding("State:") and not (small.path / ".gemini/commands").exists()


def test_a_subagent_never_gets_more_tools_than_it_had(small):
    small.write(".claude/agents/critic.md", skill("critic", "Find faults."))
    small.write(".claude/agents/worker.md", skill("worker"))
    assert "worker.md is not for codex: it would replace a built-in agent" in sync(small)
    assert tomllib.loads(small.read(".codex/agents/critic.toml"))["developer_instructions"] == "Find faults.\n"
    small.replace(".claude/agents/critic.md", "name:", "tools: Read, Bash(git log:*), mcp__db__query\nname:")
    assert "critic.md is not for codex: it could not be held to its `tools`" in sync(small)
    assert 'tools: ["read_file"]\n' in small.read(".gemini/agents/critic.md")
    assert not (small.path / ".codex/agents/critic.toml").exists()


@pytest.mark.parametrize("description", ["Reads", "Not: YAML"])
def test_a_comment_grants_nothing_and_prose_runs_nothing(small, description):
    front = f"---\ndescription: {description}\n"
    small.write(".claude/agents/ro.md", f"{front}name: ro\ntools: Read, Grep  # never Bash\n---\nLook.\n")
    small.write(".claude/agents/shy.md", f"{front}name: shy\npermissionMode: plan # read only\n---\nPlan.\n")
    small.write(".claude/commands/lint.md", "Remove `dbg!` or `println!` from !`ls`.\n")
    sync(small)
    assert 'tools: ["read_file", "grep_search"]' in small.read(".gemini/agents/ro.md")
    assert small.holding("Plan.") == {".claude/agents/shy.md"}
    assert "`dbg!` or `println!` from !{ls}." in small.read(".gemini/commands/lint.toml")


def test_the_users_own_copy_outlives_the_source(tidy):
    shutil.copytree(tidy.path / SOURCE / "tidy", tidy.path / SHARED / "tidy")
    sync(tidy)
    shutil.rmtree(tidy.path / SOURCE / "tidy")
    sync(tidy)
    assert copies(tidy) == {SHARED}


def test_a_private_folders_skill_stays_private(tidy):
    (tidy.path / ".claude").chmod(0o700)
    sync(tidy)
    assert (tidy.path / SHARED / "tidy").stat().st_mode & 0o077 == 0
