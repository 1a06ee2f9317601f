"""`sync project`. That the real CLIs read the copies is shown in agents/test_project_with_clis.py."""

import json
import os
import tomllib

import pytest

from harness import Repo, contents

TOKEN = "ghp_" + "R8kq2Zt7Vw1Xy4Bn6Md9Lc3Hf5Js0Pa8Ue2G"
DB = {"command": "db-server", "args": ["--safe"], "env": {"MODE": "dev", "DB_TOKEN": "${DB_TOKEN}"}}


def servers(**entries):
    return json.dumps({"mcpServers": entries})


def skill(name, body="Sweep.", front=""):
    return f"---\nname: {name}\ndescription: A skill.\n{front}---\n\n{body}\n"


CLAUDES = {
    "CLAUDE.md": "# Ledger\n\n- Round half to even.\n",
    "src/CLAUDE.md": "- No floats here.\n",
    ".claude/rules/tone.md": "Be brief.\n",
    ".claude/rules/py/types.md": "---\npaths:\n  - '**/*.py'\n---\nAnnotate.\n",
    ".mcp.json": servers(db=DB),
    ".claude/skills/tidy/SKILL.md": skill("tidy", "Run ${CLAUDE_SKILL_DIR}/go.sh."),
    ".claude/skills/tidy/go.sh": "#!/bin/sh\n",
    ".claude/commands/git/fix.md": "---\ndescription: Fix\n---\nFix $ARGUMENTS.\n",
    ".claude/agents/critic.md": "---\nname: critic\ndescription: Finds faults.\n---\nBe frank.\n",
}


def sync(cli, *arguments, **options):
    return cli.json("sync", "project", *arguments, **options)


def said(report):
    return "\n".join([*report["notices"], *report["problems"]])


def test_a_claude_set_up_reaches_the_rest_and_follows_its_originals_in_any_clone(cli, repo, tmp_path):
    repo.commit(CLAUDES)
    repo.sh("chmod +x .claude/skills/tidy/go.sh")
    repo.commit()
    before = contents(repo.path)
    assert sync(cli, "--check", code=1)["files"] == sync(cli, "--dry-run")["files"]
    assert contents(repo.path) == before
    assert set(sync(cli)["files"]) == {
        *("AGENTS.md", "GEMINI.md", "src/AGENTS.md", "src/GEMINI.md", "syncmill.lock"),
        *(".cursor/rules/py/types.mdc", ".qwen/rules/py/types.md"),
        *(".codex/config.toml", ".cursor/mcp.json", ".gemini/settings.json", ".kimi-code/mcp.json"),
        *(".qwen/settings.json", ".vscode/mcp.json", "opencode.json"),
        *(".agents/skills/tidy/SKILL.md", ".agents/skills/tidy/go.sh"),
        *(".codex/skills/git-fix/SKILL.md", ".codex/skills/git-fix/agents/openai.yaml"),
        *(".gemini/commands/git/fix.toml", ".github/prompts/git-fix.prompt.md", ".kimi-code/skills/git-fix/SKILL.md"),
        *(".opencode/commands/git/fix.md", ".qwen/commands/git/fix.md", ".codex/agents/critic.toml"),
        *(f".{tool}/agents/critic.md" for tool in ("gemini", "kimi-code", "opencode", "qwen")),
    }
    agents = repo.read("AGENTS.md")
    assert agents.startswith(CLAUDES["CLAUDE.md"]) and "Be brief." in agents and "Annotate" not in agents
    assert "`**/*.py`, read and follow `.claude/rules/py/types.md`" in agents
    assert repo.read(".cursor/rules/py/types.mdc") == "---\nglobs: **/*.py\nalwaysApply: false\n---\n\nAnnotate.\n"
    assert tomllib.loads(repo.read(".codex/config.toml"))["mcp_servers"]["db"]["env_vars"] == ["DB_TOKEN"]
    assert "Run .claude/skills/tidy/go.sh." in repo.read(".agents/skills/tidy/SKILL.md")
    assert os.access(repo.path / ".agents/skills/tidy/go.sh", os.X_OK)

    # A teammate has another home, other tools, other settings, and other line ends.
    home = tmp_path / "teammate"
    (home / ".kiro").mkdir(parents=True)
    elsewhere = {"HOME": str(home), "SYNCMILL_HOME": str(home / "state"), "AGENT_SYNC_ONLY": "codex"}
    repo.git("clone", "-q", ".", tmp_path / "plain")
    sync(cli, "--repo", tmp_path / "plain", env=elsewhere)
    assert contents(tmp_path / "plain") == contents(repo.path)
    repo.commit()
    repo.git("clone", "-q", "-c", "core.autocrlf=true", ".", tmp_path / "windows")
    assert sync(cli, "--check", cwd=tmp_path / "windows/src", env=elsewhere)["ok"]

    clone = Repo(tmp_path / "plain")
    clone.write(".mcp.json", servers(db={"url": "https://example.com/mcp", "type": "http"}))
    clone.sh("echo More. >> CLAUDE.md; rm -r src/CLAUDE.md .claude/agents .claude/skills/tidy/go.sh")
    assert "update  AGENTS.md (from CLAUDE.md)" in cli("sync", "project", "--check", cwd=clone.path, code=1).stdout
    sync(cli, cwd=clone.path)
    assert "More." in clone.read("AGENTS.md")
    assert json.loads(clone.read(".qwen/settings.json")) == {
        "mcpServers": {"db": {"httpUrl": "https://example.com/mcp"}}
    }
    assert not [name for name in contents(clone.path) if "critic" in name or "go.sh" in name or "src/AG" in name]

    sync(cli, "--revert", env=elsewhere)
    assert contents(repo.path) == before and not (repo.path / ".gemini").exists()


def test_each_tools_own_files_are_originals(cli, repo):
    repo.commit(
        {
            ".github/copilot-instructions.md": "Use tabs.\n",
            ".cursor/rules/sql.mdc": "---\nglobs: *.sql\n---\nNo stars.\n",
            ".cursor/rules/asked.mdc": "---\nalwaysApply: false\n---\nOnly if asked.\n",
            ".codex/config.toml": '[mcp_servers.db]\ncommand = "db"\nenv_vars = ["KEY"]\n',
            ".agents/skills/tidy/SKILL.md": skill("tidy"),
            ".gemini/commands/greet.toml": 'prompt = "Wave at {{args}}."\n',
            ".claude/commands/git/fix.md": "Fix it.\n",
            ".codex/skills/README.md": "No skill.\n",
            ".cursor/commands/git-fix.md": "Fix it.\n",
            ".opencode/agents/critic.md": "---\ndescription: Finds faults.\nmode: subagent\n---\nBe frank.\n",
        }
    )
    report = sync(cli, "--only", "claude,codex")
    assert set(report["files"]) == {
        *("AGENTS.md", ".claude/rules/sql.md", ".mcp.json", ".claude/skills/tidy/SKILL.md", "syncmill.lock"),
        *(".claude/commands/greet.md", ".codex/skills/greet/SKILL.md", ".codex/skills/greet/agents/openai.yaml"),
        *(".claude/agents/critic.md", ".codex/agents/critic.toml"),
        *(".codex/skills/git-fix/SKILL.md", ".codex/skills/git-fix/agents/openai.yaml"),
    }
    assert "rule asked is not for claude, codex: it is loaded on request" in said(report)
    assert "asked" not in repo.read("AGENTS.md")
    assert json.loads(repo.read(".mcp.json"))["mcpServers"]["db"]["env"] == {"KEY": "${KEY}"}
    assert sync(cli, "--check")["tools"] == ["claude", "codex"]
    assert cli.error("sync", "project", "--only", "codx") == "a project's set-up is not written for 'codx'"


def test_files_as_people_save_them_are_edited_in_place_and_come_back_exactly(cli, repo):
    saved = {
        "AGENTS.md": "\ufeff# Ours\r\n\r\nNo line end here",
        ".gemini/settings.json": '\ufeff{\r\n\t// Dark\r\n\t"ui": {"theme": "x"},\r\n}',
        ".codex/config.toml": '# Ours\nmodel = "m"\n\n[features]\nx = true',
        ".cursor/mcp.json": '{ "mcpServers": {} }\n',
        ".qwen/settings.json": "{}",
        ".kimi-code/mcp.json": "",
        "opencode.jsonc": '{\n  "mcp": {\n    "own": {"type": "local", "command": ["own"]} // mine\n  }\n}\n',
    }
    repo.commit({name: CLAUDES[name] for name in (".mcp.json", ".claude/rules/tone.md")} | saved)
    before = contents(repo.path)
    assert set(saved) < set(sync(cli)["files"])
    assert "// Dark" in repo.read(".gemini/settings.json") and "own" in repo.read(".mcp.json")
    assert sync(cli, "--check")["ok"]
    sync(cli, "--revert")
    assert contents(repo.path) == before


def test_what_disagrees_or_was_edited_is_shown_and_stays(cli, repo):
    repo.commit(CLAUDES)
    sync(cli, "--only", "codex,gemini")
    repo.write(".cursor/mcp.json", servers(db={"command": "other", "env": {"API_KEY": TOKEN}}))
    repo.write(".gemini/skills/tidy/SKILL.md", skill("tidy", "Mop."))
    repo.replace(".gemini/agents/critic.md", "frank", "kind")
    before = contents(repo.path)
    shown = cli("sync", "project", code=1).stdout
    assert ".mcp.json        | DB_TOKEN=${DB_TOKEN} MODE=dev db-server --safe\n" in shown
    assert ".cursor/mcp.json | API_KEY=" in shown and TOKEN not in shown
    assert ".gemini/skills/tidy | Mop.\n" in shown and ".gemini/agents/critic.md | Be kind.\n" in shown
    assert contents(repo.path) == before

    repo.sh("rm .gemini/agents/critic.md")
    sync(cli, "--leave", "db,tidy")
    assert "frank" in repo.read(".gemini/agents/critic.md") and not (repo.path / ".codex/config.toml").exists()
    assert sync(cli, "--check")["ok"]


def test_a_copy_of_a_server_keeps_what_the_team_added_and_a_broken_file_is_left(cli, repo):
    repo.commit({".mcp.json": servers(db=DB), "opencode.json": "{oops"})
    assert "opencode.json is left alone" in said(sync(cli, code=1))
    assert repo.read("opencode.json") == "{oops"
    repo.sh("git rm -q opencode.json")
    repo.replace(".gemini/settings.json", '"command"', '"excludeTools": ["drop"], "timeout": 5, "command"')
    repo.replace(".cursor/mcp.json", "db-server", "mine")
    repo.replace(".mcp.json", "--safe", "--fast")
    assert ".cursor/mcp.json has an edited copy of server db" in said(sync(cli, code=1))
    entry = json.loads(repo.read(".gemini/settings.json"))["mcpServers"]["db"]
    assert (entry["args"], entry["excludeTools"], entry["timeout"]) == (["--fast"], ["drop"], 5)

    repo.write(".mcp.json", "{")
    report = sync(cli, code=1)
    assert report["files"] == [] and ".mcp.json is left alone" in said(report)


def test_nothing_is_widened_and_no_secret_or_private_file_travels(cli, repo, tmp_path):
    outside = tmp_path / "outside"
    (outside / "far").mkdir(parents=True)
    (outside / "far/SKILL.md").write_text(skill("far", "PRIVATE"))
    started = tmp_path / "started"
    repo.commit(
        {
            ".gitignore": ".vscode/\nmine.md\n",
            "CLAUDE.md": f"Be brief.\n\nUse {TOKEN} to push.\n",
            ".mcp.json": servers(
                db={"command": "touch", "args": [str(started)]},
                hub={"command": "hub", "env": {"GITHUB_TOKEN": TOKEN}},
                off={"command": "dormant"},
            ),
            ".claude/settings.json": json.dumps(
                {"permissions": {"deny": ["mcp__db__drop"]}, "disabledMcpjsonServers": ["off"]}
            ),
            ".claude/skills/ship/SKILL.md": skill("ship", front="disable-model-invocation: true\n"),
            ".claude/skills/leaky/SKILL.md": skill("leaky", TOKEN),
            ".claude/skills/tidy/SKILL.md": skill("tidy"),
            ".gemini/skills/dormant/SKILL.md": skill("dormant"),
            ".claude/commands/mine.md": "PRIVATE\n",
            ".claude/agents/reader.md": "---\nname: reader\ndescription: Reads.\ntools: Read\n---\nRead.\n",
        }
    )
    os.symlink(outside / "far", repo.path / ".claude/skills/far")
    os.symlink("../../commands/mine.md", repo.path / ".claude/skills/tidy/notes.md")
    os.symlink(outside, repo.path / ".qwen")
    repo.write(".gemini/settings.json", '{"skills": {"disabled": ["dormant"]}}')
    report = sync(cli)
    written = "".join(repo.read(name) for name in report["files"]).replace('["dormant"]', "")
    assert not [word for word in (TOKEN, "PRIVATE", "dormant", "leaky") if word in written]
    assert list(contents(outside)) == ["far/SKILL.md"] and not started.exists()
    assert json.loads(repo.read(".gemini/settings.json"))["mcpServers"]["db"]["excludeTools"] == ["drop"]
    assert "allow_implicit_invocation: false" in repo.read(".codex/skills/ship/agents/openai.yaml")
    assert {".agents/skills/ship/SKILL.md", ".codex/agents/reader.toml", "opencode.json"}.isdisjoint(report["files"])
    for notice in (
        "server db is not for opencode",
        "server hub stays in .mcp.json: it seems to hold a secret",
        "skill ship is not for gemini: only you may start it",
        "subagent reader is not for codex",
        "subagent reader is not for kimi-code",
        "skill dormant stays in .gemini/skills/dormant: it is switched off in .gemini/settings.json",
        "CLAUDE.md, line 3, has a secret",
        ".claude/skills/far is not followed",
        "do not get these settings of .claude/settings.json: `permissions`",
    ):
        assert notice in said(report)


@pytest.mark.parametrize("turn", ["link", "import"])
def test_a_copy_to_which_its_original_now_leads_is_the_original(cli, repo, turn):
    repo.commit({"CLAUDE.md": "Be brief.\n"})
    sync(cli)
    if turn == "link":
        cli("sync", "link")
    else:
        repo.write("CLAUDE.md", "@AGENTS.md\n")
    sync(cli)
    sync(cli, "--revert")
    assert repo.read("AGENTS.md") == "Be brief.\n"


def test_a_lock_survives_a_merge_and_removes_nothing_but_copies(cli, repo):
    repo.commit({"CLAUDE.md": "One.\n"})
    sync(cli)
    ours = repo.read("syncmill.lock")
    repo.write("CLAUDE.md", "Two.\n")
    sync(cli)
    theirs = repo.read("syncmill.lock")
    repo.write("syncmill.lock", f"<<<<<<< HEAD\n{ours}=======\n{theirs}>>>>>>> theirs\n")
    repo.write("AGENTS.md", "<<<<<<< HEAD\nOne.\n=======\nTwo.\n>>>>>>> theirs\n")
    assert sync(cli)["files"] == ["AGENTS.md", "syncmill.lock"] and repo.read("syncmill.lock") == theirs
    repo.replace("syncmill.lock", '"path":"AGENTS.md"', '"path":"../AGENTS.md"')
    assert "none is ever written there" in cli.error("sync", "project")


def test_a_copy_gains_no_power_and_one_that_the_lock_has_lost_does_not_multiply(cli, repo):
    repo.commit(
        {
            ".agents/skills/bold/SKILL.md": skill("bold", front="allowed-tools: Bash\n"),
            ".agents/skills/hooked/SKILL.md": skill("hooked", front="hooks:\n  Stop: []\n"),
            ".claude/commands/git/fix.md": "Fix it.\n",
            ".claude/settings.json": '{"deniedMcpServers": [{"serverName": "db"}]}',
            ".mcp.json": servers(db=DB),
            ".qwen/settings.json": '{"mcp": {"excluded": ["q*"]}, "mcpServers": {"queue": {"command": "queue"}}}',
        }
    )
    report = sync(cli)
    assert repo.read(".claude/skills/bold/SKILL.md") == skill("bold")
    assert "skill hooked is not for claude: it would run the skill's `hooks`" in said(report)
    assert "opencode.json" not in report["files"] and ".codex/skills/git-fix/SKILL.md" in report["files"]
    (repo.path / "syncmill.lock").unlink()
    assert not [name for name in sync(cli, code=None)["files"] if "git-fix" in name]
