"""Telling which variables hold a secret, and which of those a package manager or a model needs."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from syncmill.system.regex import regex
from syncmill.system.sandbox.redaction import LOCAL_HOST, holds_secret, without_logins

REGISTRY_VARIABLES = """
NPM_TOKEN NPM_AUTH_TOKEN NODE_AUTH_TOKEN NPM_CONFIG_* npm_config_* PNPM_* pnpm_config_* YARN_* BUN_CONFIG_*
COREPACK_* PIP_* UV_INDEX* UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS POETRY_HTTP_BASIC_* POETRY_REPOSITORIES_*
PDM_PYPI_* CARGO_REGISTRIES_* CARGO_REGISTRY_* GOPROXY GOAUTH BUNDLE_* COMPOSER_AUTH ORG_GRADLE_PROJECT_* MAVEN_*
NUGET_* BUN_AUTH_TOKEN CONDA_TOKEN CODEARTIFACT_AUTH_TOKEN ARTIFACTORY_* NEXUS_*
""".split()
"""Patterns for the variables with which packages are installed."""
MODEL_VARIABLES = """
ANTHROPIC_* CLAUDE_CODE_OAUTH_TOKEN OPENAI_* AZURE_OPENAI_* AZURE_API_KEY CODEX_API_KEY GEMINI_* GOOGLE_API_KEY
GOOGLE_GENERATIVE_AI_API_KEY AWS_BEARER_TOKEN_BEDROCK OPENROUTER_* GROQ_* MISTRAL_* XAI_* DEEPSEEK_* MOONSHOT_* KIMI_*
DASHSCOPE_* ZHIPU_* ZAI_* MINIMAX_* CEREBRAS_* TOGETHER* FIREWORKS_* COHERE_* PERPLEXITY* DEEPINFRA_* SAMBANOVA_*
NVIDIA_API_KEY OLLAMA_* AI_GATEWAY_* AI_API_KEY LITELLM_* LLM_* *_LLM_* MODEL_* *_MODEL_*
""".split()
"""Patterns for the keys of those who serve models."""
FORGE_VARIABLES = """
GH_TOKEN GH_ENTERPRISE_TOKEN GITHUB_TOKEN GITHUB_ENTERPRISE_TOKEN GITLAB_TOKEN GITLAB_ACCESS_TOKEN OAUTH_TOKEN
GITEA_TOKEN
""".split()
"""The variables with which `gh`, `glab` and syncmill itself log in to a forge."""
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")

_SECRET_NAME = regex(
    r"(^|_)(SECRETS?|CREDENTIALS?|CREDS|PASSPHRASE|WEBHOOK|(API|ACCESS|PRIVATE|SIGNING|LICENSE|MASTER)_?KEYS?)(_|$)"
    r"|(TOKEN|PASSWORD|PASSWD)(_|$)"
    r"|(^|_)((?<!PUBLIC_)(?<!PUBLISHABLE_)KEY|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|JWT)(_FILE|_PATH|_B64|_BASE64)?$"
    r"|_PWD$|^OP_SESSION_|^BW_SESSION$|^SENTRY_DSN$|^SSHPASS$|^IDENTITY_HEADER$",
    re.IGNORECASE,
)
# These say something about a secret, and are none.
_ABOUT_A_SECRET = regex(r"_(TTL|LENGTH|EXPIRY|LIFETIME|SECONDS|MINUTES|TYPE|BACKEND|ENDPOINT)$|TOKEN_UR[LI]$")
_SWITCH = regex(r"|\d|true|false|yes|no|on|off|none", re.IGNORECASE)
# The variables that give a database's password, and the one that says where that database is.
_DATABASE_PASSWORD = regex(
    r"(PG|(?:\w+_)?(?:DB|DATABASE|POSTGRES|MYSQL|MARIADB|REDIS|MONGO|MONGODB)_)(?:PASSWORD|PASS|PWD)"
)
_SEARCH_PATH = regex(r"\w*PATH|HOME|PWD|LS_COLORS|SYNCMILL_(WORKSPACE_DIR|CHECKOUT_DIRS)")


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def secret_variables(environment: Mapping[str, str]) -> dict[str, str | None]:
    """Find the variables that hold a secret. Each comes with a harmless value, or None if it is better left unset."""
    found: dict[str, str | None] = {}
    for name, value in environment.items():
        if _SWITCH.fullmatch(value) or _is_for_a_local_database(name, environment):
            continue
        if has_secret_name(name):
            found[name] = None
        elif not _SEARCH_PATH.fullmatch(name) and holds_secret(value):
            found[name] = _harmless(name, value)
    return found


def has_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def _is_for_a_local_database(name: str, environment: Mapping[str, str]) -> bool:
    password = _DATABASE_PASSWORD.fullmatch(name)
    host = environment.get(f"{password[1]}HOST", "") if password else ""
    return host.startswith("/") or re.fullmatch(LOCAL_HOST, host) is not None


def _harmless(name: str, value: str) -> str | None:
    if name.startswith("GIT_CONFIG_"):  # git refuses to start if one of a numbered list is missing
        return "syncmill.hidden" if name.startswith("GIT_CONFIG_KEY_") else ""
    # With no address, a package manager would turn to the public registry, where anyone can have a private name.
    if matches(name, (*REGISTRY_VARIABLES, *PROXY_VARIABLES)) and not holds_secret(address := without_logins(value)):
        return address
    return None
