"""A copy of a skill, a command or a subagent means what its source does, and stays out of git."""

import json
import shutil

import yaml

from harness import Repo
from test_sync_skills import SHARED, SOURCE, copies, skill, sync

TOKEN = "ghp_" + "a1B2" * 9


def restricted(name, line):
    return skill(name).replace("description:", f"{line}\ndescription:")


def dotfiles(home, *linked):
    """A repository into which these folders of the home are moved, and linked as GNU Stow does."""
    repo = Repo.create(home.path / "dotfiles")
    for name in linked:
        home.sh(f"mkdir -p {name}; mv {name} dotfiles/{name}; ln -s dotfiles/{name} {name}")
    return repo


def test_a_skill_brings_what_it_needs_and_its_paths_lead_where_they_did(small):
    small.write(f"{SOURCE}/_shared/style.md", "See [words](../words.txt).\n")
    small.write(f"{SOURCE}/words.txt", "heron\n")
    small.write(f"{SOURCE}/_unused/notes.md", "Nobody reads this.\n")
    small.write(f"{SOURCE}/lib/tool.py", "NAME = 'otter'\n")
    small.write(".claude/docs/release notes.md", "Tag it.\n")
    small.write(f"{SOURCE}/plain/SKILL.md", skill("plain"))
    small.write(f"{SOURCE}/forked/SKILL.md", restricted("forked", "context: fork"))
    text = (
        "Read `../_shared/style.md`, ../plain/SKILL.md, @../forked/SKILL.md and [how](../../docs/release%20notes.md).\n"
        "Run ${CLAUDE_SKILL_DIR}/bin/run.py $ARGUMENTS after `cd ../..` on !`git status`"
    )
    small.write(f"{SOURCE}/tidy/SKILL.md", skill("tidy", text))
    small.write(f"{SOURCE}/tidy/bin/run.py", 'sys.path.append(Path(__file__).parents[2] / "lib")\n')
    small.write(f"{SOURCE}/climber/SKILL.md", skill("climber"))
    small.write(f"{SOURCE}/climber/run.sh", 'ls "$(dirname "$0")/../../docs"\n')
    small.write(f"{SOURCE}/pair/SKILL.md", skill("pair", "Compare $0 with $1."))
    small.write(".claude/commands/ship.md", "Follow @../docs and @README.md, not `@types.d`.\n")
    before = small.files()
    output = sync(small)

    claude = small.path / ".claude"
    assert small.read(f"{SHARED}/tidy/SKILL.md").splitlines()[5:7] == [
        f"Read `../_shared/style.md`, ../plain/SKILL.md, @{claude}/skills/forked/SKILL.md and [how]({claude}/docs/release%20notes.md).",
        f"Run {claude}/skills/tidy/bin/run.py <arguments> after `cd ../..` on (run `git status` first, and use its output here)",
    ]
    assert {path.name for path in (small.path / SHARED).iterdir()} == {"tidy", "plain", "_shared", "words.txt", "lib"}
    assert "climber is not for codex, gemini: run.sh needs ../../docs, which cannot come along" in output
    assert "pair is not for codex, gemini: `$0` has no counterpart" in output
    assert f"Follow @{claude}/docs and @{{README.md}}, not `@types.d`." in small.read(".gemini/commands/ship.toml")
    assert sync(small).count("synced") == 0

    small.append(f"{SHARED}/tidy/SKILL.md", "Edited.\n")
    assert "cleared" not in sync(small, code=1)
    small.replace(f"{SHARED}/tidy/SKILL.md", "Edited.\n", "")
    small.replace(f"{SOURCE}/_shared/style.md", "See [words](../words.txt).", "Be brief.")
    assert "cleared files    ~/.agents/skills/words.txt" in sync(small)
    small.replace(f"{SOURCE}/_shared/style.md", "Be brief.", "See [words](../words.txt).")
    small.sync("revert")
    assert small.files() == before


def test_a_neighbour_whose_name_is_taken_is_read_at_its_source(small):
    small.write(f"{SOURCE}/_shared/style.md", "Ours.\n")
    small.write(f"{SHARED}/_shared/style.md", "Someone else's.\n")
    small.write(f"{SOURCE}/tidy/SKILL.md", skill("tidy", "Read ../_shared/style.md."))
    sync(small)
    assert f"Read {small.path}/{SOURCE}/_shared/style.md." in small.read(f"{SHARED}/tidy/SKILL.md")
    assert small.read(f"{SHARED}/_shared/style.md") == "Someone else's.\n"


def test_a_restriction_is_translated_or_the_skill_is_held_back(small):
    small.sh("mkdir .qwen .config/opencode")
    lines = {
        "deploy": "disable-model-invocation: yes",
        "lore": "user-invocable: false",
        "python": "paths: ['*.py']",
        "careful": "disallowed-tools: Bash",
        "guarded": "hooks: {PreToolUse: []}",
    }
    for name in (*lines, "off", "denied"):
        small.write(f"{SOURCE}/{name}/SKILL.md", skill(name))
    small.write(".claude/agents/critic.md", skill("critic", "Find faults."))
    sync(small)
    for name, line in lines.items():
        small.write(f"{SOURCE}/{name}/SKILL.md", restricted(name, line))
    small.write(f"{SOURCE}/deploy/agents/openai.yaml", "interface:\n  display_name: Deploy\n")
    settings = {"skillOverrides": {"off": "off"}, "permissions": {"deny": ["Skill(denied *)", "Agent(critic)"]}}
    small.write(".claude/settings.json", json.dumps(settings))
    output = sync(small)

    assert copies(small, "deploy") == copies(small, "denied") == {".codex/skills", ".qwen/skills"}
    assert copies(small, "lore") == copies(small, "python") == {".qwen/skills"}
    assert copies(small, "careful") == copies(small, "guarded") == copies(small, "off") == set()
    assert small.holding("Find faults.") == {".claude/agents/critic.md"}
    assert yaml.safe_load(small.read(".codex/skills/deploy/agents/openai.yaml")) == {
        "interface": {"display_name": "Deploy"},
        "policy": {"allow_implicit_invocation": False},
    }
    for name in ("deploy", "denied"):
        assert "\ndisable-model-invocation: true\n" in small.read(f".qwen/skills/{name}/SKILL.md")
    assert "deploy is not for gemini, opencode: only you may start it" in output
    assert "off is not for codex, gemini, qwen, opencode: it is switched off in ~/.claude/settings.json" in output
    assert "opencode finds lore by itself" in output
    (denied,) = json.loads(small.read(".opencode/opencode.json"))["permission"].values()
    assert denied == dict.fromkeys(("careful", "denied", "deploy", "guarded", "off", "python"), "deny")
    small.write(".config/opencode/opencode.json", '{"permission": {"skill": {"*": "deny", "off": "allow"}}}')
    assert "by itself" not in sync(small)
    assert not (small.path / ".opencode").exists()

    small.write(".config/opencode/opencode.json", "{}")
    small.write(".opencode/opencode.json", '{"theme": "mine"}')
    assert "opencode finds careful, denied, deploy, guarded, lore, off, python by itself" in sync(small)

    small.write(".config/syncmill/config.toml", "[sync]\nskills = false\n")
    assert "`sync.skills` is false" in sync(small)
    assert copies(small, "deploy") == set()
    small.sync()
    assert "skills" not in small.sync("doctor").stdout


def test_codexs_policy_reaches_claude_unless_a_tool_that_ignores_it_reads_there(small):
    small.write(".codex/skills/deploy/SKILL.md", skill("deploy", "Ship $ARGUMENTS."))
    small.write(".codex/skills/deploy/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    source = {"AGENT_SYNC_SKILLS_SOURCE": "~/.codex/skills"}
    sync(small, env=source)
    assert small.holding("disable-model-invocation: true\n---\n\nShip $ARGUMENTS.") == {f"{SOURCE}/deploy/SKILL.md"}
    small.sh("mkdir .config/opencode")
    assert "claude goes without deploy: it shares its folder with opencode" in sync(small, env=source)
    assert small.holding("Ship") == {".codex/skills/deploy/SKILL.md"}


def test_a_secret_in_any_file_holds_a_skill_back_and_its_copy_leaves(small):
    secrets = {
        "dotenv": (".env", "DATABASE=correct-horse-battery\n"),
        "script": ("bin/run.sh", f"curl -H 'X: {TOKEN}'\n"),
        "store": ("sign.p12", "\x01\x02 no shape"),
        "near": ("../_shared/login.txt", TOKEN),
    }
    for name in secrets:
        small.write(f"{SOURCE}/{name}/SKILL.md", skill(name, f"Use {secrets[name][0]}"))
    small.write(f"{SOURCE}/fine/SKILL.md", skill("fine"))
    small.write(f"{SOURCE}/fine/.env.example", "DATABASE=your-password-here\n")
    sync(small)
    for name, (path, text) in secrets.items():
        small.write(f"{SOURCE}/{name}/{path}", text)
    (small.path / SOURCE / "fine").chmod(0o700)
    assert sync(small, code=1).count("is held back") == 4
    assert [(path.name, path.stat().st_mode & 0o777) for path in (small.path / SHARED).iterdir()] == [("fine", 0o700)]
    for name in secrets:
        small.sync("skills", "keep", name)
    assert "dotenv is held back: .env is a file for secrets" in sync(small)


def test_git_can_take_no_copy_not_even_an_earlier_one(small):
    for name in ("committed", "loose"):
        small.write(f"{SOURCE}/{name}/SKILL.md", skill(name))
    sync(small)
    small.sh("cd .agents; git init -q; git add skills/committed; git -c user.name=A -c user.email=a@b commit -qm Add")
    repo = Repo(small.path / ".agents")
    exclude = repo.read(".git/info/exclude")
    small.write(f"{SOURCE}/new/SKILL.md", skill("new"))
    assert "history may still hold it" in sync(small)
    assert repo.git("status", "--porcelain").strip() == "D skills/committed/SKILL.md"
    assert copies(small, "committed") == {".codex/skills", ".gemini/skills"}
    assert copies(small, "loose") == copies(small, "new") == {SHARED}
    assert sync(small) == "No copy needed a change.\n"
    small.sync("revert")
    assert repo.read(".git/info/exclude") == exclude


def test_a_tracked_copy_of_a_tracked_skill_is_the_same_on_every_machine(small):
    small.write(f"{SOURCE}/tidy/SKILL.md", skill("tidy"))
    shutil.copytree(small.path / SOURCE, small.path / SHARED)
    repo = dotfiles(small, ".claude", ".agents")
    repo.sh("git add -A; git commit -qm Add")
    sync(small)
    small.append(f"{SOURCE}/tidy/SKILL.md", "From here.\n")
    sync(small)
    assert small.read(f"{SHARED}/tidy/SKILL.md") == small.read(f"{SOURCE}/tidy/SKILL.md")
    # As a pull from a machine with another umask leaves them.
    repo.sh("for f in .*/skills/tidy/SKILL.md; do echo There. >> $f; done; chmod 664 .agents/skills/tidy/SKILL.md")
    repo.git("commit", "-qam", "Pull")
    assert sync(small) == "No copy needed a change.\n"
    (small.path / SOURCE / "tidy/SKILL.md").chmod(0o600)
    sync(small)
    assert (small.path / SHARED / "tidy/SKILL.md").stat().st_mode & 0o777 == 0o600

    # A pull, and an edit of the source before the next sync.
    repo.sh("for f in .*/skills/tidy/SKILL.md; do echo Again. >> $f; done; git commit -qam Pull")
    small.append(f"{SOURCE}/tidy/SKILL.md", "Last.\n")
    sync(small)
    assert small.read(f"{SHARED}/tidy/SKILL.md").endswith("There.\nAgain.\nLast.\n")
    repo.sh("echo By hand. >> .agents/skills/tidy/SKILL.md; git commit -qam Edit")
    assert "it was edited" in sync(small, code=1)
    small.replace(f"{SHARED}/tidy/SKILL.md", "By hand.\n", "")
    small.write(f"{SOURCE}/tidy/private.md", "Not for the repository.\n")
    assert "tidy is left alone: git can take it" in sync(small, code=1)
    assert not (small.path / SHARED / "tidy/private.md").exists()


def test_a_pulled_translation_is_no_edit(small):
    small.write(".claude/commands/fix.md", "Fix it.\n")
    sync(small)
    repo = dotfiles(small, ".claude", ".gemini")
    repo.sh("git add -A; git commit -qm Add")
    sync(small)
    repo.sh("sed -i s/Fix/Mend/ .*/commands/fix.*; git commit -qam Pull")
    small.append(".claude/commands/fix.md", "Soon.\n")
    sync(small)
    assert "Mend it.\nSoon." in small.read(".gemini/commands/fix.toml")


def test_keep_and_take_settle_a_conflict_and_can_be_undone(small):
    small.write(f"{SOURCE}/tidy/SKILL.md", skill("tidy"))
    small.write(".claude/commands/git/fix.md", "Fix it.\n")
    small.write(".codex/skills/tidy/SKILL.md", skill("tidy", "Codex's own."))
    small.write(".gemini/skills/tidy/SKILL.md", skill("tidy", "Gemini's own."))
    small.write(".gemini/commands/git/fix.toml", 'prompt = "Mine."\n')
    before = small.files()
    assert "`syncmill sync skills keep git/fix` keeps it, and `syncmill sync skills take git/fix`" in sync(
        small, code=1
    )
    assert small.sync("skills", "keep", "tidy", "--only", "codex").stdout == "kept     ~/.codex/skills/tidy\n"
    small.sync("skills", "take", "tidy", "--only", "gemini")
    small.sync("skills", "take", "git/fix")
    small.append(f"{SOURCE}/tidy/SKILL.md", "More.\n")
    sync(small)
    assert small.holding("More.") == {f"{SOURCE}/tidy/SKILL.md", ".gemini/skills/tidy/SKILL.md"}

    small.sync("skills", "keep", "tidy", "--undo")
    small.sync("skills", "take", "git/fix", "--undo")
    assert sync(small, code=1).count("is left alone") == 2
    assert small.cli.error("sync", "skills", "keep", "tydy") == "'tydy' has no conflict"
    small.replace(f"{SOURCE}/tidy/SKILL.md", "More.\n", "")
    small.sync("revert")
    assert small.files() == before


def test_revert_undoes_the_translation_of_the_users_own_copy(small):
    for folder in (SOURCE, ".codex/skills"):
        small.write(f"{folder}/deploy/SKILL.md", restricted("deploy", "disable-model-invocation: true"))
    before = small.files()
    sync(small)
    assert small.holding("allow_implicit_invocation: false") == {".codex/skills/deploy/agents/openai.yaml"}
    small.sync("revert")
    assert small.files() == before


def test_a_subagent_goes_by_its_files_name_and_is_held_to_its_tools(small):
    small.sh("mkdir .config/opencode")
    for file, tools in (("react-expert", "Read, Edit, Write, Bash, WebSearch"), ("scribe", "Read, Write")):
        small.write(f".claude/agents/{file}.md", restricted(f"The {file}", f"tools: {tools}"))
    assert "scribe.md is not for opencode: its `tools` have only one of Edit and Write" in sync(small)
    front = next(yaml.safe_load_all(small.read(".config/opencode/agents/react-expert.md")))
    assert front["name"] == "react-expert"
    assert {"grep", "webfetch", "task", "*_*"} <= front["permission"].keys() - {"read", "edit", "bash"}
    assert "allow" not in front["permission"].values()
    assert [path.name for path in (small.path / ".codex/agents").iterdir()] == ["react-expert.toml"]
    small.write(".codex/config.toml", '[mcp_servers.db]\ncommand = "db"\n')
    assert "since it would get every MCP server" in sync(small)
    assert not (small.path / ".codex/agents").exists()
