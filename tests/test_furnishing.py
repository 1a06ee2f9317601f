"""A workspace can run the tests, and they test the candidate's code."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from harness import contents

PACKAGE = {
    ".gitignore": ".venv/\nenv/\nnode_modules/\n.env\n",
    "src/calc/__init__.py": "def add(a, b):\n    return a + b\n",
    "tests/test_calc.py": "import unittest, calc\nclass T(unittest.TestCase):\n    def test_add(self):\n        assert calc.add(1, 2) == 3\n",
}
BREAK = "echo 'raise RuntimeError' >> src/calc/__init__.py"
FINDER = """\
import importlib.util, sys
MAPPING = {{'calc': '{root}/src/calc'}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
sys.meta_path.append(Finder)
"""


def install(packages, root, style):
    packages.mkdir(parents=True, exist_ok=True)
    if style == "pth":
        (packages / "_calc.pth").write_text(f"{root}/src\n")
    elif style == "finder":
        (packages / "__editable___calc_finder.py").write_text(FINDER.format(root=root))
        (packages / "__editable__.calc.pth").write_text("import __editable___calc_finder\n")
    else:
        shutil.copytree(root / "src/calc", packages / "calc")
        (packages / "calc-1.dist-info").mkdir()
        (packages / "calc-1.dist-info/direct_url.json").write_text(f'{{"url": "file://{root}", "dir_info": {{}}}}')


def environment(path, root, style="pth"):
    venv.create(path, symlinks=True)
    install(next(path.glob("lib/*/site-packages")), root, style)
    (path / "bin/runner").write_text(
        f"#!{path}/bin/python\nimport unittest\nunittest.main(None, argv=['', 'discover', 'tests'])\n"
    )
    (path / "bin/runner").chmod(0o755)
    return path


def verdicts(cli, **variables):
    cli.agents(breaks=BREAK, harmless="echo '# note' >> src/calc/__init__.py")
    run = cli.json("run", "-s", "compete", "Work", env={"SYNCMILL_GATE__REPAIRS": "0", **variables})
    return [check["passed"] for check in run["baseline"]], [each["verdict"] for each in run["candidates"]]


@pytest.mark.parametrize("style", ["pth", "finder", "copy"])
@pytest.mark.parametrize(
    ("place", "gate", "activated"),
    [
        ("project/.venv", "runner", False),
        ("project/.venv", "{venv}/bin/python -m unittest discover tests", True),
        ("project/env", "runner", True),
        ("outside", "runner", True),
        ("outside", "{venv}/bin/runner", False),
    ],
)
def test_the_gate_tests_the_candidates_code(cli, repo, tmp_path, style, place, gate, activated):
    repo.commit(PACKAGE)
    path = environment(tmp_path / place, repo.path, style)
    cli.gate(gate.format(venv=path))
    variables = {"PATH": f"{path}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(path)} if activated else {}
    assert verdicts(cli, **variables) == ([True], ["failed", "passed"])
    assert "the merged result fails" in cli.error("apply", "--verify", "--candidate", "breaks", env=variables)


@pytest.mark.parametrize("style", ["pth", "finder"])
def test_an_editable_install_in_no_virtual_environment(cli, repo, home, style):
    repo.commit(PACKAGE)
    python = os.path.realpath(sys.executable)
    user_site = subprocess.check_output([python, "-c", "import site; print(site.USER_SITE)"], text=True).strip()
    install(home / user_site, repo.path, style)
    cli.gate(f"PYTHONPATH=. {python} -m unittest discover tests")
    assert verdicts(cli) == ([True], ["failed", "passed"])


def test_a_state_home_with_a_space(cli, repo, home):
    repo.commit(PACKAGE)
    environment(repo.path / ".venv", repo.path)
    cli.gate(".venv/bin/runner")
    assert verdicts(cli, SYNCMILL_HOME=str(home / "my state")) == ([True], ["failed", "passed"])


@pytest.mark.parametrize("place", ["project/.venv", "outside"])
def test_an_install_by_the_agent_reaches_neither_the_user_nor_the_gate(cli, repo, tmp_path, place):
    repo.commit(PACKAGE)
    path = environment(tmp_path / place, repo.path)
    before = contents(path)
    cli.gate("runner", repairs=0)
    activated = {"PATH": f"{path}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(path)}
    plant = (
        'cd "$VIRTUAL_ENV"/lib/*/site-packages; touch planted.py; cd -; echo "import planted" >> src/calc/__init__.py'
    )
    (candidate,) = cli.run(f"{plant}; echo '# x' > pyproject.toml", env=activated, code=1)["candidates"]
    assert (candidate["verdict"], candidate["files"]) == ("failed", ["pyproject.toml", "src/calc/__init__.py"])
    assert contents(path) == before
    declared = f"{plant}; echo planted > requirements.txt"
    assert cli.run(declared, env=activated)["candidates"][0]["verdict"] == "passed"
    assert (
        cli.run('ls "$VIRTUAL_ENV"/lib/*/site-packages | grep -c planted || true', env=activated)["candidates"][0][
            "reply"
        ]
        == "0"
    )


def test_node_modules_is_copied_and_follows_the_users(cli, repo):
    repo.commit({".gitignore": "node_modules/\n", "packages/lib/package.json": "{}", "packages/lib/index": "good\n"})
    repo.sh("""mkdir -p node_modules/.bin packages/lib/node_modules; echo 1 > packages/lib/node_modules/version
        ln -s ../packages/lib node_modules/near; ln -s "$PWD/packages/lib" node_modules/far
        printf '#!/bin/sh\\ncat node_modules/near/index node_modules/far/index %s/packages/lib/index' "$PWD" > node_modules/.bin/tool
        chmod +x node_modules/.bin/tool""")
    script = "echo new > packages/lib/index; rm .gitignore; tool; cat packages/lib/node_modules/version"
    (candidate,) = cli.run(script)["candidates"]
    assert (candidate["reply"].split(), candidate["files"]) == (
        ["new", "new", "new", "1"],
        [".gitignore", "packages/lib/index"],
    )
    repo.write("packages/lib/node_modules/version", "22\n")
    assert cli.run(script)["candidates"][0]["reply"].endswith("22")


def test_setup_runs_once_and_again_when_a_lock_file_changes(cli, repo, home):
    repo.commit({"deps.lock": "1\n"})
    cli.configure(
        workspace={"setup": ["sh -c 'cat deps.lock >> ~/setups; mkdir made; cp deps.lock made/; echo x >> b.txt'"]}
    )
    cli.gate("grep -q . made/deps.lock")
    assert [cli.run(f"touch x{n}")["candidates"][0]["files"] for n in (1, 2)] == [["x1"], ["x2"]]
    assert (home / "setups").read_text() == "1\n"
    cli.gate("grep -q 2 made/deps.lock")
    assert cli.run("echo 2 > deps.lock")["candidates"][0]["verdict"] == "passed"
    assert (home / "setups").read_text() == "1\n2\n"


@pytest.mark.parametrize("gate", [[], ["true"]])
def test_a_failing_setup_stops_the_run_before_any_agent(cli, gate):
    cli.configure(workspace={"setup": ["sh -c 'echo no network; exit 4'"]}, gate={"commands": gate})
    cli.agents(solo="touch x")
    assert cli.error("run", "Work").endswith("failed (exit 4: no network)")
    assert cli.prompts("solo") == []


@pytest.mark.parametrize("listed_in", ["settings", "file"])
def test_included_files_reach_the_gate_and_never_a_patch(cli, repo, listed_in):
    repo.commit({".gitignore": ".env\nconf/\nother\n"})
    repo.sh("echo TOKEN=hunter2 > ../real; ln -s ../real .env; mkdir conf; echo c > conf/local.json; touch other")
    if listed_in == "file":
        (repo.path / ".worktreeinclude").write_bytes(b"\xef\xbb\xbf.env\r\n# comment\r\n\r\nconf/*.json\r\n")
    else:
        cli.configure(workspace={"include": [".env", "conf/", "missing"]})
    cli.gate("grep -q hunter2 .env", "test -f conf/local.json", "test ! -e other")
    (candidate,) = cli.run("rm .gitignore; cp .env .env.bak; echo changed > .env; git add -f .env conf")["candidates"]
    assert (candidate["verdict"], candidate["files"]) == ("passed", [".gitignore"])
    assert repo.read(".env") == "TOKEN=hunter2\n"


@pytest.mark.parametrize("setup", [[], ["touch conf/made"]])
def test_a_new_file_beside_an_included_one_is_part_of_the_result(cli, repo, setup):
    repo.sh("echo '*.env' > .gitignore; mkdir conf; echo mine > conf/dev.env")
    cli.configure(workspace={"include": ["conf/dev.env"], "setup": setup})
    for _ in range(2):
        (candidate,) = cli.run("cat conf/dev.env; echo theirs > conf/dev.env; echo 1 >> conf/limits")["candidates"]
        assert (candidate["reply"], candidate["files"], candidate["added"]) == ("mine", ["conf/limits"], 1)


def test_setup_installs_into_a_copy_and_a_copied_package_does_not_hide_the_candidate(cli, repo, home):
    repo.commit(PACKAGE)
    venv.create(home / "env", symlinks=True)
    before = contents(home / "env")
    (
        home / "install.sh"
    ).write_text("""here=$PWD; cd "$VIRTUAL_ENV"/lib/*/site-packages; cp -R "$here/src/calc" .; mkdir calc-1.dist-info
        printf '{"url": "file://%s", "dir_info": {}}' "$here" > calc-1.dist-info/direct_url.json""")
    cli.configure(workspace={"setup": [f"sh {home}/install.sh"]})
    cli.gate("python -m unittest discover tests")
    assert verdicts(cli, PATH=f"{home}/env/bin:{os.environ['PATH']}", VIRTUAL_ENV=f"{home}/env") == (
        [True],
        ["failed", "passed"],
    )
    assert contents(home / "env") == before
