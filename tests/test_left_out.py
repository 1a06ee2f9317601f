"""What a result leaves out is named, and kept."""

import pytest

from harness import contents, writes

MODULE = writes({"web/src/lib/utils.js": "work", "d/x.log": "log", "web/app.js": "app"})


def left_out(run):
    return run["candidates"][0]["left_out"]


def kept(cli):
    (folder,) = cli.state.glob("projects/*/logs/*/left-out-1")
    return {name: content for name, (_, content) in contents(folder).items()}


@pytest.fixture(autouse=True)
def ignoring(repo):
    repo.commit({".gitignore": "lib/\n*.log\n.env\nnode_modules\n.coverage\ntarget\ncoverage\nenv\ntmp/*\n"})


def test_an_ignored_folder_is_named_and_outlives_the_next_run(cli):
    run = cli.run(MODULE)
    assert left_out(run) == ["d/x.log", "web/src/lib/"]
    assert "d/x.log, web/src/lib/" in cli("runs", "show").stdout
    cli.run("echo more >> b.txt")
    assert kept(cli) == {"web/src/lib/utils.js": b"work", "d/x.log": b"log"}


def test_caches_packages_and_emptied_folders_are_no_noise(cli):
    made = ["web/node_modules/a/i.js", ".coverage", "target/CACHEDIR.TAG", "coverage/lcov.info", "env/pyvenv.cfg"]
    made += ["lib/__pycache__/a.pyc", "new/__pycache__/a.pyc"]
    assert left_out(cli.run(writes(dict.fromkeys(made, "x")) + "\nrm src/c.txt; mkdir .claude")) == []


def test_what_git_cannot_hold_is_named(cli):
    script = "mkdir -p var/uploads tmp; touch tmp/a; mkfifo src/pipe; git init -q sub; cd sub; echo s > .gitignore; touch s t"
    run = cli.run(script)
    assert run["candidates"][0]["files"] == ["sub/.gitignore", "sub/t"]
    assert left_out(run) == ["src/pipe", "sub/.git/", "sub/s", "tmp/a", "var/uploads/"]
    assert kept(cli) == {"sub/s": b"", "tmp/a": b""}


def test_a_backup_of_an_included_file_with_rewritten_paths_reaches_no_patch(cli, repo):
    repo.write(".env", f"ROOT={repo.path}/src\nTOKEN=dummy\n")
    cli.configure(workspace={"include": [".env"]})
    run = cli.run("cp .env backup; echo more >> b.txt")
    assert (run["candidates"][0]["files"], left_out(run)) == (["b.txt"], ["backup"])


def test_a_long_list_is_whole_and_a_huge_folder_is_named_but_not_kept(cli):
    huge = "mkdir lib; echo small > lib/small; python3 -c \"open('lib/big', 'w').truncate(21 << 20)\""
    run = cli.run(f"for n in $(seq 150); do touch $n.log; done; echo more >> b.txt; {huge}")
    assert len(left_out(run)) == 151 and "lib/" in left_out(run)
    assert "and 143 more" in cli("runs", "show").stdout
    assert len(kept(cli)) == 150


def test_a_repair_forgets_nothing_and_writes_through_no_link(cli, home):
    cli.gate("test ! -e bad")
    first = f"touch {home}/again bad; mkdir lib; echo 1 > lib/a; echo 1 > x.log; ln -s {home}/tmp env"
    repair = "rm bad; echo 2 > x.log; git add -f x.log; mkdir env; echo 2 > env/b"
    run = cli.run(f"if test -e {home}/again; then {repair}; else {first}; fi")
    assert left_out(run) == ["env", "env/", "lib/"]
    assert kept(cli).keys() >= {"lib/a", "env/b"} and not (home / "tmp/b").exists()


def test_the_output_and_an_apply_of_a_follow_up_say_where_it_is_kept(cli):
    run = cli.run(f"{MODULE}; mkdir empty")
    words = f"web/src/lib/; kept in {run['candidates'][0]['left_out_kept']}, but for empty/"
    assert words in cli("runs", "show").stdout
    cli.agents(solo="echo more >> b.txt")
    cli("continue", run["id"], "More")
    assert words in cli("apply").stderr


def test_it_is_named_when_the_gate_fails_for_lack_of_it(cli):
    cli.gate("sh -c 'test ! -e web/app.js || test -e web/src/lib/utils.js'", repairs=0)
    cli.agents(solo=MODULE)
    assert "web/src/lib/; kept in " in cli("run", "Work", code=1).stdout


def test_an_edit_to_an_included_file_is_named_and_a_rewritten_path_is_not(cli, repo):
    repo.write(".env", f"ROOT={repo.path}/src\n")
    cli.configure(workspace={"include": [".env"]})
    assert left_out(cli.run("touch .env")) == []
    assert left_out(cli.run("echo NEW=1 >> .env; echo more >> b.txt")) == [".env"]
    assert kept(cli)[".env"].endswith(b"NEW=1\n")
