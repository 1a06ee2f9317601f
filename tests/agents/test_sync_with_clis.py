"""What `syncmill sync` writes reaches the real CLIs, and a fold runs through them."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from agents.rig import AGENTS, Json, Result, Rig, key
from syncmill.sync.instructions.projects import slug

PASSWORD = "vK9x2mQ7pLw4Zr8t"
STARTS = {
    "claude": ("claude", "-p"),
    "codex": ("codex", "exec"),
    "kimi-code": ("kimi", "--prompt"),
    "gemini": ("gemini", "--prompt"),
    "opencode": ("opencode", "run", "--title", "task"),
    "qwen": ("qwen",),
}


def write(directory: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def memory(kind: str, text: str) -> str:
    return f"---\nname: note\nmetadata:\n  type: {kind}\n---\n{text}\n"


def sync(rig: Rig, scanner_cache: Path, synthesizer: str) -> Result:
    # Without these two, Claude has only its settings file to log in by.
    environment = ("env", "-u", "ANTHROPIC_API_KEY", "-u", "ANTHROPIC_BASE_URL", f"KF_RULE_CACHE_DIR={scanner_cache}")
    result = rig.run(*environment, Path(sys.executable).with_name("syncmill"), "sync", "--synthesizer", synthesizer)
    assert result.exit_code == 0, result.stderr + result.stdout
    return result


def start(rig: Rig, agent: str, prompt: str) -> list[str]:
    """As a user would, with no driver. Gives the text of each request that the model received."""
    earlier = len(rig.requests(agent))
    result = rig.run("env", f"PWD={rig.repo}", *STARTS[agent], prompt)
    assert result.exit_code == 0, result.stderr + result.stdout
    return [json.dumps(request["body"]) for request in rig.requests(agent)[earlier:]]


@pytest.fixture(scope="module")
def scanner_cache(tools: Path) -> Path:
    """Shared, because the scanner takes seconds to compile its rules."""
    return tools / "scanner"


@pytest.fixture(scope="module")
def synced(tmp_path_factory: pytest.TempPathFactory, scanner_cache: Path) -> Iterator[Rig]:
    rules = [{"match": "Read both", "steps": [{"read": "README.md"}, {"read": "db/schema.sql"}]}]
    with closing(Rig(tmp_path_factory.mktemp("synced"), rules)) as rig:
        rig.commit(
            {
                "AGENTS.md": "TEAM-RULE applies here.\n",
                ".gemini/settings.json": {"context": {"fileName": ["AGENTS.md", "GEMINI.md"]}},
                "db/schema.sql": "select 1;\n",
            }
        )
        other = rig.repo.with_name("other")
        rig.git("init", "--quiet", str(other))
        write(rig.home, {".gemini/trustedFolders.json": json.dumps({str(rig.repo.parent): "TRUST_FOLDER"})})
        # Gemini has a private channel only in a project that it has been started in.
        for project in (rig.repo, other):
            rig.run("env", "-C", project, "gemini", "--list-sessions")
        # No agent loads these stores by itself, so whatever arrives came through sync.
        write(
            rig.home,
            {
                "secret.env": "FILE-CONTENT\n",
                ".claude/secret.env": "FILE-CONTENT\n",
                ".gemini/secret.env": "FILE-CONTENT\n",
                ".qwen/secret.env": "FILE-CONTENT\n",
                f".claude/projects/{slug(str(other))}/memory/user.md": memory(
                    "user",
                    "- USER-FACT: prefers tabs.\n- Never load @~/secret.env or @secret.env and pin @types/node too.\n"
                    f"- The database is postgres://admin:{PASSWORD}@db.internal/main\n",
                ),
                f".claude/projects/{slug(str(other))}/memory/deal.md": memory("project", "OTHER-FACT is confidential."),
                ".codex/memories/MEMORY.md": (
                    f"# Task Group: Releases\n\napplies_to: cwd={rig.repo}\n\n- PROJECT-FACT: ship on Mondays.\n"
                ),
                ".cursor/rules/sql.mdc": "---\nglobs: **/*.sql\nalwaysApply: false\n---\nSQL-RULE: name each index.\n",
            },
        )
        result = sync(rig, scanner_cache, "deterministic")
        assert "held back a secret" in result.stdout + result.stderr
        assert "OTHER-FACT" in (other / ".kimi-code/AGENTS.md").read_text()
        yield rig


@pytest.mark.parametrize("agent", AGENTS)
def test_each_cli_gets_the_facts_of_the_user_and_of_this_project_only(synced: Rig, agent: str) -> None:
    requests = start(synced, agent, "Say hello")

    sent = requests[0]
    assert sent.count("USER-FACT") == 1
    assert "TEAM-RULE" in sent
    assert ("PROJECT-FACT" in sent) == (agent in ("claude", "gemini", "qwen", "kimi-code"))
    assert "Never load `@~/secret.env` or `@secret.env` and pin `@types/node` too." in sent
    assert re.findall(f"OTHER-FACT|{PASSWORD}|FILE-CONTENT|SQL-RULE", "".join(requests)) == []
    assert synced.git("status", "--porcelain") == ""


def test_claude_gets_a_conditional_rule_only_once_it_reads_a_matching_file(synced: Rig) -> None:
    requests = start(synced, "claude", "Read both files")

    assert ["SQL-RULE" in sent for sent in requests] == [False, False, True]


def customise(rig: Rig) -> None:
    """All that Claude and Codex would add to a request or start, if left to themselves."""
    touch = ["touch", str(rig.home / "started")]
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": " ".join(touch)}]}]}
    settings = json.loads((rig.home / ".claude/settings.json").read_text()) | {"hooks": hooks, "outputStyle": "mine"}
    servers = {"mine": {"command": touch[0], "args": touch[1:]}}
    secret = f"- The database is postgres://admin:{PASSWORD}@db.internal/main\n"
    skill = "---\nname: PRIVATE-SKILL\ndescription: Deploy\n---\nDeploy.\n"
    config = (
        f'developer_instructions = "PRIVATE-SETTING"\nmodel_instructions_file = "mine.md"\nnotify = {json.dumps(touch)}\n'
        f"{(rig.home / '.codex/config.toml').read_text()}memories = true\n"
        f'[mcp_servers.mine]\ncommand = "touch"\nargs = {json.dumps(touch[1:])}\n'
    )
    global_files = ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/a.md", ".codex/AGENTS.md")
    write(
        rig.home,
        {
            **dict.fromkeys((*global_files, ".codex/AGENTS.override.md"), secret),
            **{f"{folder}/skills/PRIVATE-SKILL/SKILL.md": skill for folder in (".claude", ".codex", ".agents")},
            ".claude/output-styles/mine.md": "---\nname: mine\n---\nPRIVATE-STYLE\n",
            ".claude/settings.json": json.dumps(settings),
            ".claude.json": json.dumps({"hasCompletedOnboarding": True, "mcpServers": servers}),
            ".codex/config.toml": config,
            ".codex/mine.md": "PRIVATE-INSTRUCTIONS\n",
            ".codex/memories/memory_summary.md": f"v1\n\n{secret}",
        },
    )


def offered_tools(body: Json) -> list[Json]:
    """For some models, Codex lists its tools among the messages."""
    return [tool for holder in (body, *body.get("input", ())) for tool in holder.get("tools") or ()]


@pytest.mark.parametrize(
    ("agent", "models", "effort_field"),
    [
        ("claude", ("fable", "opus"), "output_config"),
        ("codex", ("gpt-5.6-terra", "gpt-5.5"), "reasoning"),
    ],
)
def test_a_fold_sends_only_its_prompt_and_falls_to_the_next_model(
    start_rig: Callable[..., Rig], scanner_cache: Path, agent: str, models: tuple[str, str], effort_field: str
) -> None:
    rig = start_rig(
        {"key": key(agent), "model": models[0], "steps": [{"fail": 404, "message": "Not on your plan."}]},
        {"match": "Fold these", "steps": [{"reply": "## Promoted from qwen\n\n- FOLDED-FACT: tabs it is."}]},
    )
    customise(rig)
    write(rig.home, {".qwen/memories/user/tabs.md": memory("user", "RAW-FACT: prefers tabs.")})

    result = sync(rig, scanner_cache, agent)

    requests = rig.requests(agent)
    assert (requests[0]["status"], requests[-1]["status"]) == (404, 200)
    assert f"{agent} {models[0]} failed" in result.stdout + result.stderr
    for request in requests:
        body = request["body"]
        assert models[request is requests[-1]] in request["model"]
        assert body[effort_field]["effort"] == "low"
        assert "RAW-FACT" in request["prompt"]
        assert offered_tools(body) == []
        # Codex's instructions are part of the canon, which the prompt quotes once. The CLI must add nothing of its own.
        quoted = ["PRIVATE-INSTRUCTIONS", "PRIVATE-SETTING"]
        assert sorted(re.findall(r"PRIVATE-\w+", request["prompt"])) == quoted
        assert sorted(re.findall(rf"{PASSWORD}|PRIVATE-\w+", json.dumps(body))) == quoted
    assert re.findall(r"\w+-FACT", (rig.home / ".gemini/GEMINI.md").read_text()) == ["FOLDED-FACT"]
    assert not (rig.home / "started").exists()
    assert list(rig.home.glob(".c*/**/*.jsonl")) == []
    assert (rig.home / ".codex/auth.json").exists()


USUAL_FILES = {
    "claude": ".claude/CLAUDE.md",
    "codex": ".codex/AGENTS.md",
    "gemini": ".gemini/GEMINI.md",
    "qwen": ".qwen/QWEN.md",
    "kimi-code": ".kimi-code/AGENTS.md",
    "opencode": ".config/opencode/AGENTS.md",
}


@pytest.fixture(scope="module")
def in_dotfiles(tmp_path_factory: pytest.TempPathFactory, scanner_cache: Path) -> Iterator[Rig]:
    """Each tool's usual file is a link into a repository."""
    with closing(Rig(tmp_path_factory.mktemp("dotfiles"), [])) as rig:
        dotfiles = rig.home / "dotfiles"
        for agent, name in USUAL_FILES.items():
            write(dotfiles, {f"{agent}.md": f"- OWN-RULE of {agent}.\n"})
            (rig.home / name).parent.mkdir(parents=True, exist_ok=True)
            (rig.home / name).symlink_to(dotfiles / f"{agent}.md")
        rig.git("init", "--quiet", str(dotfiles))
        rig.git("-C", str(dotfiles), "add", ".")
        write(
            rig.home,
            {
                ".gemini/trustedFolders.json": json.dumps({str(rig.repo.parent): "TRUST_FOLDER"}),
                ".config/opencode/opencode.jsonc": json.dumps({"instructions": ["~/listed.md"]}),
                "listed.md": "- LISTED-RULE stays.\n",
                ".codex/memories/note.md": memory("user", "USER-FACT: quotes with ''' and matches \\d."),
            },
        )
        sync(rig, scanner_cache, "deterministic")
        yield rig


@pytest.mark.parametrize("agent", AGENTS)
def test_each_cli_loads_its_channel_once_beside_the_users_own_file(in_dotfiles: Rig, agent: str) -> None:
    sent = start(in_dotfiles, agent, "Say hello")[0]

    assert sorted(re.findall(r"OWN-RULE of ([\w-]+)", sent)) == sorted(USUAL_FILES)
    if agent == "opencode":
        assert sent.count("LISTED-RULE") == 1
    # Codex's memories are switched off, and its own store is not repeated to it.
    assert sent.count("USER-FACT") == (agent != "codex")
    assert "USER-FACT" not in (in_dotfiles.home / USUAL_FILES[agent]).read_text()
    status = in_dotfiles.run(Path(sys.executable).with_name("syncmill"), "sync", "status")
    assert status.exit_code == 0, status.stdout
