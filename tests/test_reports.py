"""Reports, and the envelopes that keep them."""

import json
import re

from harness import writes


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
