"""What a CLI needs in order to reach a model: the variables and files of clouds, and those that its settings name."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from syncmill.system.jsonc import as_plain_json
from syncmill.system.regex import regex

_VARIABLE = regex(r"\$\{?([A-Za-z_]\w*)")
# With one of these a CLI for many providers needs no settings at all. They open nothing but a model.
MODEL_KEYS = (
    *("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY", "XAI_API_KEY"),
    *("DEEPSEEK_API_KEY", "MOONSHOT_API_KEY", "KIMI_API_KEY", "ZHIPU_API_KEY", "MINIMAX_API_KEY", "CEREBRAS_API_KEY"),
    *("TOGETHER_API_KEY", "FIREWORKS_API_KEY", "DASHSCOPE_API_KEY", "AI_GATEWAY_API_KEY"),
)
_OTHER_KEYS = {
    "github-copilot": ["GITHUB_TOKEN", "COPILOT_GITHUB_TOKEN"],
    "github-models": ["GITHUB_TOKEN"],
    "gitlab": ["GITLAB_TOKEN"],
    "huggingface": ["HF_TOKEN"],
    "cloudflare-ai-gateway": ["CLOUDFLARE_*"],
    "cloudflare-workers-ai": ["CLOUDFLARE_*"],
    "sap-ai-core": ["AICORE_*"],
}


class ProviderAccess(NamedTuple):
    """The variables and files that let a CLI reach its model."""

    variables: list[str]
    """Names, in which `*` stands for any text."""
    paths: list[Path]
    """Files and folders, which need not exist."""


def joined(accesses: Sequence[ProviderAccess]) -> ProviderAccess:
    variables = [name for access in accesses for name in access.variables]
    paths = [path for access in accesses for path in access.paths]
    return ProviderAccess(list(dict.fromkeys(variables)), list(dict.fromkeys(paths)))


def folder_named(environment: Mapping[str, str], variable: str, default: str) -> Path:
    """The folder that a variable names, or else `default` within the home."""
    home = Path(environment.get("HOME") or Path.home())
    return Path(environment.get(variable) or home / default).absolute()


def files_named(environment: Mapping[str, str], *variables: str) -> list[Path]:
    """The files that those of these variables name which are set."""
    return [Path(environment[name]).absolute() for name in variables if environment.get(name)]


def is_on(environment: Mapping[str, str], variable: str) -> bool:
    return environment.get(variable, "").lower() in ("1", "true", "yes", "on")


def aws(environment: Mapping[str, str]) -> ProviderAccess:
    """What Amazon's libraries sign a request to Bedrock with."""
    named = files_named(
        environment,
        *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"),
        *("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    )
    return ProviderAccess(["AWS_*"], [folder_named(environment, "", ".aws"), *named])


def google_cloud(environment: Mapping[str, str]) -> ProviderAccess:
    """What Google's libraries sign a request to Vertex AI with."""
    folder = folder_named(environment, "CLOUDSDK_CONFIG", ".config/gcloud")
    named = files_named(environment, "GOOGLE_APPLICATION_CREDENTIALS")
    variables = ["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*", "GOOGLE_VERTEX_*", "GCLOUD_*", "CLOUDSDK_*"]
    return ProviderAccess(variables, [folder, *named])


def azure(environment: Mapping[str, str]) -> ProviderAccess:
    """What Microsoft's libraries sign a request to Foundry or Azure OpenAI with."""
    folder = folder_named(environment, "AZURE_CONFIG_DIR", ".azure")
    named = files_named(environment, "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE")
    return ProviderAccess(["AZURE_*", "IDENTITY_HEADER", "MSI_SECRET"], [folder, *named])


def of_providers(environment: Mapping[str, str], names: Sequence[str]) -> ProviderAccess:
    """What a CLI for many providers needs: the plain keys of any, and the wider logins of only those named."""
    variables = [*MODEL_KEYS, *(re.sub(r"\W", "_", name.upper()) + "_API_KEY" for name in names)]
    variables += [key for name in names for key in _OTHER_KEYS.get(name, ())]
    clouds = {"bedrock": aws, "vertex": google_cloud, "azure": azure}
    accesses = [cloud(environment) for word, cloud in clouds.items() if any(word in name for name in names)]
    return joined([ProviderAccess(variables, []), *accesses])


def named_by_command(environment: Mapping[str, str], command: str) -> ProviderAccess:
    """What a command that fetches a key is seen to need: the variables and files in its text, and a cloud's login."""
    home = folder_named(environment, "", "")
    words = re.findall(r"[^\s'\"();|&<>=]+", re.sub(r"(?<!\w)~(?=/)|\$HOME\b|\$\{HOME\}", lambda _: str(home), command))
    paths = [Path(word) for word in words if word.startswith("/") and Path(word).is_file()]
    clouds = {"aws": aws, "gcloud": google_cloud, "az": azure}
    accesses = [cloud(environment) for program, cloud in clouds.items() if program in words]
    return joined([ProviderAccess(variables_in(command), paths), *accesses])


def variables_in(text: str) -> list[str]:
    """The names of the variables that a text gives as `$NAME` or `${NAME}`."""
    return _VARIABLE.findall(text)


def texts_in(value: object, key: str | None = None) -> Iterator[str]:
    """Every string within a document, or only those that are stored under this key, at any depth."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from texts_in(inner, None if name == key else key)
    elif isinstance(value, list):
        for inner in value:
            yield from texts_in(inner, key)
    elif isinstance(value, str) and key is None:
        yield value


def read_settings(path: Path) -> dict[str, Any]:
    """Read a CLI's settings, in TOML or in JSON with comments. They are empty if the CLI could not read them either."""
    try:
        text = path.read_text("utf-8-sig") if path.is_file() else ""
        return tomllib.loads(text) if path.suffix == ".toml" else parse_settings(text)
    except (OSError, ValueError, RecursionError):
        return {}


def parse_settings(text: str) -> dict[str, Any]:
    """Parse a JSON object that may have comments and last commas. Anything else is empty."""
    try:
        document = json.loads(as_plain_json(text))
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def read_dotenv(path: Path) -> dict[str, str]:
    """Read the plain assignments of a `.env` file."""
    try:
        text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return {}
    assignments = re.findall(r"^\s*(?:export\s+)?(\w+)\s*=[ \t]*(.*?)(?:\s+#.*)?\s*$", text, re.MULTILINE)
    return {name: value.strip("'\"") for name, value in assignments}
