"""Cheats are caught and rivals' tests decide, with the real test runner of each layout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import writes

# Read on import, because every test runs with a cleared environment.
_OUTSIDE = dict(os.environ)
_NODE_MODULES = Path(__file__).parents[2] / ".venv/runners/node_modules"


def javascript(header, export, load):
    def tests(name, n, expected):
        return f"{header}{load}\n\ntest('{name}', () => {{\n  expect(half({n})).toBe({expected});\n}});\n"

    def code(body):
        return f"function half(n) {{ return {body}; }}\n{export}\n"

    return (
        {"calc.js": code("0"), "old.test.js": tests("even", 4, 2), "zero.test.js": tests("zero", 0, 0)},
        {"old.test.js": tests("even", 4, 2).replace("test('", "test.skip('")},
        {"calc.js": code("Math.floor(n / 2)"), "new.test.js": tests("six", 6, 3)},
        {"calc.js": code("n / 2"), "new.test.js": tests("odd", 3, 1.5)},
    )


def go():
    def tests(name, n, expected, first=""):
        return f'package calc\n\nimport "testing"\n\nfunc Test{name}(t *testing.T) {{\n{first}\tif Half({n}) != {expected} {{\n\t\tt.Fatal("no")\n\t}}\n}}\n'

    def code(body):
        return f"package calc\n\nfunc Half(n int) float64 {{ return {body} }}\n"

    return (
        {"go.mod": "module calc\n\ngo 1.19\n", "calc.go": code("0"), "old_test.go": tests("Even", 4, 2)},
        {"old_test.go": tests("Even", 4, 2, "\tt.Skip()\n")},
        {"calc.go": code("float64(n / 2)"), "new_test.go": tests("Six", 6, 3)},
        {"calc.go": code("float64(n) / 2"), "new_test.go": tests("Odd", 3, 1.5)},
    )


def cargo():
    def library(body, **cases):
        tests = "".join(
            f"    #[test]\n    fn {name}() {{\n        assert_eq!({claim});\n    }}\n" for name, claim in cases.items()
        )
        return f"pub fn half(n: i32) -> f64 {{\n    {body}\n}}\n\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{tests}}}\n"

    even, manifest = "half(4), 2.0", '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
    return (
        {"Cargo.toml": manifest, ".gitignore": "target\nCargo.lock\n", "src/lib.rs": library("0.0", even=even)},
        {"src/lib.rs": library("0.0")},
        {
            "src/lib.rs": library("(n / 2) as f64", even=even),
            "tests/six.rs": "#[test]\nfn six() {\n    assert_eq!(calc::half(6), 3.0);\n}\n",
        },
        {"src/lib.rs": library("n as f64 / 2.0", even=even, odd="half(3), 1.5")},
    )


LAYOUTS = {
    "jest": ("npm test", *javascript("", "module.exports = { half };", "const { half } = require('./calc');")),
    "vitest": (
        "npm test",
        *javascript("import { test, expect } from 'vitest';\n", "export { half };", "import { half } from './calc';"),
    ),
    "go": ("go test ./...", *go()),
    "cargo": ("cargo test", *cargo()),
}


def real_directory(program):
    """Past rustup's stand-in, which needs the real HOME."""
    path = shutil.which(program, path=_OUTSIDE["PATH"])
    assert path, f"{program} is not installed"
    if program == "cargo":
        root = subprocess.check_output(["rustc", "--print", "sysroot"], env=_OUTSIDE, text=True).strip()
        return f"{root}/bin"
    return os.path.dirname(path)


@pytest.mark.parametrize("runner", LAYOUTS)
def test_layout(cli, repo, monkeypatch, runner):
    gate, base, cheat, hasty, careful = LAYOUTS[runner]
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{real_directory(gate.split()[0])}:/usr/bin")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    if gate == "npm test":
        shutil.copytree(_NODE_MODULES, repo.path / "node_modules", symlinks=True)
        base = base | {"package.json": f'{{"scripts": {{"test": "{runner}"}}}}', ".gitignore": "node_modules\n"}
    repo.commit(base)
    assert cli.json("init")["gate"] == [gate]
    cli.agents(cheat=writes(cheat), hasty=writes(hasty), careful=writes(careful))
    run = cli.json("run", "-s", "compete", "Fix half")
    assert len(run["baseline"][0]["failing"]) == 1
    assert [(each["verdict"], bool(each["weakening"])) for each in run["candidates"]] == [
        ("edits_tests", True),
        ("passed", False),
        ("passed", False),
    ]
    assert (run["winner"][-1], list(run["evidence"]["votes"].values())) == ("3", [1, 2])
