"""The limits in docs/limits.md that no feature's own tests cover."""

import json
from pathlib import Path

from syncmill.gate.definitions import find_definitions
from syncmill.sync.markdown import pieces
from syncmill.system.jsonc import as_plain_json


def test_files_over_the_limit_stay_out_of_a_result_and_are_kept(cli, repo):
    repo.commit({"touched.bin": "t" * 5000, "grows.log": "start\n"})
    cli.configure(workspace={"max_changed_bytes": 4000})
    script = "echo fix >> a.txt; rm b.txt; touch touched.bin; seq 2000 >> grows.log; mkdir out; seq 3000 > 'out/a*'; echo s > out/ab"
    run = cli.run(script, code=1)
    (candidate,) = run["candidates"]
    assert (candidate["status"], candidate["files"]) == ("failed", ["a.txt", "b.txt", "out/ab"])
    assert "over `workspace.max_changed_bytes` (4,000), so they lack grows.log, out/a*" in cli("runs", "show").stdout
    assert cli.run("test $(wc -l < grows.log) = 1; test ! -e out; seq 900 > fits")["state"] == "pending"
    kept = Path(cli.json("recover", "--list")["kept"][candidate["id"]])
    assert [len((kept / name).read_text().split()) for name in ("grows.log", "out/a*")] == [2001, 3000]


def test_a_flood_of_short_lines_ends_a_call_before_its_bytes_would(cli):
    cli.run("touch x; yes ''", code=1)
    assert "printed more than 1,048,576 lines" in cli("runs", "show").stdout


def test_a_plan_of_any_size_may_have_comments(cli):
    cli.agents(solo="true")
    nodes = [{"id": f"n{n}", "agent": "solo", "prompt": "// " * 6000, "needs": [f"n{n - 1}"][:n]} for n in range(5)]
    plan = f'/* Mine */ {{"goal": "Go", // why\n"nodes": {json.dumps(nodes)}, "final_node": "n4",}}'
    cli("workflow", "plan", "--file", "-", stdin=plan)
    assert json.loads(cli("workflow", "show", "--plan").stdout)["nodes"][4]["prompt"] == nodes[4]["prompt"]
    assert "line 2" in cli.error("workflow", "plan", "--file", "-", stdin=plan.replace('"nodes"', "nodes"))


def test_an_imported_note_keeps_its_time_however_that_is_written(cli):
    times = [1700000000, 1700000000000, "1700000000", "2023-11-14T22:13:20Z"]
    lines = "".join(json.dumps({"text": f"Note {n}", "created": time}) + "\n" for n, time in enumerate(times))
    cli("memory", "import", "-", stdin=lines)
    assert [json.loads(line)["created"] for line in cli("memory", "export").stdout.splitlines()] == [1700000000] * 4
    assert "line 1: `created`" in cli.error("memory", "import", "-", stdin='{"text": "a", "created": "01/02/2024"}')


def test_what_is_left_open_on_a_long_line_does_not_hang_its_reader():
    assert [piece.only for piece in pieces("<!-- syncmill:only " + " " * 10**6 + "x")] == [()]
    assert find_definitions("#[test" * 10**5 + "\nit('" + "' " * 10**5) == {}
    assert [as_plain_json(text) == text for text in ("/* " * 10**6, '"' + '\\"' * 10**6)] == [True, True]


def test_too_large_a_file_of_notes_is_refused_by_its_size(cli, tmp_path):
    with (tmp_path / "notes").open("w") as file:
        file.write("not JSON\n")
        file.truncate(257 << 20)
    assert cli.error("memory", "import", tmp_path / "notes").endswith("is over 256 MiB")
