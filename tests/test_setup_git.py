"""What a set-up does to git and to the folders that it makes, and what an agent then does there."""

import pytest

from harness import Repo


def verdict(run):
    return run["candidates"][0]["verdict"]


@pytest.fixture
def library(repo, tmp_path):
    """A submodule at `vendor/lib` that the user has not initialised."""
    library = Repo.create(tmp_path / "library")
    library.commit({"lib.txt": "one\n"})
    repo.git("submodule", "add", str(library.path), "vendor/lib")
    repo.commit()
    repo.sh("git submodule deinit -f --all; rm -rf .git/modules")
    return library


def test_a_submodule_that_the_setup_fetches_stays_until_its_commit_moves(cli, repo, home, library):
    cli.configure(workspace={"setup": ["sh -c 'git submodule update --init; echo >> ~/setups'"]})
    cli.gate("grep one vendor/lib/lib.txt", "git -C vendor/lib describe --always")
    run = cli.run("git status; cat vendor/lib/lib.txt >> b.txt")
    assert (verdict(run), run["candidates"][0]["files"], run["candidates"][0]["left_out"]) == ("passed", ["b.txt"], [])
    assert (home / "setups").read_text() == "\n"
    assert not list((repo.path / "vendor/lib").iterdir()) and not (repo.path / ".git/modules").exists()

    library.commit({"lib.txt": "two\n"})
    repo.git("update-index", "--cacheinfo", f"160000,{library.git('rev-parse', 'HEAD')},vendor/lib")
    repo.git("commit", "-m", "Move")
    cli.gate("grep two vendor/lib/lib.txt")
    assert verdict(cli.run("echo x >> b.txt")) == "passed"


def test_an_edit_to_a_fetched_submodule_is_named_and_does_not_reach_the_gate(cli, library):
    cli.configure(workspace={"setup": ["git submodule update --init"]})
    cli.gate("grep one vendor/lib/lib.txt")
    run = cli.run("echo edited > vendor/lib/lib.txt; echo x >> b.txt")
    assert (verdict(run), run["candidates"][0]["left_out"]) == ("passed", ["vendor/lib/lib.txt"])


def test_a_submodule_that_the_setup_moves_is_no_part_of_the_result(cli, library):
    library.commit({"lib.txt": "two\n"})
    cli.configure(workspace={"setup": ["git submodule update --init --remote"]})
    cli.gate("grep two vendor/lib/lib.txt")
    run = cli.run("echo x >> b.txt")
    assert (verdict(run), run["candidates"][0]["files"]) == ("passed", ["b.txt"])


def test_the_gate_has_what_the_setup_did_to_git_and_not_what_an_agent_did(cli, repo, tmp_path):
    repo.sh("git clone -q . ../origin; git remote add origin ../origin")
    Repo(tmp_path / "origin").commit({"new.txt": "new\n"})
    setup = "git fetch origin; git config tool.mode set; echo 'exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/*"
    cli.configure(workspace={"setup": [f'sh -ec "{setup}"']})
    cli.gate("git show origin/main:new.txt", "sh -c 'test $(git config tool.mode) = set'", "cat .git/hooks/pre-commit")
    script = "git config tool.mode >> b.txt; git config tool.mode own; git commit -am Work; git remote remove origin"
    assert verdict(cli.run(script)) == "passed"
    assert repo.git("branch", "-r") == "" and "tool" not in repo.read(".git/config")


def test_a_setup_that_reads_a_detached_head_runs_again_when_that_moves(cli, repo):
    repo.git("checkout", "--detach")
    cli.configure(workspace={"setup": ["sh -c 'cat .git/HEAD > version'"]})
    cli.gate("sh -c 'test $(cat version) = $(git rev-parse HEAD)'")
    cli.run("echo x >> b.txt")
    repo.commit()
    assert verdict(cli.run("echo x >> b.txt")) == "passed"


def test_a_new_file_in_a_folder_that_the_setup_made_is_named_and_kept(cli, repo):
    repo.commit({".gitignore": "lib/\n"})
    cli.configure(workspace={"setup": ["sh -c 'mkdir lib; cp b.txt lib'"]})
    cli.gate("true")
    run = cli.run("echo x >> b.txt; cp b.txt lib; mkdir lib/util; echo mine > lib/util/mine.js")
    assert run["candidates"][0]["left_out"] == ["lib/util/mine.js"]
    assert [path.read_text() for path in cli.state.rglob("left-out-1/lib/util/mine.js")] == ["mine\n"]


def test_the_users_own_rule_for_push_addresses_opens_no_way_to_push(cli, repo, tmp_path):
    repo.sh(f"git clone -q --bare . ../far.git; git config --global url.{tmp_path}/.pushInsteadOf forge:")
    cli.gate("true")
    cli.run("echo x >> b.txt; git push forge:far.git HEAD:pushed || true")
    assert Repo(tmp_path / "far.git").git("branch") == "* main"


def test_a_variable_never_leads_to_the_users_old_build(cli, repo):
    repo.commit({".gitignore": "build/\n"})
    repo.write("build/b.txt", "b\n")
    cli.gate("sh -ec 'mkdir -p build; cp b.txt build; grep b $APP'")
    run = cli.run("echo x > b.txt", env={"APP": str(repo.path / "build/b.txt")}, code=None)
    assert verdict(run) == "failed"


def test_a_build_that_the_setup_puts_beside_the_workspace_stays_and_follows_its_sources(cli, tmp_path):
    cli.configure(workspace={"setup": ["sh -ec 'mkdir ../build; cp b.txt ../build'"]})
    cli.gate("grep b ../build/b.txt", "test ! -e ../build/left")
    assert verdict(cli.run("touch ../build/left; echo x >> a.txt")) == "passed"
    assert verdict(cli.run("echo x > b.txt", code=None)) == "failed"
    assert not (tmp_path / "build").exists()
