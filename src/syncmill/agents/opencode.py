"""OpenCode."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.driver import CallRequest, Event, Invocation, decode_event
from syncmill.agents.loose_json import at, count_at, list_at, number_at, text_at
from syncmill.agents.model_driver import ModelDriver, option
from syncmill.agents.opencode_models import dropped, list_models
from syncmill.agents.prompts import render
from syncmill.model import ModelRequest, Usage
from syncmill.system.regex import regex
from syncmill.system.sandbox.homes.home import Home, Relocation, is_renewable

_CHANGING_TOOLS = ("write", "edit", "multiedit", "patch", "apply_patch", "bash")
_REFUSAL = regex(r"rejected permission|specified a rule which prevents")
_SUBAGENT_STEP = regex(r" message=stream .* agent=([\w-]{1,60}) mode=subagent")
_REQUEST = regex(r" message=stream providerID=(\S+) modelID=(\S+) .*small=false .*mode=(?:primary|all)")
_LOGGED_ERROR = regex(r' level=ERROR .*?\berror="(?:\w+Error: )?((?:\\.|[^"\\])*)"')

# Snapshots copy the workspace for an undo that is never used. A refusal would otherwise end the run.
_CONFIG = {"snapshot": False, "experimental": {"continue_loop_on_deny": True}}
_READ_ONLY = {"edit": "deny", "bash": "deny"}
_EDIT_ONLY = {"bash": "deny", "external_directory": "deny"}
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")


class OpenCode(ModelDriver):
    """The driver for `opencode run --format json`."""

    program = "opencode"
    key_variables = ("OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY")
    setting_variables = (
        "OPENCODE_CONFIG*",
        "OPENCODE_PERMISSION",
        "OPENCODE_DISABLE_*",
        "ANTHROPIC_BASE_URL",
        "OPENAI_BASE_URL",
    )
    session_markers = ("OPENCODE",)
    project_config: tuple[str, ...] = ("opencode.json", "opencode.jsonc", ".opencode")
    can_fork = True
    login_check = ("models",)
    exit_grace_seconds = 60  # it prints no result, and may go on after a last step to compact its context

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._logged_error = ""
        self._models: dict[str, Event] = {}

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        data = request.folder("XDG_DATA_HOME", ".local/share") / cls.program
        # The command can make this link itself, so it counts only if it leads to a login.
        login = data / "auth.json"
        linked = [login.name] if login.is_symlink() and is_renewable(login) else []
        state = request.folder("XDG_STATE_HOME", ".local/state") / cls.program
        settings = request.folder("XDG_CONFIG_HOME", ".config") / cls.program
        return [
            Home(data, ["./", *linked], read_only=[data / "bin", data / "worktree"]),
            Home(state, temporary=["locks"], relocation=Relocation("XDG_STATE_HOME", names_parent=True)),
            Home(settings, temporary=[".gitignore"], relocation=Relocation("XDG_CONFIG_HOME", names_parent=True)),
        ]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        # Its database holds the logins of accounts, beside the conversations.
        data = providers.folder_named(environment, "XDG_DATA_HOME", ".local/share") / cls.program
        return [data, *cls._settings_files(environment)]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        settings = [providers.read_settings(path) for path in cls._settings_files(environment)]
        settings.append(providers.parse_settings(environment.get(cls._variable("CONFIG_CONTENT"), "")))
        tables = [each.get("provider") for each in settings]
        text = "\n".join(providers.texts_in(tables))
        variables = [*cls.key_variables, cls._variable("*"), *providers.texts_in(tables, "env")]
        variables += re.findall(r"\{env:(\w+)\}", text)
        home = f"{providers.folder_named(environment, '', '')}/"
        files = [re.sub("^~/", lambda _: home, name) for name in re.findall(r"\{file:([^}]+)\}", text)]

        # It would take any cloud's login that it finds, so only the providers that the user has chosen get theirs.
        state = providers.folder_named(environment, "XDG_STATE_HOME", ".local/state") / cls.program / "model.json"
        chosen = [model or "", *providers.texts_in(settings, "model"), *providers.texts_in(settings, "small_model")]
        chosen += providers.texts_in(providers.read_settings(state).get("recent"), "providerID")
        chosen += [name for table in tables if isinstance(table, dict) for name in table]
        names = sorted({name.partition("/")[0] for name in chosen if name})
        own = providers.ProviderAccess(variables, [Path(name) for name in files if name.startswith("/")])
        return providers.joined([own, providers.of_providers(environment, names)])

    async def prepare(self, program: Sequence[str]) -> None:
        if self.settings.effort or any(file.is_image for file in self.request.attachments):
            self._models = await list_models(program, self.request)
        await self.take_turn_to_renew(self.request.folder("XDG_DATA_HOME", ".local/share") / self.program / "auth.json")

    def launch(self) -> Invocation:
        arguments = [
            # A title saves the model call that would write one. Retries and a subagent's steps show only in the log.
            *("run", "--format", "json", "--title", "syncmill", "--print-logs", "--log-level", "INFO"),
            *option("--model", self.settings.model),
            *option("--variant", self.settings.effort),
            *option("--session", self.resumed),
        ]
        if self.resumed and self.request.fork:
            arguments.append("--fork")
        arguments += self.settings.args
        # Last, since the option would take a word that follows it for another file.
        arguments += [f"--file={file.path}" for file in self.request.attachments if file.is_image]
        environment = self._configuration()
        if permissions := self._permissions():
            environment[self._variable("PERMISSION")] = json.dumps(permissions)
        # It loads a repository's plugins even with `--pure` and OPENCODE_DISABLE_PROJECT_CONFIG.
        return Invocation(arguments, render(self.request.prompt), environment, hidden=self.project_config)

    def _permissions(self) -> Event:
        """The user's permissions with this call's, or nothing if it needs none of its own."""
        is_limited = self.request.read_only or self.sandbox.is_lacking
        if not (is_limited or self.request.attachments):
            return {}
        permissions = decode_event(self.request.environment.get(self._variable("PERMISSION"), ""))
        if is_limited:
            permissions |= _READ_ONLY if self.request.read_only else _EDIT_ONLY
        if self.request.attachments:
            elsewhere = permissions.get("external_directory") or self._users_rule_for_elsewhere() or {}
            rules = elsewhere if isinstance(elsewhere, dict) else {"*": elsewhere}
            attached = {f"{file.path.parent}/*": "allow" for file in self.request.attachments}
            permissions["external_directory"] = rules | attached
        return permissions

    def _users_rule_for_elsewhere(self) -> str:
        """The one word, if any, that the user's settings have for all other folders. Rules by path would replace it."""
        settings = map(providers.read_settings, reversed(self._settings_files(self.request.environment)))
        return next(filter(None, (text_at(table, "permission", "external_directory") for table in settings)), "")

    def _configuration(self) -> dict[str, str]:
        """The variables that give OpenCode its settings. Any that the user has put there take the place of ours."""
        directory = self.request.directory
        users_own = self.request.environment.get(self._variable("CONFIG_CONTENT"))
        config = decode_event(users_own) if users_own else _CONFIG
        has_project_config = any((directory / name).exists() for name in self.project_config)
        if not (config and has_project_config):
            return {} if users_own else {self._variable("CONFIG_CONTENT"): json.dumps(config)}
        # It may read the project's settings again after its first event, and it rewrites what it reads.
        # The switch against that also hides the project's instructions, so they are named.
        found = [str(directory / name) for name in _INSTRUCTIONS if (directory / name).is_file()]
        config = config | {"instructions": [*list_at(config, "instructions"), *found[:1]]}
        return {self._variable("CONFIG_CONTENT"): json.dumps(config), self._variable("DISABLE_PROJECT_CONFIG"): "1"}

    def on_event(self, event: Event) -> None:
        self.reply.session = self.reply.session or text_at(event, "sessionID") or None
        part = at(event, "part")
        match event:
            case {"type": "step_start"}:
                self.reply.finished = False
                self.answered("thinking")
            case {"type": "text", "part": {"text": str(text)}}:
                self.said(text)
            case {"type": "tool_use", "part": {"tool": str(tool)}}:
                self._on_tool(text_at(part, "callID"), tool, at(part, "state"))
            case {"type": "step_finish"}:
                self.reply.finished = text_at(part, "reason") == "stop"
                self.used(_usage(part))
                self.reply.requests.append(_request(self.reply.model, part))
            case {"type": "error", "error": error}:
                self._on_error(error)

    def _on_tool(self, call: str, tool: str, state: object) -> None:
        withheld = tool == "invalid" and "unavailable tool" in text_at(state, "input", "error")
        if withheld:
            tool = text_at(state, "input", "tool")
        self.called(tool, at(state, "input"))
        # A call is printed only when it is over.
        milliseconds = number_at(state, "time", "end") - number_at(state, "time", "start")
        self.tool_began(call, tool, max(milliseconds, 0) / 1000)
        has_error = at(state, "status") == "error" or count_at(state, "metadata", "exit") > 0
        self.tool_ended(call, failed=withheld or has_error)
        if withheld or _REFUSAL.search(text_at(state, "error")):
            self.denied(tool, at(state, "input"), could_change=tool in _CHANGING_TOOLS)

    def _on_error(self, error: object) -> None:
        message = text_at(error, "data", "message") or text_at(error, "name")
        match text_at(error, "name"):
            case "ContextOverflowError":  # it compacts the context and goes on, or exits with an error
                self.reply.activity = "compacting its context"
            case "ProviderAuthError":
                self.failed_as("auth", message)
            case "UnknownError" if message.startswith("Unexpected server error"):  # its own server
                self.failed_as("error", message)
            case _:
                self.failed(message, count_at(error, "data", "statusCode"))

    def on_stderr(self, line: str) -> None:
        if logged := logged_error(line):
            self._logged_error = logged
            if is_retry(line):
                self.retrying(self._logged_error, None)
        elif request := _REQUEST.search(line):
            self.reply.model = f"{request[1]}/{request[2]}"
        elif subagent := _SUBAGENT_STEP.search(line):
            self.reply.activity = f"its subagent {subagent[1]} is working"
        elif line.endswith("Session not found"):
            self.failed_as("session", "Session not found")

    def conclude(self, exit_code: int | None) -> None:
        if self.reply.model in self._models:
            self.reply.notices += dropped(self.reply.model, self._models[self.reply.model], self.request)
        failure = self.reply.failure
        if failure and failure.message.startswith("Unexpected server error") and self._logged_error:
            no_account = re.search(r"no (?:providers|models)", self._logged_error, re.IGNORECASE)
            self.failed_as("auth" if no_account else "error", self._logged_error)

    @classmethod
    def logged_in(cls, exit_code: int | None, output: str) -> bool:
        return exit_code == 0 and re.search(r"^[\w.-]+/\S+$", output, re.MULTILINE) is not None

    @classmethod
    def _variable(cls, name: str) -> str:
        """The full name of one of its variables. A fork puts its own name in front."""
        return f"{cls.program.upper()}_{name}"

    @classmethod
    def _settings_files(cls, environment: Mapping[str, str]) -> list[Path]:
        """The files of the user's own that it reads its settings from."""
        folders = [providers.folder_named(environment, "XDG_CONFIG_HOME", ".config") / cls.program]
        folders += providers.files_named(environment, cls._variable("CONFIG_DIR"))
        names = ("config.json", f"{cls.program}.json", f"{cls.program}.jsonc")
        files = [folder / name for folder in folders for name in names]
        return [*files, *providers.files_named(environment, cls._variable("CONFIG"))]


def logged_error(line: str) -> str:
    """The error in a line of its log, or nothing."""
    found = _LOGGED_ERROR.search(line)
    return found[1].replace("\\n", " ").replace('\\"', '"') if found else ""


def is_retry(line: str) -> bool:
    """Whether a logged error is that of a request for the task itself, which it may make again."""
    return 'message="stream error"' in line and "small=true" not in line


def _request(model: str | None, step: object) -> ModelRequest:
    tokens = at(step, "tokens")
    cached = count_at(tokens, "cache", "read")
    written = count_at(tokens, "cache", "write")
    output = count_at(tokens, "output") + count_at(tokens, "reasoning")
    return ModelRequest(model, count_at(tokens, "input") + cached + written, cached, written, output)


def _usage(step: object) -> Usage:
    tokens = _request(None, step)
    cost = number_at(step, "cost") or None  # 0 also stands for a model with no known price
    return Usage(tokens.input, tokens.cached, tokens.output, cost)
