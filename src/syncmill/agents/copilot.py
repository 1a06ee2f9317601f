"""GitHub Copilot CLI."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.driver import CallRequest, Event, Invocation, decode_event
from syncmill.agents.loose_json import at, count_at, text_at
from syncmill.agents.model_driver import ModelDriver, add_usage, option
from syncmill.agents.prompts import ANY_MENTION, render
from syncmill.model import ModelRequest, Usage
from syncmill.system.sandbox.homes.home import Home, Relocation

_CHANGING_TOOLS = ("create", "edit", "apply_patch", "bash")
# It runs what these name in any folder that the user has trusted, or that lies within one.
_PROJECT_CONFIG = (
    *(".github/hooks", ".github/extensions", ".github/mcp.json", ".github/lsp.json", ".mcp.json"),
    *(".github/copilot/settings.json", ".github/copilot/settings.local.json"),
    *(".claude/settings.json", ".claude/settings.local.json"),
)
_LOGIN_VARIABLES = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL")
_NO_LOGIN = "found no login in its own folder, the keyring, COPILOT_GITHUB_TOKEN, GH_TOKEN, GITHUB_TOKEN or gh auth"


class Copilot(ModelDriver):
    """The driver for `copilot --output-format json`."""

    program = "copilot"
    makers_marks = ("@github/copilot", "COPILOT_CLI_BINARY_VERSION")  # from npm, and as one file
    # GH_TOKEN and GITHUB_TOKEN open the user's repositories too, so it gets those only if the user allows them.
    key_variables = ("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN")
    setting_variables = (
        *("COPILOT_HOME", "COPILOT_MODEL", "COPILOT_OFFLINE", "COPILOT_AUTO_UPDATE", "GH_HOST"),
        *("COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "COPILOT_PROVIDER_WIRE_*"),
    )
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    exit_grace_seconds = 10  # it writes its usage as it exits

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        # It names its session only at the end, which an interrupted call never reaches.
        self._session = self.resumed or str(uuid.uuid4())
        self._usage_file = request.scratch / "usage.json"
        self._has_asked_the_model = False
        self._last_error: object = None
        self._calls: dict[str, object] = {}

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        temporary = ["logs", "*.lock", "session-store.db*"]
        home = _home(request.environment)
        return [Home(home, ["session-state/"], temporary=temporary, relocation=Relocation("COPILOT_HOME"))]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        return [_home(environment)]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        by_command = providers.named_by_command(environment, environment.get("COPILOT_PROVIDER_API_KEY_COMMAND", ""))
        return providers.joined([providers.ProviderAccess(["COPILOT_*"], []), by_command])

    @classmethod
    def login_fault(cls, environment: Mapping[str, str]) -> str | None:
        config = providers.read_settings(_home(environment) / "config.json")
        has_account = config.get("loggedInUsers") or config.get("logged_in_users")
        gh = providers.folder_named(environment, "XDG_CONFIG_HOME", ".config") / "gh/hosts.yml"
        return None if has_account or any(map(environment.get, _LOGIN_VARIABLES)) or gh.exists() else "is not logged in"

    def launch(self) -> Invocation:
        arguments = ["--output-format", "json", "--no-auto-update", "--no-ask-user"]
        arguments += ["-C", str(self.request.directory), "--usage-output-file", str(self._usage_file)]
        arguments.append(f"--resume={self._session}" if self.resumed else f"--session-id={self._session}")
        arguments += option("--model", self.settings.model)
        arguments += option("--reasoning-effort", self.settings.effort)
        arguments += self._permissions()
        # Its own servers act on GitHub with the user's login.
        servers = at(providers.read_settings(_home(self.request.environment) / "mcp-config.json"), "mcpServers")
        arguments.append("--disable-builtin-mcps")
        if isinstance(servers, dict):
            arguments += [f"--disable-mcp-server={name}" for name in servers]
        for file in self.request.attachments:
            arguments.append(f"--attachment={file.path}" if file.is_image else f"--add-dir={file.path.parent}")
        prompt = render(self.request.prompt, ANY_MENTION)
        # The value "true" would trust the repository.
        environment = {"COPILOT_ALLOW_ALL": "false"}
        return Invocation([*arguments, *self.settings.args], prompt, environment, hidden=_PROJECT_CONFIG)

    def _permissions(self) -> list[str]:
        if self.request.read_only:
            return ["--deny-tool=write", "--deny-tool=shell"]
        if self.sandbox.is_lacking:
            return ["--allow-tool=write", "--deny-tool=shell"]
        # Its own check would refuse any command that names a path outside the workspace, even to read it.
        return ["--allow-all-tools", *(["--allow-all-paths"] if self.sandbox.backend else [])]

    @property
    def has_read_settings(self) -> bool:
        return self._has_asked_the_model

    def on_event(self, event: Event) -> None:
        data = at(event, "data")
        match text_at(event, "type"):
            case "model.call_start":
                self._has_asked_the_model = True
                self.reply.session = self._session
                self.reply.model = self.reply.model or text_at(data, "model") or None
            case "assistant.message" if text_at(data, "content") and not _is_of_a_subagent(event):
                self.said(text_at(data, "content"))
            case "assistant.message" | "assistant.message_delta" | "assistant.reasoning_delta":
                self.answered("thinking")
            case "tool.execution_start":
                self._calls[text_at(data, "toolCallId")] = data
                self.tool_began(text_at(data, "toolCallId"), text_at(data, "toolName"))
                self.called(text_at(data, "toolName"), at(data, "arguments"))
            case "tool.execution_complete":
                self._on_tool_end(data)
            case "model.call_failure":
                self._last_error = data
            case "assistant.turn_retry":
                self._on_retry()
            case "session.error":
                self.failed(text_at(data, "message"), count_at(data, "statusCode"))
            case "result":
                self.reply.finished = self.reply.failure is not None or at(event, "exitCode") == 0

    def _on_tool_end(self, data: object) -> None:
        call = text_at(data, "toolCallId")
        start = self._calls.pop(call, None)
        has_failed = not at(data, "success") or count_at(data, "shellExecution", "exitCode") > 0
        self.tool_ended(call, failed=has_failed)
        if text_at(data, "error", "code") in ("denied", "rejected"):
            tool = text_at(start, "toolName")
            self.denied(tool, at(start, "arguments"), could_change=tool in _CHANGING_TOOLS)

    def _on_retry(self) -> None:
        body = text_at(self._last_error, "errorMessage")
        message = text_at(decode_event(body), "message") or body
        self.retrying(message, None, count_at(self._last_error, "statusCode"))

    def on_stderr(self, line: str) -> None:
        if "No authentication information found" in line:
            self.failed_as("auth", _NO_LOGIN)
        elif self.resumed and line.startswith("Error: No session"):
            self.failed_as("session", line.removeprefix("Error: "))

    def conclude(self, exit_code: int | None) -> None:
        models = at(providers.read_settings(self._usage_file), "modelMetrics")
        totals = Usage()
        for metrics in models.values() if isinstance(models, dict) else ():
            usage = at(metrics, "usage")
            tokens = Usage(
                count_at(usage, "inputTokens"), count_at(usage, "cacheReadTokens"), count_at(usage, "outputTokens")
            )
            totals = add_usage(totals, tokens)
        self.used_in_session(totals)
        if call := self.reply.usage:
            self.reply.requests = [ModelRequest(self.reply.model, call.input, call.cached, 0, call.output, is_sum=True)]


def _is_of_a_subagent(event: Event) -> bool:
    return bool(at(event, "agentId") or at(event, "data", "parentToolCallId"))


def _home(environment: Mapping[str, str]) -> Path:
    return providers.folder_named(environment, "COPILOT_HOME", ".copilot")
