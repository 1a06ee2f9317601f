"""`sync skills sync`: what is made in any tool reaches the rest."""

import json
import shutil

from test_sync_skills import SHARED, SOURCE, skill, sync

QUIET = "No copy needed a change.\n"
TOKEN = "postgres://admin:invented-pw-4471@db.internal/app"


def test_each_tools_own_reaches_the_rest_once_and_an_edit_or_deletion_sticks(small):
    small.sh("mkdir .copilot .config/opencode")
    made = {
        ".codex/skills/tidy/SKILL.md": skill("tidy", "Sweep !`ls`.").replace("name:", "allowed-tools:\n- Bash\nname:"),
        ".gemini/commands/git/fix.toml": 'prompt = "Mend {{args}}."\n',
        ".copilot/agents/Look Out.agent.md": "---\ndescription: Looks\ntools: [read]\n---\nWatch.\n",
    }
    for path, text in made.items():
        small.write(path, text)
    small.write(".codex/skills/.system/imagegen/SKILL.md", skill("imagegen", "Bundled."))
    small.sh("mkdir .gemini/skills; ln -s ~/.codex/skills/.system/imagegen .gemini/skills")
    before = small.files()
    assert "is not for codex: it could not be held to its `tools`" in sync(small)
    assert small.read(f"{SOURCE}/tidy/SKILL.md") == skill("tidy", "Sweep (run `ls` first, and use its output here).")
    assert len(small.holding("Sweep")) == 4 and not (small.path / SOURCE / "imagegen").exists()
    assert small.holding("Mend") == {
        ".gemini/commands/git/fix.toml",
        ".claude/commands/git/fix.md",
        ".config/opencode/commands/git/fix.md",
        ".codex/skills/git-fix/SKILL.md",
        ".copilot/skills/git-fix/SKILL.md",
    }
    assert 'tools: "Read"' in small.read(".claude/agents/look-out.md")
    assert "synced" not in sync(small)

    # With no record, as on a second machine, the originals are still told from their translations.
    small.sh("mv state kept-state")
    small.cli.json("sync", "skills", "sync")
    small.replace(".gemini/commands/git/fix.toml", "Mend", "Darn")
    sync(small)
    assert len(small.holding("Darn")) == 5 and not (small.path / SOURCE / "git-fix").exists()
    small.replace(".gemini/commands/git/fix.toml", "Darn", "Mend")
    sync(small)
    small.sh("rm -r state; mv kept-state state")

    small.sh("rm -r .gemini/commands .claude/skills/tidy")
    assert "you deleted the copy" in sync(small)
    assert "synced" not in sync(small)
    assert not small.holding("Mend") and not (small.path / SOURCE / "tidy").exists()
    small.sync("skills", "take", "tidy")
    assert (small.path / SOURCE / "tidy").exists()
    small.write(".gemini/commands/git/fix.toml", made[".gemini/commands/git/fix.toml"])
    small.sync("revert")
    assert small.files() == before


def test_what_outlives_a_source_does_not_bring_it_back_but_a_move_is_followed(small):
    for folder in (SOURCE, ".codex/skills"):
        small.write(f"{folder}/tidy/SKILL.md", skill("tidy", "Sweep."))
    small.write(f"{SOURCE}/lint/SKILL.md", skill("lint", "Pick."))
    sync(small)
    small.sh(f"rm -r {SOURCE}/tidy; mv {SOURCE}/lint .codex/skills")
    assert "`syncmill sync skills take tidy --from codex` gives it to the others" in sync(small)
    assert sync(small) == QUIET
    assert small.holding("Sweep.") == {".codex/skills/tidy/SKILL.md"}
    assert small.holding("Pick.") == {f"{tool}/skills/lint/SKILL.md" for tool in (".claude", ".codex", ".gemini")}
    small.sync("skills", "take", "tidy", "--from", "codex")
    assert len(small.holding("Sweep.")) == 3


def test_two_versions_are_shown_side_by_side_and_neither_spreads_until_one_is_chosen(small):
    small.write(".codex/skills/tidy/SKILL.md", skill("tidy", "Use a broom."))
    small.write(".gemini/skills/tidy/SKILL.md", skill("tidy", f"Use a mop.\n{TOKEN}"))
    before = small.files()
    output = sync(small, code=1)
    assert "differ  ~/.codex/skills/tidy | ~/.gemini/skills/tidy\n        Use a broom.         | Use a mop.\n" in output
    assert "invented" not in output and small.files() == before
    small.replace(".gemini/skills/tidy/SKILL.md", TOKEN, "")
    small.sync("skills", "take", "tidy", "--from", "gemini")
    assert len(small.holding("Use a mop.")) == 3

    small.append(f"{SOURCE}/tidy/SKILL.md", "Then dry.\n")
    [conflict] = json.loads(sync(small, "--json", code=1))["conflicts"]
    assert conflict["rows"] == [["", "Then dry."]]
    small.sync("skills", "take", "tidy", "--from", "claude")
    assert len(small.holding("Then dry.")) == 3 and sync(small) == QUIET


def test_a_name_is_matched_whatever_its_file_and_kind(small):
    small.write(".claude/agents/critic.md", skill("critic", "Be frank."))
    small.write(".gemini/agents/my-critic.md", skill("critic", "Be kind."))
    small.write(".claude/commands/fix.md", "Mend it.\n")
    small.write(".codex/skills/fix/SKILL.md", skill("fix", "By hand."))
    assert "my-critic.md is left alone" in sync(small, code=1)
    assert small.holding("Be frank.") == {".claude/agents/critic.md", ".codex/agents/critic.toml"}
    assert small.holding("By hand.") == {".codex/skills/fix/SKILL.md"}
    small.sync("skills", "keep", "*")
    small.replace(".claude/agents/critic.md", "name:", "tools: Read, Bash, Edit, Write\nname:")
    assert "critic.md is not for codex: its `tools` lack WebSearch" in sync(small)
    small.write(".codex/config.toml", 'web_search = "disabled"\n')
    assert "~/.codex/agents/critic.toml" in sync(small)


def test_the_user_chooses_who_gives_and_who_gets_and_a_tools_own_switch_holds(small):
    for name in ("work-deploy", "tidy", "off"):
        small.write(f".gemini/skills/{name}/SKILL.md", skill(name))
    small.write(".gemini/settings.json", '{"skills": {"disabled": ["off"]}}')
    assert "off is not for claude, codex: it is switched off in ~/.gemini/settings.json" in sync(small)
    small.write(".config/syncmill/config.toml", '[sync.skills_for]\n"work-*" = ["codex"]\n')
    sync(small)
    assert small.holding("About work") == {f"{tool}/skills/work-deploy/SKILL.md" for tool in (".codex", ".gemini")}
    shutil.copytree(small.path / ".gemini/skills/tidy", small.path / ".gemini/skills/neat")
    sync(small, "--skip", "gemini")
    assert [path.name for path in (small.path / SOURCE).iterdir()] == ["tidy"]
    small.write(".config/syncmill/config.toml", '[sync]\nskills_from = ["claude"]\n')
    sync(small)
    assert not any((small.path / folder).exists() for folder in (SOURCE, SHARED, ".codex/skills"))


def test_a_command_that_was_copied_by_hand_is_no_conflict_and_is_never_rewritten(small):
    small.sh("mkdir -p .config/opencode")
    text = "---\ndescription: Mends it\n---\n\nMend $ARGUMENTS.\n"
    for path in (".claude/commands/fix.md", ".config/opencode/command/fix.md", ".config/opencode/command/ask.md"):
        small.write(path, text)
    small.write(".gemini/commands/ask.toml", "prompt = 'Mend {{args}}.'\ndescription = 'Mends it'\n")
    assert "differ" not in sync(small)
    assert small.read(".config/opencode/command/fix.md") == text and "Mend" in small.read(".claude/commands/ask.md")
    small.replace(".claude/commands/fix.md", "Mend $", "Darn $")
    assert "Darn $ARGUMENTS." in small.sync("skills", "sync", code=1).stdout
    assert small.read(".config/opencode/command/fix.md") == text
