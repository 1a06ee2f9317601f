"""A small project of each toolchain. In each, a test needs the package `one` and the project's own `1 + 1`."""

import json
from typing import NamedTuple

from .conftest import INSTALLED

IGNORED = """.venv/ __pycache__/ *.egg-info/ build/ dist/ *.so _version.py node_modules/ .pnp.* .yarn/ target/ vendor/
    go.work""".replace(" ", "\n")


class Project(NamedTuple):
    files: dict[str, str]
    install: str
    """What the user has run."""
    code: str
    """The file with `1 + 1`."""
    gate: list[str]
    setup: list[str]
    package: str
    """A pattern for an installed file in a workspace, which a warm run leaves alone."""


def in_folder(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


# Python

PYTHON_CODE = {"src/calc/__init__.py": "def two():\n    return 1 + 1\n"}
PYTHON_TEST = {"tests/test_calc.py": "import calc, one\ndef test_two():\n    assert calc.two() == one.ONE * 2\n"}
METADATA = '[project]\nname = "calc"\nversion = "1.0"\nrequires-python = ">=3.11"\n'
HATCH = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
UV = {
    "pyproject.toml": f"""{METADATA}
[project.optional-dependencies]
numbers = ["one"]
unused = ["setuptools"]
[dependency-groups]
checks = ["pytest"]
{HATCH}""",
    **PYTHON_CODE,
    **PYTHON_TEST,
}
UV_WORKSPACE = {
    "pyproject.toml": """[dependency-groups]\ndev = ["pytest", "one"]\n[tool.uv.workspace]\nmembers = ["libs/*"]\n""",
    **in_folder("libs/calc", {"pyproject.toml": METADATA + HATCH, **PYTHON_CODE, **PYTHON_TEST}),
}
POETRY = {
    "pyproject.toml": f"""{METADATA}
[project.optional-dependencies]
numbers = ["one"]
[tool.poetry.group.checks]
optional = true
[tool.poetry.group.checks.dependencies]
pytest = "*"
[[tool.poetry.source]]
name = "here"
url = "REGISTRY/simple"
[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
""",
    **PYTHON_CODE,
    **PYTHON_TEST,
}
PIP = {
    "pyproject.toml": METADATA,
    "setup.py": "import setuptools\nopen('src/calc/_version.py', 'w').write('VERSION = 1')\nsetuptools.setup()\n",
    "src/calc/__init__.py": "from ._version import VERSION\ndef two():\n    return 1 + 1\n",
    **PYTHON_TEST,
}
EXTENSION = {
    "pyproject.toml": METADATA,
    "setup.py": "from setuptools import *\nsetup(ext_modules=[Extension('calc._fast', ['src/calc/fast.c'])])\n",
    "src/calc/__init__.py": "from ._fast import two\n",
    "src/calc/fast.c": """#include <Python.h>
static PyObject *two(PyObject *self, PyObject *none) { return PyLong_FromLong(1 + 1); }
static PyMethodDef methods[] = {{"two", two, METH_NOARGS, 0}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", 0, -1, methods};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
""",
    **PYTHON_TEST,
}
PIP_INSTALL = f"""python3 -m venv --without-pip .venv
    {INSTALLED}/python/bin/pip --python .venv install -q --no-compile setuptools pytest one -e ."""
UV_SYNC = "uv sync --frozen --extra numbers --group checks"
UV_SYNC_ALL = "uv sync --frozen --all-packages"
POETRY_INSTALL = "poetry install --no-interaction --extras numbers --with checks"
ONE_PY = "**/site-packages/one.py"

# Node

NODE_TEST = """const calc = require("calc"), one = require("one-by-peer");
require("node:test")("two", () => require("node:assert").equal(calc.two(), one * 2));
"""
NODE_CODE = "packages/calc/src/two.js"
BERRY = f"ln -s {INSTALLED}/node/node_modules/berry/bin/yarn.js ~/bin/yarn; touch yarn.lock; yarn install"
NPM_CI = "npm ci --prefer-offline --no-audit --no-fund"
ONE_JS = "**/node_modules/one/index.js"
YARN_TESTS = ["yarn workspaces foreach --all --topological-dev run test"]


def node_workspace(sibling, **calc):
    dependencies = {"calc": sibling, "one": "1.0.0", "one-by-peer": "1.0.0"}
    app = {"name": "app", "version": "1.0.0", "scripts": {"test": "node --test"}, "dependencies": dependencies}
    return {
        "package.json": json.dumps({"name": "root", "private": True, "workspaces": ["packages/*"]}),
        "packages/calc/package.json": json.dumps({"name": "calc", "version": "1.0.0", "main": "src/two.js", **calc}),
        NODE_CODE: "exports.two = () => 1 + 1;\n",
        "packages/app/package.json": json.dumps(app),
        "packages/app/two.test.js": NODE_TEST,
    }


NODE_PACKAGE = {
    "package.json": json.dumps({"scripts": {"test": "node --test"}, "dependencies": {"one": "1.0.0"}}),
    "calc.js": "exports.two = () => 1 + 1;\n",
    "two.test.js": NODE_TEST.replace('"calc"', '"./calc"').replace("one-by-peer", "one"),
}
BUILT_SIBLING = node_workspace(
    "*", main="dist/index.js", scripts={"build": "mkdir -p dist && cp src/two.js dist/index.js"}
)
PNPM = node_workspace("workspace:*") | {"pnpm-workspace.yaml": "packages:\n  - packages/*\n"}

# Cargo and Go

CARGO = {
    "Cargo.toml": '[package]\nname = "top"\nversion = "1.0.0"\n[workspace]\nmembers = ["calc"]\n',
    "src/lib.rs": "",
    "calc/Cargo.toml": '[package]\nname = "calc"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\none = "1"\n',
    "calc/src/lib.rs": "pub fn two() -> i32 { 1 + 1 }\n",
    "calc/tests/two.rs": "#[test]\nfn two() { assert_eq!(calc::two(), one::ONE * 2); }\n",
}
GO = {
    "go.mod": "module example.invalid/calc\n\ngo 1.18\n\nrequire example.invalid/one v1.0.0\n",
    "calc.go": "package calc\n\nfunc Two() int { return 1 + 1 }\n",
    "calc_test.go": """package calc

import ("testing"; "example.invalid/one")

func TestTwo(t *testing.T) { if Two() != one.One*2 { t.Fail() } }
""",
}

PROJECTS = {
    "uv": Project(
        UV,
        "uv sync --extra numbers --group checks",
        "src/calc/__init__.py",
        ["uv run pytest -q"],
        [f"sh -c '{UV_SYNC} --offline || {UV_SYNC}'"],
        "**/calc-1.0.dist-info/RECORD",
    ),
    "uv-workspace": Project(
        UV_WORKSPACE,
        "uv sync --all-packages",
        "libs/calc/src/calc/__init__.py",
        ["uv run pytest -q"],
        [f"sh -c '{UV_SYNC_ALL} --offline || {UV_SYNC_ALL}'"],
        "**/calc-1.0.dist-info/RECORD",
    ),
    "poetry": Project(
        POETRY, POETRY_INSTALL, "src/calc/__init__.py", ["poetry run pytest -q"], [POETRY_INSTALL], ONE_PY
    ),
    "poetry-in-project": Project(
        POETRY | {"poetry.toml": "[virtualenvs]\nin-project = true\n"},
        POETRY_INSTALL,
        "src/calc/__init__.py",
        ["poetry run pytest -q"],
        [POETRY_INSTALL],
        ONE_PY,
    ),
    "pip": Project(PIP, PIP_INSTALL, "src/calc/__init__.py", ["python -m pytest -q"], [], ONE_PY),
    "pip-extension": Project(
        EXTENSION,
        PIP_INSTALL,
        "src/calc/fast.c",
        ["python setup.py -q build_ext --inplace", "python -m pytest -q"],
        [],
        ONE_PY,
    ),
    "npm": Project(
        node_workspace("*"), "npm install", NODE_CODE, ["npm run test --workspaces --if-present"], [NPM_CI], ONE_JS
    ),
    "npm-built-sibling": Project(
        BUILT_SIBLING,
        "npm install; npm run build -w calc",
        NODE_CODE,
        ["npm run build --workspaces --if-present", "npm run test --workspaces --if-present"],
        [NPM_CI],
        ONE_JS,
    ),
    "pnpm": Project(
        PNPM,
        "pnpm install",
        NODE_CODE,
        ["pnpm --recursive run test"],
        ["pnpm install --frozen-lockfile --prefer-offline"],
        "**/.pnpm/one@*/node_modules/one/index.js",
    ),
    "yarn-classic": Project(
        node_workspace("1.0.0"),
        "yarn install",
        NODE_CODE,
        ["yarn --cwd packages/app run test"],
        ["yarn install --frozen-lockfile --prefer-offline"],
        ONE_JS,
    ),
    "yarn-pnp": Project(
        node_workspace("workspace:*"), BERRY, NODE_CODE, YARN_TESTS, ["yarn install --immutable"], "**/.pnp.cjs"
    ),
    "yarn-pnp-local-cache": Project(
        node_workspace("workspace:*") | {".yarnrc.yml": "enableGlobalCache: false\nenableMirror: false\n"},
        BERRY,
        NODE_CODE,
        YARN_TESTS,
        ["yarn install --immutable"],
        "**/.yarn/cache/one-npm-*.zip",
    ),
    "yarn-node-modules": Project(
        node_workspace("workspace:*") | {".yarnrc.yml": "nodeLinker: node-modules\n"},
        BERRY,
        NODE_CODE,
        YARN_TESTS,
        ["yarn install --immutable"],
        ONE_JS,
    ),
    "cargo": Project(
        CARGO | {".gitignore": f"{IGNORED}\nCargo.lock\n"},
        "cargo fetch -q",
        "calc/src/lib.rs",
        ["cargo test --workspace"],
        [],
        "**/libone-*.rlib",
    ),
    "go-work": Project(
        in_folder("calc", GO) | {"tool/go.mod": "module tool\n\ngo 1.18\n", "tool/tool.go": "package tool\n"},
        "(cd calc; go mod tidy); go work init calc tool",
        "calc/calc.go",
        ["go test ./calc/... ./tool/..."],
        [],
        "**/go.work",
    ),
    "go-vendor": Project(
        GO, "go mod tidy; go mod vendor; go clean -modcache", "calc.go", ["go test ./..."], [], "**/vendor/modules.txt"
    ),
    "subfolders": Project(
        in_folder("api", POETRY) | in_folder("web", NODE_PACKAGE) | in_folder("tool", GO),
        f"(cd api; {POETRY_INSTALL}); (cd web; pnpm install); (cd tool; go mod tidy)",
        "api/src/calc/__init__.py",
        [
            "sh -c 'cd api && poetry run python -m pytest -q'",
            "sh -c 'cd web && pnpm test'",
            "sh -c 'cd tool && go test ./...'",
        ],
        [f"sh -c 'cd api && {POETRY_INSTALL}'", "sh -c 'cd web && pnpm install --frozen-lockfile --prefer-offline'"],
        ONE_PY,
    ),
}
