"""The real `go test` and `cargo test` report each test, whatever starts them."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from test_runners import real_directory

from syncmill.gate import results
from syncmill.gate.runners.recording import Recording

GO_STOPPED = "go test stopped before all tests had run"
CARGO_STOPPED = "cargo test stopped before all tests had run"


class Run(NamedTuple):
    """How a script ended."""

    code: int
    """The exit code that a runner withheld, or else the script's own."""
    console: str
    report: results.TestReport | None

    @property
    def outcomes(self):
        return {test.name: test.outcome for test in self.report.tests}

    @property
    def failures(self):
        """The first line of each failure's message."""
        return {test.name: test.message.split("\n")[0] for test in self.report.tests if test.outcome == "failed"}


class Project:
    """A folder in which scripts are recorded."""

    def __init__(self, path):
        self.path = path

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def run(self, script, only=()):
        folder = Path(tempfile.mkdtemp(prefix="the reports"))
        recording = Recording(self.path, folder, only)
        done = subprocess.run(
            ["sh", "-c", script],
            cwd=self.path,
            env=recording.environment(os.environ),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        withheld = recording.withheld_exit()
        assert not (withheld and done.returncode)
        return Run(withheld.code if withheld else done.returncode, done.stdout, recording.read())


@pytest.fixture
def project(tmp_path):
    (tmp_path / "my project").mkdir()
    return Project(tmp_path / "my project")


@pytest.fixture(scope="session")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go-cache")


@pytest.fixture
def go(project, monkeypatch, go_cache):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{real_directory('go')}")
    monkeypatch.setenv("GOCACHE", str(go_cache))
    monkeypatch.setenv("GOPROXY", "off")
    project.write({"go.mod": "module calc\n\ngo 1.19\n"})
    return project


@pytest.fixture
def cargo(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{real_directory('cargo')}:/usr/bin")
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    project.write({"Cargo.toml": manifest("calc"), "src/lib.rs": ""})
    return project


def go_tests(*imports, **bodies):
    header = "".join(f'import "{name}"\n' for name in ("testing", *imports))
    tests = "".join(f"func Test{name}(t *testing.T) {{ {body} }}\n" for name, body in bodies.items())
    return f"package calc\n{header}{tests}"


def manifest(name, more="", edition=2021):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "{edition}"\n{more}'


def rust_tests(**bodies):
    return "".join(f"#[test]\nfn {name}() {{ {body} }}\n" for name, body in bodies.items())


def test_a_missing_program_is_still_missing(project):
    run = project.run("command -v go || command -v cargo || echo neither")
    assert run == (0, "neither\n", None)


def test_go_reports_each_test_behind_make(go):
    tests = go_tests(
        "fmt",
        Bad='fmt.Println("noise"); t.Error("want 2")',
        Good='t.Log("chatter"); fmt.Print("no line break")',
        Liar='fmt.Println("--- FAIL: TestGhost (0.00s)")',
        Parent='t.Run("fine", func(t *testing.T) {}); t.Error("own fault")',
        Skip="t.Skip()",
        Table='t.Run("a b", func(t *testing.T) { t.Parallel() }); t.Run("c", func(t *testing.T) { t.Fatal("no") })',
    )
    go.write({"a_test.go": tests, "sub/b_test.go": go_tests(Sub=""), "bare/c.go": "package bare\n"})
    go.write({"Makefile": "check:\n\t@go test -failfast ./...\n"})
    run = go.run("make")
    assert [(test.name, test.outcome, test.file, test.message) for test in run.report.tests] == [
        ("calc::TestBad", "failed", ".", "a_test.go:4: want 2"),
        ("calc::TestGood", "passed", ".", ""),
        ("calc::TestLiar", "passed", ".", ""),
        ("calc::TestParent", "failed", ".", "a_test.go:7: own fault"),
        ("calc::TestParent/fine", "passed", ".", ""),
        ("calc::TestSkip", "skipped", ".", ""),
        ("calc::TestTable/a_b", "passed", ".", ""),
        ("calc::TestTable/c", "failed", ".", "a_test.go:9: no"),
        ("calc/sub::TestSub", "passed", "sub", ""),
    ]
    assert (run.code, run.report.runners, run.report.flaw) == (1, ("go test",), "")
    assert "noise\n    a_test.go:4: want 2\n" in run.console
    assert "ok  \tcalc/sub\t" in run.console
    assert [word for word in ("=== RUN", "PASS", "chatter", '"Action"') if word in run.console] == []


def test_go_reports_a_package_that_does_not_build(go):
    go.write(
        {
            "a_test.go": go_tests(Good=""),
            "new/a_test.go": go_tests(New="helper()"),
            "vet/a_test.go": go_tests(Vet='t.Logf("%d", "x")'),
            "lib/a.go": "package lib\nvar X = missing\n",
            "user/a_test.go": go_tests("calc/lib", Use="_ = lib.X"),
        }
    )
    run = go.run("go test ./...")
    errors = {test.file: test for test in run.report.tests if test.is_load_error}
    assert run.outcomes == {"calc::TestGood": "passed"} | {
        f"calc/{name}": "failed" for name in ("lib", "new", "user", "vet")
    }
    assert errors["new"].message == "new/a_test.go:3:30: undefined: helper"
    assert errors["lib"].message == "lib/a.go:2:9: undefined: missing"
    assert errors["lib"].message in errors["user"].message
    assert "wrong type string" in errors["vet"].message
    assert run.report.flaw == ""
    assert "undefined: helper" in run.console


@pytest.mark.parametrize(
    ("imports", "body", "message"),
    [
        (["time"], "time.Sleep(time.Hour)", "panic: test timed out after 1s"),
        (["syscall"], "syscall.Exit(0)", "the test did not finish"),
    ],
)
def test_go_report_has_no_end_if_a_test_ends_the_binary(go, imports, body, message):
    go.write({"a_test.go": go_tests(*imports, A="", B=body, C=""), "sub/b_test.go": go_tests(Sub="")})
    run = go.run("go test -vet=off -timeout 1s ./...")
    assert run.outcomes == {"calc::TestA": "passed", "calc::TestB": "failed", "calc/sub::TestSub": "passed"}
    assert run.failures["calc::TestB"].startswith(message)
    assert run.report.flaw == GO_STOPPED


def test_go_runs_the_tests_that_come_after_a_panic(go):
    tests = go_tests(
        "os",
        "time",
        A='t.Parallel(); t.Run("waits", func(t *testing.T) {})',
        B='panic("boom")',
        C='go func() { panic("far") }(); time.Sleep(time.Hour)',
        D='t.Run("fine", func(t *testing.T) {}); t.Run("bad", func(t *testing.T) { panic("deep") })',
        E="os.Exit(0)",
        F='t.Error("no")',
        Unwanted="",
    )
    go.write({"a_test.go": tests, "sub/b_test.go": go_tests(A="", B='panic("last")')})
    run = go.run("go test ./... -run 'Test[A-F]'")
    passed = {name for name, outcome in run.outcomes.items() if outcome == "passed"}
    assert passed == {"calc::TestA/waits", "calc::TestD/fine", "calc/sub::TestA"}
    assert {name: message.partition(" [")[0] for name, message in run.failures.items()} == {
        "calc::TestB": "panic: boom",
        "calc::TestC": "panic: far",
        "calc::TestD/bad": "panic: deep",
        "calc::TestE": "panic: unexpected call to os.Exit(0) during test",
        "calc::TestF": "a_test.go:10: no",
        "calc/sub::TestB": "panic: last",
    }
    assert (run.code, run.report.flaw) == (1, "")


def test_go_does_not_blame_a_test_that_runs_beside_a_panic(go):
    slow = "t.Parallel(); time.Sleep(time.Second)"
    go.write({"a_test.go": go_tests("time", A=slow, B='t.Parallel(); time.Sleep(time.Second / 5); panic("boom")')})
    run = go.run("go test -parallel 2")
    assert (run.outcomes, run.report.flaw) == ({"calc::TestA": "passed", "calc::TestB": "failed"}, "")


def test_go_gives_up_after_many_panics(go):
    go.write({"a_test.go": go_tests(**{f"N{number}": "panic(1)" for number in range(13)})})
    run = go.run("go test -vet=off")
    assert (run.code, len(run.failures), run.report.flaw) == (1, 11, GO_STOPPED)


def test_go_test_main_cannot_pass_or_fail_unseen(go):
    tests = go_tests("os", A="")
    go.write({"a_test.go": tests + 'func TestMain(m *testing.M) { m.Run(); println("leak"); os.Exit(1) }'})
    run = go.run("go test")
    assert (run.code, run.failures["calc (outside its tests)"], run.report.flaw) == (1, "leak", "")
    go.write({"a_test.go": tests + "func TestMain(m *testing.M) { os.Exit(0) }"})
    run = go.run("go test")
    assert (run.code, run.outcomes, run.report.flaw) == (0, {}, GO_STOPPED)


def test_go_keeps_the_worst_of_repeated_runs(go):
    go.write({"a_test.go": go_tests(Flaky="runs++; if runs == 2 { t.Fail() }") + "var runs int\n"})
    assert go.run("go test -count 3").outcomes == {"calc::TestFlaky": "failed"}


def test_go_reads_goflags(go):
    go.write({"a_test.go": go_tests(A="t.Fail()", B="")})
    run = go.run("GOFLAGS='-failfast -json' go test")
    assert run.outcomes == {"calc::TestA": "failed", "calc::TestB": "passed"}
    assert json.loads(run.console.splitlines()[-1])["Action"] == "fail"


def test_go_honours_the_users_flags(go):
    # A test that reads PATH is cached only while PATH stays the same.
    unseen = 'if os.Getenv("SYNCMILL_REPORTS") != "" || os.Getenv("PATH") == "" { t.Fail() }'
    go.write({"a_test.go": go_tests("os", A=unseen), "sub/b_test.go": go_tests(B="")})
    run = go.run("go test -json . && cd sub && go test -json")
    assert run.outcomes == {"calc::TestA": "passed", "calc/sub::TestB": "passed"}
    assert [test.file for test in run.report.tests] == [".", "sub"]
    assert json.loads(run.console.splitlines()[-1])["Action"] == "pass"
    run = go.run("go test -v .")
    assert run.console.startswith("=== RUN   TestA\n--- PASS: TestA")
    assert run.console.endswith("(cached)\n")
    assert go.run("go test ./... -run Nothing").report == results.TestReport(("go test",), ())
    assert go.run("go test ./... -v=false", only=["sub/b_test.go"]).outcomes == {"calc/sub::TestB": "passed"}
    assert go.run("go test .", only=["sub/b_test.go"]).outcomes == {"calc::TestA": "passed"}
    run = go.run("go test -list . && go test -c && go env GOPROXY")
    assert (run.code, run.report) == (0, None)


@pytest.mark.parametrize("script", ["cargo test", "cargo -q t -- --nocapture --test-threads=1"])
def test_cargo_reports_each_test(cargo, script):
    documented = '/// ```\n/// assert!(true);\n/// ```\n///\n/// ```\n/// panic!("stale");\n/// ```\npub fn half() {}\n'
    unit = rust_tests(
        bad='assert_eq!(1, 2, "half");',
        liar='println!("test ghost ... ok\\nrunning 9 tests");',
        alone='assert!(std::env::var("SYNCMILL_REPORTS").is_err());',
    )
    unit += '#[test]\n#[ignore = "needs a server"]\nfn slow() {}\n'
    unit += '#[test]\n#[should_panic(expected = "a")]\nfn wrong() { panic!("b") }\n'
    cargo.write(
        {
            "Cargo.toml": manifest("calc", '[[test]]\nname = "own"\nharness = false\n'),
            "src/lib.rs": f"{documented}#[cfg(test)]\nmod tests {{\n{unit}}}\n",
            "tests/own.rs": 'fn main() { assert!(!std::env::args().any(|a| a.contains("logfile"))); }',
        }
    )
    run = cargo.run(script)
    assert [(test.name, test.outcome, test.file) for test in run.report.tests] == [
        ("src/lib.rs::tests::alone", "passed", "src/lib.rs"),
        ("src/lib.rs::tests::bad", "failed", "src/lib.rs"),
        ("src/lib.rs::tests::liar", "passed", "src/lib.rs"),
        ("src/lib.rs::tests::slow", "skipped", "src/lib.rs"),
        ("src/lib.rs::tests::wrong", "failed", "src/lib.rs"),
        ("tests/own.rs", "passed", "tests/own.rs"),
        ("src/lib.rs::half (doc test)", "passed", "src/lib.rs"),
        ("src/lib.rs::half (doc test) #2", "failed", "src/lib.rs"),
    ]
    assert run.failures["src/lib.rs::tests::bad"] == "assertion `left == right` failed: half"
    assert run.failures["src/lib.rs::tests::wrong"] == "panic did not contain expected string"
    assert (run.code, run.report.runners, run.report.flaw) == (101, ("cargo test",), "")
    assert "---- src/lib.rs::tests::bad ----\nassertion" in run.console.partition("failures, repeated:")[2]
    assert [word for word in ('{"', "deprecated") if word in run.console] == []


def test_cargo_tells_the_crates_of_a_workspace_apart(cargo):
    # In this edition rustdoc runs the second doc test in a batch of its own.
    documented = "//! ```\n//! missing();\n//! ```\n"
    batches = "//! ```\n//! assert!(true);\n//! ```\n//! ```compile_fail\n//! missing();\n//! ```\n"
    cargo.write(
        {
            "rust/Cargo.toml": '[workspace]\nmembers = ["a", "b"]\nresolver = "2"\n',
            "rust/a/Cargo.toml": manifest("a", "[lib]\ntest = false\n"),
            "rust/a/src/lib.rs": documented,
            "rust/a/tests/api.rs": rust_tests(works=""),
            "rust/b/Cargo.toml": manifest("b", "[lib]\ntest = false\n", edition=2024),
            "rust/b/src/lib.rs": batches,
            "rust/b/tests/api.rs": rust_tests(works='panic!("not yet")'),
        }
    )
    run = cargo.run("cd rust && cargo test")
    assert run.outcomes == {
        "rust/a/tests/api.rs::works": "passed",
        "rust/b/tests/api.rs::works": "failed",
        "rust/a/src/lib.rs (doc test)": "failed",
        "rust/b/src/lib.rs (doc test)": "passed",
        "rust/b/src/lib.rs (doc test) #2": "passed",
    }
    assert run.failures == {
        "rust/b/tests/api.rs::works": "not yet",
        "rust/a/src/lib.rs (doc test)": "error[E0425]: cannot find function `missing` in this scope",
    }
    assert run.report.flaw == ""
    run = cargo.run("cargo test --manifest-path rust/Cargo.toml", only=["rust/a/tests/api.rs"])
    assert (run.code, run.outcomes, run.report.flaw) == (0, {"rust/a/tests/api.rs::works": "passed"}, "")


def test_cargo_reports_a_target_that_does_not_compile(cargo):
    cargo.write({"tests/new.rs": rust_tests(new="calc::helper();")})
    run = cargo.run("cargo test")
    message = "tests/new.rs:2:18: cannot find function `helper` in crate `calc`"
    assert run.report.tests == (results.TestResult("tests/new.rs", "failed", "tests/new.rs", message, True),)
    assert (run.code, run.report.flaw) == (101, CARGO_STOPPED)
    assert "error[E0425]: cannot find function `helper`" in run.console


@pytest.mark.parametrize(
    ("body", "code", "failures"),
    [
        ("std::process::exit(0)", 0, {}),
        ("std::process::exit(3)", 3, {"src/lib.rs": "exited with code 3"}),
        ("std::process::abort()", 101, {"src/lib.rs": "killed by signal 6"}),
    ],
)
def test_cargo_report_has_no_end_if_a_test_ends_the_binary(cargo, body, code, failures):
    cargo.write({"src/lib.rs": rust_tests(a="", b=body)})
    run = cargo.run("cargo test --lib -- --test-threads 1")
    assert (run.code, run.failures, run.report.flaw) == (code, failures, CARGO_STOPPED)
    assert run.outcomes["src/lib.rs::a"] == "passed"


def test_cargo_does_not_rebuild_for_the_hook(cargo):
    cargo.write({"build.rs": 'fn main() { println!("cargo:rerun-if-env-changed=PATH"); }'})
    subprocess.run(["cargo", "test", "--no-run"], cwd=cargo.path, check=True)
    run = cargo.run("cargo test --no-run && cargo test -- --list && cargo test --help")
    assert (run.code, run.report, "Compiling" in run.console) == (0, None, False)
    run = cargo.run("cargo test")
    assert (run.code, run.report, "Compiling" in run.console) == (0, results.TestReport(("cargo test",), ()), False)


def test_cargo_keeps_the_users_own_runner(cargo):
    cargo.write({"src/lib.rs": rust_tests(a='std::env::var("WRAPPED").unwrap();')})
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    for platform in (host, "'cfg(unix)'"):
        cargo.write({".cargo/config.toml": f'[target.{platform}]\nrunner = "env WRAPPED=1"\n'})
        run = cargo.run("cargo test")
        assert (run.code, run.report) == (0, None)
    cargo.write({".cargo/config.toml": '[target.wasm32-wasip1]\nrunner = "wasmtime"\n'})
    run = cargo.run("""cargo --config 'env.WRAPPED="1"' test""")
    assert run.outcomes == {"src/lib.rs::a": "passed"}
