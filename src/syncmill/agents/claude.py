"""Claude Code."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from syncmill.agents import claude_input, providers
from syncmill.agents.abilities import printed_by
from syncmill.agents.driver import CallRequest, Event, Invocation
from syncmill.agents.loose_json import at, count_at, list_at, number_at, text_at
from syncmill.agents.messages_driver import MessagesDriver
from syncmill.agents.model_driver import add_usage, option
from syncmill.agents.prompts import render
from syncmill.agents.question_tool import questions_in
from syncmill.model import FailureKind, Usage
from syncmill.system.regex import regex
from syncmill.system.sandbox.homes.home import Home, Relocation, RenewalLock
from syncmill.system.text import slug

# Claude imports a file only at the start of a word, so `+@decorator` and `@@ -1 +1 @@` can stay as they are.
_MENTION = regex(r"(?<![A-Za-z0-9+\-\\@])(?=@)(?!@@?(?:[ \t\n]|\Z))")
# Its shell could fetch and read as much, so to refuse these would protect nothing.
_LOOKING_TOOLS = "Read,Glob,Grep,WebFetch,WebSearch"
_EDIT = ("--permission-mode", "acceptEdits", f"--allowedTools=Bash,{_LOOKING_TOOLS}")
_READ_CONFINED = ("--permission-mode", "dontAsk", f"--tools={_LOOKING_TOOLS}", f"--allowedTools={_LOOKING_TOOLS}")
_EDIT_ONLY = ("--permission-mode", "acceptEdits", "--tools=Read,Glob,Grep,Edit,Write,NotebookEdit,AskUserQuestion")
_READ_ONLY = ("--permission-mode", "dontAsk", "--tools=Read,Glob,Grep")
# `--bare` would drop the instruction files too, but with them a subscription's login.
_TEXT_ONLY = ("--permission-mode", "dontAsk", "--tools=", "--safe-mode", "--no-session-persistence")
_QUESTION_TOOL = "AskUserQuestion"
# With someone to ask, Claude also offers a plan mode, which it could not leave without approval.
_WITH_QUESTIONS = ("--permission-prompt-tool", "stdio", "--disallowedTools=EnterPlanMode,ExitPlanMode")
_CHANGING_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit", "Bash")
_TEMPORARY = (
    "backups",
    "shell-snapshots",
    "session*",
    "rm-guard",
    "debug",
    "todos",
    "tasks",
    "file-history",
    "*.lock*",
)
_LOCK = RenewalLock(".oauth_refresh.lock", "folder")
_SLUG_MAX_CHARACTERS = 200  # a longer one ends in a hash
_MISSING_TOOL = regex(r"Error: No such tool available: (\w+)")
_KINDS: dict[str, FailureKind] = {"authentication_failed": "auth", "billing_error": "quota"}
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": providers.aws,
    "CLAUDE_CODE_USE_MANTLE": providers.aws,
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": providers.aws,
    "CLAUDE_CODE_USE_VERTEX": providers.google_cloud,
    "CLAUDE_CODE_USE_FOUNDRY": providers.azure,
}
_KEY_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_MANAGED_SETTINGS = (
    Path("/etc/claude-code/managed-settings.json"),
    Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
)

# Settings that start nothing once hooks and MCP servers are off. Others, such as `apiKeyHelper` and `env`,
# can run a command or send the user's key elsewhere.
_HARMLESS_SETTINGS = {
    *("$schema", "permissions", "hooks", "model", "attribution", "includeCoAuthoredBy"),
    *("enabledMcpjsonServers", "disabledMcpjsonServers", "enableAllProjectMcpServers"),
}


class Claude(MessagesDriver):
    """The driver for `claude -p`."""

    program = "claude"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
    setting_variables = (
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_USE_*",
        "CLAUDE_CODE_DISABLE_*",
        "DISABLE_*",
        "ANTHROPIC_*_URL",
        "ANTHROPIC_*MODEL",
    )
    session_markers = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT")
    login_check = ("auth", "status")
    takes_max_turns = True
    states_cost = True
    efforts = ("low", "medium", "high", "xhigh", "max")

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._counted: set[str] = set()
        self._error = ""
        self._resets_at: float | None = None
        self._ended_turns = Usage()
        """The tokens of this call's turns that have had their result. A message can begin another."""
        self._input: claude_input.ClaudeInput | None = None
        """None if the prompt is all that Claude will read."""

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        # The folders of other projects hold their memories.
        home = request.folder("CLAUDE_CONFIG_DIR", ".claude")
        name = slug(str(request.directory))
        if len(name) <= _SLUG_MAX_CHARACTERS:
            conversations = f"projects/{name}/"
            others = []
        else:
            conversations = "projects/"
            others = [path for path in home.glob("projects/*") if not path.name.startswith(name[:_SLUG_MAX_CHARACTERS])]
        account = request.folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        relocation = Relocation("CLAUDE_CONFIG_DIR", moves_in=[account])
        return [Home(home, [conversations], [".credentials.json"], _TEMPORARY, others, _LOCK, relocation)]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        # `.claude.json` holds a key that was made by logging in, and the backups hold copies of it.
        home = providers.folder_named(environment, "CLAUDE_CONFIG_DIR", ".claude")
        beside = providers.folder_named(environment, "CLAUDE_CONFIG_DIR", "")
        paths = [home / ".credentials.json", home / "backups", beside / ".claude.json", beside / ".claude.json.backup"]
        if "env" in providers.read_settings(home / "settings.json"):
            paths.append(home / "settings.json")
        return paths

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        home = providers.folder_named(environment, "CLAUDE_CONFIG_DIR", ".claude")
        helpers: list[str] = []
        for path in (home / "settings.json", *_MANAGED_SETTINGS):
            settings = providers.read_settings(path)
            if isinstance(settings.get("env"), dict):
                environment = {**environment, **{name: str(value) for name, value in settings["env"].items()}}
            helpers += [text_at(settings, name) for name in _KEY_HELPERS]
        certificates = providers.files_named(environment, "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY")
        accesses = [providers.ProviderAccess([*cls.key_variables, "ANTHROPIC_*", "CLAUDE_CODE_*"], certificates)]
        accesses += [cloud(environment) for switch, cloud in _CLOUDS.items() if providers.is_on(environment, switch)]
        accesses += [providers.named_by_command(environment, helper) for helper in helpers if helper]
        return providers.joined(accesses)

    async def prepare(self, program: Sequence[str]) -> None:
        if self.request.text_only or self._has_own("--input-format"):
            return
        if claude_input.ARGUMENTS[-1] in await printed_by([*program, "--help"], self.request):
            self._input = claude_input.ClaudeInput()

    def _has_own(self, flag: str) -> bool:
        """Whether the user's `args` hold a flag."""
        return any(argument.partition("=")[0] == flag for argument in self.settings.args)

    def launch(self) -> Invocation:
        arguments = [
            *("-p", "--output-format", "stream-json", "--verbose"),
            *("--strict-mcp-config", "--settings", '{"disableAllHooks":true}'),
            *self._permissions(),
            *option("--model", self.settings.model),
            *option("--effort", self.settings.effort),
            *option("--max-turns", self.settings.max_turns),
            *self.resume_arguments(),
        ]
        environment = {
            # Memory is kept by directory, and a workspace serves one unrelated attempt after another.
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            # A task in the background would still be working when the result is printed.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        }
        if self.request.text_only:
            arguments += ["--setting-sources", "user"]
        else:
            arguments += self._project_sources(environment)
        attachments = self.request.attachments
        arguments += [f"--add-dir={folder}" for folder in sorted({file.path.parent for file in attachments})]
        images = [f'@"{file.path}"' for file in attachments if file.is_image]
        prompt = render([*self.request.prompt, *images], _MENTION)
        if self._input is None:
            return Invocation([*arguments, *self.settings.args], prompt, environment)

        arguments += claude_input.ARGUMENTS
        if not self.request.read_only and not self._has_own("--permission-prompt-tool"):
            arguments += _WITH_QUESTIONS
        self._input.send(prompt)
        return Invocation(
            [*arguments, *self.settings.args], environment=environment, talk=self._input.deliver, later_input=prompt
        )

    async def steer(self, text: str) -> bool:
        return self._input is not None and await self._input.steer(text)

    def _project_sources(self, environment: dict[str, str]) -> list[str]:
        """The arguments that leave out the project's risky settings, and still send its instructions."""
        directory = self.request.directory
        risky = [path.name for path in directory.glob(".claude/settings*.json") if not _harmless(path)]
        shared = [] if (directory / "CLAUDE.md").exists() else ["AGENTS.md"]
        # Claude reads AGENTS.md itself only where it finds no CLAUDE.local.md either.
        passed_over = shared if (directory / "CLAUDE.local.md").exists() else []
        if not risky:
            return self._appending(passed_over)
        # Leaving out a source of settings drops its instructions too.
        if risky == ["settings.local.json"]:
            return ["--setting-sources", "user,project", *self._appending([*passed_over, "CLAUDE.local.md"])]
        environment["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        return ["--setting-sources", "user", f"--add-dir={directory}", *self._appending([*shared, "CLAUDE.local.md"])]

    def _appending(self, names: Sequence[str]) -> list[str]:
        """The arguments that send those of these instruction files that exist. Claude takes only one such file."""
        directory = self.request.directory
        present = [name for name in names if (directory / name).is_file()]
        if len(present) > 1:
            texts = [(directory / name).read_text("utf-8", "replace") for name in present]
            present = [str(self.scratch_file("instructions.md", "\n\n".join(texts)))]
        return ["--append-system-prompt-file", *present] if present else []

    def _permissions(self) -> Sequence[str]:
        if self.request.text_only:
            return _TEXT_ONLY
        if self.request.read_only:
            return _READ_CONFINED if self.sandbox.backend else _READ_ONLY
        return _EDIT_ONLY if self.sandbox.is_lacking else _EDIT

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "system", "subtype": "api_retry"}:
                reason = text_at(event, "error").replace("_", " ")
                status = count_at(event, "error_status")
                message = f"HTTP {status}: {reason}" if status else f"connection failed: {reason}"
                self.retrying(message, number_at(event, "retry_delay_ms") / 1000, status)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": status_now}}:
                resets_at = number_at(event, "rate_limit_info", "resetsAt")
                self._resets_at = resets_at if resets_at and status_now == "rejected" else None
            case {"type": "system", "subtype": "init"} if self.reply.finished:
                # A message came too late for the last turn, and begins another. It may answer that turn's question.
                self.reply.finished = False
                self.reply.question = ""
            case {"type": "user", "isReplay": True} if self._input:
                self._input.note_echo(text_at(event, "uuid"))
            case {"type": "control_request", "request_id": request_id} if self._input:
                self._answer(self._input, request_id, at(event, "request"))
            case {"type": "assistant", "error": str(error)}:
                self._error = error
            case {"type": "user", "tool_use_result": str(outcome)} if missing := _MISSING_TOOL.match(outcome):
                self.time_tools(at(event, "message"))
                self.denied(missing[1], could_change=missing[1] in _CHANGING_TOOLS)
            case _:
                super().on_event(event)

    def _answer(self, claude: claude_input.ClaudeInput, request_id: object, request: object) -> None:
        """Answer a request. Claude asks only about tools that it was not allowed, and none of those may run."""
        question = questions_in(at(request, "input")) if at(request, "tool_name") == _QUESTION_TOOL else ""
        if question:
            self.reply.question = question
            claude.refuse_tool(request_id, "The user will answer in the next message.", ends_the_turn=True)
        elif at(request, "subtype") == "can_use_tool":
            claude.refuse_tool(request_id, "This is not permitted here. Go on without it.", ends_the_turn=False)
        else:
            claude.refuse_request(request_id)

    def count_usage(self, message: object) -> None:
        # Each block of a response is an event of its own, and all of them repeat its usage.
        response = text_at(message, "id")
        if response not in self._counted:
            self._counted.add(response)
            self.requested(message, _usage(at(message, "usage")))

    def on_result(self, result: Event) -> None:
        if self._input:
            self._input.close_if_idle()
        for denial in list_at(result, "permission_denials"):
            tool = text_at(denial, "tool_name")
            if tool != _QUESTION_TOOL:
                self.denied(tool, at(denial, "tool_input"), could_change=tool in _CHANGING_TOOLS)
        usage = _usage(at(result, "usage"))
        if usage.input:
            self._ended_turns = add_usage(self._ended_turns, usage)
            self._complete_the_last_request()
            # The tokens are this turn's, but the cost is the whole session's.
            total = number_at(result, "total_cost_usd")
            earlier = self.earlier.cost_usd or 0
            cost = round(total - earlier if total > earlier else total, 10)
            self.reply.usage = replace(self._ended_turns, cost_usd=cost or None)
            self.reply.totals = Usage(cost_usd=total or None)
        if not result.get("is_error"):
            self.reply.text = text_at(result, "result") or self.reply.text
        elif not self.reply.question:  # or we ended the turn, which Claude calls an error
            self._on_error(result)

    def _complete_the_last_request(self) -> None:
        """Add the output that only a result tells of. A message has the count from when the model began to write."""
        requests = self.reply.requests
        missing = self._ended_turns.output - sum(request.output for request in requests)
        if requests and missing > 0:
            requests[-1] = replace(requests[-1], output=requests[-1].output + missing)

    def _on_error(self, result: Event) -> None:
        message = text_at(result, "result") or " ".join(map(str, list_at(result, "errors")))
        if result.get("subtype") == "error_max_turns":
            self.failed_as("turns", message or "reached the turn limit")
        elif message.startswith("No conversation found"):
            self.failed_as("session", message)
        elif self._error in _KINDS:
            self.failed_as(_KINDS[self._error], message)
        else:
            self.failed(message, count_at(result, "api_error_status"))
        if self.reply.failure and self._resets_at and self._error == "rate_limit":
            self.reply.failure = replace(self.reply.failure, kind="quota", resets_at=self._resets_at)


def _usage(usage: object) -> Usage:
    cached = count_at(usage, "cache_read_input_tokens")
    fresh = count_at(usage, "input_tokens") + count_at(usage, "cache_creation_input_tokens")
    return Usage(fresh + cached, cached, count_at(usage, "output_tokens"))


def _harmless(settings: Path) -> bool:
    """Whether a settings file of the repository's holds only keys that cannot run anything."""
    try:
        if not settings.is_file():
            return False
        keys = msgspec.json.decode(settings.read_bytes(), type=dict).keys()
        return keys <= _HARMLESS_SETTINGS
    except (OSError, ValueError, RecursionError):
        return False
