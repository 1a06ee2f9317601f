"""The ignored files that reach a workspace, with a setting and without."""

import os
import sys

import pytest

from harness import Repo, contents
from syncmill.state.project import open_project
from syncmill.workspaces.included.inclusions import find_included, unmatched_patterns

LIST = "find . -name .git -prune -o ! -type d -print -o -empty -print | cut -c3-"


def arrived(cli, repo):
    """What an agent finds that the last commit lacks."""
    (candidate,) = cli.run(LIST)["candidates"]
    assert candidate["files"] == []
    return set(candidate["reply"].splitlines()) - set(repo.git("ls-files").splitlines())


def write_all(repo, names):
    for name in names:
        repo.write(name, f"{name}\n")


def test_ignored_instructions_and_settings_arrive_at_any_depth(cli, repo):
    repo.commit({".gitignore": ".*\n*.md\n*.toml\nnode_modules\nbuild\n!.gitignore\n", "src/deep/a": ""})
    wanted = """AGENTS.md AGENTS.override.md CLAUDE.local.md GEMINI.md QWEN.md src/deep/CLAUDE.md .mcp.json
        .claude/settings.local.json .claude/rules/a.md src/.claude/skills/x/SKILL.md .claude/skills/x/tmp/a
        .codex/config.toml .gemini/settings.json .agents/skills/y/SKILL.md .cursor/rules/a.mdc only/AGENTS.md
        mise.local.toml .config/mise/config.toml .envrc src/.tool-versions .nvmrc .python-version""".split()
    unwanted = """.env NOTES.md .claude/worktrees/w/CLAUDE.md node_modules/p/AGENTS.md src/build/CLAUDE.md
        .opencode/node_modules/p/a .config/other .cursor/other""".split()
    write_all(repo, [*wanted, *unwanted])
    assert arrived(cli, repo) == {*wanted, "node_modules/p/AGENTS.md"}  # that one with the packages


def test_ignored_files_that_instructions_import_arrive(cli, repo):
    rules = f"See @notes/a.md, and @{repo.path}/notes/my\\ b.txt\nMail me@notes/no.md. @../outside.md @missing"
    repo.commit({".gitignore": "notes\n.env*\n", "CLAUDE.md": rules, "mise.toml": "[env]\n_.file = '.env.mise'\n"})
    write_all(repo, ["notes/my b.txt", "notes/no.md", "../outside.md", ".env.mise", ".env.direnv", ".env"])
    repo.sh("echo @deep/c.md > notes/a.md; mkdir notes/deep; echo @../a.md > notes/deep/c.md")
    repo.write(".envrc", "dotenv_if_exists .env.direnv\n# dotenv\n")
    imported = {"notes/a.md", "notes/my b.txt", "notes/deep/c.md", ".envrc", ".env.mise", ".env.direnv"}
    assert arrived(cli, repo) == imported


def test_an_ignored_link_to_tracked_instructions_shows_the_candidates(cli, repo):
    repo.commit({".gitignore": "CLAUDE.md\n", "AGENTS.md": "old\n"})
    repo.sh('ln -s "$PWD/AGENTS.md" CLAUDE.md')
    (candidate,) = cli.run("echo new >> CLAUDE.md")["candidates"]
    assert (candidate["files"], repo.read("AGENTS.md")) == (["AGENTS.md"], "old\n")


def test_an_edit_to_an_instruction_file_reaches_neither_the_patch_nor_the_gate(cli, repo):
    repo.commit({".gitignore": "AGENTS.md\n"})
    repo.write("AGENTS.md", "mine\n")
    cli.gate("grep -q mine AGENTS.md")
    (candidate,) = cli.run("echo theirs > AGENTS.md; rm .gitignore; git add -f AGENTS.md")["candidates"]
    assert (candidate["verdict"], candidate["files"]) == ("passed", [".gitignore"])
    assert candidate["left_out"] == ["AGENTS.md"]


def test_folders_links_and_empty_folders_arrive(cli, repo, tmp_path):
    repo.commit({".gitignore": "certs\nshared\nuploads\nnear\nstore\nprivate\nfar\n"})
    repo.sh("""mkdir -p certs/empty certs/old uploads spool ../outside/sub store private/deep
        touch certs/a certs/old/b certs/skip.key ../outside/sub/c ../outside/d store/e private/deep/.env private/other
        ln -s ../outside shared; ln -s ../outside far; ln -s store near; ln -s .. ../outside/sub/up; ln -s no certs/no""")
    include = ["certs/", "!*.key", "shared/", "uploads", "/spool", "near", ".env", "far/d"]
    cli.configure(workspace={"include": include})
    expected = (
        "certs/a certs/empty certs/old/b shared/sub/c shared/d uploads spool near store/e private/deep/.env far/d"
    )
    assert arrived(cli, repo) == set(expected.split())
    before = contents(tmp_path / "outside")
    assert cli.run("echo x > shared/d; touch shared/new spool/new")["candidates"][0]["files"] == ["spool/new"]
    assert contents(tmp_path / "outside") == before


@pytest.mark.parametrize("kind", ["submodule", "nested"])
def test_ignored_files_of_an_inner_repository_arrive(cli, repo, tmp_path, kind):
    inner = Repo.create(tmp_path / "inner")
    inner.commit({".gitignore": ".env\nCLAUDE.md\nother\n"})
    repo.git(*(["submodule", "add"] if kind == "submodule" else ["clone"]), "-q", str(inner.path), "lib/inner")
    write_all(repo, ["lib/inner/.env", "lib/inner/CLAUDE.md", "lib/inner/other"])
    cli.configure(workspace={"include": [".env"]})
    assert arrived(cli, repo) == {"lib/inner/.gitignore", "lib/inner/.env", "lib/inner/CLAUDE.md"}


@pytest.mark.parametrize(
    ("folder", "make"),
    [
        ("build", "rm -rf build; mkdir build; echo default > build/mine"),
        ("node_modules", "rm -rf node_modules; mkdir node_modules"),
        (".venv", f"test ! -e .venv; {sys.executable} -m venv --without-pip .venv"),
    ],
)
def test_a_file_within_a_folder_that_the_setup_makes(cli, repo, folder, make):
    repo.commit({".gitignore": f"{folder}\n"})
    repo.sh(make)
    cli.configure(workspace={"include": [f"{folder}/mine"], "setup": [f"sh -ec '{make}; touch {folder}/made'"]})
    for text in ("first", "second"):
        repo.write(f"{folder}/mine", text)
        (candidate,) = cli.run(f"cat {folder}/mine {folder}/made; echo theirs > {folder}/mine")["candidates"]
        assert (candidate["reply"], candidate["files"]) == (text, [])


def test_installed_packages_are_not_searched(repo, monkeypatch):
    repo.commit({".gitignore": "node_modules\nenv\n.env\n", ".worktreeinclude": ".env\n**/*.pem\n"})
    write_all(repo, [".env", "src/node_modules/p/.env", "env/pyvenv.cfg", "env/lib/a.pem"])
    listed = []
    list_directory = os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(str(path)) or list_directory(path))
    assert find_included(open_project(repo.path), ()) == [".env"]
    assert [path for path in listed if path.startswith(str(repo.path))] == []


def test_a_pattern_that_matches_nothing_is_named(repo):
    lines = [".env", ".evn", "src/", "b.txt", "conf/*.json", "conf/*.yml", "!other", "/c.txt", "conf/**"]
    repo.commit({".gitignore": ".env\nconf\n", ".worktreeinclude": "\n".join(lines)})
    write_all(repo, [".env", "conf/a.json"])
    assert unmatched_patterns(open_project(repo.path)) == [".evn", "conf/*.yml", "/c.txt"]


def test_a_tracked_copy_of_ignored_instructions_is_part_of_the_result(cli, repo):
    repo.commit({".gitignore": "CLAUDE.local.md\n.nvmrc\n"})
    write_all(repo, ["CLAUDE.local.md", ".nvmrc"])
    run = cli.run("cp CLAUDE.local.md CLAUDE.md; cp .nvmrc .node-version")
    assert run["candidates"][0]["files"] == [".node-version", "CLAUDE.md"]


def test_doctor_names_a_pattern_that_matches_nothing(cli, repo):
    cli.configure(workspace={"include": ["a.txt", "certs/"]})
    findings = [check["detail"] for check in cli.json("doctor", code=None)["checks"] if check["name"] == "include"]
    assert findings == ["`certs/` matches nothing"]
