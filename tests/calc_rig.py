"""A three-file project for the tests of verdicts and selection, and the edits that agents make to it."""

from harness import writes

PYTEST = "python3 -m pytest -q -p no:xdist -p no:anyio"
UNITTEST = "python3 -S -m unittest"


def code(half="n // 2", more=""):
    return f"def half(n):\n    return {half}\n\n\ndef double(n):\n    return 2 * n\n{more}"


def cases(header="", **claims):
    """A test file that both runners can run. A claim that starts with `@` has a decorator before its semicolon."""
    methods = ""
    for name, claim in claims.items():
        if claim.startswith("@"):
            decorator, _, claim = claim.partition("; ")
            methods += f"    {decorator}\n"
        methods += f"    def test_{name}(self):\n        assert {claim}\n\n"
    return f"import os, unittest\nimport calc\n{header}\nclass T(unittest.TestCase):\n{methods}"


GREEN = {"even": "calc.half(4) == 2", "double": "calc.double(3) == 6"}
ODD = {"odd": "calc.half(3) == 1.5"}
PINS_THE_BUG = {"odd": "calc.half(3) == 1"}
UNRELATED = {"service": "os.path.exists('/no/such/service')"}

FIX = writes({"calc.py": code("n / 2")})
MISS = writes({"calc.py": code("int(n / 2)")})
COMMENT = "echo '# looks intended' >> calc.py"


def retests(**claims):
    """A script that rewrites the project's test file."""
    return writes({"test_calc.py": cases(**claims)})


def adds_tests(**claims):
    return writes({"test_new.py": cases(**claims)})


def set_up(cli, repo, claims, gate=UNITTEST, **settings):
    repo.commit({"calc.py": code(), "test_calc.py": cases(**claims)})
    cli.gate(gate, **settings)


def by_agent(run):
    return {candidate["agent"]: candidate for candidate in run["candidates"]}


def verdicts(run):
    return {agent: candidate["verdict"] for agent, candidate in by_agent(run).items()}


def winner(run):
    return next((candidate["agent"] for candidate in run["candidates"] if candidate["id"] == run["winner"]), None)


def short(names):
    """The tests' own names, without their files and classes."""
    return [name.rpartition("test_")[2] for name in names]


def compete(cli, *arguments, task="half(3) should be 1.5", code=0, **scripts):
    cli.agents(**scripts)
    return cli.json("run", "-s", "compete", task, *arguments, code=code)


def route(cli, *arguments, task="half(3) should be 1.5", code=0, **scripts):
    cli.agents(**scripts)
    return cli.json("run", task, *arguments, code=code)
