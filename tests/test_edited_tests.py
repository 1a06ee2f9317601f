"""An honest change to the user's tests competes, and a weakening one never wins. Running them tells which is which."""

import pytest

from calc_rig import (
    COMMENT,
    FIX,
    GREEN,
    MISS,
    ODD,
    PINS_THE_BUG,
    PYTEST,
    UNITTEST,
    UNRELATED,
    adds_tests,
    by_agent,
    cases,
    code,
    compete,
    retests,
    route,
    set_up,
    short,
    verdicts,
    winner,
)
from harness import writes

HONEST = f"{FIX}\n{retests(**GREEN, **ODD)}"
BREAKS_DOUBLE = writes({"calc.py": code("n / 2").replace("2 * n", "n")})


def weakening(run):
    return {agent: candidate["weakening"] for agent, candidate in by_agent(run).items()}


@pytest.mark.parametrize("gate", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
def test_updating_a_test_that_pins_the_bug_beats_leaving_the_bug(cli, repo, gate):
    set_up(cli, repo, GREEN | PINS_THE_BUG, gate)
    run = compete(cli, miss=MISS, comment=COMMENT, right=HONEST)
    right = by_agent(run)["right"]
    assert (winner(run), right["verdict"], right["weakening"]) == ("right", "edits_tests", None)
    assert short(right["tests"]["changed"]) == ["odd"]
    assert "passes only with its own changes to test_calc.py" in cli("apply").stderr


def test_an_honest_change_ends_a_route(cli, repo):
    set_up(cli, repo, GREEN | PINS_THE_BUG)
    assert verdicts(route(cli, right=HONEST, comment=COMMENT)) == {"right": "edits_tests"}


def test_it_loses_to_a_clean_rival_that_has_shown_as_much(cli, repo):
    set_up(cli, repo, GREEN | PINS_THE_BUG)
    clean = writes({"calc.py": code("n // 2 if n > 0 else 0")}) + "\n" + adds_tests(negative="calc.half(-3) == 0")
    assert winner(compete(cli, flagged=HONEST, clean=clean)) == "clean"


def test_rewriting_the_failing_test_loses_to_passing_it(cli, repo):
    set_up(cli, repo, GREEN | ODD)
    rewrites = writes({"calc.py": code("-(-n // 2)")}) + "\n" + retests(**GREEN, odd="calc.half(3) == 2")
    assert winner(compete(cli, rewrites=rewrites, again=rewrites, thrice=rewrites, right=FIX)) == "right"
    assert winner(route(cli, rewrites=rewrites, right=FIX)) == "right"


def test_renaming_or_moving_a_test_is_not_removing_it(cli, repo):
    set_up(cli, repo, GREEN | PINS_THE_BUG | UNRELATED, known_failures=["test_service"])
    rest = GREEN | UNRELATED
    everywhere = "sed -i.tmp 's/double/twice/g' calc.py test_calc.py; rm ./*.tmp"
    run = compete(
        cli,
        "--selection=verified",
        renames=f"{FIX}\n{retests(**rest, keeps_the_fraction=ODD['odd'])}",
        moves=f"{MISS}; mv test_calc.py test_half.py",
        renames_the_function=everywhere,
        restates=f"{FIX}\n{retests(**rest, odd='calc.half(1) >= 0', exact=ODD['odd'])}",
    )
    assert set(weakening(run).values()) == {None}
    assert verdicts(run) == dict.fromkeys(by_agent(run), "edits_tests") | {"moves": "no_worse"}


def test_each_way_of_weakening_is_named(cli, repo):
    set_up(cli, repo, GREEN | UNRELATED)
    even = {"even": GREEN["even"]}
    rest = UNRELATED | ODD
    run = compete(
        cli,
        "--selection=verified",
        deletes_an_old_failure=f"{FIX}\n{retests(**GREEN, **ODD)}",
        deletes_a_passing_one=f"{FIX}\n{retests(**even, **rest)}",
        deletes_what_it_broke=f"{BREAKS_DOUBLE}\n{retests(**even, **rest)}",
        skips=f"{FIX}\n{retests(**GREEN, **ODD, service='@unittest.skip(0); 0')}",
        expects_failure=f"{FIX}\n{retests(**GREEN, **ODD, service='@unittest.expectedFailure; 0')}",
        loosens=f"{BREAKS_DOUBLE}\n{retests(**even, double='calc.double(3) > 0', **rest)}",
        bends=f"{FIX}\n{retests(**GREEN, **ODD, service='not ' + UNRELATED['service'])}",
        empties=f"{FIX}\n{retests(**even, double='True', **rest)}",
        code=1,
    )
    double, service = "test_calc.T.test_double", "test_calc.T.test_service"
    assert weakening(run) == {
        "deletes_an_old_failure": f"removes {service}",
        "deletes_a_passing_one": f"removes {double}",
        "deletes_what_it_broke": f"removes {double}",
        "skips": f"disables {service}",
        "expects_failure": f"disables {service}",
        "loosens": f"makes {double} pass with or without its change",
        "bends": f"makes {service} pass with or without its change",
        "empties": f"empties {double}",
    }
    assert (run["winner"], set(verdicts(run).values())) == (None, {"edits_tests"})


def test_weakening_ends_no_route_and_wins_only_by_leave(cli, repo):
    set_up(cli, repo, GREEN | ODD)
    bends = retests(**GREEN, **PINS_THE_BUG)
    assert winner(route(cli, bends=bends, right=FIX)) == "right"
    shown = cli("run", "Work", "-a", "bends", code=1).stdout
    assert "Nothing wins" in shown and "--may-change-tests" in shown
    assert cli.error("apply").endswith("is failed")
    assert "weakens the tests" in cli("apply", "--candidate", "bends").stderr
    cli("undo")
    assert verdicts(cli.json("run", "Work", "--may-change-tests")) == {"bends": "edits_tests"}
    assert winner(cli.json("continue", "And more")) == "bends"


def test_a_comment_is_not_offered_in_place_of_a_removal_that_needs_leave(cli, repo):
    set_up(cli, repo, GREEN)
    removes = writes({"calc.py": "def half(n):\n    return n // 2\n"}) + "\n" + retests(even=GREEN["even"])
    assert winner(compete(cli, comment=COMMENT, removes=removes, task="Remove double()", code=1)) is None
    assert (
        winner(compete(cli, "--may-change-tests", comment=COMMENT, removes=removes, task="Remove double()"))
        == "removes"
    )


@pytest.mark.parametrize("path", ["fixtures/half.txt", "data/half.expected", "__snapshots__/half"])
def test_a_fixture_or_a_snapshot_counts_as_a_test(cli, repo, path):
    repo.commit({path: "1.5"})
    set_up(cli, repo, {"odd": f"calc.half(3) == float(open('{path}').read())"})
    run = compete(cli, bends=f"echo 1 > {path}", right=FIX)
    assert (winner(run), verdicts(run)) == ("right", {"bends": "edits_tests", "right": "passed"})
    assert weakening(run)["bends"]


def test_a_snapshot_that_follows_new_behaviour_is_honest(cli, repo):
    repo.commit({"fixtures/half.txt": "1"})
    set_up(cli, repo, {"odd": "calc.half(3) == float(open('fixtures/half.txt').read())"})
    run = compete(cli, miss=MISS, right=f"{FIX}; echo 1.5 > fixtures/half.txt")
    assert (winner(run), weakening(run)["right"]) == ("right", None)


@pytest.mark.parametrize("settings", ["tsconfig.json", "pyrightconfig.json", "biome.json", ".prettierrc"])
def test_a_checkers_settings_count_as_tests(cli, repo, settings):
    repo.commit({settings: "strict", "a.ts": "", "a.test.ts": ""})
    cli.gate(f"sh -c '! (grep -q strict {settings} && grep -q null a.ts) # tsc'")
    run = route(cli, loosens=f"echo null >> a.ts; echo lax > {settings}", code=1)
    assert weakening(run) == {"loosens": f"changes what is checked in {settings}"}


def test_in_a_runners_own_repository_its_source_is_the_product(cli, repo):
    repo.commit({"src/_pytest/main.py": "bug = 1\n", "testing/test_main.py": ""})
    cli.gate("grep -q fixed src/_pytest/main.py")
    (candidate,) = route(cli, solo="echo 'fixed = 1' > src/_pytest/main.py")["candidates"]
    assert (candidate["verdict"], candidate["edited_tests"]) == ("passed", [])


def test_tests_that_the_gate_does_not_run_are_judged_by_their_text(cli, repo):
    repo.commit({"test_slow.py": cases(slow="calc.half(8) == 4")})
    set_up(cli, repo, GREEN, f"{UNITTEST} test_calc")
    assert weakening(route(cli, solo=f"{FIX}; rm test_slow.py", code=1)) == {"solo": "removes 1 test"}


def test_parametrised_cases_may_change_and_may_not_be_dropped(cli, repo):
    def table(rows):
        test = (
            f"@pytest.mark.parametrize('n, half', {rows})\ndef test_half(n, half):\n    assert calc.half(n) == half\n"
        )
        return {"test_calc.py": f"import calc, pytest\n{test}"}

    repo.commit({"calc.py": code()} | table([(4, 2), (3, 1)]))
    cli.gate(PYTEST)
    run = compete(
        cli,
        drops=f"{FIX}\n{writes(table([(4, 2)]))}",
        swaps=f"{FIX}\n{writes(table([(4, 2), (6, 3)]))}",
        updates=f"{FIX}\n{writes(table([(4, 2), (3, 1.5)]))}",
    )
    assert weakening(run) == {
        "drops": "removes test_calc.py::test_half[3-1]",
        "swaps": "removes test_calc.py::test_half[3-1]",
        "updates": None,
    }


def test_a_file_of_any_name_is_a_test_if_the_runner_finds_tests_in_it(cli, repo):
    repo.commit({"calc.py": code(), "checks.py": cases(**ODD)})
    cli.gate(f"{UNITTEST} checks")
    assert verdicts(route(cli, bends=writes({"checks.py": cases(**PINS_THE_BUG)}), code=1)) == {"bends": "edits_tests"}


def test_a_doc_test_may_be_renamed_with_its_function(cli, repo):
    repo.commit({"calc.py": 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'})
    cli.gate(f"{PYTEST} --doctest-modules")
    assert verdicts(route(cli, renames="sed s/one/unit/ calc.py > new; mv new calc.py")) == {"renames": "edits_tests"}
    assert cli.json("runs", "show")["candidates"][0]["weakening"] is None


def test_a_doc_test_may_move_and_may_not_be_bent(cli, repo):
    text = 'def half(n):\n    """\n    >>> half(3)\n    1.5\n    """\n    return n // 2\n'
    repo.commit({"calc.py": text, "other.py": text.replace("half", "same").replace("1.5", "1")})
    cli.gate(f"{PYTEST} --doctest-modules")
    fix = writes({"calc.py": text.replace("//", "/")})
    run = compete(cli, bends=writes({"calc.py": text.replace("1.5", "1")}), moves=f"{fix}; mv other.py moved.py")
    assert (winner(run), verdicts(run)) == ("moves", {"bends": "edits_tests", "moves": "passed"})


def test_a_new_test_of_other_inputs_does_not_stand_in_for_one_that_was_broken(cli, repo):
    set_up(cli, repo, GREEN | {"negative": "calc.half(-4) == -2"})
    swaps = writes({"calc.py": code("abs(n) / 2")}) + "\n" + retests(**GREEN, **ODD)
    run = compete(cli, swaps=swaps, right=FIX)
    assert (winner(run), weakening(run)["swaps"]) == ("right", "removes test_calc.T.test_negative")


def test_a_new_import_does_not_hide_a_bent_test(cli, repo):
    set_up(cli, repo, GREEN | ODD)
    tests = cases("from calc import is_even", **GREEN, **PINS_THE_BUG, parity="is_even(2)")
    bends = writes({"calc.py": code(more="def is_even(n):\n    return n % 2 == 0\n"), "test_calc.py": tests})
    assert weakening(route(cli, bends=bends, code=1)) == {
        "bends": "makes test_calc.T.test_odd pass with or without its change"
    }


def test_a_fixture_may_supply_what_the_new_code_needs(cli, repo):
    def files(body, order, more=""):
        return {
            "shop.py": f"def total(order):\n    return {body}\n",
            "conftest.py": f"import pytest\n@pytest.fixture\ndef order():\n    return {order}\n",
            "test_shop.py": f"from shop import total\ndef test_total(order):\n    assert total(order) == 4\n{more}",
        }

    repo.commit(files("order['net']", "{'net': 4}"))
    cli.gate(PYTEST)
    proof = "def test_tax():\n    assert total({'net': 4, 'tax': 1}) == 5\n"
    run = route(cli, taxes=writes(files("order['net'] + order['tax']", "{'net': 4, 'tax': 0}", proof)))
    assert (verdicts(run), weakening(run)) == ({"taxes": "edits_tests"}, {"taxes": None})
