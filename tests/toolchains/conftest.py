"""The real package managers in a throw-away home. They install from loopback, and syncmill then has no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import harness

from .registry import Registry

# Read on import, because every test runs with a cleared environment.
_OUTSIDE = dict(os.environ)
INSTALLED = Path(__file__).parents[2] / ".venv/toolchains"
_FROM_THE_MACHINE = "bwrap node npm go cc gcc as ld ar".split()


def _found(name):
    path = shutil.which(name, path=_OUTSIDE["PATH"])
    assert path, f"install {name}"
    return path


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    assert INSTALLED.is_dir(), "run `make test-toolchains`"
    registry = Registry(tmp_path_factory.mktemp("registry"), INSTALLED / "wheels")
    yield registry
    registry.end()


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """The folders for PATH. Rust's own is among them, since rustup would look for it in the throw-away home."""
    folder = tmp_path_factory.mktemp("programs")
    paths = {name: _found(name) for name in _FROM_THE_MACHINE}
    paths |= {name: INSTALLED / "python/bin" / name for name in ("uv", "poetry")}
    paths["pnpm"] = INSTALLED / "node/node_modules/.bin/pnpm"
    paths["yarn"] = INSTALLED / "node/node_modules/yarn/bin/yarn.js"
    paths["python3"] = paths["python"] = os.path.realpath(sys.executable)
    for name, path in paths.items():
        (folder / name).symlink_to(path)
    sysroot = subprocess.check_output([_found("rustc"), "--print", "sysroot"], env=_OUTSIDE, text=True).strip()
    (folder / "go-cache").mkdir()
    for name in ("cargo", "rustc", "rustdoc"):
        (folder / name).symlink_to(f"{sysroot}/bin/{name}")
    return folder


@pytest.fixture(autouse=True)
def offline(cli, home, registry, programs, tools, monkeypatch):
    """Give the user the package managers, and run syncmill in a network namespace with its default sandbox."""
    variables = {
        "PATH": f"{home / 'bin'}:{programs}:{tools}",
        "PIP_INDEX_URL": f"{registry.url}/simple",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_DEFAULT_INDEX": f"{registry.url}/simple",
        "UV_HTTP_RETRIES": "0",
        "UV_PYTHON_DOWNLOADS": "never",
        "POETRY_VIRTUALENVS_OPTIONS_NO_PIP": "true",
        "POETRY_KEYRING_ENABLED": "false",
        "npm_config_registry": f"{registry.url}/npm/",
        "npm_config_audit": "false",
        "npm_config_update_notifier": "false",
        "npm_config_fetch_retries": "0",
        "pnpm_config_registry": f"{registry.url}/npm/",
        "pnpm_config_update_notifier": "false",
        "pnpm_config_fetch_retries": "0",
        "YARN_NPM_REGISTRY_SERVER": f"{registry.url}/npm",
        "YARN_UNSAFE_HTTP_WHITELIST": "127.0.0.1",
        "YARN_ENABLE_TELEMETRY": "0",
        "CARGO_NET_RETRY": "0",
        "GOPROXY": f"{registry.url}/go",
        "GONOSUMDB": "example.invalid",
        "GOFLAGS": "-modcacherw",
        "GOCACHE": str(programs / "go-cache"),
        "CGO_ENABLED": "0",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (home / ".yarnrc").write_text(f'registry "{registry.url}/npm"\ndisable-self-update-check true\n')
    (home / ".cargo").mkdir()
    (home / ".cargo/config.toml").write_text(
        f'[source.crates-io]\nreplace-with = "here"\n[source.here]\nregistry = "sparse+{registry.url}/cargo/"\n'
    )
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", "require")
    monkeypatch.setattr(harness, "SYNCMILL", [_found("unshare"), "--map-root-user", "--net", *harness.SYNCMILL])
    cli.warm_start = None
    cli.configure(gate={"repairs": 0})
