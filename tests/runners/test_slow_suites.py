"""When a slow suite runs only once for a candidate, with the real Jest, Vitest and `node --test`."""

import json
import subprocess

import pytest
from test_runners import EVEN, ODD, SIX, layout  # noqa: F401

from calc_rig import by_agent, compete, route, verdicts
from harness import writes
from test_slow_gate import gate_runs

SPY = "globalThis.isMended = true;\n"


def set_up(cli, repo, layout, options="", files=None):  # noqa: F811
    manifest = layout.manifest() | {"package.json": json.dumps({"scripts": {"test": f"{layout.command} {options}"}})}
    repo.commit(manifest | layout.code("bug") | layout.tests(EVEN) | layout.tests(SIX, "other") | (files or {}))
    cli.gate("npm test", quick_seconds=0.001, repairs=0)


def right_only_if(layout, condition):  # noqa: F811
    """Code that fails the test in other.test.js, unless something else has made the condition true."""
    return {"calc.js": layout.code("fix")["calc.js"].replace("n / 2", f"n === 6 && !({condition}) ? 0 : n / 2")}


def with_prelude(files, prelude):
    return {path: text + prelude for path, text in files.items()}


@pytest.mark.parametrize("layout", ["jest", "vitest", "node"], indirect=True)
def test_only_the_files_that_it_changed_run_again(cli, repo, home, layout):  # noqa: F811
    set_up(cli, repo, layout)
    fix = layout.code("fix")
    run = compete(
        cli,
        adds=writes(fix | layout.tests(ODD, "new")),
        edits=writes(fix | layout.tests(EVEN | ODD)),
        skips=writes(fix | layout.tests(EVEN | ODD, skipped=["even"])),
    )
    assert verdicts(run) == {"adds": "passed", "edits": "passed", "skips": "edits_tests"}
    assert [len(by_agent(run)[name]["tests"]["proofs"]) for name in ("adds", "edits")] == [1, 1]
    assert [label for label in gate_runs(home, run) if "yours" in label] == ["2.0-yours-changed", "3.0-yours-changed"]


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ("vitest", "--no-isolate --no-file-parallelism"),
        ("vitest", "--poolOptions.forks.singleFork"),
        ("node", "--experimental-test-isolation=none"),
    ],
    indirect=["layout"],
)
def test_files_that_share_their_globals_all_run_again(cli, repo, layout, options):  # noqa: F811
    if layout.command == "node --test" and subprocess.run(["node", options, "-e", ""], check=False).returncode:
        pytest.skip("this Node runs each file in a process of its own")
    set_up(cli, repo, layout, options)
    # Vitest begins with the largest file, and Node with the first by name.
    hiding = with_prelude(layout.tests(ODD | EVEN, "a"), SPY)
    run = route(cli, code=None, hides=writes(right_only_if(layout, "globalThis.isMended") | hiding))
    assert verdicts(run) == {"hides": "edits_tests"}


@pytest.mark.parametrize("layout", ["jest"], indirect=True)
def test_a_set_up_file_is_no_test_file_whatever_its_name(cli, repo, layout):  # noqa: F811
    set_up(cli, repo, layout, "--setupFiles ./test/setup.js", {"test/setup.js": "// nothing yet\n"})
    run = route(cli, code=None, hides=writes(right_only_if(layout, "globalThis.isMended") | {"test/setup.js": SPY}))
    assert verdicts(run) == {"hides": "edits_tests"}
