"""Folding, rewriting and compacting, with scripted models."""

import os
import pty
import re
import subprocess

import pytest

from harness import SYNCMILL, wait_for
from syncmill.sync.instructions.checks import UnusableAnswer, require_identifiers

CLAUDE, CODEX, CANON = ".claude/CLAUDE.md", ".codex/AGENTS.md", ".config/syncmill/canon.md"
FOLDED = "## Promoted from claude\n\n- Deploys go through ci.example.com only.\n- Prefers the Helix editor.\n"


class Model:
    """A synthesizer command that gives these answers in turn, and the last one from then on."""

    def __init__(self, home, *answers, first="true"):
        self.directory = home.path.parent / "model"
        self.directory.mkdir(exist_ok=True)
        for old in self.directory.iterdir():
            old.unlink()
        for number, answer in enumerate(answers):
            (self.directory / f"answer{number}").write_text(answer)
        self.command = (
            f"cd {self.directory}; n=$(ls | grep -c prompt); cat > prompt$n; {first}; "
            f"cat answer$n 2>/dev/null || cat answer{len(answers) - 1}"
        )
        self.flags = ("--synthesizer", self.command)

    @property
    def prompts(self):
        return [path.read_text() for path in sorted(self.directory.glob("prompt*"))]


@pytest.fixture
def home_with_facts(small):
    small.remember("deploy", "All deploys must go through ci.example.com, nothing else.")
    small.remember("editor", "Her editor is Helix.")
    return small


def test_a_fold_replaces_the_memories_once_and_shows_the_model_nothing_private(home_with_facts):
    home = home_with_facts
    home.remember("deal", "The confidential project fact.", "project")
    home.remember("db", "Use postgres://me:pw-4471@db.example.com/x")
    model = Model(home, FOLDED)
    for _ in range(2):
        home.sync(*model.flags)
    (prompt,) = model.prompts
    assert "British" in prompt and "is Helix" in prompt and not re.search("confidential|pw-4471", prompt)
    assert FOLDED in home.read(CODEX) and home.read(CODEX).count("Helix") == 1
    home.sync("status")


def test_a_folded_fact_goes_with_its_source_and_a_deleted_line_stays_away(home_with_facts):
    home = home_with_facts
    home.remember("tea", "Drinks green tea daily.")
    home.sync(*Model(home, FOLDED + "- Green tea, daily.\n").flags)
    home.replace(CANON, "- Prefers the Helix editor.\n", "")
    home.sync()
    assert "- Green tea, daily." in home.read(CODEX) and len(home.holding("Helix")) == 1
    (home.path / home.ledger_memory / "deploy.md").unlink()
    home.sync()
    assert home.holding("ci.example.com", with_state=True) == set() and len(home.holding("Helix")) == 1
    assert "Drinks green tea daily." in home.read(CODEX)


def test_a_fold_into_the_users_section_leaves_their_text_alone(home_with_facts):
    home, before = home_with_facts, home_with_facts.read(CLAUDE)
    answer = (
        "## Style\n\n- In prose, write British English.\n- The editor is Helix.\n- Deploys go through ci.example.com.\n"
    )
    home.sync(*Model(home, answer).flags)
    assert home.read(CLAUDE).startswith(before) and "British" not in home.block(CLAUDE)
    assert "## Style\n\n- Write British English in prose.\n- The editor is Helix.\n" in home.read(CODEX)


def test_a_memory_that_the_model_leaves_out_stays_and_costs_no_more_calls(home_with_facts):
    model = Model(home_with_facts, "## Promoted from claude\n- Deploys go through ci.example.com.")
    for _ in range(2):
        home_with_facts.sync(*model.flags)
    assert "Her editor is Helix." in home_with_facts.read(CODEX) and len(model.prompts) == 1


@pytest.mark.parametrize(
    ("answer", "why", "calls"),
    [
        ("Sure! Here you go.", "its answer is not sections", 1),
        ("## Memories from claude\n- ci.example.com", "it echoes an import block", 1),
        (FOLDED * 2, "it repeats the heading Promoted from claude", 1),
        ("## Whatever\n- ci.example.com", "it makes up the heading Whatever", 1),
        (f"## Style\n\nx\n\n{FOLDED}", "it shrinks Me / Style", 1),
        (FOLDED + "- ghp" + "_" + "Zx9" * 12, "its answer has a secret in it", 1),
        ("## Promoted from claude\n- Deploys go through CI.", "it dropped ci.example.com", 2),
    ],
    ids=range(7),
)
def test_a_refused_answer_leaves_the_deterministic_merge(home_with_facts, answer, why, calls):
    model = Model(home_with_facts, answer)
    assert f": {why}" in home_with_facts.sync(*model.flags).stderr
    assert "nothing else." in home_with_facts.read(CODEX) and len(model.prompts) == calls


def test_compact_fails_if_no_model_answers_and_the_heartbeat_ends_its_line(home_with_facts):
    home_with_facts.sync("compact", "--force", "--synthesizer", "false", code=1)
    screen, terminal = pty.openpty()
    argv = [*SYNCMILL, "sync", "--synthesizer", "sleep 0.2"]
    subprocess.run(argv, stderr=terminal, env=os.environ | {"AGENT_SYNC_SYNTH_HEARTBEAT": "0.01"}, check=True)
    assert b".\r\nyour command failed" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_one_retry_names_what_was_lost(home_with_facts):
    model = Model(home_with_facts, "## Promoted from claude\n- Helix.", FOLDED)
    home_with_facts.sync(*model.flags)
    assert model.prompts[1].endswith("Keep each exactly:\n\nci.example.com") and FOLDED in home_with_facts.read(CODEX)


@pytest.mark.parametrize(
    "lost",
    ["https://a.example/x?y=1", "db.staging.internal", "DB_HOST", "10.0.0.7", "550e8400-e29b-41d4-a716-446655440000"],
)
def test_identifiers(lost):
    with pytest.raises(UnusableAnswer) as refusal:
        require_identifiers(f"See {lost}, and main.py.", "See DB_HOST_2.")
    assert refusal.value.lost == [lost]


def test_models_are_tried_in_turn_with_their_effort(home_with_facts):
    cli = home_with_facts.cli
    cli.fake_claude(f"test $(wc -l < ~/claude-calls) -gt 1 || {{ echo 'Out of credits.'; exit 1; }}; printf '{FOLDED}'")
    done = home_with_facts.sync(
        "--claude-effort", "medium", env={"AGENT_SYNC_CLAUDE_MODEL": "big,small", "AGENT_SYNC_CLAUDE_EFFORT": "high"}
    )
    assert re.search(r"claude big failed after \d+ s: Out of credits", done.stderr)
    asked = [re.findall(r"--(?:model|effort) (\w+)", " ".join(call["arguments"])) for call in cli.claude_calls()]
    assert asked == [["big", "medium"], ["small", "medium"]] and FOLDED in home_with_facts.read(CODEX)
    assert cli.error("sync", "--synthesizer", "codex") == "the synthesizer codex is not installed"


def test_a_model_that_arrives_later_still_folds(home_with_facts):
    home_with_facts.sync()
    home_with_facts.cli.fake_claude(f"printf '{FOLDED}'")
    home_with_facts.sync()
    assert FOLDED in home_with_facts.read(CODEX)


def test_timeout_lock_and_recursion_guard(home_with_facts):
    home = home_with_facts
    process = home.cli.background(
        "sync", "--synthesizer", "python3 -m syncmill sync; echo $? > ~/t; mv ~/t ~/inner; sleep 300"
    )
    wait_for((home.path / "inner").exists)
    assert (home.read("inner"), home.cli.error("sync")) == ("0\n", f"sync is in use by process {process.pid}")
    home.sync("--dry-run")
    process.kill()
    process.wait()
    timed_out = wait_for(
        lambda: (
            (
                done := home.sync("--synthesizer", "sleep 300", env={"AGENT_SYNC_SYNTH_TIMEOUT": "0.5"}, code=None)
            ).returncode
            == 0
            and done
        )
    )
    assert "after 0.5 s" in timed_out.stderr and "Helix" in home.read(CODEX)
    assert not any((home.cli.state / "sync/scratch").iterdir())


def test_an_edit_made_during_the_call_wins(home_with_facts):
    home = home_with_facts
    home.sync()
    edit = f"sed s/Helix/Emacs/ ~/{CANON} > t; cat t > ~/{CANON}; echo '- Added during the call.' >> ~/{CLAUDE}"
    assert "its answer is dropped" in home.sync(*Model(home, FOLDED, first=edit).flags).stderr
    assert [text in home.read(CODEX) for text in ("Emacs", "during the call", "Helix")] == [True, True, False]


def test_rewrite_tidies_the_canon_and_not_the_users_files(home_with_facts):
    home, before = home_with_facts, home_with_facts.read(CLAUDE)
    tidy = "# Memory\n\n## All\n\n- British English.\n- Ask about a dependency.\n- Short answers.\n- Helix editor.\n- Deploys: ci.example.com.\n"
    assert "a quarter of the lines" in home.sync("--rewrite", *Model(home, "## All\nci.example.com").flags).stderr
    home.sync("--rewrite", *Model(home, tidy).flags)
    assert home.block(CANON).count("## ") == 1 and home.read(CLAUDE).startswith(before)
    assert "British" not in home.block(CLAUDE) and "- British English." in home.block(CODEX)


def lessons(heading, count):
    return f"## {heading}\n\n" + "".join(
        f"- Lesson {chr(97 + n % 26) * 3}{chr(97 + n // 26)} was learned the hard and slow way.\n" for n in range(count)
    )


def test_the_budget_pass_trims_folded_text_and_never_the_users(small):
    small.append(
        CLAUDE,
        "\n"
        + "## Mine\n\n"
        + "".join(f"- Keep to my rule number {n} at all times, no matter what.\n" for n in range(80)),
    )
    small.remember("many", lessons("x", 70).removeprefix("## x"))
    model = Model(small, lessons("Promoted from claude", 70), lessons("Promoted from claude", 40))
    small.sync(*model.flags, "--budget", "7000")
    assert len(model.prompts) == 2 and "## Mine" not in model.prompts[1]
    assert (small.read(CODEX).count("Lesson"), small.read(CODEX).count("my rule")) == (40, 80)
    small.sync("status", "--budget", "7000")


def test_compact_folds_archives_and_shortens_and_archiving_is_no_deletion(home_with_facts):
    home = home_with_facts
    home.append(CLAUDE, "\n" + lessons("Mine", 90) + "- Call `frob2` first.\n")
    home.remember("deal", "A project fact stays put.", "project")
    home.write(f"{home.ledger_memory}/MEMORY.md", "- [Editor](editor.md) — hers\n- [Deal](deal.md) — ours\n")
    own = home.read(CLAUDE)
    home.sync()
    model = Model(home, FOLDED, lessons("Mine", 50), lessons("Mine", 50) + "- `frob2`")
    assert "within its budget" in home.sync("compact", *model.flags).stdout
    assert "Would shorten Me / Mine from" in home.sync("compact", "--force", "--dry-run", *model.flags).stdout
    home.sync("compact", "--synthesizer", "deterministic", code=2)
    assert model.prompts == []

    model = Model(home, FOLDED, lessons("Mine", 50), lessons("Mine", 50) + "- `frob2`")
    home.remember("late", "Her editor is Helix, truly.")
    home.sync("compact", "--force", "--keep-all", "--jobs", "2", *model.flags)
    assert sorted(path.name for path in (home.path / home.ledger_memory).iterdir()) == [
        "MEMORY.md",
        "deal.md",
        "late.md",
    ]
    assert home.read(f"{home.ledger_memory}/MEMORY.md") == "- [Deal](deal.md) — ours\n"
    home.sync(*model.flags)
    assert FOLDED in home.read(CODEX) and home.read(CODEX).count("Lesson") == 50 and home.read(CLAUDE).startswith(own)
    assert len(model.prompts) == 3
    home.sync("revert")
    assert "Helix" in home.read(f"{home.ledger_memory}/editor.md")


def test_the_rest_of_a_memory_goes_with_it_after_one_line_was_deleted(small):
    small.remember("two", "Her editor is Helix, and she is treated for migraine.")
    small.remember("tea", "Drinks green tea daily.")
    small.sync(
        *Model(
            small,
            "## Promoted from claude\n\nDetails:\n\n- Editor: Helix.\n- Treated for migraine.\n- Green tea daily.",
        ).flags
    )
    small.replace(CANON, "- Editor: Helix.\n", "")
    small.replace(CANON, "Details:", "")
    small.sync()
    (small.path / small.ledger_memory / "two.md").unlink()
    small.sync()
    assert small.holding("migraine") == set() and "green tea daily" in small.read(CODEX).lower()


def test_a_memory_that_differs_in_one_word_is_not_taken_as_said(small):
    small.append(CLAUDE, "- For Python projects she formats code with black before each commit.\n")
    small.remember("ruff", "For Python projects she formats code with ruff before each commit.")
    small.sync(*Model(small, "NO CHANGES").flags)
    assert "with ruff" in small.read(CODEX)
