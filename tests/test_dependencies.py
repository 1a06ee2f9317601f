"""Every package that the source imports is declared, and does not merely come with another."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src/syncmill"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

# These run in the user's own Python, inside its test runner.
NOT_OUR_PROCESS = "gate/runners/hooks/"
# Where a module's name is not its package's. The first that fits counts.
PACKAGES = {
    "google.protobuf": "protobuf",
    "kingfisher_sdk": "kingfisher-secret-scanner",
    "langgraph.store.sqlite": "langgraph-checkpoint-sqlite",
    "langgraph.store": "langgraph-checkpoint",
    "markdown_it": "markdown-it-py",
    "mem0": "mem0ai",
    "opentelemetry.proto": "opentelemetry-proto",
    "yaml": "pyyaml",
}
# The files that may import an extra's packages, by the start of their path.
EXTRAS = {
    "cluster/": "temporal",
    "memory/langgraph": "langgraph",
    "memory/mem0": "mem0",
    "memory/memtomem": "memtomem",
    "memory/": "embeddings",
    "runs/reports/": "phoenix",
}


def declared(requirements):
    names = set()
    for requirement in requirements:
        if own_extra := re.fullmatch(r"syncmill\[(\w+)\]", requirement):
            names |= declared(PROJECT["optional-dependencies"][own_extra[1]])
        else:
            names.add(re.match(r"[\w-]+", requirement)[0])
    return names


def allowed_in(name):
    for start, extra in EXTRAS.items():
        if name.startswith(start):
            return declared([*PROJECT["dependencies"], f"syncmill[{extra}]"])
    return declared(PROJECT["dependencies"])


def package_of(module):
    for start, package in PACKAGES.items():
        if f"{module}.".startswith(f"{start}."):
            return package
    return module.partition(".")[0].replace("_", "-")


def imported_packages(path):
    modules = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            modules.append(node.module)
    needs_no_package = {"syncmill", *sys.stdlib_module_names}
    return {package_of(module) for module in modules if module.partition(".")[0] not in needs_no_package}


def test_every_imported_package_is_declared():
    undeclared = {}
    imported = set()
    for path in SOURCE.rglob("*.py"):
        name = path.relative_to(SOURCE).as_posix()
        if name.startswith(NOT_OUR_PROCESS):
            continue
        packages = imported_packages(path)
        imported |= packages
        if missing := packages - allowed_in(name):
            undeclared[name] = missing
    assert undeclared == {}
    assert declared(PROJECT["dependencies"]) - imported == set(), "declared, and no longer imported"
