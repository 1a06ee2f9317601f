"""Reports, and the envelopes that keep them."""

import json
import re
import shutil
import signal
import subprocess
import sys
from hashlib import sha256

import pytest
import tomlkit

from harness import Repo, contents, wait_for, writes
from records_rig import collector, envelope, outline, spans


def test_a_report_says_who_did_what_and_holds_no_body(cli):
    assert cli("report", "list").stdout.startswith("No reports yet.")
    cli.gate("grep -q BODY hidden-name.txt")
    cli.agents(broken="echo BODY of an error >&2; exit 3", good=writes({"hidden-name.txt": "BODY"}) + "; echo BODY")
    older, run = cli.json("run", "BODY", "-a", "broken", code=1), cli.json("run", "BODY of the task")
    cli("apply")

    listed = cli.json("report", "list")
    assert [(each["id"], each["state"], each["agent"], each["gate_passed"]) for each in listed] == [
        (run["id"], "applied", "good", True),
        (older["id"], "failed", None, None),
    ]
    assert cli.json("report", "list", "-n", "1") == listed[:1]
    report = cli.json("report", "show", run["id"][:3])
    assert [(each["agent"], each["failure"], each["files_changed"]) for each in report["candidates"]] == [
        ("broken", "error", 0),
        ("good", None, 1),
    ]
    assert [each["kind"] for each in report["events"]][-2:] == ["run.pending", "run.applied"]
    text = cli("report", "show").stdout + cli("report", "list").stdout
    assert f"Result:    {run['winner']} by good: passed, 1 file\n" in text
    assert not re.search(f"BODY|hidden-name|grep|{cli.home.parent}", text + json.dumps(report))


def test_every_kind_of_run_leaves_an_envelope(cli):
    cli.agents(solo="echo more >> b.txt")
    cli.configure(integration={"report": {"enabled": True}}, memory={"backend": "none"})
    plan = {"goal": "Build", "nodes": [{"id": "a", "agent": "solo", "prompt": "Do it"}], "final_node": "a"}
    first = cli.json("run", "Work")
    cli("continue", "Work some more")
    cli("room", "round", room := cli.json("room", "create", "Work")["id"])
    cli("workflow", "run", workflow := cli.json("workflow", "plan", "--file", "-", stdin=json.dumps(plan))["id"])
    item = cli.json("board", "add", "Work")["id"]
    cli("board", "run")
    cli.gate("no-such-program")
    assert cli.json("run", "Work", code=1)["state"] == "failed"

    saved = [envelope(cli, each["id"]) for each in cli.json("report", "list")][::-1]
    assert [(each["strategy"], each["state"], (each["owner"] or "").rpartition(" ")[2]) for each in saved] == [
        ("route", "pending", ""),
        ("continue", "pending", ""),
        ("room", "pending", room),
        ("workflow", "pending", workflow),
        ("route", "pending", item),
        ("route", "failed", ""),
    ]
    assert saved[1]["parent"] == first["id"]
    assert saved[0]["patch_digest"] == f"sha256:{sha256(cli('diff', first['id'], text=False).stdout).hexdigest()}"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_cut_short_has_its_records(cli, home, ending):
    cli.agents(solo="echo half > b.txt; touch ~/began; sleep 60")
    cli.configure(integration={"report": {"enabled": True}, "trace": {"enabled": True}})
    process = cli.background("run", "Work")
    wait_for((home / "began").exists)
    assert not re.search(r"for 0\.0s|running +0 +0\.0s", cli("report", "show").stdout)
    process.send_signal(ending)
    process.communicate()
    if ending == signal.SIGKILL:
        assert not (cli.state / "runs").exists()
        wait_for(lambda: cli.json("runs", "list")[0]["state"] == "interrupted")

    (folder,) = (cli.state / "runs").iterdir()
    saved = envelope(cli, folder.name)
    assert (saved["state"], saved["trace"], saved["candidates"][0]["files_changed"]) == ("interrupted", "saved", 1)
    assert outline(spans(folder / "trace.otlp.json")) == ["syncmill.run!interrupted", "attempt:solo!interrupted"]


def test_retention_removes_only_what_is_provably_ours(cli, home, tmp_path):
    shared = home / "shared"
    cli.configure(
        integration={"report": {"enabled": True, "runs_dir": "~/shared", "keep_last": 2}}, runs={"keep_last": 0}
    )
    cli.agents(solo="true")
    other = Repo.create(tmp_path / "other")
    foreign, annotated, doomed = (cli.json("run", "Work", cwd=cwd)["id"] for cwd in (other.path, None, None))
    (shared / annotated / "notes.txt").write_text("mine")
    shutil.copytree(shared / doomed, shared / "copy")
    shutil.copytree(shared / doomed, home / "elsewhere")
    (shared / "link").symlink_to(home / "elsewhere")
    (shared / "abcd").mkdir()
    (shared / "abcd/envelope.json").write_text('{"kind": "syncmill.envelope", "schema_version": 1, "id": 3}')
    before = contents(shared) | contents(home / "elsewhere")

    kept = [cli.json("run", "Work")["id"] for _ in range(2)]
    after = contents(shared) | contents(home / "elsewhere")
    assert {name.partition("/")[0] for name in before.keys() ^ after.keys()} == {doomed, *kept}
    assert not (shared / doomed).exists()

    assert [each["id"] for each in cli.json("report", "list")] == kept[1:]
    assert [each["id"] for each in cli.json("report", "list", cwd=home)] == [*kept[::-1], doomed, annotated, foreign]
    assert f"Run {foreign}: no_changes\nProject:   other-" in cli("report", "show", foreign).stdout
    assert cli.error("report", "show", "abcd") == "there is no report 'abcd'"


def test_records_that_cannot_be_saved_cost_a_notice_and_a_repository_cannot_move_them(cli, repo, home):
    (home / "taken").write_text("a file")
    cli.configure(integration={"report": {"runs_dir": "~/taken"}})
    places = {"exporter": "otlp-http", "endpoint": "http://127.0.0.1:9", "dir": "~/theirs", "project_name": "x"}
    tables = {"report": {"enabled": True, "runs_dir": "~/theirs"}, "trace": {"enabled": True, **places}}
    repo.write("syncmill.toml", tomlkit.dumps({"integration": tables}))
    cli.agents(solo="touch x")
    done = cli("run", "Work", "--json")

    assert re.findall(r"`integration\.\w+\.(\w+)` is ignored here", done.stderr) == ["runs_dir", *places]
    run = json.loads(done.stdout)
    assert run["state"] == "pending" and not (home / "theirs").exists()
    assert [notice.partition(":")[0] for notice in run["notices"]] == [
        "the trace was not saved",
        "the envelope was not saved",
    ]
    variables = {"SYNCMILL_INTEGRATION__REPORT__RUNS_DIR": "here"}
    assert cli.error("report", "list", env=variables) == "`integration.report.runs_dir` is not a whole path"


def test_a_repository_cannot_end_or_shorten_the_users_audit(cli, repo):
    cli.configure(integration={"report": {"enabled": True}})
    cli.agents(solo="true")
    first = cli.json("run", "Work")["id"]
    for line in ("enabled = false", "keep_last = 0"):
        repo.write("syncmill.toml", f"[integration.report]\n{line}\n")
        assert f"`integration.report.{line.split()[0]}` is ignored here" in cli("run", "Work").stderr
    assert envelope(cli, first) and len(list((cli.state / "runs").iterdir())) == 3


def test_without_the_phoenix_extra_the_trace_is_saved_and_a_notice_says_what_to_install(cli, home):
    (home / "opentelemetry.py").write_text("")  # in place of the package, if that is installed
    cli.agents(solo="touch x")
    with collector(lambda request: request.send_error(500)) as (address, received):
        cli.configure(integration={"trace": {"enabled": True, "exporter": "otlp-http", "endpoint": address}})
        run = cli.json("run", "Work", env={"PYTHONPATH": str(home)})
    (notice,) = run["notices"]
    assert run["state"] == "pending" and "needs the `phoenix` extra" in notice and not received
    assert spans(cli.state / "runs" / run["id"] / "trace.otlp.json")


def test_a_plain_run_imports_none_of_this(cli):
    cli.agents(solo="touch x")
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from syncmill.__main__ import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "run", "Work"], cwd=cli.directory, capture_output=True, text=True
    )
    modules = done.stdout.splitlines()[-1]
    assert done.returncode == 0 and "syncmill.runs.start" in modules
    unwanted = r"\S*(?:runs\.(?:reports|preflight)|control_plan|views\.page|views\.report|jinja2|opentelemetry|urllib\.request)\S*"
    assert re.findall(unwanted, modules) == []
