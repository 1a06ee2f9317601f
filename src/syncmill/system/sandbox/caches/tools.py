"""The tools whose caches we know: where the user has each, how it is laid out, and what moves it.

A place starts with `~`, or with one of these:

    $XDG     the XDG cache folder, on macOS too
    $CACHE   the same on Linux, and ~/Library/Caches on macOS
    $DATA    the XDG data folder

`$BUN_INSTALL`, `$GOPATH`, `$PNPM_HOME` and `$PNPM_CACHE` are where those tools have them.
"""

from typing import NamedTuple

from syncmill.system.sandbox.caches import lock_files
from syncmill.system.sandbox.caches.layout import ANYTHING, UNKNOWN, Layout
from syncmill.system.sandbox.caches.uv_archives import needed_archives


class Tool(NamedTuple):
    """One cache of one tool."""

    name: str
    variable: str
    """It moves the cache. A name with a `-D` in front is a property of Java's, and another variable carries it."""
    place: str
    """Where the cache is unless the user has moved it. Empty if it is then within another."""
    layout: Layout = UNKNOWN
    used_with: str = ""
    """Globs for the files that show that a project uses the tool. If it has none, it starts with an empty cache."""
    parts: str = ""
    """If the folder holds the tool's settings too, the folders in it that may be written."""


_PYTHON = "uv.lock pyproject.toml setup.py requirements*.txt tox.ini .python-version"
_GO = "go.mod go.sum go.work go.work.sum"
_GRADLE = "*.gradle *.gradle.kts"

_UV = Layout(
    # Besides the archives, what uv makes again without the network, and would write to in place.
    skipped=r"archive-v\d+/[^/]+|\.tmp.*|(builds|environments|files|interpreter)-v\d+|git-v\d+/checkouts"
    r"|sdists-v\d+/(editable|path|.+/src)",
    copied=r"[^/]+|git-v\d+/db/[^/]+/\.git/(?!objects/).+",
    copy_max_bytes=0,
    signs="archive-v* simple-v*/pypi simple-v*/index/* git-v*/db",
    needed=needed_archives,
)
# uv passes over a Python whose own folder is a link.
_UV_PYTHONS = Layout(linked=r"[^./][^/]*/[^/]+", skipped=r"\.(temp|cache)")
_POETRY = Layout(skipped="virtualenvs", signs="artifacts artifacts/* cache/repositories/*")
_PIP = Layout(signs="http*/*/* wheels/*")
_NPM = Layout(skipped="_logs|_cacache/tmp", signs="_cacache/tmp _npx", needed=lock_files.for_npm, is_limited=True)
_PNPM_STORE = Layout(
    skipped=r"v\d+/(tmp|projects|links|server)",
    copied=r".+\.json",
    copy_max_bytes=0,
    signs="v*/index.db v*/index.db-wal v*/files v*/files/*",
)
_PNPM_METADATA = Layout(skipped=r"(.+/)?dlx", copied="[^/]+", signs="*.jsonl metadata*/* v*/metadata*/*")
# Plug'n'Play knows a package by the real path of its archive, so a link will not do.
_YARN = Layout(skipped=ANYTHING, copied=ANYTHING, signs="cache", needed=lock_files.for_yarns_global_folder)
_YARN_CACHE = Layout(
    linked=r"v\d+/[^/]+", skipped=r"v\d+/\.tmp|.+\.zip", copied=ANYTHING, signs="v*", needed=lock_files.for_yarn
)
_BUN = Layout(linked=r"(@[^/]+/)?[^/]+@[^/]+|@[A-Z]+@[^/]+", skipped=r"\.tmp", signs="@*")
_CARGO = Layout(
    linked=r"registry/src/[^/]+/[^/]+|git/checkouts/[^/]+/[^/]+",
    skipped=r"(?!(registry|git)(/|$)).*",
    copied=r"registry/index/[^/]+/\.cache/.+|git/db/[^/]+/(?!objects/).+",
    signs="registry/cache/* registry/src/* git/db git/checkouts/*",
)
_GO_PATH = Layout(linked="bin|src", skipped="(?!(bin|src|pkg|pkg/sumdb(/.*)?)$).*", signs="pkg/sumdb/*")
_GO_MODULES = Layout(
    skipped=r"(?!cache(/download(/sumdb(/.*)?|/.+/@v/.+)?)?$).*", signs="cache/download", needed=lock_files.for_go
)
# Go removes old entries at most once a day, and notes that. Its newer entries can be built again.
_GO_BUILDS = Layout(linked=r"../.+-d", skipped="fuzz", copied=r".+-a", copy_max_bytes=256, signs="trim.txt")
_GRADLE_HOME = Layout(
    linked=r"wrapper/dists/[^/]+/[^/]+/[^/]+|jdks/[^/]+",
    skipped=r"(?!(wrapper|jdks)(/|$)).*",
    signs="wrapper/dists jdks",
)
_MAVEN = Layout(copied=r".+-SNAPSHOT/.+|.+\.xml", signs="* */*")
_MAVEN_WRAPPER = Layout(linked=r"wrapper/dists/[^/]+/[^/]+", skipped=r"(?!wrapper(/|$)).*", signs="wrapper/dists")
_JARS = Layout(skipped="boot", linked=r"(arc|jvm)/[^/]+", signs="* */* */*/*")
_PUB = Layout(
    linked=r"hosted/[^/]+/[^./][^/]*|git/(?!cache$)[^/]+",
    skipped=r"_temp|log|.*credentials.*",
    copied=r"hosted/[^/]+/\.cache/.+",
    signs="hosted/* git",
)
_READ_IN_PLACE = Layout(skipped=ANYTHING)

TOOLS = [
    Tool("uv", "UV_CACHE_DIR", "$XDG/uv", _UV, _PYTHON),
    Tool("uv-pythons", "UV_PYTHON_INSTALL_DIR", "$DATA/uv/python", _UV_PYTHONS),
    # `uvx` takes a lock among the installed tools, which are the user's own programs.
    Tool("uv-tools", "UV_TOOL_DIR", "", _READ_IN_PLACE),
    Tool("pip", "PIP_CACHE_DIR", "$CACHE/pip", _PIP, _PYTHON),
    Tool("poetry", "POETRY_CACHE_DIR", "$CACHE/pypoetry", _POETRY, "poetry.lock poetry.toml"),
    Tool("npm", "npm_config_cache", "~/.npm", _NPM, "package.json package-lock.json npm-shrinkwrap.json"),
    Tool("pnpm-store", "pnpm_config_store_dir", "$PNPM_HOME/store", _PNPM_STORE, "pnpm-*.yaml"),
    Tool("pnpm", "pnpm_config_cache_dir", "$PNPM_CACHE/pnpm", _PNPM_METADATA, "pnpm-*.yaml"),
    Tool("yarn", "YARN_GLOBAL_FOLDER", "~/.yarn/berry", _YARN, "yarn.lock"),
    Tool("yarn-cache", "YARN_CACHE_FOLDER", "$CACHE/yarn", _YARN_CACHE, "yarn.lock"),
    Tool("bun", "BUN_INSTALL_CACHE_DIR", "$BUN_INSTALL/install/cache", _BUN, "bun.lock*"),
    Tool("cargo", "CARGO_HOME", "~/.cargo", _CARGO, "Cargo.toml Cargo.lock", "registry git"),
    Tool("go", "GOPATH", "~/go", _GO_PATH),
    Tool("go-modules", "GOMODCACHE", "$GOPATH/pkg/mod", _GO_MODULES, _GO),
    Tool("go-build", "GOCACHE", "$CACHE/go-build", _GO_BUILDS, "go.mod go.work"),
    Tool(
        "gradle",
        "GRADLE_USER_HOME",
        "~/.gradle",
        _GRADLE_HOME,
        _GRADLE,
        "caches wrapper daemon native .tmp jdks notifications workers",
    ),
    Tool("maven", "-Dmaven.repo.local", "~/.m2/repository", _MAVEN, f"pom.xml {_GRADLE}"),
    Tool("maven-wrapper", "MAVEN_USER_HOME", "~/.m2", _MAVEN_WRAPPER, "mvnw"),
    Tool("ivy", "-Dsbt.ivy.home", "~/.ivy2", _JARS, "build.sbt"),
    Tool("coursier", "COURSIER_CACHE", "$CACHE/coursier/v1", _JARS, "build.sbt build.mill build.sc"),
    Tool("nuget", "NUGET_PACKAGES", "~/.nuget/packages", _READ_IN_PLACE),
    Tool("pub", "PUB_CACHE", "~/.pub-cache", _PUB, "pubspec.yaml pubspec.lock"),
    Tool("conda", "CONDA_PKGS_DIRS", "~/.conda/pkgs", _READ_IN_PLACE),
]

OTHER_CACHES = {
    "CCACHE_DIR": "ccache",
    "SCCACHE_DIR": "Mozilla.sccache",
    "DENO_DIR": "deno",
    "COMPOSER_CACHE_DIR": "composer",
    "GOLANGCI_LINT_CACHE": "golangci-lint",
    "STATICCHECK_CACHE": "staticcheck",
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "CYPRESS_CACHE_FOLDER": "Cypress",
    "VIRTUALENV_OVERRIDE_APP_DATA": "virtualenv",
    "COREPACK_HOME": "",
    "PRE_COMMIT_HOME": "",
    "HF_HOME": "",
    "HF_HUB_CACHE": "",
    "HF_DATASETS_CACHE": "",
    "TORCH_HOME": "",
}
"""Caches that usually lie in the XDG folder: the variable that moves each, and its name in ~/Library/Caches."""
