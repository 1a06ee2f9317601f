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
# Where a CLI keeps its login, what the user has switched off, and the address that its key is meant for.
_FOR_DRIVER = {
    "claude": "CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_* CLAUDE_CODE_DISABLE_* DISABLE_* ANTHROPIC_*_URL ANTHROPIC_*MODEL",
    "codex": "CODEX_HOME OPENAI_BASE_URL",
    "kimi-code": "KIMI_CODE_HOME KIMI_*BASE_URL KIMI_MODEL_* KIMI_DISABLE_* KIMI_CODE_NO_AUTO_UPDATE",
    "gemini": "GEMINI_CLI_HOME GEMINI_MODEL GOOGLE_*_BASE_URL GOOGLE_GENAI_* GOOGLE_CLOUD_PROJECT GOOGLE_*_LOCATION",
    "opencode": "OPENCODE_CONFIG* OPENCODE_PERMISSION OPENCODE_DISABLE_* ANTHROPIC_BASE_URL OPENAI_BASE_URL",
    "qwen": "QWEN_HOME OPENAI_BASE_URL OPENAI_MODEL",
}


def with_allowed_environment(agent: Agent) -> Agent:
    settings = agent.settings
    allowed = [
        *_FOR_ALL.split(),
        *_FOR_DRIVER.get(agent.kind, "").split(),
        *agent.driver.key_variables,
        *settings.workflow_env_allowlist,
    ]
    withheld = [name for name in os.environ if not any(fnmatchcase(name, pattern) for pattern in allowed)]
    return Agent(agent.name, replace(settings, unset_env=(*settings.unset_env, *withheld)))
