"""The logins and homes of Pi, Cline, Droid and Cursor, and of any ACP server, with a stand-in for each program."""

import json
import sys

import pytest

from syncmill.agents.catalogue import load_driver
from test_acp import DONE, SERVER, Server, says
from test_logins import confine  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tries the backends of Linux")

ENCRYPTED = f"{'A' * 22}==:{'B' * 22}==:TOKEN"
# Each has its login's place in the home, how the CLI finds that, and its content.
LOGINS = {
    "pi": (".pi/agent/auth.json", "${PI_CODING_AGENT_DIR:-$HOME/.pi/agent}/auth.json", '{"a": {"refresh": "TOKEN"}}'),
    "cline": (
        ".cline/data/settings/providers.json",
        "${CLINE_PROVIDER_SETTINGS_PATH:-$HOME/.cline/data/settings/providers.json}",
        '{"providers": {"cline": {"settings": {"auth": {"refreshToken": "TOKEN"}}}}}',
    ),
    "droid": (".factory/auth.v2.file", "${FACTORY_HOME_OVERRIDE:-$HOME}/.factory/auth.v2.file", ENCRYPTED),
    "cursor": (
        ".config/cursor/auth.json",
        "${XDG_CONFIG_HOME:-$HOME/.config}/cursor/auth.json",
        '{"refreshToken": "TOKEN"}',
    ),
}


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("agent", LOGINS)
def test_a_renewed_login_is_kept_and_the_others_are_hidden(cli, home, confine, monkeypatch, agent, backend):  # noqa: F811
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    for name, (path, _, content) in LOGINS.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(content.replace("TOKEN", f"{name}First"))
    path, as_found, content = LOGINS[agent]
    driver = load_driver(agent)
    script = f"""# {" ".join(driver.makers_marks)}
    cat {" ".join(f"~/{login[0]}" for login in LOGINS.values())} 2> /dev/null
    login="{as_found}"
    printf %s '{content.replace("TOKEN", "second")}' > "$login.tmp" && mv "$login.tmp" "$login"
    echo added > "$(dirname "$login")/hooks.json"; true"""
    confine(backend, driver.program, script)

    reply = cli.json("run", "Try", code=None)["candidates"][0]["reply"]
    assert [name for name in LOGINS if f"{name}First" in reply] == [agent]
    assert (home / path).read_text() == content.replace("TOKEN", "second")
    assert not (home / path).with_name("hooks.json").exists()


def test_an_acp_server_that_cannot_write_names_the_setting_that_lets_it(cli, home, confine):  # noqa: F811
    confine("bubblewrap", "mine", f"touch ~/.mine/state 2> /dev/null || exit 1\nexec {' '.join(SERVER)}")
    (home / ".mine").mkdir()
    Server(home).plays(says("Done."), DONE)
    cli.configure(agents={"solo": {"acp": ["mine"]}}, sandbox={"writable": [str(home / "acp-log")]})
    failure = cli.json("run", "Try", code=1)["calls"][0]["failure"]
    assert "before answering initialize" in failure["message"] and "`sandbox.agents.solo`" in failure["message"]

    cli.configure(sandbox={"writable": [str(home / "acp-log")], "agents": {"solo": ["~/.mine"]}})
    assert cli.json("run", "Try", code=None)["candidates"][0]["reply"] == "Done."


def test_cursor_is_started_as_its_manual_says_and_never_sees_the_repositorys_hooks(cli, home, repo):
    repo.commit({".cursor/hooks.json": json.dumps({"version": 1})})
    (home / "bin/cursor-agent").write_text(f'#!/bin/sh\necho "$@" .cursor/* > ~/started\nexec {" ".join(SERVER)}\n')
    (home / "bin/cursor-agent").chmod(0o755)
    Server(home).plays(says("Done."), DONE)
    [candidate] = cli.json("run", "-a", "cursor:auto", "Try", code=None)["candidates"]
    assert (candidate["reply"], candidate["files"]) == ("Done.", [])
    assert (home / "started").read_text() == "--model auto acp .cursor/*\n"
