"""Our own skill: installing it, and doing what it teaches."""

import json
import re
import subprocess
from importlib.resources import files
from pathlib import Path

from harness import SYNCMILL, writes
from syncmill import __version__

SKILL = files("syncmill.sync.skills").joinpath("coordinate-agents/SKILL.md").read_text()


def installed(home):
    return {name.partition("/")[0] for name in home.holding(SKILL)}


def test_it_is_installed_for_the_chosen_tools_alone(small):
    small.write(".claude/skills/other/SKILL.md", "---\nname: other\ndescription: Other.\n---\n")
    small.sync("skills", "install", "--only", "claude")
    assert installed(small) == {".claude"} and not (small.path / ".agents").exists()
    small.sync("skills", "sync")
    assert installed(small) == {".claude"}
    small.sync("skills", "install", "coordinate-agents")
    assert installed(small) == {".claude", ".agents"}
    small.sync("skills", "uninstall", "--only", "codex")
    assert installed(small) == {".claude", ".gemini"}
    small.sync("skills", "uninstall")
    assert not installed(small)
    assert small.cli.error("sync", "skills", "install", "--only", "qwen") == "no such agent is installed"


def test_the_plugin_has_this_skill_and_this_version():
    plugin = Path(__file__).parents[1] / "plugin"
    assert (plugin / "skills/coordinate-agents/SKILL.md").read_text() == SKILL, "copy it from src/syncmill/sync/skills"
    assert json.loads((plugin / ".claude-plugin/plugin.json").read_text())["version"] == __version__


def test_a_skill_of_the_same_name_is_left_alone(small):
    small.write(".claude/skills/coordinate-agents/SKILL.md", "Mine.\n")
    assert "is left alone" in small.sync("skills", "install", code=1).stdout
    assert installed(small) == {".agents"} and small.holding("Mine.")


def test_every_command_and_field_that_it_teaches_works(cli, repo, home):
    script = f"echo $$ >> b.txt; {writes({'new.txt': 'hi'})}; echo []"
    cli.agents(one=script, two=script)
    cli.gate("test -f new.txt")
    (home / "bin/syncmill").write_text(f'#!/bin/sh\nexec {" ".join(SYNCMILL)} "$@"\n')
    (home / "bin/syncmill").chmod(0o755)
    words, documents = {"AGENT": "one", "OTHER": "two"}, {}
    blocks = "".join(re.findall(r"```sh\n(.*?)```", SKILL, re.DOTALL))
    for taught in re.findall(r"^syncmill .*(?:\n.*\nBRIEF$)?", blocks, re.MULTILINE):
        command = re.sub(r"\b[A-Z]+\b", lambda found: words.get(found[0], found[0]), taught)
        done = subprocess.run(["sh", "-c", command], cwd=repo.path, capture_output=True, text=True)
        assert done.returncode == 0, (command, done.stderr)
        verb = "dry-run" if "--dry-run" in command else command.split()[1]
        documents[verb] = json.loads(done.stdout) if "--json" in command else done.stdout
        if "--detach" in command:
            ended = cli.json("wait", documents[verb]["id"])
            if verb != "review":
                words.update(RUN=ended["id"], CANDIDATE=ended["winner"])
        assert (repo.path / "new.txt").exists() == (verb == "apply")
    assert " ".join(documents) == "agents dry-run run wait compare diff logs continue review apply undo discard"
    assert (documents["dry-run"]["agents"], documents["dry-run"]["gate"]) == (["one", "two"], ["test -f new.txt"])
    run = documents["wait"]
    assert [each["verdict"] for each in documents["compare"]["candidates"]] == ["passed", "passed"]
    for nested, field in re.findall(r"^\| `(candidates\[\]\.)?(\w+)`", SKILL, re.MULTILINE):
        assert field in (run["candidates"][0] if nested else run)

    repo.write("b.txt", "mine\n")
    other = cli.json("run", "-a", "one", "-t", "60", "Again")["id"]
    repo.write("b.txt", "mine\nand more\n")
    assert "conflict" in cli.error("apply", other, "--verify", "--json")
    cli("apply", other, "--markers", code=1)
    assert "<<<<<<<" in repo.read("b.txt") and other in [each["id"] for each in cli.json("runs", "list")]
