"""OpenAI Codex."""

import json
import os
import re
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from syncmill.agents import providers
from syncmill.agents.codex_exec import ExecReader
from syncmill.agents.codex_home import DATABASES, confined_home, home_without_instructions, uses_keyring
from syncmill.agents.codex_modes import can_use_server
from syncmill.agents.codex_sandbox import fit_sandboxes
from syncmill.agents.codex_server import ServerTurn
from syncmill.agents.codex_settings import forget_trust, takes_a_profile, toml_string, trust_records, write_profile
from syncmill.agents.driver import CallRequest, Event, Invocation, decode_event
from syncmill.agents.loose_json import at, list_at
from syncmill.agents.model_driver import ModelDriver, option
from syncmill.agents.prompts import render
from syncmill.config.schema import AgentSettings
from syncmill.system import process
from syncmill.system.regex import regex
from syncmill.system.sandbox.homes.home import Home

_COLOUR = regex(r"\x1b\[[\d;]*m")
_REJECTED_COMMAND = regex(r" ERROR codex_core::tools::router: error=.*(?:Rejected\(|approval policy is Never)")
_SKILL_NAME = regex(r"^name:[ \t'\"]*([\w:-]+)", re.MULTILINE)

# Given as settings, because `--disable` rejects a feature that this version of Codex does not know.
_TOOL_FEATURES = (
    *("shell_tool", "view_image", "image_generation", "browser_use", "computer_use", "goals", "sleep_tool"),
    *("multi_agent_v2", "code_mode", "code_mode_only", "code_mode_host", "apps", "plugins", "tool_suggest"),
)
_TEXT_ONLY = (
    *(f"features.{feature}=false" for feature in (*_TOOL_FEATURES, "memories", "shell_snapshot")),
    *("web_search='disabled'", "agents.enabled=false", "notify=[]"),
    *("tools.update_plan.enabled=false", "tools.experimental_request_user_input.enabled=false"),
    *("project_doc_max_bytes=0", "skills.include_instructions=false", 'developer_instructions=""'),
)
_TEXT_ONLY_INSTRUCTIONS = "You have no tools. Answer the user's message in text."
# A login shell reads /etc/profile, which replaces PATH on Debian and reorders it on macOS.
_NO_LOGIN_SHELL = "allow_login_shell=false"
_HEADLESS = ('approval_policy="never"', "features.hooks=false", _NO_LOGIN_SHELL)
_CATALOGUE_SECONDS = 20
# Without it, the tool that waits for an answer works only in plan mode.
_QUESTION_TOOL = "default_mode_request_user_input"


class Codex(ModelDriver):
    """The driver for `codex app-server`, and for `codex exec --json` where that cannot be used."""

    program = "codex"
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    setting_variables = ("CODEX_HOME", "OPENAI_BASE_URL")
    session_markers = ("CODEX_THREAD_ID",)
    # Recent versions do their work in a server that all their screens share. It would have another
    # session's environment, and go on editing after this one is closed.
    screen_flags = ("--no-daemon",)
    can_fork = True
    login_check = ("login", "status")

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._arguments: list[str] = []
        self._overrides: list[str] = []
        """Lines of TOML, which take the place of the user's settings for this call."""
        self._folders: list[Path] = []
        """Where its own sandbox lets it write, beside the workspace."""
        self._takes_a_profile = False
        self._uses_server = False
        self._turn: ServerTurn | None = None
        self._exec = ExecReader(self, self._codex_home)
        self._environment: dict[str, str] = {}
        self._mode = "read-only" if request.read_only or request.text_only else "workspace-write"

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        return [confined_home(request)]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        home = providers.folder_named(environment, "CODEX_HOME", ".codex")
        # Its snapshots of the shell hold every variable that the user has exported.
        names = ("auth.json", ".credentials.json", "secrets", ".env", "config.toml", "shell_snapshots")
        return [home / name for name in names]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        home = providers.folder_named(environment, "CODEX_HOME", ".codex")
        files = [Path("/etc/codex/config.toml"), home / "config.toml", *home.glob("*.config.toml")]
        settings = [providers.read_settings(path) for path in files]
        tables = [each.get("model_providers") for each in settings]
        named = [*providers.texts_in(tables, "env_key"), *providers.texts_in(tables, "env_http_headers")]
        accesses = [providers.ProviderAccess([*cls.key_variables, "CODEX_*", *named], [])]
        accesses.append(providers.named_by_command(environment, " ".join(providers.texts_in(tables, "auth"))))
        if uses_keyring(home):  # on Linux, that is reached through D-Bus
            accesses.append(providers.ProviderAccess(["DBUS_SESSION_BUS_ADDRESS"], []))
        if any("bedrock" in name for name in providers.texts_in(settings, "model_provider")):
            accesses.append(providers.aws(environment))
        return providers.joined(accesses)

    @classmethod
    def screen_arguments(cls, settings: AgentSettings) -> Sequence[str]:
        return ("--config", _NO_LOGIN_SHELL, *super().screen_arguments(settings))

    @classmethod
    def forget_trust(cls, request: CallRequest) -> None:
        forget_trust(request.folder("CODEX_HOME", ".codex"), request.directory)

    async def prepare(self, program: Sequence[str]) -> None:
        self.forget_trust(self.request)
        # A helper command may renew the login too.
        await self.take_turn_to_renew(self._codex_home / "auth.json")
        self._takes_a_profile = await takes_a_profile(program, self.request)
        if self.request.text_only:
            await self._take_tools_away(program)
            return
        await self._fit_sandboxes(program)
        # The server can use no profile of the user's, and a Codex too old for ours is too old for its protocol.
        self._uses_server = self._takes_a_profile and await can_use_server(program, self.request)

    async def _fit_sandboxes(self, program: Sequence[str]) -> None:
        """Arrange for Codex's own sandbox to run inside ours, or for one of the two to run alone."""
        fit = await fit_sandboxes(program, self.request, self._users_settings(), self._codex_home / DATABASES)
        if fit.obstacle:
            self.failed_as("launch", fit.obstacle)
        self.sandbox = fit.policy
        self._mode = fit.mode
        self._environment = fit.environment
        self._folders = fit.folders
        self._overrides = list(fit.settings)

    async def _take_tools_away(self, program: Sequence[str]) -> None:
        """Arrange for a text-only call."""
        self._environment = {"CODEX_HOME": str(home_without_instructions(self.request))}
        instructions = self.scratch_file("instructions.md", _TEXT_ONLY_INSTRUCTIONS)
        settings = [*_TEXT_ONLY, f"model_instructions_file={toml_string(instructions)}"]
        catalogue = await self._catalogue_without_tools(program)
        if catalogue:
            settings.append(f"model_catalog_json={toml_string(catalogue)}")
        self._arguments = ["--ephemeral", "--skip-git-repo-check"]
        self._overrides = settings

    async def _catalogue_without_tools(self, program: Sequence[str]) -> Path | None:
        """Write a copy of the catalogue of models in which none has a tool. None if Codex lists no models.

        `apply_patch` and code mode come with a model's entry in the catalogue, whatever the features say.
        """
        log = self.request.scratch / "models.log"
        environment = {**self.request.environment, **self._environment}
        command = process.Command([*program, "debug", "models"], self.request.directory, environment)
        await process.run(command, process.Limits(_CATALOGUE_SECONDS), log, log.with_suffix(".stderr"))
        output = log.read_bytes() if log.exists() else b""
        listed = list_at(decode_event(output), "models")
        toolless: Event = {"apply_patch_tool_type": None, "tool_mode": None, "experimental_supported_tools": []}
        models = [model | toolless for model in listed if isinstance(model, dict)]
        return self.scratch_file("models.json", json.dumps({"models": models})) if models else None

    def launch(self) -> Invocation:
        prompt = render(self.request.prompt, self._skill_mention())
        return self._launch_server(prompt) if self._uses_server else self._launch_exec(prompt)

    def _launch_server(self, prompt: str) -> Invocation:
        settings = self._call_settings()
        if at(self._users_settings(), "features", _QUESTION_TOOL) is None:
            settings.append(f"features.{_QUESTION_TOOL}=true")
        self._turn = ServerTurn(self, prompt, self._mode, self._folders)
        return Invocation(
            ["app-server", *_as_options(settings), *self.settings.args],  # it takes no profile
            environment=self._environment,
            talk=self._turn.talk,
            later_input="\n".join([prompt, *map(str, self._folders)]),
        )

    def _launch_exec(self, prompt: str) -> Invocation:
        self._exec.pass_over_earlier_calls()
        arguments = [
            *("exec", "--json", "--cd", str(self.request.directory)),
            *("--sandbox", self._mode),
            *self._settings_arguments(),
            *option("--model", self.settings.model),
            *(f"--add-dir={folder}" for folder in self._folders),
            *self._arguments,
            *self.settings.args,
            *option("fork" if self.request.fork else "resume", self.resumed),
            *(f"--image={path}" for path in self._images_for_exec()),
            "-",
        ]
        return Invocation(arguments, prompt, self._environment)

    def _images_for_exec(self) -> Iterator[Path]:
        """The paths of the images. `--image` splits its value at commas, so such a path is given through a link."""
        for number, file in enumerate(self.request.attachments):
            if not file.is_image:
                continue
            if "," not in str(file.path):
                yield file.path
                continue
            link = self.request.scratch / f"{number}-{file.path.name.replace(',', '-')}"
            link.unlink(missing_ok=True)  # an earlier launch of this call may have made it
            link.symlink_to(file.path)
            yield link

    def _settings_arguments(self) -> list[str]:
        """The arguments that give `exec` this call's settings: a profile, or else `--config`, which is deprecated."""
        settings = self._call_settings()
        home = Path(self._environment.get("CODEX_HOME", self._codex_home))
        profile = write_profile(home, settings) if self._takes_a_profile else None
        if profile is None:
            return _as_options(settings)
        weakref.finalize(self, profile.unlink, missing_ok=True)  # however the call ends
        return ["--profile", profile.name.removesuffix(".config.toml")]

    def _call_settings(self) -> list[str]:
        """The lines of TOML that take the place of the user's settings for this call."""
        settings = [*_HEADLESS, *self._overrides]
        if servers_off := self._servers_off():
            settings.append(servers_off)
        if self.settings.effort:
            settings.append(f"model_reasoning_effort={toml_string(self.settings.effort)}")
        # A record is left only where it could not be removed.
        if trusted := trust_records(self._codex_home, self.request.directory):
            tables = (f'{toml_string(name)}={{trust_level="untrusted"}}' for name in trusted)
            settings.append(f"projects={{{','.join(tables)}}}")
        return settings

    @property
    def _codex_home(self) -> Path:
        return self.request.folder("CODEX_HOME", ".codex")

    def _users_settings(self) -> dict[str, Any]:
        return providers.read_settings(self._codex_home / "config.toml")

    def _servers_off(self) -> str | None:
        """The setting that switches the user's MCP servers off, if there are any.

        Codex skips an untrusted repository's servers, but the user's go off only by name.
        """
        servers = self._users_settings().get("mcp_servers")
        if not servers or not isinstance(servers, dict):
            return None
        tables = (f"{toml_string(name)}={{enabled=false}}" for name in servers)
        return f"mcp_servers={{{','.join(tables)}}}"

    def _skill_mention(self) -> re.Pattern[str]:
        """A pattern for the mentions that load a skill, such as `$name`.

        Only the names of skills are broken up, so shell code stays readable.
        """
        names: set[str] = set()
        directory = self.request.directory
        for root in (directory / ".agents", directory / ".codex", self.request.home / ".agents", self._codex_home):
            names |= _skill_names(root / "skills")
        named = "".join(rf"|{re.escape(name)}(?![A-Za-z0-9_-])" for name in sorted(names))
        return re.compile(rf"(?<=\$)(?=[\w:-]+\]\s*\({named})")  # `[$any](path)` names a skill by its path

    async def steer(self, text: str) -> bool:
        return self._turn is not None and await self._turn.steer(text)

    async def interrupt(self) -> None:
        if self._turn:
            await self._turn.interrupt()

    def on_event(self, event: Event) -> None:
        (self._turn or self._exec).on_event(event)

    def conclude(self, exit_code: int | None) -> None:
        if self._turn:
            self._turn.conclude()
        else:
            self._exec.read_conversation()

    def on_stderr(self, line: str) -> None:
        line = _COLOUR.sub("", line)  # the server colours its log even in a pipe
        if "error=patch rejected" in line:
            self.denied("apply_patch", could_change=True)
        elif _REJECTED_COMMAND.search(line):
            self.denied("shell", could_change=True)
        elif line.startswith("Error: ") and "no rollout found" in line:
            self.failed_as("session", line.removeprefix("Error: "))


def _as_options(settings: Sequence[str]) -> list[str]:
    return [word for setting in settings for word in ("--config", setting)]


def _skill_names(folder: Path) -> set[str]:
    """The names of the skills up to four levels below a folder: each one's folder, and the name that it states."""
    names = set()
    for pattern in ("*", "*/*", "*/*/*", "*/*/*/*"):
        for skill in folder.glob(f"{pattern}/SKILL.md"):
            names.add(skill.parent.name)
            if not os.path.isfile(skill):
                continue
            with suppress(OSError):
                stated = _SKILL_NAME.search(skill.read_text("utf-8", "replace"))
                if stated:
                    names.add(stated[1])
    return names
