"""Where programs keep keys and logins, on Linux and on macOS.

A place starts with `~`, `/` or a variable. `$CONFIG`, `$DATA`, `$STATE` and `$CACHE` stand for every folder in which a
program may keep such files: the one that XDG's variable names, its default, and those of macOS.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from glob import escape, glob
from pathlib import Path

_KEYS = """
~/.ssh ~/.gnupg $GNUPGHOME ~/.age $CONFIG/age $CONFIG/sops $CONFIG/chezmoi/key.txt ~/.minisign ~/.pki ~/.Xauthority
$XAUTHORITY $KRB5CCNAME $KRB5_CLIENT_KTNAME $DATA/mkcert/rootCA-key.pem ~/.step/secrets ~/.android/adbkey
~/.ethereum/keystore ~/.foundry/keystores $CONFIG/solana/id.json
"""
_CLOUDS = """
~/.aws $AWS_CONFIG_FILE $AWS_SHARED_CREDENTIALS_FILE ~/.awsvault $CONFIG/gcloud $CLOUDSDK_CONFIG ~/.boto ~/.gsutil
~/.s3cfg ~/.azure $AZURE_CONFIG_DIR ~/.kube $KUBECONFIG ~/.minikube/profiles ~/.oci ~/.aliyun ~/.bluemix $CONFIG/doctl
$CONFIG/hcloud $CONFIG/scw $CONFIG/linode-cli $CONFIG/openstack ~/.fly/config.yml $CONFIG/netlify ~/.netlify
$DATA/com.vercel.cli ~/.wrangler/config $CONFIG/.wrangler ~/.cloudflared ~/.railway/config.json ~/.supabase
$CONFIG/configstore ~/.terraform.d/credentials.tfrc.json ~/.pulumi/credentials.json $PULUMI_HOME/credentials.json
~/.vault-token ~/.doppler ~/.infisical ~/.databrickscfg ~/.snowflake ~/.snowsql/config ~/.dbt/profiles.yml
$CONFIG/rclone $RCLONE_CONFIG ~/.mc $CONFIG/stripe ~/.sentryclirc $CONFIG/ngrok ~/.modal.toml ~/.kaggle $CONFIG/kaggle
$CACHE/huggingface/token $CACHE/huggingface/stored_tokens $HF_HOME/token $HF_HOME/stored_tokens ~/.huggingface/token
~/.mylogin.cnf /run/secrets ~/.env
"""
_FORGES = """
~/.git-credentials $CONFIG/git/credentials ~/.git-credential-cache $CACHE/git/credential ~/.gcm $CONFIG/gh
$GH_CONFIG_DIR $CONFIG/hub $CONFIG/glab-cli $GLAB_CONFIG_DIR $CONFIG/tea ~/.subversion/auth ~/.authinfo ~/.authinfo.gpg
"""
# These serve to publish, or to fetch images, and no package manager installs with them.
_PUBLISHING = """
~/.pypirc ~/.gem/credentials $DATA/gem/credentials ~/.docker/config.json $DOCKER_CONFIG/config.json ~/.dockercfg
$CONFIG/containers/auth.json $REGISTRY_AUTH_FILE $CONFIG/helm/registry $CONFIG/helm/repositories.yaml
"""
_PASSWORD_STORES = """
$DATA/keyrings ~/.gnome2/keyrings $DATA/kwalletd $DATA/python_keyring ~/Library/Keychains ~/.password-store
$PASSWORD_STORE_DIR $DATA/gopass ~/.passage $CONFIG/op ~/.op ~/.1password $CONFIG/1Password $CONFIG/Bitwarden*
~/Library/Group?Containers/*1password $DATA/rbw $CONFIG/keepassxc ~/.lpass $DATA/lpass
"""
_BROWSERS_AND_APPS = """
~/.mozilla $CONFIG/mozilla $CONFIG/Firefox ~/.librewolf ~/.zen $CONFIG/zen $CONFIG/google-chrome* $CONFIG/Google/Chrome*
$CONFIG/chromium $CONFIG/BraveSoftware $CONFIG/microsoft-edge* $CONFIG/Microsoft?Edge* $CONFIG/vivaldi $CONFIG/opera
$CONFIG/com.operasoftware.Opera $CONFIG/Arc ~/snap/firefox ~/snap/chromium ~/snap/brave ~/.var/app ~/Library/Safari
~/Library/Cookies ~/Library/Containers/com.apple.Safari ~/.thunderbird ~/Library/Thunderbird ~/Library/Mail
~/Library/Messages $CONFIG/Slack $CONFIG/discord $CONFIG/Signal $CONFIG/Code/User/globalStorage ~/.msmtprc
$CONFIG/Claude
"""
_HISTORIES = """
~/.*_history ~/.history ~/.histfile ~/.zhistory $HISTFILE $ZDOTDIR/.zsh_history ~/.zsh_sessions ~/.bash_sessions
$STATE/zsh/history $STATE/bash/history $DATA/fish/fish_history $DATA/atuin $DATA/mcfly $CONFIG/nushell/history.*
$DATA/powershell/PSReadLine ~/.ipython/profile_default/history.sqlite ~/.viminfo
"""
# A socket that was mounted into a container is in no list of the kernel's there.
_SERVICES = """
$XDG_RUNTIME_DIR /run/*.sock /var/run/docker.sock /run/podman /run/containerd /run/dbus/system_bus_socket
/run/host-services ~/.docker/run ~/.docker/desktop ~/.colima ~/.lima ~/.orbstack/run ~/.orbstack/ssh ~/.rd/docker.sock
"""
_REGISTRY_LOGINS = """
~/.netrc ~/_netrc $NETRC ~/.cargo/credentials ~/.cargo/credentials.toml $CARGO_HOME/credentials
$CARGO_HOME/credentials.toml $CONFIG/pypoetry/auth.toml $POETRY_CONFIG_DIR/auth.toml $DATA/uv/credentials
$UV_CREDENTIALS_DIR ~/.composer/auth.json $CONFIG/composer/auth.json $COMPOSER_HOME/auth.json $CONFIG/pnpm/auth.ini
~/.ivy2/.credentials ~/.sbt/.credentials $CONFIG/dart/pub-tokens.json ~/.hex/hex.config ~/.m2/settings-security.xml
"""
_REGISTRY_SETTINGS = """
~/.npmrc $NPM_CONFIG_USERCONFIG $npm_config_userconfig $CONFIG/pnpm/rc ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml
$CONFIG/.bunfig.toml $CONFIG/pip/pip.conf ~/.pip/pip.conf $PIP_CONFIG_FILE $CONFIG/uv/uv.toml $UV_CONFIG_FILE
$CONFIG/pypoetry/config.toml $CONFIG/pdm/config.toml ~/.cargo/config.toml $CARGO_HOME/config.toml $CONFIG/go/env
~/.m2/settings.xml ~/.gradle/gradle.properties $GRADLE_USER_HOME/gradle.properties ~/.bundle/config ~/.gemrc ~/.condarc
~/.nuget/NuGet/NuGet.Config
"""
_OTHER_SETTINGS = """
~/.gitconfig $CONFIG/git/config $GIT_CONFIG_GLOBAL ~/.hgrc ~/.bashrc ~/.bash_profile ~/.profile ~/.zshrc ~/.zshenv
~/.zprofile $ZDOTDIR/.zshrc $ZDOTDIR/.zshenv $CONFIG/fish/config.fish $CONFIG/mise/config.toml ~/.curlrc ~/.wgetrc
~/.terraformrc ~/.pg_service.conf ~/.pgpass $PGPASSFILE
"""
# Whole folders: a CLI renews a login by renaming a new file into place, which would undo a mount over the old one.
_AGENTS = {
    "claude": "~/.claude $CLAUDE_CONFIG_DIR ~/Library/Keychains",
    "codex": "~/.codex $CODEX_HOME ~/Library/Keychains",
    "gemini": "~/.gemini $GEMINI_CLI_HOME/.gemini ~/Library/Keychains",
    "kimi": "~/.kimi ~/.kimi-code $KIMI_CODE_HOME",
    "qwen": "~/.qwen $QWEN_HOME",
    "aider": "~/.aider.conf.yml ~/.aider/oauth-keys.env",
    "amp": "$DATA/amp",
    "auggie": "~/.augment",
    "cline": "~/.cline/data",
    "cn": "~/.continue",
    "copilot": "~/.copilot $CONFIG/github-copilot ~/Library/Keychains",
    "crush": "$DATA/crush",
    "cursor": "$CONFIG/cursor ~/.cursor/mcp.json $CONFIG/Cursor/User/globalStorage ~/Library/Keychains",
    "droid": "~/.factory ~/Library/Keychains",
    "goose": "$CONFIG/goose",
    "llm": "$CONFIG/io.datasette.llm",
    "pi": "~/.pi/agent $PI_CODING_AGENT_DIR",
    "vibe": "~/.vibe $VIBE_HOME ~/Library/Keychains",
}
_USUAL_FOLDERS = {
    "$CONFIG": ("XDG_CONFIG_HOME", ".config", "Library/Application Support", "Library/Preferences"),
    "$DATA": ("XDG_DATA_HOME", ".local/share", "Library/Application Support"),
    "$STATE": ("XDG_STATE_HOME", ".local/state"),
    "$CACHE": ("XDG_CACHE_HOME", ".cache"),
}
_SYSTEM_FOLDERS = ("/dev/", "/etc/", "/usr/", "/nix/store/")


class Credentials:
    """Finds the credentials that a user has, by their real paths."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._starts = {"~": [str(Path.home())], "": ["/"]}

    def personal(self) -> list[Path]:
        """List what no command needs in order to build or to test."""
        places = self._find(_KEYS + _CLOUDS + _FORGES)
        others = self._find(_PUBLISHING + _PASSWORD_STORES + _BROWSERS_AND_APPS + _HISTORIES + _SERVICES)
        return with_link_targets(places) + others

    def registry_logins(self) -> list[Path]:
        """List the files that hold nothing but the logins with which packages are installed."""
        return self._find(_REGISTRY_LOGINS)

    def registry_settings(self) -> list[Path]:
        """List the package managers' settings, which may have a login among them."""
        return self._find(_REGISTRY_SETTINGS)

    def other_settings(self) -> list[Path]:
        """List the other settings files into which people write a secret."""
        return self._find(_OTHER_SETTINGS)

    def of_agents(self) -> list[Path]:
        """List the folders and logins of coding agents."""
        return self._find(" ".join(_AGENTS.values()))

    def of_agent(self, program: str) -> list[Path]:
        """List those that belong to a program, such as `goose` or `cursor-agent`."""
        return self._find(_AGENTS.get(program.partition("-")[0], ""))

    def _find(self, places: str) -> list[Path]:
        found = []
        for place in places.split():
            start, _, rest = place.partition("/")
            for folder in self._folders(start):
                if "*" in rest:
                    found += glob(os.path.join(escape(folder), rest))
                else:
                    found.append(os.path.join(folder, rest) if rest else folder)
        return real_paths(found)

    def _folders(self, start: str) -> list[str]:
        """Return what the start of a place stands for."""
        if start not in self._starts:
            variable, *defaults = _USUAL_FOLDERS.get(start, (start[1:],))
            named = self._environment.get(variable, "").removeprefix("FILE:").split(os.pathsep)
            paths = [*map(os.path.expanduser, named), *(os.path.join(Path.home(), name) for name in defaults)]
            self._starts[start] = [
                path for path in dict.fromkeys(paths) if os.path.isabs(path) and os.path.exists(path)
            ]
        return self._starts[start]


def real_paths(paths: Iterable[str | Path]) -> list[Path]:
    """Return the real paths of those of these that exist, each once."""
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths if os.path.exists(path)))


def with_link_targets(paths: Iterable[Path]) -> list[Path]:
    """Add what the links directly within these folders lead to, as those that a manager of dotfiles makes."""
    found = []
    for path in paths:
        found += [path, *_link_targets(path)]
    return found


def _link_targets(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for target in real_paths(entry.path for entry in entries if entry.is_symlink()):
            if not str(target).startswith(_SYSTEM_FOLDERS):
                yield target
