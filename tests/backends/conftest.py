"""One model cache for every test, and the variables that a download needs."""

import os
import sys
from pathlib import Path

import pytest

_MODELS = Path(sys.prefix, "models")
_NETWORK = ("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# Read on import, before the environment is cleared. No token is among them.
_PASSED = {name: value for name, value in os.environ.items() if name.startswith(_NETWORK)}


@pytest.fixture(autouse=True)
def models(home, monkeypatch):
    for name, value in _PASSED.items():
        monkeypatch.setenv(name, value)
    _MODELS.mkdir(exist_ok=True)
    (home / "state").mkdir(mode=0o700)
    (home / "state/models").symlink_to(_MODELS)
    return home / "state/models"
