"""Gemini CLI."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.driver import CallRequest, Event, Invocation
from syncmill.agents.gemini_effort import BUDGETS, SETTINGS, home_with_effort
from syncmill.agents.gemini_requests import SessionRequests, other_requests, output_tokens
from syncmill.agents.images import ImagesToOpen
from syncmill.agents.loose_json import at, count_at, text_at
from syncmill.agents.model_driver import ModelDriver, option
from syncmill.agents.prompts import ANY_MENTION, render
from syncmill.model import Usage
from syncmill.system.regex import regex
from syncmill.system.sandbox.homes.home import Home, Relocation, is_renewable

_RELOCATION = Relocation("GEMINI_CLI_HOME", names_parent=True)
_CHANGING_TOOLS = ("write_file", "replace", "run_shell_command")
_REFUSALS = ("tool_not_registered", "policy_violation", "path_not_in_workspace", "permission_denied")
_BACKOFF = regex(r"Attempt (\d{1,3}) failed(?: with (?:status )?(\d{3}))?.*?Retrying with backoff\.+(.*)")
_STATED_MESSAGE = regex(r'"message":\s*"((?:\\.|[^"\\])*)')
_TOLD_TO_WAIT = regex(r"\. Retrying after (\d{1,9})ms\.\.\.$")
_STATUS_BY_EXIT_CODE = {status % 256: status for status in (401, 403, 429, 500, 502, 503, 504)}
_NOT_LOGGED_IN = 41
_LOGIN_ERRORS = ("Error authenticating: ", "An unexpected critical error occurred:IneligibleTierError")
_CHOOSING_VARIABLES = (
    *("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_USE_GCA"),
    *("GOOGLE_GENAI_USE_VERTEXAI", "GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL"),
)
_STATE = ("tmp/", "history/", "gemini-credentials.json", "google_accounts.json")
_TEMPORARY = ("projects.json*", "installation_id")

# Not plan mode: with nobody to ask, the model may leave it, and is then allowed everything.
_POLICY = """\
[[rule]]
toolName = [%s"run_shell_command", "enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
"""


class Gemini(ModelDriver):
    """The driver for `gemini --output-format stream-json`."""

    program = "gemini"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    setting_variables = (
        "GEMINI_CLI_HOME",
        "GEMINI_MODEL",
        "GOOGLE_*_BASE_URL",
        "GOOGLE_GENAI_*",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_*_LOCATION",
    )
    session_markers = ("GEMINI_CLI",)
    efforts = tuple(BUDGETS)

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._tools: dict[str, tuple[str, object]] = {}
        self._speaking = False
        self._error = ""
        self._last_stderr = ""
        self._login_error = ""
        # It drops an image that the prompt mentions.
        self._images = ImagesToOpen(request.attachments, "read_file")
        self._session_requests = SessionRequests(_home(request.environment))

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        # Gemini chooses the name of a project's folder itself. Those of other projects hold their memories.
        home = _home(request.environment)
        projects = [*home.glob("tmp/*"), *home.glob("history/*")]
        others = [folder for folder in projects if _project_root(folder) != request.directory]
        return [Home(home, _STATE, ["oauth_creds.json"], _TEMPORARY, others, relocation=_RELOCATION)]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        names = (
            "oauth_creds.json",
            "gemini-credentials.json",
            "mcp-oauth-tokens.json",
            "a2a-oauth-tokens.json",
            ".env",
        )
        return [_home(environment) / name for name in names]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        environment = _with_dotenv(environment)
        own = [*cls.key_variables, "GEMINI_*", "GOOGLE_CLOUD_ACCESS_TOKEN"]
        accesses = [providers.ProviderAccess(own, [providers.folder_named(environment, "", ".env")])]
        is_in_cloud = _way_to_log_in(environment) in ("vertex-ai", "compute-default-credentials", "cloud-shell")
        if is_in_cloud or providers.is_on(environment, "GOOGLE_GENAI_USE_VERTEXAI"):
            accesses.append(providers.google_cloud(environment))
        elif _way_to_log_in(environment) == "oauth-personal":  # it takes this file in place of its own login
            named = providers.files_named(environment, "GOOGLE_APPLICATION_CREDENTIALS")
            accesses.append(providers.ProviderAccess(["GOOGLE_APPLICATION_CREDENTIALS"], named))
        return providers.joined(accesses)

    @classmethod
    def login_fault(cls, environment: Mapping[str, str]) -> str | None:
        environment = _with_dotenv(environment)
        way = _way_to_log_in(environment)
        if not way:
            return None if any(environment.get(name) for name in _CHOOSING_VARIABLES) else "is not logged in"
        if way != "oauth-personal":
            return None
        elsewhere = (
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CLOUD_ACCESS_TOKEN",
            "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
        )
        if not (is_renewable(_home(environment) / "oauth_creds.json") or any(map(environment.get, elsewhere))):
            return "is not logged in"
        # An organisation's account names its project.
        if not (environment.get("GOOGLE_CLOUD_PROJECT") or environment.get("GOOGLE_CLOUD_PROJECT_ID")):
            return "logs in with a personal Google account, which Google no longer accepts"
        return None

    async def prepare(self, program: Sequence[str]) -> None:
        self._session_requests.new(self.resumed)  # these belong to earlier calls

    def launch(self) -> Invocation:
        attached = {str(file.path.parent) for file in self.request.attachments}
        arguments = [
            *(f"--include-directories={folder}" for folder in sorted(attached)),
            *("--output-format", "stream-json", "--allowed-mcp-server-names", "none"),
            *self._permissions(),
            "--skip-trust",
            *option("--model", self.settings.model),
            *option("--resume", self.resumed),
            *self.settings.args,
        ]
        # Settings are read before `--skip-trust` takes effect, so the repository's are left out, with
        # their hooks and commands. GEMINI.md is read after it.
        environment = {"GEMINI_CLI_TRUST_WORKSPACE": "false"}
        # With a dead login it would ask whether to open a browser, and take the task for the answer.
        environment["NO_BROWSER"] = "true"
        environment |= self._set_effort()
        return Invocation(arguments, render(self._images.asking(self.request.prompt), ANY_MENTION), environment)

    def _set_effort(self) -> dict[str, str]:
        """Give the call settings that hold its effort, and return the variable that leads to them."""
        effort = self.settings.effort
        if not effort:
            return {}
        if effort not in self.efforts:
            self.reply.notices.append(f"ignored the effort {effort!r}, since it takes {', '.join(self.efforts)}")
            return {}
        home = home_with_effort(_home(self.request.environment), self.request.scratch, self.settings.model, effort)
        # A sandbox that cannot mount sets the variable itself, to a home of its own making.
        relocation = _RELOCATION._replace(moves_in=[home / SETTINGS])
        self.sandbox = replace(
            self.sandbox, homes=[real._replace(relocation=relocation) for real in self.sandbox.homes]
        )
        return {_RELOCATION.variable: str(home.parent)}

    def _permissions(self) -> list[str]:
        if self.request.read_only:
            approval = "default"
            also_denied = '"write_file", "replace", '
        elif self.sandbox.is_lacking:
            approval = "auto_edit"
            also_denied = ""
        else:
            return ["--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command"]
        policy = self.scratch_file("policy.toml", _POLICY % also_denied)
        return ["--approval-mode", approval, "--admin-policy", str(policy)]

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.reply.session = session
            case {"type": "message", "role": "assistant", "content": str(delta)}:
                self.said(self.reply.text + delta if self._speaking else delta)
                self._speaking = True
            case {"type": "tool_use", "tool_name": str(tool)}:
                self._speaking = False
                self._tools[text_at(event, "tool_id")] = (tool, at(event, "parameters"))
                self.tool_began(text_at(event, "tool_id"), tool)
                self.called(tool, at(event, "parameters"))
                self._count_requests()
            case {"type": "tool_result", "tool_id": str(call)}:
                tool, parameters = self._tools.pop(call, ("a tool", None))
                self.tool_ended(call, failed=at(event, "status") == "error")
                if at(event, "status") != "error":
                    self._images.note_call(tool, parameters)
                if _is_refusal(at(event, "error")):
                    self.denied(tool, parameters, could_change=tool in _CHANGING_TOOLS)
            case {"type": "error", "severity": "error", "message": str(message)}:
                self._error = message
            case {"type": "result"}:
                self._on_result(event)

    def _count_requests(self) -> None:
        for request in self._session_requests.new(self.reply.session):
            self.reply.model = request.model or self.reply.model
            self.reply.requests.append(request)
            self.used(Usage(request.input, request.cached, request.output))

    def _on_result(self, result: Event) -> None:
        self.reply.finished = True
        stats = at(result, "stats")
        self._count_requests()
        self.reply.requests += other_requests(self.reply.requests, stats)
        if self.reply.requests and not self.reply.model:
            self.reply.model = max(self.reply.requests, key=lambda request: request.output).model
        if count_at(stats, "input_tokens"):
            self.reply.usage = Usage(count_at(stats, "input_tokens"), count_at(stats, "cached"), output_tokens(stats))
        if text_at(result, "error", "type") == "FatalTurnLimitedError":
            self.failed_as("turns", "reached the turn limit")
        elif result.get("status") == "error":
            self._error = text_at(result, "error", "message") or self._error
            self.failed(self._error)
        else:
            self.reply.notices += self._images.notices()

    def on_stderr(self, line: str) -> None:
        if backoff := _BACKOFF.match(line):
            attempt, status, error = backoff.groups()
            stated = _STATED_MESSAGE.search(error)
            delay = min(5 * 2 ** (int(attempt) - 1), 30)
            self.retrying(stated[1] if stated else error, delay, int(status or 0))
        elif wait := _TOLD_TO_WAIT.search(line):
            # Gemini gives up by itself on a quota that is spent, so whatever it waits for is brief.
            seconds = int(wait[1]) / 1000
            self.retrying(f"rate limit; retry in {seconds:.0f} s", seconds, 429)
        elif line.startswith("Error resuming session"):
            self.failed_as("session", line)
        elif line.startswith(_LOGIN_ERRORS):
            self._login_error = line
        self._last_stderr = line.strip() or self._last_stderr

    def conclude(self, exit_code: int | None) -> None:
        if not self.reply.finished:
            self._count_requests()
        if exit_code == _NOT_LOGGED_IN:
            self.failed_as("auth", self._error or self._login_error or self._last_stderr)
        elif exit_code and self._login_error and not self.reply.session:
            self.failed_as("auth", self._login_error)
        elif self._error and exit_code in _STATUS_BY_EXIT_CODE:
            self.failed(self._error, _STATUS_BY_EXIT_CODE[exit_code])


def _home(environment: Mapping[str, str]) -> Path:
    return providers.folder_named(environment, "GEMINI_CLI_HOME", "") / ".gemini"


def _with_dotenv(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment, with what Gemini adds to it from the user's `.env`."""
    own = _home(environment) / ".env"
    path = own if own.exists() else providers.folder_named(environment, "", ".env")
    return {**providers.read_dotenv(path), **environment}


def _way_to_log_in(environment: Mapping[str, str]) -> str:
    settings = providers.read_settings(_home(environment) / "settings.json")
    return text_at(settings, "security", "auth", "selectedType")


def _is_refusal(error: object) -> bool:
    return text_at(error, "type") in _REFUSALS or "Path not in workspace" in text_at(error, "message")


def _project_root(project_folder: Path) -> Path | None:
    """The directory that one of Gemini's project folders belongs to."""
    marker = project_folder / ".project_root"
    with suppress(OSError, ValueError):
        if marker.is_file():
            return Path(marker.read_text("utf-8").strip())
    return None
