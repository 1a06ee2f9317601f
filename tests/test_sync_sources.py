"""An edit sticks though other files began as copies, and each tool is read as its settings say."""

import json
import random
import subprocess

from agent_home import slug
from harness import Repo
from syncmill.sync.copies.trimming import keys_in, lines_to_remove, with_lines_back, without_lines

CLAUDE, CODEX, GEMINI, CANON = ".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/syncmill/canon.md"
RULES = "# {} rules for Mara\n\n## Style\n\n- Use tabs.\n- Use npm.\n\n## Git\n\n- Never force-push.\n- Sign commits.\n"


def edit(home, name, old, new=""):
    home.write(name, home.read(name).replace(old, new, 1))


def notices(home, *arguments, **options):
    return "\n".join(home.cli.json("sync", *arguments, **options)["notices"])


def test_an_edit_of_one_copy_sticks_until_it_is_written_again(small):
    small.write(CLAUDE, RULES.format("Claude"))
    small.write(CODEX, RULES.format("Codex"))
    assert "syncmill sync source claude" in notices(small)
    assert "sync source" not in notices(small)

    small.write(CLAUDE, RULES.format("Claude").replace("- Use tabs.\n", "").replace("npm", "pnpm"))
    said = notices(small)
    assert '~/.codex/AGENTS.md still has what you changed or removed in ~/.claude/CLAUDE.md: "Use tabs."' in said
    assert small.holding("Use tabs") == small.holding("Use npm") == {CODEX}
    assert small.holding("Use pnpm") == {CLAUDE, CODEX, GEMINI, CANON}
    assert small.read(CODEX).startswith(RULES.format("Codex"))

    # A copy that comes back has not been written again, and a file that is emptied has deleted nothing.
    (small.path / CODEX).unlink()
    small.sync()
    small.write(CODEX, RULES.format("Codex"))
    small.write(CLAUDE, "")
    small.sync()
    assert small.holding("Use tabs") == {CODEX}
    assert "Sign commits" in small.block(CLAUDE)
    small.write(CLAUDE, "- A new start.\n")
    small.sync()
    assert "Sign commits" in small.block(CLAUDE)

    small.write(CLAUDE, RULES.format("Claude"))
    assert "still has" not in notices(small)
    assert "Use tabs" in small.block(GEMINI)


def test_source_keeps_what_is_only_theirs_and_revert_gives_back_every_byte(small):
    steps = "\n## Release\n\n1. Tag it.\n2. Push it.\n"
    small.write(CLAUDE, RULES.format("Claude").replace("## Git", "## 2. Git:") + steps)
    own = "\ufeff" + (RULES.format("Codex") + "- Ask first.\n" + steps + "3. Tell Jo.").replace("\n", "\r\n")
    (small.path / CODEX).write_bytes(own.encode())
    small.write(GEMINI, RULES.format("Gemini"))
    windsurf = ".codeium/windsurf/memories/global_rules.md"
    small.write(windsurf, RULES.format("Windsurf") + "\n## Long\n\n" + "word " * 1160 + "\n")
    before = small.files()
    planned = small.cli.json("sync", "source", "claude", "--dry-run")["trimmed"]
    assert [trim["targets"] for trim in planned] == [["codex"], ["gemini"]]
    assert small.files() == before
    assert "no instructions of its own" in small.sync("source", "qwen", code=1).stderr

    small.sync()
    edit(small, CLAUDE, "- Use tabs.\n")
    assert "global_rules.md keeps its copy" in notices(small, "source", "claude")
    kept = "# Codex rules for Mara\n\n## Git\n\n- Ask first.\n" + steps + "3. Tell Jo.\n\n<!-- syncmill:begin"
    assert (small.path / CODEX).read_bytes().decode().lstrip("\ufeff").startswith(kept.replace("\n", "\r\n"))
    assert small.read(GEMINI).startswith("<!-- syncmill:begin")
    assert "Use npm" in small.block(CODEX)
    assert small.holding("Use tabs") == {windsurf}
    small.sync("status")

    small.append(GEMINI, "- Written since.\n")
    small.sync("revert")
    before[CLAUDE] = (0o644, before[CLAUDE][1].replace(b"- Use tabs.\n", b""))
    assert small.files() == before | {GEMINI: (0o644, before[GEMINI][1] + b"- Written since.\n")}


def test_copies_in_dotfiles_where_a_tool_has_no_channel(small):
    zed = ".config/zed/AGENTS.md"
    dotfiles = Repo.create(small.path / "dotfiles")
    dotfiles.commit(
        {"claude.md": RULES.format("Claude"), "zed.md": RULES.format("Zed"), "codex.md": RULES.format("Codex")}
    )
    small.sh(f"mkdir -p .config/zed; ln -s ../../dotfiles/zed.md {zed}")
    small.sh(f"ln -sf ../dotfiles/claude.md {CLAUDE}; ln -sf ../dotfiles/codex.md {CODEX}")
    small.sync()
    edit(dotfiles, "zed.md", "- Use tabs.\n")
    for _ in range(2):
        assert "still has" in notices(small)
        assert small.holding("Use tabs") == {"dotfiles/claude.md", "dotfiles/codex.md"}
    edit(dotfiles, "zed.md", "- Use npm.\n", "- Use tabs.\n- Use npm.\n")
    small.sync()
    assert "Use tabs" in small.block(GEMINI)

    edit(dotfiles, "zed.md", "- Use tabs.\n")
    small.sync()
    assert len(small.cli.json("sync", "source", "claude")["trimmed"]) == 2
    assert dotfiles.read("codex.md") == ""
    assert "Use tabs" in small.block(".codex/config.toml")
    assert dotfiles.read("zed.md").count("Use tabs") == small.block(zed).count("Use tabs") == 1
    small.sync("status")
    small.sync("revert")
    assert dotfiles.read("codex.md") == RULES.format("Codex")
    assert dotfiles.read("zed.md") == RULES.format("Zed").replace("- Use tabs.\n", "")


def test_trimming_adds_no_meaning_and_can_be_undone():
    shapes = [
        "# Title {}",
        "## Part {}",
        "",
        "",
        "- Item {}",
        "1. Step {}",
        "Never {}:",
        "**Bold {}**",
        "Text {}.",
        "---",
    ]
    for seed in range(300):
        chance = random.Random(seed)
        text = "\n".join(chance.choice(shapes).format(number) for number in range(14)) + chance.choice(["", "\n"])
        keys = {key for key in sorted(keys_in(text)) if key and chance.random() < 0.7}
        lines = lines_to_remove(text, keys)
        trimmed = without_lines(text, lines)
        assert keys_in(text) - keys <= keys_in(trimmed) <= keys_in(text), seed
        assert with_lines_back(text, lines, trimmed) == text, seed


def test_a_file_in_mid_merge_is_neither_gathered_nor_written(small):
    small.append(CLAUDE, "\nA conflict looks like this:\n\n```\n<<<<<<< ours\n=======\n>>>>>>> theirs\n```\n")
    small.sync()
    assert "A conflict looks like" in small.block(CODEX)
    edit(
        small,
        CLAUDE,
        "- Write British",
        "<<<<<<< HEAD\n- Ours.\n||||||| base\n=======\n- Theirs.\n>>>>>>> main\n- Write",
    )
    small.append(CODEX, "- A later rule.\n")
    conflicted = small.read(CLAUDE)
    assert "merge conflict (line 5); resolve that" in small.sync(code=1).stdout
    assert small.read(CLAUDE) == conflicted
    assert small.holding("Theirs") == {CLAUDE}
    assert "British" in small.block(GEMINI)

    dotfiles = Repo.create(small.path / "dotfiles")
    small.write(CLAUDE, "@~/dotfiles/rules.md\n")
    dotfiles.commit({"rules.md": "Run this:\n```\nmake\n```\n"})
    dotfiles.git("checkout", "-qb", "other")
    dotfiles.commit({"rules.md": "Run this:\n```\nmake theirs\n```\n"})
    dotfiles.git("checkout", "-q", "-")
    dotfiles.commit({"rules.md": "Run this:\n```\nmake ours\n```\n"})
    small.sync()
    subprocess.run(["git", "merge", "other"], cwd=dotfiles.path, capture_output=True, check=False)
    assert "git has not merged it" in notices(small)
    assert "make ours" in small.block(CODEX)
    assert "make theirs" not in small.block(CODEX)


def test_instructions_are_read_and_written_where_the_settings_say(small):
    settings = {
        ".claude/settings.json": {"claudeMdExcludes": ["**/.claude/CLAUDE.md", "**/{old,older}.md"]},
        ".gemini/settings.json": {"context": {"fileName": "CONTEXT.md"}},
        ".qwen/settings.json": {"context": {"fileName": ["MINE.md"]}, "advanced": {"runtimeOutputDir": "~/qwen"}},
        ".config/opencode/opencode.jsonc": {"instructions": ["~/rules/*.md", "README.md", 7]},
        "extra.json": {"instructions": ["{env:RULES}/more.md"]},
        ".config/crush/crush.json": {"options": {"global_context_paths": ["~/crush"]}},
    }
    shared = [".gemini/CONTEXT.md", ".qwen/MINE.md", "qwen/memories/a.md", "rules/a.md", "more.md", "crush/a.md"]
    shared += [".codex/base.md", ".claude/rules/new.md"]
    unread = [CLAUDE, ".claude/rules/old.md", ".qwen/QWEN.md", "README.md", ".config/crush/CRUSH.md"]
    unread += [".codex/memories/a.md"]
    for name, data in settings.items():
        small.write(name, json.dumps(data))
    for name in (*shared, *unread):
        small.write(name, f"- Said in {name} alone.\n")
    small.write(".kimi-code/SYSTEM.md", "You are Kimi.\n")
    toml = 'model_instructions_file = "base.md"\ndeveloper_instructions = "Said inline."\nfeatures.memories = false\n'
    small.write(".codex/config.toml", toml)
    variables = {"OPENCODE_CONFIG": str(small.path / "extra.json"), "RULES": str(small.path)}
    before = small.files()
    assert "a system prompt that is written for kimi-code" in notices(small, env=variables)

    canon = small.read(CANON)
    assert small.holding("CLAUDE.md alone") == {CLAUDE, ".config/opencode/AGENTS.md"}  # which it fell back on
    assert [name for name in (*shared, *unread) if f"Said in {name} alone" in canon] == shared
    assert "Said inline" in canon
    assert "Said inline" not in small.block(CODEX)
    assert "rules/a.md alone" not in small.block(".config/opencode/AGENTS.md")
    assert {".claude/rules/syncmill.md", ".qwen/MINE.md", "crush/syncmill.md"} <= small.holding("Ask before adding")
    assert all(small.files()[name] == before[name] for name in unread)

    small.write(".gemini/settings.json", '{"context": ')
    assert "the settings in ~/.gemini/settings.json are not followed" in small.sync(env=variables).stdout
    assert "CONTEXT.md alone" in small.block(CODEX)


def test_memory_is_followed_and_a_shared_place_gets_no_project_facts(small):
    def set_for_ledger(name, **settings):
        small.ledger.write(f".claude/{name}", json.dumps(settings))
        return notices(small)

    usual = f"{small.ledger_memory}/MEMORY.md"
    small.cli("memory", "add", "The ledger rounds down.", cwd=small.ledger.path)
    small.write("own/fact.md", "The ledger uses cents.\n")
    set_for_ledger("settings.json", autoMemoryDirectory="~/own")  # which nobody has trusted
    assert small.holding("rounds down") == {usual}
    set_for_ledger("settings.local.json", autoMemoryDirectory="~/own")
    assert small.holding("rounds down") == {"own/MEMORY.md"}
    assert "The ledger uses cents." in "".join(small.notes(small.ledger))
    set_for_ledger("settings.local.json", env={"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"})
    assert small.holding("rounds down") == set()

    small.write(".claude/settings.json", '{"autoMemoryDirectory": "~/own"}')
    small.write("own/me.md", "---\ntype: user\n---\nMara lives in Leith.\n")
    assert "claude gets no project facts in ~/own: projects share it" in set_for_ledger("settings.local.json")
    assert small.holding("rounds down") == set()
    assert small.holding("uses cents") == {"own/fact.md"}
    assert small.holding("Leith") == {"own/me.md", CODEX, GEMINI, CANON}


def test_a_twin_that_appears_later_takes_the_facts_out_of_their_folder(small):
    project = Repo.create(small.path / "my-app")
    index = f".claude/projects/{slug(project.path)}/memory/MEMORY.md"
    Repo.create(small.path / "my").write("app/deep.txt", "Its sessions use the memory of its repository.\n")
    small.cli("memory", "add", "The app needs a queue.", cwd=project.path)
    small.sync()
    small.sync()
    assert small.holding("needs a queue") == {index}
    assert (small.path / "state/sync/stamp").exists()
    (small.path / "my_app").mkdir()
    assert "projects share it" in small.sync().stdout
    assert small.holding("needs a queue") == set()


def test_a_correction_in_a_block_names_the_file_that_still_has_the_old_line(small):
    small.cli("sync")
    small.write(".codex/AGENTS.md", small.read(".codex/AGENTS.md").replace("British", "American"))
    told = small.cli("sync")
    assert 'CLAUDE.md still has what you changed or removed in a block: "Write British' in told.stdout + told.stderr
    again = small.cli("sync")
    assert "still has" not in again.stdout + again.stderr
