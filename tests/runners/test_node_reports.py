"""Jest, Vitest and `node --test` report each test, however they are started."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from test_runners import _NODE_MODULES, real_directory

from syncmill.gate.runners.recording import Recording

COMMANDS = {"jest": "jest", "vitest": "vitest run", "node:test": "node --test"}
HEADERS = {
    "jest": "",
    "vitest": "import { test, describe, beforeAll, afterAll } from 'vitest';\n",
    "node:test": "const { test, describe, before: beforeAll, after: afterAll } = require('node:test');\n",
}
PASSES = "test('ok', () => {});"
FAILS = "test('bad', () => { throw new Error('no'); });"

every_runner = pytest.mark.parametrize("runner", COMMANDS)


class Project:
    """A workspace with the runners installed. Its path and that of its reports hold a space."""

    def __init__(self, parent):
        self.path = parent / "work space"
        self.path.mkdir()
        (self.path / "node_modules").symlink_to(_NODE_MODULES)
        self.write("package.json", "{}")

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def write_tests(self, runner, **files):
        for name, text in files.items():
            self.write(f"{name}.test.js", HEADERS[runner] + text)

    def run(self, command, only=()):
        folder = Path(tempfile.mkdtemp(prefix="the reports", dir=self.path.parent))
        recording = Recording(self.path, folder, only)
        environment = recording.environment(os.environ)
        self.process = subprocess.run(
            ["sh", "-c", command], cwd=self.path, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        self.withheld = recording.withheld_exit()
        return recording.read()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{_NODE_MODULES / '.bin'}:{real_directory('npm')}")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    return Project(tmp_path)


def outcomes(report):
    """Return each test's name, outcome and first line of message. Files finish in any order, so they are sorted."""
    tests = sorted(report.tests, key=lambda test: test.file)
    return [(test.name, test.outcome, test.message.partition("\n")[0]) for test in tests]


@every_runner
def test_each_kind_of_result(project, runner):
    project.write_tests(
        runner,
        a="""
        describe('calc', () => {
          test('same', () => {});
          test('same', () => { throw new TypeError('\\x1b[31mno\\x1b[0m \\ud800'); });
          test.skip('skipped', () => {});
          test.todo('later');
          test('in ' + process.cwd() + '/data', () => {});
        });
        """,
        b=f"afterAll(() => {{ throw new Error('teardown'); }}); {PASSES}",
        c="throw new Error('cannot load');",
    )
    report = project.run(COMMANDS[runner])
    assert (report.flaw, project.withheld, project.process.returncode) == ("", (runner, 1), 0)
    assert outcomes(report) == [
        ("a.test.js > calc > same", "passed", ""),
        ("a.test.js > calc > same #2", "failed", "TypeError: no \ufffd"),
        ("a.test.js > calc > skipped", "skipped", ""),
        ("a.test.js > calc > later", "skipped", ""),
        ("a.test.js > calc > in data", "passed", ""),
        ("b.test.js > ok", "passed", ""),
        ("b.test.js", "failed", "Error: teardown"),
        ("c.test.js", "failed", "Error: cannot load"),
    ]
    assert [(test.name, test.file) for test in report.tests if test.is_load_error] == [("c.test.js", "c.test.js")]


@every_runner
def test_a_package_script_may_replace_node_options(project, runner):
    script = f"NODE_OPTIONS=--no-deprecation {COMMANDS[runner]}"
    project.write("packages/a/package.json", json.dumps({"scripts": {"test": script}}))
    check = "test('kept', () => { if (process.env.NODE_OPTIONS !== '--no-deprecation') throw new Error(); });"
    project.write("packages/a/a.test.js", HEADERS[runner] + check)
    report = project.run("cd packages/a && npm test")
    assert [(test.name, test.file, test.outcome) for test in report.tests] == [
        ("packages/a/a.test.js > kept", "packages/a/a.test.js", "passed")
    ]
    assert (report.flaw, project.process.returncode) == ("", 0)


@every_runner
def test_no_tests_is_a_whole_report(project, runner):
    report = project.run(COMMANDS[runner])
    assert (report.runners, report.tests, report.flaw) == ((runner,), (), "")


@every_runner
def test_only_narrows_and_an_inner_runner_adds_nothing(project, runner):
    project.write("inner.js", HEADERS["node:test"] + PASSES)
    inner = "require('child_process').execSync('env -u NODE_TEST_CONTEXT node --test inner.js')"
    project.write_tests(runner, a=f"test('outer', () => {{ {inner}; }});", b=FAILS)
    report = project.run(COMMANDS[runner], only=["a.test.js", "inner.js"])
    assert (outcomes(report), report.flaw) == ([("a.test.js > outer", "passed", "")], "")


@pytest.mark.parametrize(
    ("runner", "code"),
    [
        ("jest", "test('exits', () => { process.exit(0); });"),
        ("vitest", "test('dies', () => { process.kill(process.pid, 'SIGKILL'); });"),
        ("node:test", "process.exit(0);"),
        ("node:test", f"test('exits', () => {{ process.exit(0); }}); {PASSES}"),
    ],
)
def test_an_early_exit_is_a_flaw_and_no_pass(project, runner, code):
    project.write_tests(runner, a=code)
    report = project.run(COMMANDS[runner])
    assert report.flaw == f"{runner} stopped before all tests had run"
    assert [test for test in report.tests if test.outcome == "passed"] == []
    assert project.withheld is None


@pytest.mark.parametrize(
    ("runner", "command", "code"),
    [("jest", "jest --forceExit --testFailureExitCode=3", 3), ("node:test", "node a.test.js", 1)],
)
def test_other_ways_to_exit_let_a_script_go_on_too(project, runner, command, code):
    project.write_tests(runner, a=FAILS)
    project.run(command)
    assert (project.withheld, project.process.returncode) == ((runner, code), 0)


def test_node_counts_a_script_of_assertions_as_a_test_and_a_helper_as_none(project):
    project.write("test/good.js", "require('assert').equal(1, 1);")
    project.write("test/bad.js", "require('assert').equal(1, 2);")
    project.write("test/helpers.js", "exports.check = (x) => require('assert').ok(x);")
    project.write("test/empty.js", "// Nothing yet.")
    report = project.run("node --test")
    assert outcomes(report) == [("test/bad.js", "failed", "AssertionError: 1 == 2"), ("test/good.js", "passed", "")]
    assert not any(test.is_load_error for test in report.tests)


def test_jest_keeps_its_reporters_and_does_not_bail(project):
    project.write("mine.js", "module.exports = class { onRunComplete() { console.log('mine'); } };")
    project.write("jest.config.js", "module.exports = { bail: 1, reporters: ['<rootDir>/mine.js'] };")
    retried = "jest.retryTimes(1); let n = 0; test('retried', () => { expect(n++).toBe(1); });"
    project.write_tests("jest", a=FAILS, b=FAILS, c=retried + "test.failing('known', () => { throw new Error(); });")
    report = project.run("jest --runInBand")
    assert outcomes(report) == [
        ("a.test.js > bad", "failed", "Error: no"),
        ("b.test.js > bad", "failed", "Error: no"),
        ("c.test.js > retried", "passed", ""),
        ("c.test.js > known", "skipped", ""),
    ]
    assert (report.flaw, project.process.stdout, project.process.stderr) == ("", b"mine\n", b"")


def test_vitest_keeps_its_reporters_and_does_not_bail(project):
    config = {"bail": 1, "reporters": ["json"], "outputFile": "mine.json"}
    project.write("vitest.config.mjs", f"export default {json.dumps({'test': config})};")
    rest = """
    let n = 0;
    test('retried', { retry: 1 }, () => { if (n++ === 0) throw new Error(); });
    test.fails('known', () => { throw new Error(); });
    test('leaks', async () => { Promise.reject(new Error('late')); await new Promise((go) => setTimeout(go, 20)); });
    """
    project.write_tests("vitest", a=FAILS + rest)
    report = project.run("vitest run")
    assert outcomes(report) == [
        ("a.test.js > bad", "failed", "Error: no"),
        ("a.test.js > retried", "passed", ""),
        ("a.test.js > known", "skipped", ""),
        ("a.test.js > leaks", "passed", ""),
        ("a.test.js > (unhandled error)", "failed", "Error: late"),
    ]
    assert (report.flaw, json.loads((project.path / "mine.json").read_text())["numTotalTests"]) == ("", 4)


@pytest.mark.parametrize(
    ("runner", "config"),
    [
        ("jest", "{ projects: [{ displayName: 'x' }, { displayName: 'y' }] }"),
        ("vitest", "{ test: { projects: [{ test: { name: 'x' } }, { test: { name: 'y' } }] } }"),
    ],
)
def test_projects_are_named(project, runner, config):
    project.write(f"{runner}.config.mjs", f"export default {config};")
    project.write_tests(runner, a=PASSES)
    report = project.run(COMMANDS[runner])
    assert sorted(test.name for test in report.tests) == ["[x] a.test.js > ok", "[y] a.test.js > ok"]


def test_node_reports_failures_around_tests_and_keeps_its_reporter(project):
    project.write_tests(
        "node:test",
        a="test('parent', async (t) => { await t.test('child', () => {}); throw new Error('own'); });",
        b="test('leaks', () => { setTimeout(() => { throw new Error('late'); }, 20); });",
        helper="",
    )
    report = project.run("node --test --test-reporter=junit")
    assert outcomes(report) == [
        ("a.test.js > parent > child", "passed", ""),
        ("a.test.js > parent", "failed", "Error: own"),
        ("b.test.js > leaks", "passed", ""),
        ("b.test.js > (unhandled error)", "failed", "Error: late"),
    ]
    assert (report.flaw, project.process.stdout[:5]) == ("", b"<?xml")


def test_two_runs_in_one_script_both_report(project):
    project.write_tests("node:test", a=PASSES, b=FAILS)
    report = project.run("node a.test.js && node --test b.test.js")
    assert outcomes(report) == [("a.test.js > ok", "passed", ""), ("b.test.js > bad", "failed", "Error: no")]
    assert report.flaw == ""


def test_commands_that_run_no_tests_give_no_report(project):
    project.write_tests("vitest", a=PASSES)
    assert project.run("jest --version && jest --listTests && vitest --version && vitest list && node -e 0") is None
    assert project.process.returncode == 0


def test_unknown_versions_run_without_a_report(project):
    project.write("new/node_modules/@jest/core/index.js", "exports.runCLI = () => console.log('jest');")
    project.write("new/jest.js", "require('@jest/core').runCLI();")
    project.write("new/vitest/vitest.mjs", "import './dist/main.js';")
    project.write("new/vitest/package.json", '{"type": "module"}')
    project.write("new/vitest/dist/main.js", "class Vitest {}\nconsole.log('vitest');")
    assert project.run("node new/jest.js && node new/vitest/vitest.mjs") is None
    assert (project.process.stdout, project.process.stderr) == (b"jest\nvitest\n", b"")
