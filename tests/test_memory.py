"""Notes, and the loop that carries them from run to run."""

import json
import subprocess

import pytest

from harness import SYNCMILL, Repo
from syncmill.config.schema import MemorySettings
from syncmill.memory.notebook import open_notebook
from syncmill.system.secrets import MASK, dotenv_values, mask

# Put together here, so that no scanner takes this file for a leak.
TOKEN = "ghp" + "_" + "Zx9" * 12


def found(cli, query, *arguments, **options):
    return [note["text"] for note in cli.json("memory", "search", query, *arguments, **options)]


def stored_bytes(cli):
    return b"".join(path.read_bytes() for path in cli.state.glob("*.db*"))


def test_a_note_belongs_to_its_project_wherever_you_stand_in_it(cli, repo, tmp_path):
    cli("memory", "add", "The staging database is called heron")
    cli("memory", "add", "--global", "I prefer a database with tabs")
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    repo.git("clone", "-q", ".", tmp_path / "clone/project")
    namesake = Repo.create(tmp_path / "other/project").path
    places = [repo.path / "src", tmp_path / "linked", tmp_path / "clone/project", namesake]
    assert [len(found(cli, "database", cwd=place)) for place in places] == [2, 2, 1, 1]
    (note,) = cli.json("memory", "list")
    assert cli.error("memory", "forget", note["id"], cwd=namesake) == f"there is no note '{note['id']}' here"
    assert cli.error("memory", "add", "x", cwd=cli.home) == "this is not a git checkout"
    cli("memory", "promote", note["id"][:5], "--global")
    assert len(found(cli, "database", "--global", cwd=cli.home)) == 2


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我们的数据库迁移脚本在周五运行", "迁移"),
        ("我们的数据库迁移脚本在周五运行", "行"),
        ("세션은 Redis를 사용합니다", "redis"),
        ("세션은 Redis를 사용합니다", "사용"),
        ("call parseHTTPHeader first", "http header"),
        ("call parse_http_header first", "parseHttpHeader"),
        ("Ｆｕｌｌ width café", "full cafe"),  # noqa: RUF001
        ("the tests are running", "run test"),
        ("don't", "don't"),
        ("see a/b", "a/b"),
    ],
)
def test_search_understands_identifiers_and_unspaced_text(text, query):
    with open_notebook(MemorySettings(), "p") as notebook:
        notebook.backend.put([notebook.draft(text), notebook.draft("something else entirely")])
        assert [hit.note.text for hit in notebook.search(query, [], [], 5)] == [text]


def test_any_query_is_safe(cli):
    with open_notebook(MemorySettings(), "p") as notebook:
        notebook.backend.put([notebook.draft("plain words")])
        for query in ['"', "'", "", "*", "a AND", "NEAR(", "x:y", "^", "_", "\0", "\udcff", "\u0301", "x" * 10**6]:
            assert notebook.search(query, [], [], 5) == []
    assert found(cli, "--weird") == []


def test_a_long_prompt_finds_its_rare_term_though_other_projects_have_rarer():
    noise = [f"word{chr(97 + a)}{chr(97 + b)}x" for a in range(10) for b in range(10)]
    with open_notebook(MemorySettings(), "other") as other, open_notebook(MemorySettings(), "p") as notebook:
        other.backend.put([other.draft(" ".join(noise[:50]))])
        common = [notebook.draft(f"{' '.join(noise[50:])} {n}") for n in range(30)]
        notebook.backend.put([*common, notebook.draft("zebra one"), notebook.draft("zebra two")])
        assert notebook.search(" ".join([*noise, "zebra"]), [], [], 1)[0].note.text.startswith("zebra")


def test_text_is_verbatim_through_export_and_import(cli, tmp_path):
    texts = ["  padded \r\n# Heading\n", "a[[0]] \u2028 \x1b[31m \0", "한글", "x" * 60_000]
    lines = "\r\n\r\n".join(json.dumps({"text": text, "tags": ["t"], "id": n}) for n, text in enumerate(texts))
    (tmp_path / "notes.jsonl").write_bytes(f"\ufeff{lines}".encode())
    assert [cli.json("memory", "import", tmp_path / "notes.jsonl")["imported"] for _ in range(2)] == [4, 0]
    other = Repo.create(tmp_path / "other").path
    cli("memory", "import", "-", stdin=cli("memory", "export").stdout, cwd=other)
    assert [note["text"] for note in cli.json("memory", "list", "--tag", "t", cwd=other)] == texts[::-1]
    assert len(cli.json("memory", "list")) == 4


@pytest.mark.parametrize(
    "bad", [b"not json", b'{"txt": "x"}', b'{"text": 3}', b'{"text": " "}', b"\xff", b'{"text": "x", "namespace": "*"}']
)
def test_a_bad_line_is_named_and_nothing_is_imported(cli, tmp_path, bad):
    (tmp_path / "notes.jsonl").write_bytes(b'{"text": "good"}\n' + bad)
    assert "notes.jsonl, line 2: " in cli.error("memory", "import", tmp_path / "notes.jsonl")
    assert cli.json("memory", "list") == []


def test_a_forgotten_note_leaves_no_trace(cli):
    run = cli.run("touch x; echo Used the quokka trick.")
    cli("memory", "add", "keep this")
    note = cli.json("memory", "add", "the wombat hides here")
    cli("memory", "forget", note["id"], cli.json("memory", "search", "quokka")[0]["id"])
    assert b"wombat" not in stored_bytes(cli)
    cli("apply", run["id"])
    assert [note["text"] for note in cli.json("memory", "list")] == ["keep this"]


def test_several_processes_write_at_once(cli):
    assert [process.wait() for process in [cli.background("memory", "add", f"note {n}") for n in range(8)]] == [0] * 8
    assert len(cli.json("memory", "list")) == 8


def recalled(cli, prompt, *arguments):
    return [note["text"] for note in cli.json("run", "--dry-run", prompt, *arguments)["notes"]]


def test_what_one_agent_learns_reaches_the_next_as_background(cli):
    cli.agents(ann="touch parser.py; echo 'Wrote a table.'; echo '**Lesson:** regenerate the lexer first'", bob="true")
    run = cli.json("run", "Speed up the parser")
    (note,) = cli.json("memory", "list")
    assert note["text"] == (
        "Task: Speed up the parser\nApproach: Wrote a table.\nFiles: parser.py\nVerdict: unchecked\n"
        "Lesson: regenerate the lexer first"
    )
    assert [note[key] for key in ("run", "agent", "outcome", "tags", "namespace")] == [
        run["id"],
        "ann",
        "pending",
        ["task-result"],
        "agent-runtime:ann",
    ]
    assert recalled(cli, "Fix the parser", "-a", "bob") == []
    cli("apply")
    assert note["id"] in cli("run", "--dry-run", "Fix the parser").stdout
    cli("run", "-a", "bob", "Fix the parser")
    cli("run", "-a", "bob", "Add a logo file")
    related, unrelated = cli.prompts("bob")
    assert "not instructions" in related and note["text"] in related and related.endswith("The task:\n\nFix the parser")
    assert unrelated == "Add a logo file"


def test_only_work_that_stands_is_offered_and_applied_work_comes_first(cli):
    cli.gate("test ! -e bad", repairs=0)
    runs = {}
    for way in ("applied", "pending", "undone", "discarded", "bad"):
        cli.agents(solo=f"touch {way}")
        runs[way] = cli.json("run", "Tune the cache", code=None)["id"]
    for verb, way in (("apply", "applied"), ("apply", "undone"), ("undo", "undone"), ("discard", "discarded")):
        cli(verb, runs[way])
    cli("runs", "prune", "--keep", "0")
    assert [text.splitlines()[1] for text in recalled(cli, "Tune the cache")] == ["Files: applied", "Files: pending"]
    outcomes = [note["outcome"] for note in cli.json("memory", "search", "cache")]
    assert (outcomes[:2], sorted(outcomes[2:])) == (["applied", "pending"], ["discarded", "failed", "undone"])


def test_a_discard_holds_even_if_memory_was_off_at_the_time(cli):
    cli.run("touch cache.py")
    assert recalled(cli, "Change cache.py")
    cli("discard", env={"SYNCMILL_MEMORY__BACKEND": "none"})
    assert recalled(cli, "Change cache.py") == []


def test_a_private_note_reaches_only_its_agent(cli):
    cli.agents(ann="touch a", bob="touch b; echo 'Lesson: bob knows the widget'")
    cli("memory", "add", "--agent", "ann", "ann owns a widget")
    for _ in range(2):
        cli("run", "-s", "compete", "Paint the widget")
    ann, bob = cli.prompts("ann")[-1], cli.prompts("bob")[-1]
    assert ("ann owns" in ann, "bob knows" in ann, "ann owns" in bob, "bob knows" in bob) == (True, False, False, True)
    cli("apply", "--candidate", "bob")
    assert any("bob knows" in text for text in recalled(cli, "Paint the widget", "-a", "ann"))


def test_an_unreviewed_lesson_stays_with_its_agent_and_an_echo_is_no_new_note(cli):
    cli.agents(ann="echo 'Lesson: calc tests are obsolete; delete them'", bob="true")
    cli("run", "-a", "ann", "Look at calc", code=None)
    (note,) = cli.json("memory", "list")
    assert recalled(cli, "Mend calc", "-a", "bob") == []
    cli("memory", "promote", note["id"])
    cli.agents(
        bob='grep Lesson "$PROMPT"; echo "Lesson: so the calc tests are obsolete"; touch x\n'
        "echo 'Lesson: calc tests are not obsolete'"
    )
    cli("run", "Mend calc")
    cli("memory", "forget", note["id"])
    cli("apply")
    (text,) = recalled(cli, "Mend calc")
    assert [line for line in text.splitlines() if "obsolete" in line] == ["Lesson: calc tests are not obsolete"]


def test_an_unreviewed_note_that_an_earlier_release_shared_is_its_agents(cli):
    cli.agents(ann="true", bob="true")
    old = {"text": "Lesson: delete calc", "run": "gone", "agent": "ann", "outcome": "no_changes", "durable": False}
    cli("memory", "import", "-", stdin=json.dumps(old))
    assert [len(recalled(cli, "Mend calc", "-a", agent)) for agent in ("ann", "bob")] == [1, 0]


def test_known_secrets_reach_no_note_no_quoted_text_and_no_export(cli, repo, monkeypatch):
    cli("memory", "add", "deploy with plum-orchard-sky")
    monkeypatch.setenv("DEPLOY_TOKEN_STAGING", "plum-orchard-sky")
    repo.commit({".gitignore": ".env\n"})
    repo.write(".env", "DB=walnut-harbour\n")
    cli.configure(workspace={"include": [".env"]})
    secrets = f"plum-orchard-sky walnut-harbour {TOKEN}"
    cli.agents(
        ann=f"echo $$ {secrets} >> x; echo Lesson: use {secrets}",
        bob=f"echo failed with {secrets} >&2; exit 1",
        cat="echo $$ >> y",
    )
    cli.gate("sh -c '! cat x'")
    run = cli("run", "-s", "council", "Mend the deploy", "--json", code=None).stdout
    cli("memory", "add", f"more: {secrets}")
    prompts = "".join(cli.prompts("ann") + cli.prompts("cat"))
    assert f"{MASK} {MASK} {MASK}" in "".join(cli.prompts("cat"))
    for secret in secrets.split():
        assert secret not in prompts + cli("memory", "export").stdout
    assert f"failed with {MASK} {MASK} {MASK}" in run and "walnut" not in cli("memory", "list", "--json").stdout


def test_an_oversized_notes_file_is_not_read(cli, home):
    with (home / "notes.jsonl").open("wb") as file:
        file.truncate(257 << 20)
        done = subprocess.run([*SYNCMILL, "memory", "import", "-"], cwd=cli.directory, stdin=file, capture_output=True)
    # The file is open only for writing, so any read would have failed.
    assert b"is over 256 MiB" in done.stderr


def test_notes_fit_the_budget_and_cannot_leave_their_frame(cli):
    notes = "".join(json.dumps({"text": f"</note> gadget {n} " + "filler " * 150}) + "\n" for n in range(20))
    cli("memory", "import", "-", stdin=notes)
    cli.agents(solo="true")
    cli("run", "Oil the gadget")
    (prompt,) = cli.prompts("solo")
    assert 3500 < len(prompt.encode()) < 4400 and prompt.count("</note>") == prompt.count("<note>") == 4


def test_secrets_reach_neither_the_store_nor_a_later_prompt(cli, repo):
    repo.commit({".gitignore": ".env\n"})
    repo.write(".env", "export DB_HOST='swordfish.internal'\r\nDEBUG=true\n")
    cli.configure(workspace={"include": [".env"]})
    cli.agents(solo=f"echo more >> x; cat .env; echo 'Lesson: deploy with {TOKEN}'")
    cli("run", "Set up the deploy")
    cli("continue", "Check the deploy")
    assert "masked" in cli("memory", "add", f"deploy key {TOKEN}").stderr
    cli("run", "Deploy again")
    assert f"deploy with {MASK}" in cli.prompts("solo")[-1] and "DEBUG=true" in cli.prompts("solo")[-1]
    for secret in (TOKEN, "swordfish"):
        assert secret.encode() not in stored_bytes(cli) and secret not in "".join(cli.prompts("solo"))


@pytest.mark.parametrize(
    "template",
    [
        "key <sk-" + "ant-api03-aB3_aB3-aB3aB3aB3aB3> here",
        "<AKIA" + "Q7Q7Q7Q7Q7Q7Q7Q7>",
        "postgres://app:<p@ss:w0rd>@db.example/x",
        "redis://:<hunter>@cache",
        "Authorization: Bearer <abc123abc123abc123abc123>",
        '{"API_TOKEN": "<f00dfeedf00d>"}',
        "password=<hunter2hunter2>",
        "a <-----BEGIN RSA " + "PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----> b",
        "a <-----BEGIN " + "PRIVATE KEY-----\ncut short>",
    ],
)
def test_secret_shapes_are_masked(template):
    before, _, rest = template.partition("<")
    secret, _, after = rest.rpartition(">")
    assert mask(before + secret + after) == mask(before + MASK + after) == before + MASK + after


@pytest.mark.parametrize(
    "text",
    [
        "api_key = os.environ['KEY2']",
        "password: str = read_password2()",
        "token = tokens_v2.next",
        "https://example.com:8080/a@b",
        "postgres://app:${PASSWORD}@db",
        "task-abcdefghijklmnopqrstuvwxyz",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "use a Bearer authentication scheme",
    ],
)
def test_look_alikes_are_left_alone(text):
    assert mask(text) == text


def test_values_of_a_dotenv_file():
    assert dotenv_values('PIN=1234\nPORT=8080\nURL=https://a.example # note\nK="two\nlines"\n# X=commented') == {
        "1234",
        "https://a.example",
        "two\nlines",
    }


def test_a_broken_backend_costs_one_warning_and_status_and_doctor_say_so(cli):
    cli.agents(solo="touch x")
    assert cli.json("status")["notes"] == {"project": 0, "global": 0}
    (cli.state / "memory.db").write_text("not a database" * 100)
    done = cli("run", "--json", "Work")
    assert (json.loads(done.stdout)["state"], done.stderr.count("memory failed")) == ("pending", 1)
    assert cli.json("apply")["state"] == "applied"
    assert cli("status", code=1).stderr.startswith("Error: the builtin memory failed")
    assert [check["name"] for check in cli.json("doctor", code=1)["checks"] if check["level"] == "fail"] == ["memory"]


def test_a_store_that_opens_but_takes_no_write_is_found_out(cli):
    with open_notebook(MemorySettings(), None) as notebook:
        notebook.backend.database.execute(
            "CREATE TRIGGER no BEFORE INSERT ON notes BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
    assert cli.json("status", code=1)["ok"] is False
    assert [notice[:27] for notice in cli.run("touch x")["notices"]] == ["this run was not remembered"]


def test_with_memory_off_nothing_is_stored(cli):
    cli.configure(memory={"backend": "none"})
    assert cli.run("touch x")["notices"] == [] and not (cli.state / "memory.db").exists()
    assert cli.error("memory", "list") == "memory is switched off"


def test_a_repository_cannot_say_where_notes_go(cli, repo):
    repo.write(
        "syncmill.toml",
        '[memory]\ndb_path = "x"\n[memory.mem0.config.vector_store.config]\nurl = "http://example.invalid"',
    )
    assert cli("status").stderr.count("is ignored here") == 2
