"""A CLI that renews its login as Claude, Qwen or Codex does. The provider is a folder, and its tokens work once.

`fake_login_cli.py NAME PROVIDER` adds `renewed` or `reused` to PROVIDER/answers. A renewal waits for as long as
PROVIDER/hold exists.
"""

import json
import os
import sys
import time
from pathlib import Path

HOMES = {
    "claude": ("CLAUDE_CONFIG_DIR", ".credentials.json", ".oauth_refresh.lock"),
    "qwen": ("QWEN_HOME", "oauth_creds.json", "oauth_creds.lock"),
    "codex": ("CODEX_HOME", "auth.json", None),
}
EXPIRY = {"claude": "expiresAt", "qwen": "expiry_date", "codex": "expires"}


def wait_while(path: Path) -> None:
    while path.exists():
        time.sleep(0.01)


def take(lock: Path, is_folder: bool) -> None:
    while True:
        try:
            return lock.mkdir() if is_folder else lock.touch(exist_ok=False)
        except FileExistsError:
            time.sleep(0.01)


def renew(name: str, login: Path, token: str, provider: Path) -> None:
    try:
        (provider / token).unlink()
    except FileNotFoundError:
        answer, renewed = "reused", ""
    else:
        answer, renewed = "renewed", "second"
    with (provider / "answers").open("a") as answers:
        print(answer, file=answers)
    wait_while(provider / "hold")
    target = login.resolve()
    draft = target.with_name(f"{target.name}.tmp.{os.getpid()}")
    draft.write_text(json.dumps({"refresh_token": renewed, EXPIRY[name]: 4_000_000_000}))
    draft.replace(target)


def main(name: str, provider: Path) -> None:
    variable, file, lock = HOMES[name]
    home = Path(os.environ.get(variable) or Path.home() / f".{name}")
    (provider / f"started-{os.urandom(4).hex()}").touch()
    if lock:
        take(home / lock, is_folder=name == "claude")
    login = json.loads((home / file).read_text())
    if login[EXPIRY[name]] < time.time():
        renew(name, home / file, login["refresh_token"], provider)
    if lock:
        (os.rmdir if name == "claude" else os.unlink)(home / lock)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
