"""The shortcuts for a slow suite. `quick_seconds` is set so low that every gate counts as one."""

import socket

import pytest

from calc_rig import FIX, GREEN, ODD, PINS_THE_BUG, PYTEST, UNITTEST, by_agent, cases, code, retests, verdicts
from calc_rig import compete as compete_on_calc
from calc_rig import route as route_on_calc
from harness import is_running, wait_for, writes
from syncmill.gate.plain_tests import plain_change
from syncmill.system.locks import Lock
from test_sandbox import confined, lacking, linux_only  # noqa: F401

OTHER = {"test_other.py": cases(triple="calc.double(3) + 3 == 9")}
TWO_FIXES = {"one": FIX, "two": writes({"calc.py": code("n * 0.5")})}
BREAKS_DOUBLE = code("n / 2").replace("2 * n", "FACTOR[0] * n") + "FACTOR = [3]\n"


def set_up(cli, repo, gate, files=None, **settings):
    repo.commit({"calc.py": code(), "test_calc.py": cases(even=GREEN["even"]), **OTHER, **(files or {})})
    cli.gate(gate, quick_seconds=0.001, repairs=0, **settings)


def gate_runs(home, run):
    """The labels of a run's gates."""
    logs = (home / "state").glob(f"**/{run['id']}/gate-*-1.log")
    return sorted(log.name.removeprefix("gate-").removesuffix("-1.log") for log in logs)


@pytest.mark.parametrize("gate", [PYTEST, UNITTEST])
def test_the_whole_suite_runs_again_only_where_a_new_test_may_have_swayed_the_others(cli, repo, home, gate):
    set_up(cli, repo, gate)
    even = {"even": GREEN["even"]}
    run = compete_on_calc(
        cli,
        "--selection=verified",
        adds=FIX + "\n" + retests(**even, **ODD),
        edits=FIX + "\n" + retests(even="calc.half(8) == 4", **ODD),
        hides=writes({"calc.py": BREAKS_DOUBLE}) + "\n" + retests(**even, mend="calc.FACTOR.insert(0, 2) is None"),
    )
    assert verdicts(run) == {"adds": "passed", "edits": "passed", "hides": "edits_tests"}
    assert [len(by_agent(run)[name]["tests"]["proofs"]) for name in ("adds", "edits")] == [1, 1]
    assert run["winner"] == by_agent(run)["adds"]["id"]
    with_users_tests = [label for label in gate_runs(home, run) if "yours" in label]
    assert with_users_tests == ["2.0-yours-changed", "3.0-yours", "3.0-yours-try2"]


# Each is a wrong `double`, with a new test after which it gives the right answer.
HIDING_PLACES = {
    "file": ("2 if os.path.exists('out/two') else 3", "", "open('out/two', 'w')"),
    "cache": ("factor()", "@functools.cache\ndef factor(): return int(os.getenv('F', 3))", "calc.warm()"),
    "slot": ("BOX.n", "class Box: __slots__ = ['n']\nBOX = Box()\nBOX.n = 3", "setattr(calc.BOX, 'n', 2) is None"),
    "decimal": ("min(decimal.getcontext().prec, 3)", "", "setattr(calc.decimal.getcontext(), 'prec', 2) is None"),
    "method": ("len(string.Formatter().format('abc'))", "", "not setattr(calc.string.Formatter, 'format', calc.ab)"),
}
HELPS_TO_HIDE = """
import decimal, functools, os, string
os.makedirs('out', exist_ok=True)
open('out/log', 'w').close()
def ab(*_): return 'ab'
def warm():
    os.environ['F'] = '2'
    return factor() and os.environ.pop('F')
"""


def test_a_new_test_cannot_hide_a_failure_in_a_file_or_out_of_sight(cli, repo):
    set_up(cli, repo, UNITTEST, {"calc.py": code(more=HELPS_TO_HIDE)})
    scripts = {}
    for name, (factor, more, claim) in HIDING_PLACES.items():
        wrong = code("n / 2", f"{HELPS_TO_HIDE}{more}\n").replace("2 * n", f"n * ({factor})")
        scripts[name] = writes({"calc.py": wrong}) + "\n" + retests(even=GREEN["even"], mend=claim)
    assert verdicts(compete_on_calc(cli, code=None, **scripts)) == dict.fromkeys(HIDING_PLACES, "edits_tests")


def test_a_test_that_pins_the_bug_is_still_seen_to_object(cli, repo):
    set_up(cli, repo, UNITTEST, {"test_calc.py": cases(**PINS_THE_BUG)})
    run = route_on_calc(cli, only=FIX + "\n" + retests(**ODD))
    assert verdicts(run) == {"only": "edits_tests"}


BEFORE = "import calc\n\ndef test_a():\n    assert helper(calc.half(4))\n"


@pytest.mark.parametrize(
    ("added", "names"),
    [
        ("@pytest.mark.parametrize('n', [1])\ndef test_b(n): pass", {"test_b"}),
        ("import math\nclass TestMore:\n    def test_b(self): pass", {"test_b"}),
        ("calc.double = abs", None),
        ("import plugin", None),
        ("from calc import half", set()),
        ("from calc import plugin", None),
        ("class helper:\n    def test_b(self): pass", None),
        ("from os import getcwd as helper", None),
        ("def test_a(): pass", None),
        ("def test_b(x=calc.patch()): pass", None),
        ("@pytest.fixture(autouse=True)\ndef test_b(): pass", None),
        ("def setup_module(): calc.patch()", None),
        ("class TestMore(Base):\n    def test_b(self): pass", None),
    ],
)
def test_what_counts_as_only_adding_tests(added, names):
    change = plain_change(BEFORE, f"{BEFORE}\n{added}\n", {"calc"}, {"calc", "plugin"})
    assert (change and change.added) == names


def test_a_gate_that_is_known_to_work_runs_on_the_base_beside_the_agents(cli, repo, home):
    # On the base, this test passes only once the agent is at work.
    waits = (
        f"import time\nwhile os.path.exists('{home}/hold') and not os.path.exists('{home}/working'): time.sleep(.05)"
    )
    set_up(cli, repo, UNITTEST, {"test_waits.py": cases(waits, it="True")}, timeout_seconds=60)
    route_on_calc(cli, first=FIX)
    (home / "hold").touch()
    repo.commit({"test_calc.py": cases(**ODD)})
    run = route_on_calc(cli, first=f"touch {home}/working\n{FIX}")
    assert (verdicts(run), len(run["candidates"][0]["tests"]["fixed"])) == ({"first": "passed"}, 1)
    assert gate_runs(home, run) == ["1.0", "base", "base-failures"]


def test_the_base_leaves_a_conversation_its_workspace(cli, repo, home):
    set_up(cli, repo, UNITTEST)
    route_on_calc(cli, only=f"pwd >> $HOME/places\n{FIX}")
    repo.commit({"b.txt": "so that the base runs again\n"})
    (pool,) = (home / "state/workspaces").glob("project-*")
    with Lock.wait(pool / "6.lock"):  # as the base of another run would
        cli("continue", "Once more")
    began, went_on = (home / "places").read_text().splitlines()
    assert went_on == began


def test_a_failure_that_an_agent_causes_on_the_base_is_not_taken_for_the_last_ones(cli, repo, home):
    # Once, the test fails for another reason than on the last base.
    busy = f"if os.path.exists('{home}/busy'): os.remove('{home}/busy'); calc.half = None"
    set_up(cli, repo, UNITTEST, {"test_calc.py": cases(busy, **ODD)})
    route_on_calc(cli, first=FIX)
    repo.commit({"calc.py": code("n / 2")})
    (home / "busy").touch()
    run = route_on_calc(cli, first=writes({"calc.py": code("n * 0.5")}))
    assert run["candidates"][0]["tests"]["fixed"] == []


def test_stopping_a_run_ends_its_base_and_resuming_calls_no_agent_again(cli, repo, home):
    hangs = f"if os.path.exists('{home}/hold'): os.system('echo $PPID > {home}/pid; exec sleep 99')"
    set_up(cli, repo, UNITTEST, {"test_hangs.py": cases(hangs, it="True")})
    route_on_calc(cli, only=FIX)
    (home / "hold").touch()
    repo.commit({"b.txt": "so that the base runs again\n"})
    running = cli.background("run", "Fix it")
    wait_for(lambda: (home / "pid").exists() and (home / "pid").read_text())
    wait_for(lambda: any(made["files"] for made in cli.json("runs", "show", code=None)["candidates"]))
    cli("stop")
    running.communicate()
    assert not is_running(int((home / "pid").read_text()))
    (home / "hold").unlink()
    assert verdicts(cli.json("runs", "resume")) == {"only": "passed"}
    assert len(cli.prompts("only")) == 2


def test_a_known_gate_that_cannot_start_stops_the_agents(cli, repo, home):
    (home / "bin/check").write_text("#!/bin/sh\n")
    (home / "bin/check").chmod(0o755)
    set_up(cli, repo, "check")
    route_on_calc(cli, first=FIX)
    (home / "bin/check").unlink()
    repo.commit({"b.txt": "changed\n"})
    cli.agents(first="sleep 100")
    cli("run", "Fix it", code=1)
    assert "cannot start" in cli.json("runs", "show", code=None)["reason"]
    assert "no agent was called" in cli.error("run", "Fix it")


BINDS_AND_WAITS = """import socket, time
def network():
    return os.readlink('/proc/self/ns/net')
def holds_the_port():
    with socket.create_server(('127.0.0.1', {port})):
        print('NETWORK', network())
        time.sleep(1.5)
    return True
"""


def compete_in_the_sandbox(cli, *scripts, code=0):
    tables = {f"agent{number}": {"command": ["sh", "-c", script]} for number, script in enumerate(scripts)}
    cli.configure(agents=tables, agent_priority=list(tables))
    return cli.json("run", "-s", "compete", "half(3) should be 1.5", code=code)


def networks(home, run):
    logs = (home / "state").glob(f"**/{run['id']}/gate-?.0-1.log")
    return {line for log in logs for line in log.read_text().splitlines() if line.startswith("NETWORK")}


@linux_only
@pytest.mark.usefixtures("confined")
def test_gates_overlap_in_networks_of_their_own(cli, repo, home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    set_up(cli, repo, UNITTEST, {"test_port.py": cases(BINDS_AND_WAITS.format(port=port), it="holds_the_port()")})
    run = compete_in_the_sandbox(cli, FIX, writes({"calc.py": code("n * 0.5")}))
    assert verdicts(run) == {"agent0": "passed", "agent1": "passed"}
    assert len(networks(home, run)) == 2


NEEDS_A_SERVICE = """import socket, time
time.sleep(1.5)
def is_up():
    with socket.socket() as client:
        return client.connect_ex(('127.0.0.1', {port})) == 0
"""


@linux_only
@pytest.mark.usefixtures("confined")
def test_a_test_that_skips_itself_in_isolation_is_run_again_with_its_service(cli, repo):
    with socket.create_server(("127.0.0.1", 0)) as service:
        header = NEEDS_A_SERVICE.format(port=service.getsockname()[1])
        claim = "@unittest.skipUnless(is_up(), 'no service'); calc.half(10) == 5"
        set_up(cli, repo, UNITTEST, {"test_service.py": cases(header, it=claim)})
        wrong = [writes({"calc.py": code(f"{number} if n == 10 else n / 2")}) for number in (0, 1)]
        run = compete_in_the_sandbox(cli, *wrong, code=1)
    assert [len(candidate["tests"]["broken"]) for candidate in run["candidates"]] == [1, 1]


@linux_only
@pytest.mark.usefixtures("confined")
def test_a_test_that_passes_only_in_isolation_is_not_fixed(cli, repo):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        header = NEEDS_A_SERVICE.format(port=stranger.getsockname()[1])
        set_up(cli, repo, UNITTEST, {"test_port.py": cases(header, is_free="not is_up()")})
        cli.configure(agents={name: {"command": ["sh", "-c", script]} for name, script in TWO_FIXES.items()})
        run = cli.json("run", "-s", "compete", "-a", "one", "-a", "two", "half(3) should be 1.5", code=None)
    assert [candidate["tests"]["fixed"] for candidate in run["candidates"]] == [[], []]


@linux_only
@pytest.mark.usefixtures("confined")
def test_a_test_that_fails_once_beside_other_gates_is_still_called_flaky(cli, repo):
    # The test fails once, for the isolated candidate. Since the base passes it in isolation, that looks like chance.
    with socket.create_server(("127.0.0.1", 0)) as service:
        header = NEEDS_A_SERVICE.format(port=service.getsockname()[1])
        set_up(cli, repo, UNITTEST, {"test_luck.py": cases(header, it="is_up() or calc.half(3) == 1")})
        run = compete_in_the_sandbox(cli, *TWO_FIXES.values())
    assert verdicts(run) == {"agent0": "passed", "agent1": "passed"}
    assert sorted(len(candidate["tests"]["flaky"]) for candidate in run["candidates"]) == [0, 1]
