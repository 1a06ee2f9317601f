"""The limits in docs/limits.md that no feature's own tests cover."""

from pathlib import Path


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
