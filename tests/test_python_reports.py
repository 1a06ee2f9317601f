"""What pytest and unittest report through the hooks, and what is read from JUnit XML."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import venv
from pathlib import Path

import pytest

from calc_rig import FIX, GREEN, ODD, PYTEST, UNITTEST, by_agent, code, compete, route, set_up, verdicts
from harness import writes
from syncmill.gate import results
from syncmill.gate.runners.junit import REPORT_MAX_BYTES
from syncmill.gate.runners.recording import Recording

PASSES = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
FAILS = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): raise KeyError(1)\n"
NEVER_IMPORTED = "import os\nos._exit(9)\n"


class Workspace:
    """A folder in which commands are recorded."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(textwrap.dedent(text))

    def recording(self, only=()) -> Recording:
        return Recording(self.path, Path(tempfile.mkdtemp(dir=self.path.parent)), only)

    def run(self, command: str, only=()):
        """Run a command, keep how it ended, and return its report."""
        recording = self.recording(only)
        self.process = self.shell(command, recording.environment(os.environ))
        self.withheld = recording.withheld_exit()
        return recording.read()

    def shell(self, command: str, environment):
        return subprocess.run(
            command, shell=True, cwd=self.path, env=environment, capture_output=True, text=True, timeout=120
        )


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "wörk space").mkdir()
    return Workspace(tmp_path / "wörk space")


def rows(report):
    """Return each result's name, outcome, file and first line."""
    return [(test.name, test.outcome, test.file, test.message.partition("\n")[0]) for test in report.tests]


def outcomes(report):
    return {test.name: test.outcome for test in report.tests}


def load_errors(report):
    return sorted(test.name for test in report.tests if test.is_load_error)


@pytest.mark.parametrize("options", ["", "-p xdist -n 2"])
def test_pytest_gives_each_test_one_result_and_runs_to_the_end(workspace, options):
    workspace.write(
        {
            "api/pytest.ini": "[pytest]\naddopts = -x --strict-config\nfilterwarnings = error\n",
            "api/test_import.py": "from os import missing\n",
            "api/test_skip.py": "import pytest\npytest.importorskip('missing')\n",
            "api/test_syntax.py": "def f(:\n",
            "api/test_a.py": """
                import os, pytest
                @pytest.fixture
                def bad_setup(): raise OSError("up")
                @pytest.fixture
                def bad_teardown():
                    yield
                    raise OSError("down")
                def test_assert(): assert 1 == 1.5
                def test_fixture(missing): pass
                @pytest.mark.parametrize("path", [__file__])
                def test_path(path): pass
                def test_setup(bad_setup): pass
                @pytest.mark.skip
                def test_skip(): pass
                def test_subtests(subtests):
                    for number in (0, 1):
                        with subtests.test(): 1 / number
                def test_teardown(bad_teardown): pass
                @pytest.mark.xfail
                def test_xfail(): assert False
                @pytest.mark.xfail
                def test_xpass(): pass
            """,
        }
    )
    report = workspace.run(f"cd api && python -m pytest {options}")
    file = "api/test_a.py"
    import_error = f"ImportError: cannot import name 'missing' from 'os' ({os.__file__})"
    assert sorted(rows(report)) == [
        ("api/test_import.py", "failed", "api/test_import.py", import_error),
        ("api/test_skip.py", "skipped", "api/test_skip.py", ""),
        ("api/test_syntax.py", "failed", "api/test_syntax.py", "SyntaxError: invalid syntax"),
        ("test_a.py::test_assert", "failed", file, "assert 1 == 1.5"),
        ("test_a.py::test_fixture", "failed", file, "fixture 'missing' not found"),
        ("test_a.py::test_path[./api/test_a.py]", "passed", file, ""),
        ("test_a.py::test_setup", "failed", file, "OSError: up"),
        ("test_a.py::test_skip", "skipped", file, ""),
        ("test_a.py::test_subtests", "failed", file, "ZeroDivisionError: division by zero"),
        ("test_a.py::test_teardown", "failed", file, "OSError: down"),
        ("test_a.py::test_xfail", "skipped", file, ""),
        ("test_a.py::test_xpass", "passed", file, ""),
    ]
    assert load_errors(report) == ["api/test_import.py", "api/test_syntax.py"]
    assert (report.flaw, workspace.withheld, workspace.process.returncode) == ("", ("pytest", 1), 0)


def test_unittest_gives_each_test_one_result_and_runs_to_the_end(workspace):
    workspace.write(
        {
            "tests/__init__.py": "",
            "tests/test_import.py": "import missing\n",
            "tests/test_module.py": PASSES + "def setUpModule(): raise OSError('module')\n",
            "tests/test_skip.py": "import unittest\nraise unittest.SkipTest\n",
            "tests/test_a.py": """
                import unittest
                class A(unittest.TestCase):
                    def test_equal(self): self.assertEqual(1, 2)
                    @unittest.expectedFailure
                    def test_expected(self): self.fail()
                    def test_skipped_subtest(self):
                        with self.subTest(): pass
                        with self.subTest(): self.skipTest("")
                    def test_subtests(self):
                        for number in (0, 1):
                            with self.subTest(): 1 / number
                    @unittest.expectedFailure
                    def test_unexpected(self): pass
                    def test_unicode(self): raise ValueError("\\udc80")
                class B(unittest.TestCase):
                    @classmethod
                    def setUpClass(cls): raise OSError("up")
                    def test_it(self): pass
                class C(unittest.TestCase):
                    @classmethod
                    def tearDownClass(cls): raise OSError("down")
                    def test_it(self): pass
            """,
        }
    )
    report = workspace.run("python -W error -m unittest -f")
    file = "tests/test_a.py"
    assert rows(report) == [
        ("tests.test_a.A.test_equal", "failed", file, "AssertionError: 1 != 2"),
        ("tests.test_a.A.test_expected", "skipped", file, ""),
        ("tests.test_a.A.test_skipped_subtest", "passed", file, ""),
        ("tests.test_a.A.test_subtests", "failed", file, "ZeroDivisionError: division by zero"),
        ("tests.test_a.A.test_unexpected", "failed", file, "unexpected success"),
        ("tests.test_a.A.test_unicode", "failed", file, "ValueError: \\udc80"),
        ("tests.test_a.B.test_it", "failed", file, "OSError: up"),
        ("tests.test_a.C.test_it", "passed", file, ""),
        ("tearDownClass (tests.test_a.C)", "failed", file, "OSError: down"),
        ("tests/test_import.py", "failed", "tests/test_import.py", "ModuleNotFoundError: No module named 'missing'"),
        ("tests.test_module.T.test_it", "failed", "tests/test_module.py", "OSError: module"),
        ("tests/test_skip.py", "skipped", "tests/test_skip.py", ""),
    ]
    assert load_errors(report) == ["tests/test_import.py"]
    assert (report.flaw, workspace.withheld, workspace.process.returncode) == ("", ("unittest", 1), 0)


def test_unittest_goes_on_past_named_modules_that_cannot_be_loaded(workspace):
    workspace.write({"tests/a.py": "def f(:\n", "tests/b.py": "import missing\n", "tests/c.py": PASSES})
    report = workspace.run("python -m unittest tests.a tests/b.py tests.c.T.test_it tests.c.Gone tests.gone")
    assert rows(report) == [
        ("tests/a.py", "failed", "tests/a.py", "SyntaxError: invalid syntax"),
        ("tests/b.py", "failed", "tests/b.py", "ModuleNotFoundError: No module named 'missing'"),
        ("tests.c.T.test_it", "passed", "tests/c.py", ""),
        ("tests.c.Gone", "failed", "tests/c.py", "AttributeError: module 'tests.c' has no attribute 'Gone'"),
        ("tests.gone", "failed", "", "ModuleNotFoundError: No module named 'tests.gone'"),
    ]
    assert report.tests[0].message == 'SyntaxError: invalid syntax\nFile "./tests/a.py", line 1'
    assert load_errors(report) == ["tests/a.py", "tests/b.py"]
    assert (report.flaw, workspace.withheld) == ("", ("unittest", 1))


def test_scripts_that_start_unittest_themselves_report_in_turn(workspace):
    workspace.write(
        {
            "test_a.py": PASSES,
            "main.py": FAILS + "unittest.main()\n",
            "run.py": "import unittest\nfor _ in 'ab': unittest.TextTestRunner().run(unittest.TestLoader().discover('.'))",
        }
    )
    assert rows(workspace.run("python main.py; python run.py")) == [
        ("__main__.T.test_it", "failed", "main.py", "KeyError: 1"),
        ("test_a.T.test_it", "passed", "test_a.py", ""),
        ("test_a.T.test_it #2", "passed", "test_a.py", ""),
    ]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("unittest test_a", {"test_a.py": "import sys\nsys.exit(0)\n"}),
        ("unittest", {"test_a.py": "import os\nos._exit(0)\n"}),
        ("unittest", {"test_a.py": PASSES.replace("pass", "self._outcome.result.stop()"), "test_b.py": PASSES}),
        ("pytest", {"conftest.py": "import os\nos._exit(0)\n"}),
        ("pytest tests", {"tests/deep/conftest.py": "import missing\n", "tests/deep/test_a.py": PASSES}),
        ("pytest", {"test_a.py": "import pytest\ndef test_it(): pytest.exit('', returncode=0)\n"}),
        ("pytest", {"test_a.py": PASSES, "conftest.py": "def pytest_runtestloop(): return True\n"}),
        ("pytest missing.py", {}),
    ],
)
def test_a_runner_that_stops_early_leaves_a_flaw(workspace, command, files):
    workspace.write(files)
    assert workspace.run(f"python -m {command}").flaw == f"{command.split()[0]} stopped before all tests had run"
    assert workspace.withheld is None


@pytest.mark.parametrize(
    ("command", "files", "status"),
    [
        ("-m pytest", {"conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 7\n"}, 7),
        ("-m pytest", {"test_b.py": "import pytest\ndef test_it(): pytest.exit('', returncode=1)\n"}, 1),
        ("-m unittest", {"test_b.py": PASSES.replace("pass", "self._outcome.result.stop()"), "test_c.py": PASSES}, 1),
        ("run.py", {"run.py": "import unittest\nunittest.main('test_a', exit=False)\nraise SystemExit(1)\n"}, 1),
    ],
)
def test_an_exit_code_is_kept_unless_failed_tests_surely_explain_it(workspace, command, files, status):
    workspace.write({"test_a.py": FAILS, **files})
    workspace.run(f"python {command}")
    assert (workspace.withheld, workspace.process.returncode) == (None, status)


def test_a_huge_report_does_not_lose_the_withheld_code(workspace):
    workspace.write({"test_a.py": FAILS})
    recording = workspace.recording()
    workspace.shell("python -m unittest", recording.environment(os.environ))
    (recording.folder / "huge.jsonl").touch()
    os.truncate(recording.folder / "huge.jsonl", REPORT_MAX_BYTES)
    assert (recording.read().flaw, recording.withheld_exit()) == ("its test report is over 64 MiB", ("unittest", 1))


@pytest.mark.parametrize("gate", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
def test_a_failing_runner_is_shown_as_failing(cli, repo, gate):
    set_up(cli, repo, GREEN | ODD, gate, repairs=0)
    for _ in range(2):
        (check,) = route(cli, solo=FIX)["baseline"]
        assert (check["passed"], check["exit_code"], check["cached"]) == (False, 1, False)
        assert re.fullmatch(r"exit 1: (1 failed, 2 passed in .*|FAILED \(failures=1\))", check["summary"])


def test_an_old_failure_neither_hides_a_second_suite_nor_is_blamed_for_it(cli, repo):
    set_up(cli, repo, GREEN | ODD, "make test", repairs=0)
    first = "import calc\ndef test_triple(): assert calc.double(5) == 10\ndef test_old(): assert 0\n"
    recipe = f"test:\n\t{PYTEST} test_calc.py\n\t{PYTEST} test_more.py\n\ttest ! -e broken.py\n\tprintf Done\n"
    repo.commit({"test_more.py": first, "Makefile": recipe})
    run = compete(
        cli,
        "--selection=verified",
        breaks_a_test=writes({"calc.py": code("n // 2").replace("2 * n", "min(2 * n, 8)")}),
        breaks_a_step=f"{FIX}; echo 'x = 1' > broken.py",
        right=FIX,
    )
    assert verdicts(run) == {"breaks_a_test": "failed", "breaks_a_step": "failed", "right": "no_worse"}
    assert "a step after the tests in `make test` (exit 2: make: ***" in by_agent(run)["breaks_a_step"]["outcome"]
    assert by_agent(run)["right"]["checks"][0]["summary"].startswith("exit 1: 1 failed, 1 passed in ")


def test_a_gate_that_is_read_from_junit_files_keeps_its_exit_codes(cli, repo):
    gate = f"sh -c '{PYTEST} --junitxml=report.xml || exit 7'"
    set_up(cli, repo, GREEN | ODD, gate, repairs=0, report="report.xml")
    assert route(cli, solo=FIX)["baseline"][0]["exit_code"] == 7


def test_no_tests_is_a_whole_report_and_no_run_is_none(workspace):
    assert workspace.run("python -m pytest; python -m unittest") == results.TestReport(("pytest", "unittest"), ())
    idle = ["-m pytest --version", "-m pytest --co", "-m pytest -h", "-m unittest -h", "-c 'import unittest'"]
    assert workspace.run("; ".join(f"python {arguments}" for arguments in idle)) is None


def test_only_the_outermost_runner_reports(workspace):
    workspace.write(
        {
            "inner.py": FAILS,
            "test_outer.py": """
                import os, subprocess, sys, unittest, pytest
                class T(unittest.TestCase):
                    def test_nested(self):
                        assert "SYNCMILL_REPORTS" not in os.environ
                        assert not unittest.main("inner", argv=["inner"], exit=False).result.wasSuccessful()
                        assert pytest.main(["inner.py"]) == 1
                        assert subprocess.call([sys.executable, "-m", "unittest", "inner"]) == 1
                    def test_with_fork(self):
                        if os.fork():
                            os.wait()
            """,
        }
    )
    report = workspace.run("python -m pytest -s && python -m unittest", only=["test_outer.py"])
    assert outcomes(report) == {
        "test_outer.py::T::test_nested": "passed",
        "test_outer.py::T::test_with_fork": "passed",
        "test_outer.T.test_nested": "passed",
        "test_outer.T.test_with_fork": "passed",
    }
    assert report.flaw == ""


@pytest.mark.parametrize(
    "command",
    [
        "pytest unit/test_b.py && python -m pytest unit/test_a.py unit/test_b.py unit/test_c.py::T",
        "pytest -p xdist -n 1 unit",
        "unittest discover unit",
        "unittest unit.test_b && python -m unittest unit.test_a unit.test_b unit.test_c.T",
    ],
)
def test_a_run_is_narrowed_and_never_widened(workspace, command):
    workspace.write(
        {"unit/test_a.py": PASSES, "unit/test_b.py": NEVER_IMPORTED, "unit/test_c.py": FAILS, "test_d.py": FAILS}
    )
    report = workspace.run(f"python -m {command}", only=["unit/test_a.py", "test_d.py"])
    assert [(test.file, test.outcome) for test in report.tests] == [("unit/test_a.py", "passed")]
    assert (report.flaw, workspace.process.returncode) == ("", 0)


def test_a_name_does_not_hold_the_workspace_when_pytest_is_rooted_above_it(workspace):
    workspace.write({"../pytest.ini": "", "test_a.py": PASSES})
    assert rows(workspace.run("python -m pytest")) == [("test_a.py::T::test_it", "passed", "test_a.py", "")]


def test_a_makefile_that_replaces_pythonpath_still_reports(workspace):
    workspace.write({"src/calc.py": "", "test_a.py": "import calc\n" + PASSES})
    (workspace.path / "Makefile").write_text(
        "test:\n\tPYTHONPATH=src python -m pytest -p no:junitxml\n\tPYTHONPATH=src python3 -m unittest\n"
    )
    assert outcomes(workspace.run("make")) == {"test_a.py::T::test_it": "passed", "test_a.T.test_it": "passed"}
    # Nothing reaches this one.
    assert workspace.run(f"PYTHONPATH=src '{sys.executable}' -m pytest") is None
    assert workspace.process.returncode == 0


def test_the_workspaces_own_environment_reports_and_is_left_as_it_was(workspace):
    venv.create(workspace.path / ".venv", symlinks=True)
    workspace.write({"test_a.py": PASSES})
    assert outcomes(workspace.run("PYTHONPATH=src .venv/bin/python -m unittest")) == {"test_a.T.test_it": "passed"}
    assert list(workspace.path.glob(".venv/lib/*/site-packages/*")) == []


def test_an_environment_that_is_only_linked_is_not_written_to(workspace, tmp_path):
    packages = tmp_path / "shared/lib" / f"python{sysconfig.get_python_version()}" / "site-packages"
    packages.mkdir(parents=True)
    (workspace.path / ".venv").symlink_to(tmp_path / "shared")
    workspace.recording().environment(os.environ)
    assert list(packages.iterdir()) == []


def test_the_hooks_change_nothing_that_is_printed(workspace, monkeypatch):
    workspace.write({"test_a.py": FAILS, "site/sitecustomize.py": "print('the hidden one')\n"})
    monkeypatch.setenv("PYTHONPATH", str(workspace.path / "site"))
    command = "exec 2>&1; python -m pytest --tb=short --junitxml=own.xml; python -m unittest"
    workspace.run(command)
    assert (workspace.path / "own.xml").is_file()
    plain = workspace.shell(command, os.environ)
    assert re.sub(r"in [\d.]+s", "", workspace.process.stdout) == re.sub(r"in [\d.]+s", "", plain.stdout)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_junit_cases_are_read_from_nested_suites(workspace, encoding):
    path = workspace.path / "report.xml"
    path.write_text(
        f"""<testsuites failures="1" errors="1"><testsuite file="./spec/a.rb"><testsuite failures="1">
            <testcase classname="A" name="é"><system-out>noise</system-out></testcase>
            <testcase classname="A" name="é"><failure type="Wrong" message="1 is not 2">trace</failure></testcase>
            <testcase name="error" file="{workspace.path}/b.php"><error> Boom </error></testcase>
            </testsuite></testsuite><testsuite>
            <testcase name="flaky"><flakyFailure message="once"/></testcase>
            <testcase name="skipped"><skipped/></testcase>
            <testcase name="off" status="disabled"/>
        </testsuite></testsuites>""",
        encoding=encoding,
    )
    report = workspace.recording().read([path])
    assert rows(report) == [
        ("A::é", "passed", "spec/a.rb", ""),
        ("A::é #2", "failed", "spec/a.rb", "Wrong: 1 is not 2"),
        ("error", "failed", "b.php", "Boom"),
        ("flaky", "passed", "", ""),
        ("skipped", "skipped", "", ""),
        ("off", "skipped", "", ""),
    ]
    assert (report.runners, report.flaw) == (("junit",), "")


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        ("", "is not valid XML: no element found: line 1, column 0"),
        ("<testsuite><testcase/>", "is not valid XML: no element found: line 1, column 22"),
        ('<?xml version="1.0" encoding="nope"?><testsuite/>', "is not valid XML: unknown encoding: nope"),
        ("<html/>", "is not JUnit XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite name="&b;"/>', "has a document type definition"),
        ('<testsuite errors="1"><testcase name="a"/></testsuite>', "counts more failures than it lists"),
        ("<testsuite><error/></testsuite>", "has a failure outside any test"),
        pytest.param("<testsuite>" * 1000, "is nested too deeply", id="deep"),
    ],
)
def test_junit_that_cannot_be_trusted_has_a_flaw(workspace, text, flaw):
    workspace.write({"good.xml": "<testsuite/>", "bad.xml": text})
    report = workspace.recording().read([workspace.path / "good.xml", workspace.path / "bad.xml"])
    assert report.flaw == f"the test report bad.xml {flaw}"


def test_junit_is_read_only_from_regular_files_of_a_sane_size(workspace):
    os.mkfifo(workspace.path / "fifo")
    (workspace.path / "huge").touch()
    os.truncate(workspace.path / "huge", REPORT_MAX_BYTES + 1)
    assert [workspace.recording().read([workspace.path / name]).flaw for name in ("fifo", "huge", "gone")] == [
        "the test report fifo is not a regular file",
        "the test report huge is over the limit of 64 MiB",
        "the test report gone cannot be read: No such file or directory",
    ]
