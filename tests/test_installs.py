"""With no set-up, a candidate keeps the installs that it declares and the clients that it regenerates."""

import base64
import hashlib
import json
import shutil
import venv

import pytest

from harness import writes

PROJECT = '[project]\nname = "calc"\nversion = "1"\ndependencies = [{}]\n'
SITE = '"$(echo .venv/lib/*/site-packages)"'


def wheel(name, version="1", text="", needs=()):
    """The files of an installed package."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
    folder = f"{name}-{version}.dist-info"
    return {
        f"{name}/__init__.py": text,
        f"{folder}/METADATA": f"Name: {name}\n" + "".join(f"Requires-Dist: {need}\n" for need in needs),
        f"{folder}/RECORD": f"{name}/__init__.py,sha256={digest},{len(text)}\n{folder}/RECORD,,\n",
    }


def installs(files):
    return f"(cd {SITE}\n{writes(files)})\n"


def declares(*requirements):
    return writes({"pyproject.toml": PROJECT.format(", ".join(map(json.dumps, requirements)))}) + "\n"


def uses(code):
    return writes({"calc.py": code + "\n"}) + "\n"


ADD_NEWDEP = f"touch {SITE}/newdep.py\n" + declares("old", "newdep") + uses("import newdep")


@pytest.fixture
def site(cli, repo):
    repo.commit({".gitignore": ".venv/\n", "pyproject.toml": PROJECT.format('"old"'), "calc.py": "", "uv.lock": ""})
    venv.create(repo.path / ".venv", symlinks=True)
    site = next(repo.path.glob(".venv/lib/*/site-packages"))
    for name, text in wheel("old", text="V = 1").items():
        repo.write(site / name, text)
    cli.gate("python -B -c 'import calc'", repairs=0)
    return site


def forget_workspaces(cli):
    for workspace in cli.workspaces():
        shutil.rmtree(workspace.parent)


def candidate_of(cli, script):
    return cli.run(script, code=None)["candidates"][0]


def test_a_declared_install_goes_with_its_candidate(cli, site):
    run = cli.run(ADD_NEWDEP)
    assert run["candidates"][0]["verdict"] == "passed"
    assert candidate_of(cli, declares("old", "newdep") + uses("import newdep"))["verdict"] == "failed"
    assert "its agent installed none" in cli("apply", "--verify", "--candidate", "solo", code=1).stderr
    forget_workspaces(cli)
    assert cli.json("gate", run["winner"])["candidates"][0]["verdict"] == "passed"
    applied = cli("apply", run["id"], "--verify", "--json")
    assert "It changes the dependencies (newdep), so install them with `uv sync`." in applied.stderr
    assert json.loads(applied.stdout)["dependencies"] == {
        "packages": ["newdep"],
        "regenerate": [],
        "commands": ["uv sync"],
    }
    assert not (site / "newdep.py").exists()


@pytest.mark.parametrize("applied", [False, True])
def test_a_follow_up_has_the_installs(cli, site, applied):
    run = cli.run(ADD_NEWDEP)
    if applied:
        assert "`uv sync`" in cli("apply").stderr
    forget_workspaces(cli)
    cli.agents(solo="python -B -c 'import newdep'; echo 'X = 1' >> calc.py")
    assert cli.json("continue", run["id"], "More")["candidates"][0]["verdict"] == "passed"
    cli("apply", "--verify")


def test_rivals_are_cross_tested_with_their_own_installs(cli, repo, site):
    repo.commit({"run-tests": "for test in tests/*.py; do PYTHONPATH=. python -B $test || exit 1; done"})
    repo.commit({"tests/test_old.py": "import calc\n"})
    cli.gate("sh run-tests")
    scripts = {}
    for name in ("one", "two"):
        test = writes({f"tests/test_{name}.py": "import calc\nassert calc.done\n"})
        scripts[name] = f"touch {SITE}/{name}.py\n" + declares(name) + uses(f"import {name}\ndone = 1") + test
    cli.agents(**scripts)
    suites = cli.json("run", "-s", "compete", "Add done")["evidence"]["suites"]
    assert [len(suite["passed_by"]) for suite in suites] == [2, 2]


def test_what_a_declared_package_needs_stays_and_nothing_else(cli, site):
    needs = ["below>=1", 'fast; extra == "speed"', 'sphinx; extra == "docs"']
    files = wheel("top_level", needs=needs) | wheel("below") | wheel("fast") | wheel("sphinx") | {"loose.py": ""}
    script = installs(files) + declares("old", "Top-Level[speed]>=1") + uses("import top_level, below, fast")
    candidate = candidate_of(cli, script)
    assert (candidate["verdict"], candidate["put_back"]) == ("passed", ["loose", "sphinx"])


@pytest.mark.parametrize(
    ("script", "name"),
    [
        (installs({"helper.py": "V = 2"}) + declares("old>=1") + uses("import helper"), "helper"),
        (installs({"old/__init__.py": "V = 2"}) + declares("old>=1") + uses("import old; assert old.V == 2"), "old"),
        (ADD_NEWDEP + installs({"old/more.py": ""}) + uses("import newdep, old.more"), "old"),
        (installs(wheel("new") | {"new/__init__.py": "V = 2"}) + declares("new") + uses("from new import V"), "new"),
    ],
    ids=["undeclared", "patched", "added to", "installed and patched"],
)
def test_what_is_put_back_is_named_to_the_user_and_the_agent(cli, site, script, name):
    cli.gate("python -B -c 'import calc'", repairs=1)
    cli.agents(solo=script)
    assert f"were put back, since an apply would not carry them: {name}" in cli("run", "Work", code=1).stdout
    assert "were put back before the checks" in cli.prompts("solo")[1]
    assert "put back" in cli.error("apply", "--verify", "--candidate", "solo")


def test_a_package_that_was_only_installed_again_is_not_named(cli, site):
    assert candidate_of(cli, installs(wheel("old", text="V = 1")) + uses("import absent"))["put_back"] == []


def test_an_upgrade_replaces_whatever_version_the_user_has_by_then(cli, repo, site):
    check = "import importlib.metadata as m, old; assert old.V == 2 and len([*m.distributions()]) == 1"
    script = f"rm -r {SITE}/old*\n" + installs(wheel("old", "2", "V = 2")) + declares("old==2") + uses(check)
    assert candidate_of(cli, script)["verdict"] == "passed"
    (site / "old-1.dist-info").rename(site / "old-1.5.dist-info")
    cli("apply", "--verify")


def test_an_uninstalled_package_is_gone_for_the_gate(cli, site):
    assert candidate_of(cli, f"rm -r {SITE}/old*\n" + declares() + uses("import old"))["verdict"] == "failed"


def test_installs_are_pruned_with_their_run(cli, site):
    cli.run(ADD_NEWDEP)
    cli("discard")
    cli.configure(runs={"keep_last": 1})
    for _ in range(2):
        cli.run("true")
    assert list(cli.state.rglob("newdep.py")) == []


def node_package(name, **manifest):
    return {f"node_modules/{name}/package.json": json.dumps({"version": "1.0.0", **manifest})}


@pytest.mark.parametrize("has_others", [True, False])
def test_a_node_package_stays_with_its_needs_and_its_programs(cli, repo, has_others):
    repo.commit({".gitignore": "node_modules/\n", "package.json": "{}", "pnpm-lock.yaml": ""})
    if has_others:
        repo.write("node_modules/other/package.json", "{}")
    files = node_package("@scope/tool", dependencies={"below": "1"}) | node_package("below") | node_package("extra")
    files["node_modules/@scope/tool/cli"] = "#!/bin/sh\ntest -d node_modules/below -a ! -d node_modules/extra\n"
    files["package.json"] = '{"devDependencies": {"@scope/tool": "1"}}'
    link = (
        'chmod +x node_modules/@*/*/cli; mkdir node_modules/.bin; ln -s "$PWD"/node_modules/@*/*/cli node_modules/.bin'
    )
    cli.gate("sh -c 'cli || exit 1'", repairs=0)
    assert candidate_of(cli, f"{writes(files)}\n{link}")["verdict"] == "passed"
    forget_workspaces(cli)
    assert "`pnpm install`" in cli("apply", "--verify").stderr


@pytest.fixture(params=[("prisma/schema.prisma", ".prisma/client"), ("model.js", "models")], ids=["prisma", "script"])
def client(cli, repo, request):
    source, folder = request.param
    generate = f"mkdir -p node_modules/{folder}; cat {source} > node_modules/{folder}/index.js\n"
    manifest = '{"scripts": {"generate": "sh gen.sh"}, "dependencies": {"lib": "1"}}'
    repo.commit({".gitignore": "node_modules/\n", "package.json": manifest, "gen.sh": generate, source: "name\n"})
    repo.sh(generate + writes({"node_modules/lib/index.js": "old", "node_modules/bare/index.js": "old"}))
    cli.gate(f"grep -q email node_modules/{folder}/index.js", repairs=0)
    return request.param


def test_a_regenerated_client_stays(cli, client):
    source, folder = client
    assert candidate_of(cli, f"echo email >> {source}; sh gen.sh")["verdict"] == "passed"
    assert candidate_of(cli, f"echo email >> {source}")["verdict"] == "failed"
    cli.run(f"echo email >> {source}; sh gen.sh")
    forget_workspaces(cli)
    top = folder.partition("/")[0]
    expected = f"It changes {source}, so regenerate node_modules/{top} with `npm run generate`."
    assert expected in cli("apply", "--verify").stderr


def test_a_hand_edit_gives_no_pass(cli, client):
    source, folder = client
    candidate = candidate_of(cli, f"echo email >> node_modules/{folder}/index.js; echo 1 > app.js")
    assert (candidate["verdict"], candidate["put_back"]) == ("failed", [folder.partition("/")[0]])
    cli.gate("grep -q new node_modules/lib/index.js node_modules/bare/index.js", repairs=0)
    edits = writes({"node_modules/lib/index.js": "new", "node_modules/bare/index.js": "new"})
    candidate = candidate_of(cli, f"echo email >> {source}; sh gen.sh\n{edits}")
    assert (candidate["verdict"], candidate["put_back"]) == ("failed", ["bare", "lib"])


def test_with_a_setup_apply_names_that_and_an_edit_is_put_back(cli, repo):
    repo.commit({".gitignore": "node_modules/\n", "package.json": "{}"})
    repo.commit({"install.sh": writes(node_package("lib") | {"node_modules/lib/index.js": "old"})})
    cli.configure(workspace={"setup": ["sh install.sh"]})
    cli.gate("grep -q new node_modules/lib/index.js package.json", repairs=0)
    assert candidate_of(cli, "echo new > node_modules/lib/index.js; touch x")["put_back"] == ["lib"]
    cli.run(writes({"package.json": '{"dependencies": {"new": "1"}}'}))
    assert cli.json("apply")["dependencies"]["commands"] == ["sh install.sh"]
