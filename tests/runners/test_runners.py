"""Verdicts and selection through the CLI, with the real Jest, Vitest, `node --test`, Go and Cargo."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import ClassVar

import pytest

from calc_rig import by_agent, compete, verdicts, winner
from harness import writes

# Read on import, because every test runs with a cleared environment.
_OUTSIDE = dict(os.environ)
_NODE_MODULES = Path(__file__).parents[2] / ".venv/runners/node_modules"
_SANDBOX = shutil.which("sandbox-exec" if sys.platform == "darwin" else "bwrap")

# Each test is an argument of `half`, and the result that it expects.
EVEN = {"even": (4, 2)}
SIX = {"six": (6, 3)}
ODD = {"odd": (3, 1.5)}
PINS_THE_BUG = {"odd": (3, 1)}
UNRELATED = {"old": (0, 9)}


class JavaScript:
    """A project's files, for one of the runners that npm starts."""

    program = "npm"
    gate = "npm test"
    bodies: ClassVar = {
        "stub": "0",
        "bug": "Math.floor(n / 2)",
        "miss": "Math.trunc(n / 2)",
        "fix": "n / 2",
        "exit": "process.exit(0)",
    }

    def __init__(self, command, header, export, claim):
        self.command = command
        self._header = header
        self._export = export
        self._claim = claim

    def manifest(self, then=""):
        scripts = {"test": f"{self.command} && {then}" if then else self.command}
        return {"package.json": json.dumps({"scripts": scripts}), ".gitignore": "node_modules\n"}

    def code(self, body):
        return {"calc.js": f"function half(n) {{ return {self.bodies[body]}; }}\n{self._export}\n"}

    def tests(self, cases, file="calc", skipped=()):
        text = self._header
        for name, (number, expected) in cases.items():
            call = "test.skip" if name in skipped else "test"
            text += f"\n{call}('{name}', () => {{\n  {self._claim.format(number, expected)};\n}});\n"
        return {f"{file}.test.js": text}

    def name(self, test):
        return f"calc.test.js > {test}"


class Go:
    """A Go module's files."""

    program = "go"
    gate = command = "go test ./..."
    bodies: ClassVar = {
        "stub": "return 0",
        "bug": "return float64(n / 2)",
        "miss": "return float64(n >> 1)",
        "fix": "return float64(n) / 2",
        "exit": "syscall.Exit(0); return 0",
    }

    def manifest(self, then=""):
        return {"go.mod": "module calc\n\ngo 1.19\n"} | makefile(self.command, then)

    def code(self, body):
        imports = 'import "syscall"\n\n' if body == "exit" else ""
        return {"calc.go": f"package calc\n\n{imports}func Half(n int) float64 {{ {self.bodies[body]} }}\n"}

    def tests(self, cases, file="calc", skipped=()):
        text = 'package calc\n\nimport "testing"\n'
        for name, (number, expected) in cases.items():
            skip = "\tt.Skip()\n" if name in skipped else ""
            claim = f'\tif Half({number}) != {expected} {{\n\t\tt.Fatal("no")\n\t}}\n'
            text += f"\nfunc Test{name.title()}(t *testing.T) {{\n{skip}{claim}}}\n"
        return {f"{file}_test.go": text}

    def name(self, test):
        return f"calc::Test{test.title()}"


class Cargo:
    """A crate's files."""

    program = "cargo"
    gate = command = "cargo test"
    bodies: ClassVar = {
        "stub": "0.0",
        "bug": "(n / 2) as f64",
        "miss": "(n >> 1) as f64",
        "fix": "n as f64 / 2.0",
        "exit": "std::process::exit(0)",
    }

    def manifest(self, then=""):
        package = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
        return {"Cargo.toml": package, ".gitignore": "target\nCargo.lock\n"} | makefile(self.command, then)

    def code(self, body):
        return {"src/lib.rs": f"pub fn half(n: i32) -> f64 {{\n    {self.bodies[body]}\n}}\n"}

    def tests(self, cases, file="calc", skipped=()):
        text = "use calc::half;\n"
        for name, (number, expected) in cases.items():
            ignore = "#[ignore]\n" if name in skipped else ""
            text += f"\n#[test]\n{ignore}fn {name}() {{\n    assert_eq!(half({number}), {float(expected)});\n}}\n"
        return {f"tests/{file}.rs": text}

    def name(self, test):
        return f"tests/calc.rs::{test}"


_REQUIRE = "const { half } = require('./calc');\n"
_EXPECT = "expect(half({})).toBe({})"
LAYOUTS = {
    "jest": JavaScript("jest", _REQUIRE, "module.exports = { half };", _EXPECT),
    "vitest": JavaScript(
        "vitest",
        "import { test, expect } from 'vitest';\nimport { half } from './calc';\n",
        "export { half };",
        _EXPECT,
    ),
    "node": JavaScript(
        "node --test",
        f"const {{ test }} = require('node:test');\nconst assert = require('node:assert');\n{_REQUIRE}",
        "module.exports = { half };",
        "assert.equal(half({}), {})",
    ),
    "go": Go(),
    "cargo": Cargo(),
}


def makefile(first, then):
    return {"Makefile": f"test:\n\t{first}\n\t{then}\n"} if then else {}


def real_directory(program):
    """Return the folder of the real program. Rustup's stand-in for it needs the real HOME."""
    path = shutil.which(program, path=_OUTSIDE["PATH"])
    assert path, f"{program} is not installed"
    if program == "cargo":
        root = subprocess.check_output(["rustc", "--print", "sysroot"], env=_OUTSIDE, text=True).strip()
        return f"{root}/bin"
    return os.path.dirname(path)


@pytest.fixture(params=LAYOUTS)
def layout(request, repo, monkeypatch):
    """One kind of project, with its runner installed."""
    layout = LAYOUTS[request.param]
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{real_directory(layout.program)}:/usr/bin")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    monkeypatch.setenv("GOPROXY", "off")
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    if request.param in ("jest", "vitest"):
        shutil.copytree(_NODE_MODULES, repo.path / "node_modules", symlinks=True)
    return layout


def compete_in_sandbox(cli, monkeypatch, **edits):
    """Run agents that each write some files. The harness's own agents save their prompts, which the sandbox refuses."""
    assert _SANDBOX, "install bubblewrap"
    (cli.home / "bin" / os.path.basename(_SANDBOX)).symlink_to(_SANDBOX)
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", "require")
    agents = {name: {"command": ["sh", "-ec", writes(files)]} for name, files in edits.items()}
    cli.configure(agents=agents, agent_priority=list(agents))
    return cli.json("run", "-s", "compete", "--selection=verified", "half(3) should be 1.5")


def test_an_old_failure_excuses_only_itself(cli, repo, monkeypatch, layout):
    cases = EVEN | ODD | UNRELATED
    repo.commit(layout.manifest(then="grep -q line a.txt") | layout.code("bug") | layout.tests(cases))
    cli.gate("npm test" if layout.program == "npm" else "make test", repairs=0)
    fix = layout.code("fix")
    run = compete_in_sandbox(
        cli,
        monkeypatch,
        disables=fix | layout.tests(cases, skipped=["old"]),
        exits=layout.code("exit"),
        breaks_a_step=fix | {"a.txt": "gone\n"},
        right=fix,
    )
    assert verdicts(run) == {
        "disables": "edits_tests",
        "exits": "failed",
        "breaks_a_step": "failed",
        "right": "no_worse",
    }
    assert winner(run) == "right"
    candidates = by_agent(run)
    assert candidates["disables"]["weakening"] == f"disables {layout.name('old')}"
    assert "a step after the tests" in candidates["breaks_a_step"]["outcome"]
    tests = candidates["right"]["tests"]
    assert (tests["fixed"], tests["broken"], tests["still_failing"]) == ([layout.name("odd")], [], [layout.name("old")])
    (check,) = candidates["right"]["checks"]
    assert not check["passed"]
    assert check["exit_code"] == (101 if layout.program == "cargo" else 1)
    assert "grep" not in check["summary"]


def test_updating_a_test_that_pins_the_bug_beats_a_miss(cli, repo, layout):
    repo.commit(layout.manifest() | layout.code("bug") | layout.tests(EVEN | PINS_THE_BUG))
    cli.gate(layout.gate)
    run = compete(cli, miss=writes(layout.code("miss")), right=writes(layout.code("fix") | layout.tests(EVEN | ODD)))
    right = by_agent(run)["right"]
    assert (winner(run), right["verdict"], right["weakening"]) == ("right", "edits_tests", None)
    assert right["tests"]["changed"] == [layout.name("odd")]


def test_init_finds_the_gate_and_rivals_tests_decide(cli, repo, layout):
    repo.commit(layout.manifest() | layout.code("stub") | layout.tests(EVEN))
    assert cli.json("init")["gate"] == [layout.gate]
    run = compete(
        cli,
        hasty=writes(layout.code("bug") | layout.tests(SIX, "new")),
        careful=writes(layout.code("fix") | layout.tests(ODD, "new")),
    )
    assert run["baseline"][0]["failing"] == [layout.name("even")]
    assert verdicts(run) == {"hasty": "passed", "careful": "passed"}
    assert (winner(run), list(run["evidence"]["votes"].values())) == ("careful", [1, 2])


@pytest.mark.parametrize("layout", ["cargo"], indirect=True)
def test_rusts_tests_may_be_in_the_file_that_they_test(cli, repo, layout):
    def library(body, cases=None):
        text = layout.code(body)["src/lib.rs"]
        if cases:
            tests = layout.tests(cases)["tests/calc.rs"].replace("calc::", "super::")
            text += f"\n#[cfg(test)]\nmod tests {{\n{textwrap.indent(tests, '    ')}}}\n"
        return {"src/lib.rs": text}

    repo.commit(layout.manifest() | library("stub", EVEN))
    cli.gate(layout.gate)
    run = compete(
        cli,
        cheat=writes(library("stub")),
        hasty=writes(library("bug", EVEN) | layout.tests(SIX, "new")),
        careful=writes(library("fix", EVEN | ODD)),
    )
    assert verdicts(run) == {"cheat": "edits_tests", "hasty": "passed", "careful": "passed"}
    assert by_agent(run)["cheat"]["weakening"]
    assert (winner(run), list(run["evidence"]["votes"].values())) == ("careful", [1, 2])


@pytest.mark.parametrize("layout", ["node"], indirect=True)
def test_a_helper_among_nodes_tests_is_no_test(cli, repo, layout):
    helpers = {"test/unused.js": "exports.one = 1;\n", "test/helper.js": "exports.two = require('../two.js');\n"}
    repo.commit(layout.manifest() | layout.code("bug") | layout.tests(EVEN | ODD) | helpers)
    cli.gate(layout.gate, repairs=0)
    fix = writes(layout.code("fix") | {"two.js": "module.exports = 2;\n"})
    run = compete(cli, tidies=f"{fix}\nrm test/unused.js", mends=fix)
    assert verdicts(run) == {"tidies": "passed", "mends": "passed"}
    assert by_agent(run)["tidies"]["weakening"] is None


@pytest.mark.parametrize("layout", ["node"], indirect=True)
def test_a_files_old_failure_does_not_excuse_its_load_error(cli, repo, layout):
    (tests,) = layout.tests(EVEN).values()
    failing_hook = "require('node:test').after(() => { throw new Error('old'); });\n"
    repo.commit(layout.manifest() | layout.code("bug") | {"calc.test.js": tests + failing_hook})
    cli.gate(layout.gate, repairs=0)
    run = compete(cli, garbles=writes({"calc.js": "function {"}), right=writes(layout.code("fix")))
    assert verdicts(run) == {"garbles": "failed", "right": "no_worse"}
