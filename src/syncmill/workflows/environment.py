"""The variables that a workflow's agents get. A model wrote their prompts, so they do not get all of the user's."""

import os
from fnmatch import fnmatchcase

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent

_FOR_ALL = """
HOME PATH USER LOGNAME SHELL TERM COLORTERM NO_COLOR TZ LANG LANGUAGE LC_* TMPDIR TMP TEMP XDG_*_HOME XDG_*_DIR*
HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
VIRTUAL_ENV UV_PROJECT_ENVIRONMENT PYTHONPATH NODE_PATH MYPYPATH GOWORK GOPATH GOROOT CARGO_HOME RUSTUP_HOME JAVA_HOME
GIT_CEILING_DIRECTORIES GIT_CONFIG_NOSYSTEM GIT_CONFIG_GLOBAL SYNCMILL_HOME DO_NOT_TRACK DBUS_SESSION_BUS_ADDRESS
"""


def with_allowed_environment(agent: Agent) -> Agent:
    """Return the agent with every variable withheld that no pattern allows."""
    settings = agent.settings
    allowed = [
        *_FOR_ALL.split(),
        *agent.driver.setting_variables,
        *agent.driver.key_variables,
        *settings.workflow_env_allowlist,
    ]
    withheld = [name for name in os.environ if not _matches(name, allowed)]
    return Agent(agent.name, replace(settings, unset_env=(*settings.unset_env, *withheld)))


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
