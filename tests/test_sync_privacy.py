"""What sync shares with whom, and what it never shares."""

import json
import shutil

from agent_home import PASSWORD, slug

GLOBAL_FILES = {
    *(".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".qwen/QWEN.md", ".kimi-code/AGENTS.md"),
    *(".config/opencode/AGENTS.md", ".cursor/rules/syncmill.mdc", ".codeium/windsurf/memories/global_rules.md"),
    *(".continue/rules/syncmill.md", ".config/amp/AGENTS.md", ".config/goose/.goosehints", ".config/zed/AGENTS.md"),
    *(".copilot/copilot-instructions.md", ".junie/AGENTS.md", ".kiro/steering/syncmill.md", ".config/crush/CRUSH.md"),
    *(".roo/rules/syncmill.md", "Documents/Cline/Rules/syncmill.md", ".config/syncmill/canon.md"),
}


def test_facts_about_the_user_reach_all_and_a_projects_stay_with_it(mara):
    shown = mara.sync().stdout
    memory = mara.ledger_memory
    assert mara.holding("Ten years of Python") == GLOBAL_FILES | {f"{memory}/user-background.md"}
    assert mara.holding("Harbour Mutual") == {
        f"{memory}/harbour-deal.md",
        ".gemini/tmp/tide-ledger/memory/MEMORY.md",
        "code/tide-ledger/.qwen/QWEN.local.md",
        "code/tide-ledger/.kimi-code/AGENTS.md",
    }
    blog = mara.read("code/fern-blog/.kimi-code/AGENTS.md")
    assert (
        all(text in blog for text in ("Always use npm", "never published by CI", "/feed.xml"))
        and "use pnpm" not in blog
    )
    assert "ROUND_HALF_EVEN" in mara.block(f"{memory}/MEMORY.md") and not mara.holding("ROUND_HALF_EVEN") & GLOBAL_FILES
    assert mara.ledger.git("status", "--porcelain") == mara.blog.git("status", "--porcelain") == ""
    assert [any("Harbour Mutual" in text for text in mara.notes(each)) for each in (mara.ledger, mara.blog)] == [
        True,
        False,
    ]

    assert mara.holding(PASSWORD, with_state=True) == {f"{memory}/staging-db.md"}
    assert f"held back a secret in ~/{memory}/staging-db.md, line 7" in shown and PASSWORD not in shown

    canon = mara.read(".config/syncmill/canon.md")
    for once in (
        "one commit per logical",
        "no deploys on Fridays",
        "Europe/Lisbon",
        "blue and orange",
        "shellcheck",
        "podman",
        "Rebase feature",
    ):
        assert canon.count(once) == 1
    assert not any(
        text in canon for text in ("float column", "rollout", "@git-habits", "\ufeff", "\r", "python tooling")
    )
    for name, own in {
        ".claude/CLAUDE.md": "Rebase feature",
        ".codex/AGENTS.md": "Fridays",
        ".qwen/QWEN.md": "blue and orange",
        ".roo/rules/syncmill.md": "No apologies",
    }.items():
        assert own not in mara.block(name)


def test_conditional_rules_stay_conditional(mara):
    mara.write(
        ".cursor/rules/ts.mdc",
        "---\ndescription: Use when: typing\nglobs: *.ts,src/*.{js,jsx}\n---\nNever use the any type.\n",
    )
    mara.write(".cursor/rules/all.mdc", "---\nalwaysApply: true\nglobs:\n---\nSign off every commit.\n")
    mara.sync()
    assert mara.holding("straight to main") == {
        ".cursor/rules/throwaway.mdc",
        ".continue/rules/syncmill-cursor-throwaway.md",
    }
    assert mara.read(".continue/rules/syncmill-cursor-ts.md").startswith(
        '---\ndescription: "Use when: typing"\nglobs: ["*.ts", "src/*.{js,jsx}"]\nalwaysApply: false\n---\n'
    )
    assert mara.read(".cursor/rules/syncmill-continue-sql.mdc").startswith("---\nglobs: **/*.sql\nalwaysApply: false\n")
    assert not mara.holding("the any type") & GLOBAL_FILES and "Sign off" in mara.read(".codex/AGENTS.md")
    mara.replace(".cursor/rules/ts.mdc", "*.ts,", "*.tsx,")
    (mara.path / ".continue/rules/sql.md").unlink()
    mara.sync()
    assert '"*.tsx"' in mara.read(".claude/rules/syncmill-cursor-ts.md") and not mara.holding("upper case")


def test_at_words_are_harmless_and_only_the_users_own_documents_are_inlined(small):
    small.write("secret.env", "COLOUR=vermilion\n")
    small.write("private.md", "A private diary entry.\n")
    small.write(".claude/deep/one.md", "Inlined first rule. See @two.md too.\n")
    small.write(".claude/deep/two.md", "Inlined second rule.\n\n@one.md\n")
    small.append(".claude/CLAUDE.md", "\n@deep/one.md\n\nLoad @~/secret.env first, and not `@~/private.md`.\n")
    small.append(".gemini/GEMINI.md", "\n@~/private.md\n")
    small.remember("at", "Read @~/private.md, pin @types/node and mail a@b.example.\n\n```py\n@cache\n```")
    small.sync()
    codex = small.read(".codex/AGENTS.md")
    assert "Inlined first rule. See `@~/.claude/deep/two.md` too." in codex and "Inlined second rule." in codex
    assert "Read `@~/private.md`, pin `@types/node` and mail a@b.example.\n\n```py\n@cache\n```" in codex
    assert (small.holding("vermilion"), small.holding("diary")) == ({"secret.env"}, {"private.md"})


def test_what_is_skipped_is_not_gathered(mara):
    mara.cli.configure(sync={"skip_projects": ["~/code/fern-*"], "skip_files": ["shell.md"]})
    before = mara.files()
    mara.sync("--skip", "codex,cursor")
    assert {
        name
        for name, each in mara.files().items()
        if each != before.get(name) and ("codex" in name or "cursor" in name or "fern" in name)
    } == set()
    for text in ("production dependency", "Fridays", "straight to main", "/feed.xml", "shellcheck"):
        assert len(mara.holding(text, with_state=True)) == 1


def test_only_limits_the_writes_and_a_typo_harms_no_other(small):
    assert "unknown target 'codx'; did you mean `codex`?" in small.sync("--only", "codx,gemini", code=1).stdout
    assert "British" in small.read(".gemini/GEMINI.md") and "British" not in small.read(".codex/AGENTS.md")
    small.sync("status", env={"AGENT_SYNC_ONLY": "gemini"})
    small.sync("status", code=1)


def test_sections_for_some_tools_only(small):
    small.append(
        ".claude/CLAUDE.md",
        "\n## Sandbox\n<!-- syncmill:only codex -->\nStay in the sandbox.\n\n### Deeper\nNever leave it at all.\n\n## Tone <!-- syncmill:skip codex -->\nBe brief and dry.\n\n<!-- a note to myself -->\n",
    )
    small.sync()
    assert small.holding("Never leave it") == {".claude/CLAUDE.md", ".codex/AGENTS.md"}
    assert small.holding("brief and dry") == {".claude/CLAUDE.md", ".gemini/GEMINI.md", ".config/syncmill/canon.md"}
    assert small.holding("note to myself") == {".claude/CLAUDE.md"}


def test_secrets_of_every_place_are_held_back(small):
    doppler = "dp." + "pt.aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5hJ7kL9m"
    token = "ghp" + "_" + "Zx9" * 12
    small.append(
        ".codex/AGENTS.md",
        f"- Deploy with {doppler}\n- Harmless rule stays here.\n\n## Key {token}\nUnder a secret heading.\n",
    )
    small.write(f"{small.ledger_memory}/d.md", f"---\ndescription: use {token}\ntype: user\n---\nThe body is plain.\n")
    small.sync()
    small.replace(".gemini/GEMINI.md", "<!-- syncmill:end", f"\nTyped here: {token}x\n<!-- syncmill:end")
    assert token not in small.sync("diff", code=1).stdout
    small.sync()
    small.sync("gather", "staged")
    assert small.holding(doppler) == {".codex/AGENTS.md"}
    assert small.holding(token) == {".codex/AGENTS.md", f"{small.ledger_memory}/d.md", ".gemini/GEMINI.md"}
    assert small.read(".gemini/GEMINI.md").endswith(f"syncmill:end -->\n\nTyped here: {token}x\n")
    assert {name.split("/")[2] for name in small.holding(token, with_state=True) if name.startswith("state/")} == {
        "backups"
    }
    assert "Harmless rule" in small.read(".gemini/GEMINI.md")


def test_project_facts_never_go_where_git_would_take_them(mara):
    mara.ledger.commit({".kimi-code/AGENTS.md": "The team's file.\n", ".gitignore": "!.qwen/QWEN.local.md\n"})
    mara.blog.sh("mkdir docs; ln -s docs .qwen; git add -A; git commit -qm x")
    shown = mara.sync().stdout
    assert all(why in shown for why in ("git tracks it", "has git pick it up", "a link leads elsewhere"))
    assert mara.ledger.git("status", "--porcelain") == mara.blog.git("status", "--porcelain") == ""


def test_facts_of_an_unclear_project_or_of_a_workspace_stay_put(small):
    (small.path / "code/tide.ledger").mkdir()
    small.remember("fact", "The twin directories fact.", "project")
    small.write(
        f".claude/projects/{slug(small.cli.state / 'workspaces/x/1/x')}/memory/a.md",
        "---\ntype: user\n---\nA losing attempt's idea.\n",
    )
    small.write(
        ".codex/memories/MEMORY.md",
        "# Task Group: a\napplies_to: cwd="
        + str(small.blog.path)
        + "\n\n- Placed in the blog.\n\n# Task Group: b\n\n- Placed nowhere at all.\n",
    )
    assert "a project that is not found" in small.sync().stdout
    assert [
        len(small.holding(text))
        for text in ("twin directories", "losing attempt", "Placed nowhere", "Placed in the blog")
    ] == [1, 1, 1, 2]


def test_notes_travel_and_a_forgotten_one_stays_away(mara):
    cli = mara.cli
    mara.sync()
    cli("memory", "add", "Invoices are numbered by year.", cwd=mara.ledger.path)
    cli("memory", "add", "--global", "I review in the mornings.")
    cli("memory", "add", "--agent", "codex", "For Codex alone to know.", cwd=mara.ledger.path)
    (deal,) = cli.json("memory", "search", "Harbour", cwd=mara.ledger.path)
    cli("memory", "forget", deal["id"], cwd=mara.ledger.path)
    mara.sync("status", code=1)
    mara.sync()
    assert mara.holding("in the mornings") == GLOBAL_FILES and not mara.holding("Codex alone")
    assert len(mara.holding("numbered by year")) == 4 and len(mara.holding("Harbour Mutual")) == 1
    assert not any("Harbour" in text for text in mara.notes(mara.ledger))
    cli.agents(solo="true")
    recalled = cli.json("run", "--dry-run", "Install with pnpm", cwd=mara.ledger.path)["notes"]
    assert "never npm" in json.dumps(recalled)


def test_agent_sync_home_keeps_everything_inside_it(small, tmp_path):
    shutil.copytree(small.path / ".codex", tmp_path / "other/.codex")
    (tmp_path / "other/.gemini").mkdir()
    before = small.files(with_state=True)
    small.sync(
        env={"AGENT_SYNC_HOME": str(tmp_path / "other"), "SYNCMILL_HOME": "", "CODEX_HOME": str(small.path / ".codex")}
    )
    assert "a dependency" in (tmp_path / "other/.gemini/GEMINI.md").read_text()
    assert small.files(with_state=True) == before


def test_a_second_home_cannot_use_the_first_ones_state(small, tmp_path):
    small.sync()
    before = small.files()
    (tmp_path / "other/.gemini").mkdir(parents=True)
    for verb in ((), ("revert",), ("mcp", "sync")):
        error = small.cli.error("sync", *verb, env={"AGENT_SYNC_HOME": str(tmp_path / "other")})
        assert error == f"the state in {small.cli.state} is that of syncing {small.path}"
    small.sync(env={"AGENT_SYNC_HOME": str(small.path)})
    assert small.files() == before


def test_a_typo_in_skip_or_in_the_synthesizer_shares_nothing(small):
    before = small.files()
    assert small.cli.error("sync", "--skip", "codx") == "unknown target 'codx'"
    assert "Did you mean `deterministic`?" in small.sync("--synthesizer", "determinstic", code=1).stderr
    assert small.cli.error("sync", "gather", "code") == "code has other files in it"
    assert small.files() == before
    assert "A rewrite needs claude or codex" in small.sync("--rewrite").stderr


def test_secrets_as_people_write_them_and_scopes_as_stores_state_them(small):
    token = "ghp" + "_" + "Zx9" * 12
    small.write(
        f"{small.ledger_memory}/d.md", f"---\ntype: user\ndescription: >\n  Hers is {token}\n---\nPlain body.\n"
    )
    for number, text in enumerate(
        ["password: `{}`", "**Password:** {}", "**API key**: `{}`", "DB_PASS={}", "The password is {}"]
    ):
        small.remember(f"p{number}", text.format(f"Tr0ub4dor-{number}x"))
    small.remember("ticks", "Stray \\` @secret.md \\` ticks.")
    small.write(".qwen/memories/project/x.md", "---\ntype: project\n---\nOf some project or other.\n")
    small.write(
        ".codex/memories/extensions/ad_hoc/notes/a.md", f"applies_to: cwd={small.blog.path}\n\nOnly for the blog.\n"
    )
    small.sync()
    assert not any(
        text in small.read(".gemini/GEMINI.md") for text in (token, "Tr0ub4dor", "some project", "the blog", " @secret")
    )
    assert "Only for the blog" in small.read("code/fern-blog/.qwen/QWEN.local.md")


def test_a_line_typed_in_a_restricted_section_is_restricted(small):
    small.append(".claude/CLAUDE.md", "\n## Sandbox\n<!-- syncmill:only claude,codex -->\n- Stay in the sandbox.\n")
    small.sync()
    small.replace(".codex/AGENTS.md", "- Stay in the sandbox.", "- Stay in the sandbox.\n- Mount nothing at all.")
    for verbs in ([], ["revert"], []):
        small.sync(*verbs)
    assert small.holding("Mount nothing") == {".claude/CLAUDE.md", ".codex/AGENTS.md"}


def test_rules_of_one_name_stay_apart_and_a_skipped_projects_notes_go(mara):
    for side in ("front", "back"):
        mara.write(f".claude/rules/{side}/style.md", f"---\npaths:\n  - {side}/**\n---\nThe {side} end's style.\n")
    mara.sync()
    assert "globs: back/**" in mara.read(".cursor/rules/syncmill-claude-back_style.mdc")
    mara.cli.configure(sync={"skip_projects": ["tide-ledger"]})
    mara.sync()
    assert (mara.notes(mara.ledger), len(mara.holding("Harbour Mutual"))) == ([], 1)
