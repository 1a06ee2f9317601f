"""Sync loses nothing, brings nothing back, and says what is true."""

import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from agent_home import PASSWORD
from harness import wait_for

CLAUDE, CODEX, GEMINI, CANON = ".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/syncmill/canon.md"


def times(home):
    return {name: (home.path / name).lstat().st_mtime_ns for name in home.files()}


def test_own_text_stays_later_syncs_change_nothing_and_revert_restores_all(mara):
    before = mara.files()
    folders = {path for path in mara.path.rglob("*") if path.is_dir()}
    mara.sync()
    after = mara.files()
    assert all(
        after[name][0] == mode and after[name][1].startswith(content) for name, (mode, content) in before.items()
    )
    assert b"\n" not in after[".qwen/QWEN.md"][1].replace(b"\r\n", b"")
    written = times(mara)
    for flags in ([], ["--json"], ["--synthesizer", "deterministic"], ["--budget", "99999"]):
        mara.sync(*flags)
    assert times(mara) == written
    mara.append(CLAUDE, "\n- A later rule of mine.\n")
    mara.sync()
    mara.sync("revert")
    assert mara.files() == before | {CLAUDE: (0o644, before[CLAUDE][1] + b"\n- A later rule of mine.\n")}
    assert {path for path in mara.path.rglob("*") if path.is_dir() and "state" not in path.parts} == folders
    assert mara.notes(mara.ledger) == []


LINES = [
    "- Rule number {} applies.",
    "## Heading {}",
    "",
    "```",
    "  indented {}",
    "@word{}",
    "<!-- open {}",
    "1. Step {} of it",
    "---",
    "한글 {}",
    "~~~",
    "`<!-- syncmill:end -->` {}",
]


@pytest.mark.parametrize("seed", range(4))
def test_any_text_settles_after_one_sync_and_reverts_exactly(small, seed):
    chance = random.Random(seed)
    names = [
        CLAUDE,
        CODEX,
        GEMINI,
        ".qwen/QWEN.md",
        ".kimi-code/AGENTS.md",
        ".junie/AGENTS.md",
        ".roo/rules/a.md",
        ".codex/memories/m.md",
    ]
    for name in names:
        ending = chance.choice(["\n", "\r\n"])
        lines = [chance.choice(LINES).format(chance.randrange(30)) for _ in range(chance.randrange(14))]
        (small.path / name).parent.mkdir(parents=True, exist_ok=True)
        (small.path / name).write_bytes(
            (chance.choice(["", "\ufeff"]) + ending.join(lines) + ending * chance.randrange(3)).encode()
        )
    before = small.files()
    small.sync()
    after = small.files()
    assert small.cli.json("sync")["files"] == []
    small.replace(CANON, "<!-- syncmill:end", "\n## Typed\n\nOne line typed by hand.\n<!-- syncmill:end")
    small.sync()
    small.replace(CANON, "## Typed\n\nOne line typed by hand.\n", "")
    small.sync()
    assert small.files() == after
    small.sync("revert")
    assert small.files() == before


def test_what_an_agent_appends_is_gathered_and_an_edit_in_a_block_is_kept(small):
    small.sync()
    small.append(GEMINI, "- Remembered by Gemini itself.\n")
    small.replace(CODEX, "British English", "Irish English")
    small.replace(CANON, "- Keep the answers short.", "- Keep the answers short.\n- Typed into the canon.")
    small.sync()
    small.sync("--json")
    for text in ("Remembered by Gemini", "Irish English", "Typed into the canon"):
        assert small.holding(text) == {CLAUDE, CODEX, GEMINI, CANON}
    assert small.holding("British") == {CLAUDE}
    small.sync("revert")
    assert (small.holding("Irish English"), small.holding("Typed into")) == ({CODEX}, {CANON})


def test_a_deleted_memory_disappears_everywhere_and_stays_away(small):
    small.remember("one", "The first fact to go.")
    small.remember("two", "The second fact to go.")
    small.remember("three", "A project fact to go.", "project")
    (small.path / ".kimi-code").mkdir()
    small.sync()
    old_codex = small.read(CODEX)
    (small.path / small.ledger_memory / "one.md").unlink()
    (small.path / CANON).write_bytes(
        small.read(CANON).replace("The second fact to go.", "").replace("\n", "\r\n").encode()
    )
    small.replace("code/tide-ledger/.kimi-code/AGENTS.md", "A project fact to go.", "")
    small.sync()
    small.write(CODEX, old_codex)
    small.sync()
    assert small.holding("first fact", with_state=True) == set()
    assert small.holding("fact to go") == {f"{small.ledger_memory}/{name}.md" for name in ("two", "three")}
    assert (small.notes(small.ledger), small.read(CANON).count("syncmill:begin")) == ([], 1)


def test_emptying_or_removing_the_canon_costs_nobody_anything(small):
    small.sync()
    after = small.files()
    small.write(CANON, "")
    (small.path / GEMINI).write_text("- Keep the answers short.\n")
    small.sync()
    assert small.files() == after


def test_links_are_written_through_and_a_shared_file_gets_one_block(small):
    small.sh(
        f"mkdir dotfiles; mv {CLAUDE} dotfiles/rules.md; ln -s ../dotfiles/rules.md {CLAUDE}; ln -sf ../dotfiles/rules.md {CODEX}; chmod 640 dotfiles/rules.md"
    )
    before = small.files()
    small.sync()
    assert (small.files()[CLAUDE], small.files()["dotfiles/rules.md"][0]) == (before[CLAUDE], 0o640)
    assert [small.read(CODEX).count(text) for text in ("syncmill:begin", "British", "answers short")] == [1, 1, 1]
    small.sync("status", "--json")
    small.sync("revert")
    assert small.files() == before


def test_markers_in_a_fence_or_in_a_memory_are_text(small):
    quoted = "\n```\n<!-- syncmill:begin 0123456789abcdef -->\nQuoted between markers.\n<!-- syncmill:end -->\n```\n"
    small.append(CLAUDE, quoted)
    small.write(".codex/memories/odd.md", "\ufeffAn open fence:\r\n\r\n```sh\r\nmake all")
    (small.path / ".codex/memories/wide.md").write_bytes("Wide text".encode("utf-16"))
    (small.path / ".codex/memories/binary.md").write_bytes(b"a\0b")
    shown = small.sync().stdout
    assert "skipped ~/.codex/memories/wide.md: it is not UTF-8" in shown and "binary.md: it is binary" in shown
    assert quoted in small.read(CLAUDE) and "An open fence:\n\n```sh\nmake all\n```\n" in small.read(GEMINI)
    small.sync("status", "--json")


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (f"grep -v syncmill:end {CODEX} > t; mv t {CODEX}", "its syncmill markers are damaged (line 3)"),
        (f"rm {CODEX}; mkdir {CODEX}", "it is not a file"),
        (f"chmod 444 {CODEX}", "it is read-only"),
    ],
)
def test_a_bad_target_is_named_and_harms_no_other(small, damage, fault):
    small.sync()
    small.sh(damage)
    small.remember("new", "A brand new fact.")
    before = {name: each for name, each in small.files().items() if name.startswith(".codex")}
    assert f"problem codex: ~/{CODEX} is left alone: {fault}" in small.sync(code=1).stdout
    assert "brand new" in small.read(GEMINI) and "adding a dependency" in small.read(GEMINI)
    assert before.items() <= small.files().items()
    small.sync("doctor", code=1)


def test_status_diff_and_dry_run_look_at_the_stores_and_write_nothing(small):
    small.sync()
    assert small.sync("status").stdout == small.sync("status", "--no-color").stdout
    small.remember("new", "A brand new fact.")
    before = small.files()
    assert f"stale   codex      ~/{CODEX}" in small.sync("status", code=1).stdout
    assert small.sync("diff", code=1).stdout.count("+A brand new fact.") == 4
    small.sync("doctor", code=1)
    plan = small.sync("--dry-run", "--synthesizer", "false").stdout
    assert all(
        text in plan
        for text in ("Would fold 1 new fact with your command", "+A brand new fact.", f"write   gemini     ~/{GEMINI}")
    )
    assert small.files() == before


@pytest.mark.parametrize("verb", [(), ("migrate", "claude"), ("apply",), ("compact", "--force")], ids=str)
def test_a_dry_run_of_any_verb_writes_nothing_and_calls_no_model(small, verb):
    small.remember("new", "A brand new fact.")
    small.sync("gather")
    small.append("agent-memories/codex__codex__AGENTS.md", "- A staged rule for Codex.\n")
    before = small.files()
    plan = small.sync(*verb, "--dry-run", "--synthesizer", "touch ~/called").stdout
    assert f"write   gemini     ~/{GEMINI}" in plan and "synced " not in plan
    assert small.files() == before


@pytest.mark.parametrize(
    "change",
    [
        "sed s/short/SHORT/ .gemini/GEMINI.md > t; cat t > .gemini/GEMINI.md",
        "mkdir .junie",
        "mkdir .claude/rules; echo 'A rule in a new folder.' > .claude/rules/a.md",
        "echo 'Override of mine.' > .codex/AGENTS.override.md",
    ],
)
def test_the_quick_answer_needs_no_imports_and_notices_any_change(small, change):
    small.sync()
    assert "click" not in small.sync("status", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    small.sh(change)
    small.sync("status", code=1)


def test_home_variables_shadowing_files_and_own_targets(small):
    small.sync()
    small.write("elsewhere/AGENTS.md", "")
    small.write("elsewhere/AGENTS.override.md", "My override rule stands.\n")
    small.write(".mine/notes/a.md", "A fact from my own tool.\n")
    small.cli.configure(
        sync={"source": "~/canon.md", "targets": {"mine": {"directory": "~/.mine", "stores": ["notes/*.md"]}}}
    )
    moved = {"CODEX_HOME": str(small.path / "elsewhere")}
    small.sync(env=moved)
    assert small.holding("British") == {CLAUDE, GEMINI, "elsewhere/AGENTS.override.md", ".mine/AGENTS.md", "canon.md"}
    assert "my own tool" in small.read(GEMINI)
    targets = small.cli.json("sync", "targets", env=moved)
    assert (len(targets), sum(each["confirmed"] for each in targets), targets[1]["shadowed"]) == (25, 13, True)


def test_a_size_limit_is_met_by_whole_sections_and_the_rest_is_named(small):
    (small.path / ".codeium").mkdir()
    filler = "".join(
        f"\n## Part {part}\n\n" + "".join(f"- Rule {part}.{n} is a long and wordy one.\n" for n in range(110))
        for part in range(10)
    )
    small.append(CLAUDE, f"{filler}\n## Vital\n\n- Never drop the database.\n")
    shown = small.sync().stdout
    windsurf = small.read(".codeium/windsurf/memories/global_rules.md")
    assert len(windsurf) <= 6000 and "Rule 0.109" in windsurf and "Never drop" in windsurf
    assert "windsurf has no room in ~/.codeium/windsurf/memories/global_rules.md for: Part 1, Part 2," in shown
    assert "Never drop" in small.read(CODEX) and "warns above 32,768 bytes" in shown
    assert "over the budget of 1,000" in small.sync("status", "--budget", "1000", code=1).stdout


def test_it_needs_no_claude_and_no_canon_and_answers_as_agent_sync(small):
    shutil.rmtree(small.path / ".claude")
    program = Path(sys.executable).with_name("agent-sync")
    codes = [
        subprocess.run([program, *words], capture_output=True).returncode
        for words in (["status"], ["sync"], ["status", "--color=always"], ["nonsense"], ["help", "mcp"])
    ]
    assert codes == [1, 0, 0, 2, 0] and not (small.path / ".claude").exists()
    assert "answers short" in small.read(CODEX)


def test_the_walkthrough_of_syncing_text_is_what_happens(small):
    small.write(CLAUDE, "# Style\n\n- Write British English.\n- Use tabs.\n")
    small.write(".codex/AGENTS.md", "# Habits\n\n- Ask before adding a dependency.\n")
    (small.path / ".gemini/GEMINI.md").unlink()
    page = (Path(__file__).parents[1] / "docs/sync-walkthrough.md").read_text()
    shown = "".join(block.split("```")[0] for block in page.split("```console\n")[1:4])
    for step in shown.split("$ ")[1:]:
        command, _, output = step.partition("\n")
        program, *words = command.replace("~/", "").split()
        if program == "sed":
            text = small.read(words[-1])
            small.write(words[-1], text.replace("- Use tabs.\n", "- Use tabs.\n- Keep functions short.\n"))
        elif program == "cat":
            assert output == small.read(*words)
        else:
            assert output == small.cli(*words).stdout.replace(str(small.path), "/home/you")


def test_migrate_takes_in_one_agents_news_alone(small):
    small.sync()
    small.remember("new", "News from Claude.")
    small.write(".codex/memories/new.md", "News from Codex itself.\n")
    small.sync("migrate", "codex")
    assert [text in small.read(GEMINI) for text in ("from Codex", "from Claude", "British")] == [True, False, True]
    assert small.cli.error("sync", "migrate", "codx") == "unknown target 'codx'"


def test_staged_edits_go_back_and_never_over_a_newer_memory(small):
    for name in ("edited", "removed", "updated", "gone", "both"):
        small.remember(name, f"The {name} memory, as it was.")
    small.sync()
    small.sync("gather")
    staged = "agent-memories/claude__memory__{}.md".format
    small.replace(staged("edited"), "as it was", "by my hand")
    small.replace(staged("both"), "as it was", "by my hand")
    small.append("agent-memories/codex__codex__AGENTS.md", "- A staged rule for Codex.\n")
    (small.path / staged("removed")).unlink()
    small.remember("updated", "The updated memory, newer.")
    small.remember("both", "The both memory, newer.")
    (small.path / small.ledger_memory / "gone.md").unlink()
    assert "has edits that are not applied" in small.cli.error("sync", "gather")
    assert "claude__memory__both.md is not applied" in small.sync("apply", code=1).stdout
    assert re.findall("The .* memory.*", small.read(GEMINI)) == [
        "The both memory, newer.",
        "The edited memory, by my hand.",
        "The updated memory, newer.",
    ]
    small.sync("revert")
    assert small.read(CODEX) == "- Ask before adding a dependency.\n- A staged rule for Codex.\n"


@pytest.mark.parametrize(
    "tamper",
    [
        "sed 's#.codex/AGENTS.md#victim#' $m > t; mv t $m",
        "sed 's#\"codex__#\"../codex__#' $m > t; mv t $m",
        "ln -sf ../victim $f",
    ],
)
def test_a_manifest_cannot_lead_elsewhere(small, tamper):
    small.write("victim", "- Ask before adding a dependency.\n")
    small.sync("gather")
    small.sh(
        f"m=agent-memories/.syncmill-manifest.json; f=agent-memories/codex__codex__AGENTS.md; echo evil >> $f; {tamper}"
    )
    small.sync("apply", code=1)
    assert small.holding("evil") <= {"agent-memories/codex__codex__AGENTS.md"}


def test_syncs_at_once_make_one_block(small):
    codes = [process.wait() for process in [small.cli.background("sync") for _ in range(3)]]
    assert 0 in codes and small.read(CODEX).count("syncmill:begin") == 1
    small.sync("status")


def test_lines_appended_during_a_sync_are_all_kept(small):
    lines, done = [], threading.Event()

    def keep_appending():
        while not done.wait(0.02):
            lines.append(f"- Appended line number {len(lines)}.\n")
            small.append(CLAUDE, lines[-1])

    thread = threading.Thread(target=keep_appending)
    thread.start()
    for turn in range(3):
        small.remember("turn", f"This is turn {turn} of it.")
        small.sync(code=None)
    done.set()
    thread.join()
    small.sync()
    assert all(line in small.read(CLAUDE) and line in small.read(CODEX) for line in lines)


def test_after_a_kill_no_file_is_torn_and_nothing_is_left_behind(mara):
    before, chance = mara.files(), random.Random(3)
    mara.sync()
    after = mara.files()
    for _ in range(4):
        mara.sync("revert")
        assert mara.files() == before
        process = mara.cli.background("sync")
        wait_for((mara.path / CANON).exists)
        time.sleep(chance.uniform(0, 0.08))
        process.kill()
        process.wait()
        assert all(
            each in (before.get(name), after.get(name)) for name, each in mara.files().items() if ".tmp" not in name
        )
    mara.sync()
    assert mara.files() == after and len(mara.holding(PASSWORD, with_state=True)) == 1
    assert os.listdir(mara.cli.state / "sync/journal") == []


def test_a_moved_line_is_kept_and_still_belongs_to_its_source(small):
    small.remember("one", "A memory to be moved about.")
    small.sync()
    small.replace(CANON, "<!-- syncmill:end", "\n- A rule typed by hand.\n<!-- syncmill:end")
    small.sync()
    for line in ("- A rule typed by hand.", "A memory to be moved about."):
        small.replace(CANON, line, "")
        small.replace(CANON, "## Style\n", f"## Style\n\n{line}\n")
    small.sync()
    assert small.read(CODEX).partition("## Style")[2].partition("##")[0].count("A ") == 2
    small.sync("--skip", "claude")
    small.sync()
    assert "moved about" in small.read(CODEX)
    (small.path / small.ledger_memory / "one.md").unlink()
    small.sync()
    assert (small.holding("moved about"), len(small.holding("typed by hand"))) == (set(), 4)


def test_typing_beside_a_memory_does_not_make_it_permanent(small):
    small.remember("one", "The first memory here.")
    small.remember("two", "```\nsecond memory\n```")
    small.sync()
    small.replace(CANON, "The first memory here.", "The first memory here.\nMy own line under it.")
    small.sync()
    shutil.rmtree(small.path / small.ledger_memory)
    small.sync()
    assert (small.holding("first memory"), small.holding("second memory"), len(small.holding("My own line"))) == (
        set(),
        set(),
        4,
    )


def test_writing_a_deleted_line_again_brings_it_back(small):
    for _ in range(2):
        small.cli("memory", "add", "--global", "I like it this way.")
        small.sync()
        small.replace(CANON, "I like it this way.", "")
        small.sync()
        assert small.holding("this way") == set()
    small.replace(CODEX, "- Keep the answers short.", "")
    small.write(CODEX, "- Keep the answers short.\n" + small.read(CODEX))
    small.sync()
    assert "answers short" in small.read(CANON)


def test_our_block_does_not_keep_an_override_in_force(small):
    small.write(".codex/AGENTS.override.md", "For now only this.\n")
    small.sync()
    small.replace(".codex/AGENTS.override.md", "For now only this.\n", "")
    small.sync()
    assert small.read(".codex/AGENTS.override.md").strip() == "" and "a dependency" in small.read(GEMINI)


def test_revert_names_files_that_moved_with_their_project(mara):
    mara.sync()
    mara.blog.path.rename(mara.path / "moved")
    mara.sync()
    assert "~/code/fern-blog/.qwen/QWEN.local.md is gone" in mara.sync("revert", code=1).stdout
