"""What the set-up built is never stale, and nothing that one attempt left in the dependencies helps another."""

import os
import venv

import pytest

from harness import writes
from syncmill.workspaces.dependencies import cargo_target

IGNORED = {".gitignore": "dist/\nnode_modules/\n.venv/\ntarget/\n.env\n"}


def set_up(cli, script):
    cli.configure(workspace={"setup": [f"sh -c 'echo >> ~/setups; {script}'"]})


def setups(home):
    return len((home / "setups").read_text())


def verdict(cli, script, **options):
    return cli.run(script, code=None, **options)["candidates"][0]["verdict"]


@pytest.mark.parametrize("place", ["dist", "node_modules/.client", "node_modules/.cache/built"])
@pytest.mark.parametrize("copy", ["cp -R", "cp -Rl"])
def test_a_build_follows_its_sources(cli, repo, place, copy):
    repo.commit(IGNORED)
    set_up(cli, f"mkdir -p {place}; {copy} src/. {place}")
    cli.gate(f"grep -qx c {place}/c.txt", repairs=0)
    assert verdict(cli, "echo broken > src/c.txt") == "failed"
    assert "fails" in cli.error("apply", "--verify", "--candidate", "solo")
    assert verdict(cli, "echo more >> src/c.txt") == "passed"
    assert " with `sh -c" in cli("apply", "--verify").stderr


def test_a_discarded_runs_build_helps_no_other(cli, repo):
    repo.commit(IGNORED)
    set_up(cli, "cp -R src dist")
    cli.gate("grep -q fixed dist/c.txt", repairs=0)
    assert verdict(cli, "echo fixed > src/c.txt; cp src/c.txt dist") == "passed"
    cli("discard")
    assert verdict(cli, "echo note >> b.txt") == "failed"
    assert verdict(cli, "echo note >> b.txt; echo fixed > dist/c.txt") == "failed"


@pytest.mark.parametrize(
    ("build", "change"),
    [
        ("ls src > dist/out", "touch src/new"),
        ("ls src > dist/out", "mkdir src/new; touch src/new/file"),
        ("git ls-files -co --exclude-standard > dist/out", "touch src/new"),
        ("if test -e src/new; then echo new; fi > dist/out", "touch src/new"),
        ("if test ! -e b.txt; then echo new; fi > dist/out", "rm b.txt"),
        ("if test -e $(echo src/helper).js; then echo new; fi > dist/out", "touch src/helper.js"),
        ("if test -x b.txt; then echo new; fi > dist/out", "chmod +x b.txt"),
    ],
)
def test_a_setup_that_only_lists_or_tests_for_files(cli, repo, build, change):
    repo.commit(IGNORED)
    set_up(cli, f"mkdir dist; {build}")
    cli.gate("grep -q new dist/out", repairs=0)
    assert verdict(cli, change) == "passed"


def test_a_removed_source_leaves_the_build(cli, repo):
    repo.commit(IGNORED | {"src/d.txt": "d\n"})
    set_up(cli, "cp -R src dist")
    cli.gate("test -e dist/d.txt", repairs=0)
    assert verdict(cli, "rm src/d.txt") == "failed"


def test_a_setup_that_only_installs_runs_once(cli, repo, home):
    repo.commit(IGNORED | {"package.json": "{}"})
    set_up(cli, "mkdir -p node_modules/.cache; cp package.json node_modules; echo 1 > node_modules/.cache/x")
    cli.gate("sh -c 'grep -qx 1 node_modules/.cache/x && echo 2 > node_modules/.cache/x && mkdir node_modules/.tmp'")
    for change in ("echo 1 >> src/c.txt", "echo 1 > src/new.js; rm b.txt", "echo 1 > node_modules/stray; touch notes"):
        assert verdict(cli, change) == "passed"
    assert setups(home) == 1


def test_a_setup_follows_the_included_files_and_the_variables_that_it_uses(cli, repo, home):
    repo.commit(IGNORED)
    repo.write(".env", "one\n")
    cli.configure(workspace={"include": [".env"]})
    set_up(cli, "mkdir dist; cat .env > dist/out; echo $FLAVOUR >> dist/out")
    assert cli.run("cat dist/out")["candidates"][0]["reply"] == "one"
    cli.run("true", env={"UNRELATED": "1"})
    assert setups(home) == 1
    repo.write(".env", "two\n")
    assert cli.run("cat dist/out")["candidates"][0]["reply"] == "two"
    assert cli.run("cat dist/out", env={"FLAVOUR": "mint"})["candidates"][0]["reply"] == "two\nmint"


def test_where_reads_leave_no_trace_every_file_is_a_source(cli, repo, home):
    repo.commit(IGNORED)
    # No disk that is mounted with noatime is at hand.
    (home / "sitecustomize.py").write_text(
        "import syncmill.workspaces.dependencies.setup_sources as sources\nsources._was_read = lambda path: False\n"
    )
    set_up(cli, "cp -R src dist")
    cli.gate("grep -qx c dist/c.txt", repairs=0)
    assert verdict(cli, "echo broken > src/c.txt", env={"PYTHONPATH": str(home)}) == "failed"


def test_a_candidate_that_breaks_the_build_can_mend_it(cli, repo):
    repo.commit()
    set_up(cli, "mkdir made; touch made/half; grep -q c src/c.txt")
    cli.gate("test -e made/half")
    run = cli.run("if grep -q 'fails the' \"$PROMPT\"; then echo cc > src/c.txt; else echo x > src/c.txt; fi")
    (candidate,) = run["candidates"]
    assert [candidate[key] for key in ("verdict", "repairs", "files")] == ["passed", 1, ["src/c.txt"]]


@pytest.mark.parametrize("cache", [".cache", ".vite", "lib/.tmp", "lib/__pycache__"])
def test_a_cache_in_the_dependencies_is_as_the_user_has_it(cli, repo, cache):
    repo.commit(IGNORED)
    folder = f"node_modules/{cache}"
    repo.write(f"{folder}/users", "old\n")
    cli.gate(f"grep -q old {folder}/users", f"test ! -e {folder}/left")
    assert verdict(cli, f"touch x {folder}/left; echo new > {folder}/users") == "passed"
    assert verdict(cli, f"touch y; rm -r {folder}; ln -s ~ {folder}") == "passed"


def test_bytecode_that_an_agent_wrote_is_not_run(cli, repo):
    repo.commit(IGNORED)
    venv.create(repo.path / ".venv", symlinks=True)
    (next(repo.path.glob(".venv/lib/*/site-packages")) / "lib.py").write_text("raise SystemExit(1)\n")
    cli.gate("python -c 'import lib'", repairs=0)
    compile_it = (
        "import importlib.util as u, py_compile as c; "
        "c.compile('x', u.find_spec('lib').cached, invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)"
    )
    assert verdict(cli, f'touch x; python -c "{compile_it}"; python -c "import lib"') == "failed"


def test_a_dependency_never_takes_the_place_of_a_tracked_file(cli, repo):
    repo.commit(IGNORED | {"web/package.json": "{}"})
    repo.write("web/node_modules/lib/index.js", "installed\n")
    cli.gate("grep -q mine web")
    assert verdict(cli, "rm -r web; echo mine > web") == "passed"
    assert cli.run("cat web/node_modules/lib/index.js", code=None)["candidates"][0]["reply"] == "installed"


@pytest.mark.parametrize("crate", ["", "rust/app/"])
def test_no_file_of_an_attempt_stays_in_cargos_folder(cli, repo, crate):
    repo.commit({f"{crate}Cargo.toml": "[package]\n"})
    left = [f"{crate}target/{name}" for name in ("debug/app", "debug/build/app-0123456789abcdef/out/x.rs", "stray")]
    cli.gate(*(f"test ! -e {path}" for path in left))
    (candidate,) = cli.run(writes(dict.fromkeys([*left, "x"], "1")))["candidates"]
    assert (candidate["verdict"], candidate["files"]) == ("passed", ["x"])


def test_only_untouched_third_party_crates_stay_built(tmp_path):
    workspace = tmp_path / "workspace"
    profile = workspace / "target/debug"
    registry = tmp_path / "registry/lib.rs"
    registry.parent.mkdir()
    registry.touch()
    for number, (name, source) in enumerate([("serde", registry), ("edited", registry), ("app", "src/lib.rs")]):
        unit = f"{name}-{number:016x}"
        texts = {f"deps/{unit}.d": f"x: {source}\n\n{source}:\n", f"deps/lib{unit}.rlib": ""}
        for path, text in (texts | {f".fingerprint/{unit}/lib": ""}).items():
            (profile / path).parent.mkdir(parents=True, exist_ok=True)
            (profile / path).write_text(text)
    os.utime(profile / f"deps/libedited-{1:016x}.rlib", (2**32, 2**32))
    own = {path.name.partition("-")[0] for path in cargo_target.own_files(workspace / "target", workspace)}
    assert own == {"app", "libapp", "edited", "libedited"}


@pytest.mark.parametrize(
    "message",
    [
        "Command not found: pytest",
        'error Command "jest" not found.',
        ' ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL  Command "vitest" not found',
        " ERR_PNPM_NO_SCRIPT  Missing script: test",
        'Usage Error: Couldn\'t find a script named "jest".',
    ],
)
def test_a_package_manager_that_lacks_the_tool_stops_the_run(cli, home, message):
    (home / "message").write_text(message + "\n")
    cli.gate("sh -c 'cat ~/message; exit 1'")
    cli.agents(solo="touch x")
    assert "cannot start" in cli.error("run", "Work")


def test_what_the_set_up_built_from_a_sibling_is_built_again_when_that_changes(cli, repo, tmp_path, home):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/lib.txt").write_text("one\n")
    repo.commit({".gitignore": "dist\n", "build.sh": f"cp -r ../common dist; echo built >> {home}/builds\n"})
    cli.configure(workspace={"setup": ["sh build.sh"]})
    replies = [cli.run("cat dist/lib.txt")["candidates"][0]["reply"] for _ in range(2)]
    (tmp_path / "common/lib.txt").write_text("second\n")
    replies.append(cli.run("cat dist/lib.txt")["candidates"][0]["reply"])
    assert (replies, (home / "builds").read_text()) == (["one", "one", "second"], "built\n" * 2)
