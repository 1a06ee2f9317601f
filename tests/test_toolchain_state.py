"""What package managers record and generate, without the real ones. tests/toolchains has those."""

import json
import os
import tomllib

import pytest

from syncmill.system.poetry import path_mark

TESTS = {"tests/test_a.py": "def test(): pass"}
SCRIPT = '{"scripts": {"test": "node --test"}}'


def reply(cli, script, **options):
    return cli.run(f"{script}; touch new", **options)["candidates"][0]["reply"]


@pytest.mark.parametrize(
    ("files", "gate", "setup"),
    [
        (
            TESTS
            | {
                "poetry.lock": "",
                "pyproject.toml": "\ufeff[tool.poetry.group.qa]\r\noptional = true\r\ndependencies = {pytest = '*'}\r\n",
            },
            ["poetry run pytest -q"],
            ["poetry install --no-interaction --with qa"],
        ),
        (
            {"my web/package.json": SCRIPT, "my web/yarn.lock": "", "examples/a/package.json": SCRIPT},
            ["""sh -c 'cd '"'"'my web'"'"' && yarn test'"""],
            ["""sh -c 'cd '"'"'my web'"'"' && yarn install --frozen-lockfile --prefer-offline'"""],
        ),
        (
            {
                "package.json": SCRIPT,
                "package-lock.json": "{}",
                "api/requirements.txt": "pytest",
                "api/tests/test_a.py": "",
                "api/.venv/pyvenv.cfg": "",
            },
            ["npm test", "sh -c 'cd api && .venv/bin/python -m pytest -q'"],
            None,
        ),
        (
            {"go.work": 'use (\n\t.\n\t"./b" // second\n\t../other\n)\nuse ./c\n', "go.mod": "", "b/go.mod": ""},
            ["go test ./... ./b/... ./c/..."],
            None,
        ),
        ({"core/Cargo.toml": "not toml", "core/fuzz/Cargo.toml": ""}, ["sh -c 'cd core && cargo test'"], None),
    ],
)
def test_init_writes_the_gate_and_the_install_of_each_project(cli, repo, files, gate, setup):
    repo.commit(files)
    cli("init", "--no-try")
    written = tomllib.loads(repo.read("syncmill.toml"))
    assert (written["gate"]["commands"], written.get("workspace", {}).get("setup")) == (gate, setup)


@pytest.mark.parametrize(
    ("install", "is_kept"), [("mkdir node_modules; touch node_modules/x", True), ("true", False), ("exit 1", False)]
)
def test_init_keeps_only_a_setup_that_does_as_well_as_a_copy(cli, repo, home, install, is_kept):
    repo.commit({"package.json": SCRIPT, "package-lock.json": "{}", ".gitignore": "node_modules\n"})
    repo.write("node_modules/x", "")
    (home / "bin/npm").write_text(f'#!/bin/sh\nif [ "$1" = ci ]; then {install}; else test -e node_modules/x; fi\n')
    (home / "bin/npm").chmod(0o755)
    written = cli.json("init")
    assert written["tried"]["works"]
    assert (bool(written["setup"]), written["no_setup_because"] is None) == (is_kept, is_kept)
    assert ("npm ci" in repo.read("syncmill.toml")) == is_kept


@pytest.mark.parametrize("setup", [[], ["true"]])
def test_generated_files_reach_a_workspace_and_private_ones_do_not(cli, repo, setup):
    ignored = ["src/_version.py", "src/a.egg-info/PKG-INFO", "vendor/modules.txt", "Cargo.lock", "src/secrets.py"]
    repo.commit({"pyproject.toml": "", "go.mod": "", ".gitignore": "_version.py\n*.egg-info\nvendor\n*.lock\nsecrets*"})
    for name in ignored:
        repo.write(name, "")
    cli.configure(workspace={"setup": setup})
    assert reply(cli, f"ls {' '.join(ignored)} 2>/dev/null || true").split() == sorted(ignored[:-1])


def test_the_users_build_serves_only_the_sources_that_it_was_made_from(cli, repo):
    repo.commit({"setup.py": "", "src/fast.c": "good\n", ".gitignore": "*.so\n"})
    repo.write("src/fast.so", "good\n")
    cli.gate("grep -q good src/fast.so", repairs=0)
    assert cli.run("echo bad > src/fast.c", code=1)["candidates"][0]["verdict"] == "failed"
    assert cli.run("touch new")["candidates"][0]["verdict"] == "passed"
    os.utime(repo.path / "src/fast.so", (1, 1))
    assert not cli.run("touch new", code=None)["baseline"][0]["passed"]


def test_plug_and_play_still_finds_the_cache(cli, repo, home):
    repo.commit({"package.json": "{}", ".gitignore": ".pnp.*\n"})
    locations = ["./lib/", "../home/cache/a.zip/", "./.yarn/__virtual__/b-1/2/home/cache/b.zip/"]
    repo.write(".pnp.cjs", "".join(f'"packageLocation": "{location}"\n' for location in locations))
    directory, own, plain, virtual = reply(cli, "pwd; cut -d'\"' -f4 .pnp.cjs").split()
    assert own == "./lib/"
    assert os.path.normpath(f"{directory}/{plain}") == f"{home}/cache/a.zip"
    depth, rest = virtual.removeprefix("./.yarn/__virtual__/b-1/").split("/", 1)
    assert os.path.normpath(f"{directory}/.yarn/{'../' * int(depth)}{rest}") == f"{home}/cache/b.zip"


@pytest.mark.parametrize(("version", "prefix"), [(9, "npm_config_"), (12, "pnpm_config_")])
def test_pnpm_keeps_its_store_and_knows_the_workspace(cli, repo, version, prefix):
    repo.commit({"package.json": "{}", ".gitignore": "node_modules\n"})
    repo.write("node_modules/.modules.yaml", f"packageManager: pnpm@{version}.0.0\nstoreDir: /the/store/v3\n")
    repo.write("node_modules/.pnpm-workspace-state-v1.json", json.dumps({"projects": {str(repo.path): {}}}))
    directory, store, state = reply(cli, f"pwd; echo ${prefix}store_dir; cat node_modules/.pnpm-w*").split("\n")
    assert (store, list(json.loads(state)["projects"])) == ("/the/store", [directory])


def test_poetry_finds_a_copy_whose_records_name_nothing_of_the_users(cli, repo, home):
    repo.commit({"pyproject.toml": ""})
    repo.write("poetry.toml", '[virtualenvs]\npath = "~/envs"\n')
    environment = home / f"envs/calc-{path_mark(repo.path)}-py3.12"
    (environment / "calc-1.dist-info").mkdir(parents=True)
    (environment / "pyvenv.cfg").touch()
    (environment / "calc-1.dist-info/RECORD").write_text(f"{environment}/calc.pth,,\n")
    directory, name, record = reply(cli, 'pwd; (cd "$POETRY_VIRTUALENVS_PATH"; echo calc*; cat */*/RECORD)').split()
    assert name == f"calc-{path_mark(directory)}-py3.12"
    assert record.startswith(str(cli.state))


def test_a_conda_environment_in_the_checkout_is_copied(cli, repo):
    repo.commit({".gitignore": "tools/\n"})
    prefix = repo.path / "tools"
    repo.write("tools/conda-meta/history", "")
    repo.write("tools/bin/where", f"#!/bin/sh\necho {prefix}\n")
    (prefix / "bin/where").chmod(0o755)
    activated = {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    directory, *places = reply(cli, "pwd; where; echo $CONDA_PREFIX", env=activated).split()
    assert places == [f"{directory}/tools"] * 2
