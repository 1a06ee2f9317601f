"""`sync mcp` where the settings are in a dotfiles repository, on one machine and on two."""

import json
import subprocess
import tomllib

import pytest

from harness import contents
from syncmill.sync.mcp.declaration import Declarer, filled, secrets_of
from syncmill.sync.mcp.server import Server

CODEX, GEMINI, CLAUDE = ".codex/config.toml", ".gemini/settings.json", ".claude.json"
EXTENSION = ".gemini/extensions/syncmill-servers/gemini-extension.json"
TRACKED = {CODEX: '# mine\nmodel = "m"\n', GEMINI: '{\n  "theme": "dark"\n}\n', ".claude/settings.json": "{}\n"}


def git(directory, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    done = subprocess.run(["git", "-C", directory, *identity, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Machine:
    """A home whose `.gemini` folder, and some single files, are links into its clone of the dotfiles."""

    def __init__(self, cli, name, remote, *, shares):
        self.cli = cli
        self.home = cli.home / name
        self.dotfiles = self.home / "dotfiles"
        for folder in (".codex", ".claude", ".config/syncmill"):
            (self.home / folder).mkdir(parents=True)
        git(self.home, "clone", "--quiet", remote, "dotfiles")
        for linked in (CODEX, ".gemini", ".claude/settings.json"):
            (self.home / linked).symlink_to(self.dotfiles / linked)
        if shares:
            self.write(".config/syncmill/config.toml", '[sync]\nshared = "~/dotfiles/shared"\n')

    def sync(self, *arguments, **options):
        places = {"HOME": "", "XDG_CONFIG_HOME": ".config", "SYNCMILL_HOME": "state"}
        environment = {name: str(self.home / below) for name, below in places.items()}
        done = self.cli("sync", *arguments, env=environment, cwd=self.home, **options)
        return done.stdout + done.stderr

    def mcp(self, *arguments, **options):
        return self.sync("mcp", *arguments, **options)

    def read(self, name):
        return (self.home / name).read_text()

    def write(self, name, text):
        (self.home / name).write_text(text)

    def servers(self, name):
        if name == CODEX:
            return tomllib.loads(self.read(name)).get("mcp_servers", {})
        return json.loads(self.read(name))["mcpServers"]

    def changes(self):
        return git(self.dotfiles, "status", "--porcelain")

    def push(self):
        git(self.dotfiles, "add", "--all")
        git(self.dotfiles, "commit", "--quiet", "--allow-empty", "--message", "Change")
        git(self.dotfiles, "pull", "--quiet", "--no-rebase", "--no-edit")
        git(self.dotfiles, "push", "--quiet")

    def pull(self):
        git(self.dotfiles, "pull", "--quiet", "--no-rebase", "--no-edit")


@pytest.fixture
def machine(cli):
    seed = cli.home / "seed"
    for name, text in (TRACKED | {"shared/.keep": ""}).items():
        (seed / name).parent.mkdir(parents=True, exist_ok=True)
        (seed / name).write_text(text)
    git(seed, "init", "--quiet")
    git(seed, "add", "--all")
    git(seed, "commit", "--quiet", "--message", "Start")
    git(cli.home, "clone", "--quiet", "--bare", "seed", "remote.git")
    return lambda name, shares=False: Machine(cli, name, cli.home / "remote.git", shares=shares)


def test_nothing_private_goes_where_git_can_take_it(machine):
    laptop = machine("laptop")
    laptop.write(CLAUDE, json.dumps({"mcpServers": {"gh": {"command": "gh-mcp", "env": {"GH": "dummy-0000"}}}}))
    before = contents(laptop.dotfiles, with_git=False), laptop.read("dotfiles/.git/info/exclude")
    laptop.mcp("import")
    laptop.mcp("add", "intranet", "--url", "https://intranet.example/mcp")
    laptop.mcp("add", "shell", "--disable-tool", "run", "--", "shell-mcp")
    said = laptop.mcp("sync")
    assert laptop.changes() == ""
    assert "gh: git tracks it, and this server may have a secret" in said
    assert "intranet: git tracks it, and this server is private to this machine" in said
    assert "deny mcp__shell__run there yourself" in said and [*laptop.servers(CLAUDE)] == ["gh", "intranet"]
    assert laptop.servers(EXTENSION)["gh"]["env"] == {"GH": "dummy-0000"}

    laptop.write(CLAUDE, laptop.read(CLAUDE).replace("0000", "1111"))
    assert "`syncmill sync mcp import gh --only claude` passes yours on" in laptop.mcp("sync", code=1)
    laptop.mcp("import")
    laptop.mcp("sync")
    assert laptop.servers(EXTENSION)["gh"]["env"] == {"GH": "dummy-1111"}

    laptop.sync("revert")
    assert (contents(laptop.dotfiles, with_git=False), laptop.read("dotfiles/.git/info/exclude")) == before


def test_entries_leave_a_file_that_has_come_under_git(machine):
    laptop = machine("laptop")
    (laptop.dotfiles / ".git").rename(laptop.home.parent / "away")
    laptop.mcp("add", "gh", "--env", "GH=dummy-0000", "--", "gh-mcp")
    laptop.mcp("sync")
    laptop.sync("--synthesizer=deterministic")
    laptop.write(GEMINI, laptop.read(GEMINI).replace('"gh-mcp",', '"gh-mcp", "excludeTools": ["merge"],'))
    (laptop.home.parent / "away").rename(laptop.dotfiles / ".git")
    assert "dummy-0000" in git(laptop.dotfiles, "diff")

    said = laptop.sync("--synthesizer=deterministic")
    assert said.count("history may still hold the entry: if it was ever committed, rotate its token") == 2
    assert laptop.changes() == "" and laptop.servers(EXTENSION)["gh"]["excludeTools"] == ["merge"]
    assert "history" not in laptop.mcp("sync")


def test_a_server_of_one_tracked_file_reaches_the_others_and_two_machines_settle(machine):
    laptop, desk = machine("laptop"), machine("desk")
    laptop.write(GEMINI, json.dumps({"mcpServers": {"aws": {"command": "aws-mcp", "env": {"REGION": "eu-west-1"}}}}))
    laptop.mcp("import")
    laptop.mcp("sync")
    assert laptop.servers(CODEX)["aws"]["env"] == {"REGION": "eu-west-1"}
    laptop.push()
    desk.pull()
    desk.mcp("add", "aws", "--", "another")
    desk.mcp("keep", "aws", "--only", "gemini")
    desk.mcp("sync")
    assert desk.changes() == ""


def test_servers_travel_through_the_shared_folder(machine):
    laptop, desk = machine("laptop", shares=True), machine("desk", shares=True)
    laptop.mcp("add", "gh", "--env", "GH=dummy-0000", "--", f"{laptop.home}/bin/gh-mcp", "--token", "dummy-0001")
    laptop.mcp("add", "docs", "--not-for", "gemini", "--disable-tool", "edit", "--", "docs-mcp", "--v1")
    laptop.mcp("add", "work", "--private", "--", "work-mcp")
    laptop.mcp("sync")
    assert tomllib.loads(laptop.read("dotfiles/shared/servers/gh.toml")) == {
        "command": "~/bin/gh-mcp",
        "args": ["--token", "{secret:token}"],
        "env": {"GH": "{secret:GH}"},
    }
    assert [*laptop.servers(CODEX)] == ["docs"]
    laptop.push()

    desk.pull()
    said = desk.mcp("sync")
    assert "docs: came from the shared folder" in said and "`syncmill sync mcp secret gh` asks for it" in said
    assert desk.changes() == "" and [*desk.servers(CLAUDE)] == ["docs"]
    desk.mcp("secret", "gh", stdin="dummy-2221\ndummy-2220\n")
    assert "came from" not in desk.mcp("sync") and desk.changes() == ""
    gh = {"command": f"{desk.home}/bin/gh-mcp", "args": ["--token", "dummy-2221"], "env": {"GH": "dummy-2220"}}
    assert desk.servers(EXTENSION) == {"gh": gh}

    # Each changes something at the same time, and one of them by hand.
    docs = "dotfiles/shared/servers/docs.toml"
    desk.write(docs, "# For the wiki.\n" + desk.read(docs).replace("--v1", "--v2"))
    desk.mcp("sync")
    laptop.mcp("add", "gh", "--env", "GH=dummy-3330", "--", f"{laptop.home}/bin/gh-mcp", "-v", "--token", "dummy-0001")
    laptop.mcp("sync")
    desk.push()
    laptop.push()
    desk.pull()
    for each in (laptop, desk):
        each.mcp("sync")
        assert each.changes() == "" and each.servers(CODEX)["docs"]["args"] == each.servers(CLAUDE)["docs"]["args"]
    assert laptop.servers(CLAUDE)["docs"]["args"] == ["--v2"]
    assert desk.servers(EXTENSION)["gh"]["args"] == ["-v", "--token", "dummy-2221"]

    # The desk changes an entry whose latest version, written by the laptop, it has never synced.
    laptop.mcp("add", "docs", "--", "docs-mcp", "--v3")
    laptop.mcp("sync")
    laptop.push()
    desk.pull()
    desk.mcp("add", "docs", "--", "docs-mcp", "--v4")
    desk.mcp("sync")
    desk.push()
    desk.sync("revert")
    assert desk.changes() == "" and desk.servers(CODEX)["docs"]["args"] == ["--v4"]
    desk.mcp("remove", "docs")
    desk.mcp("sync")
    desk.push()
    laptop.pull()
    assert "docs: it has left the shared folder" in laptop.mcp("sync")
    assert {name: laptop.read(name) for name in TRACKED} == TRACKED
    assert [*laptop.servers(CLAUDE)] == ["gh", "work"]
    history = git(laptop.dotfiles, "log", "--patch")
    assert "dummy" not in history and "work" not in history and str(laptop.home) not in history


def test_a_shared_file_that_differs_or_is_damaged_loses_nothing(machine):
    laptop = machine("laptop")
    laptop.mcp("add", "db", "--for", "claude", "--env", "PASS=dummy-0000", "--", "my-db")
    laptop.write(".config/syncmill/config.toml", '[sync]\nshared = "~/dotfiles/shared"\n')
    file = laptop.dotfiles / "shared/servers/db.toml"
    file.parent.mkdir()
    file.write_bytes(text := b'\xef\xbb\xbfcommand = "db"\r\nargs = [5432]\r\nenv = { PASS = "{secret:PASS}" }')
    assert "`syncmill sync mcp keep db` keeps it here" in laptop.mcp("sync", code=1)
    laptop.mcp("keep", "db")
    laptop.mcp("sync")
    assert laptop.servers(CLAUDE)["db"]["command"] == "my-db" and file.read_bytes() == text
    laptop.mcp("take", "db")
    laptop.mcp("sync")
    taken = {"type": "stdio", "command": "db", "args": ["5432"], "env": {"PASS": "dummy-0000"}}
    assert laptop.servers(CLAUDE)["db"] == taken

    file.write_text('<<<<<<< HEAD\ncommand = "a"\n=======\ncommand = "b"\n>>>>>>> theirs\n')
    assert "it is in the middle of a merge" in laptop.mcp("sync", code=1)
    file.unlink()  # as on another branch
    laptop.mcp("sync")
    file.write_bytes(text)
    laptop.mcp("sync")
    assert laptop.servers(CLAUDE)["db"] == taken


@pytest.mark.parametrize(
    "server",
    [
        Server("srv", env={"ANY": "Plum", "KEY": "/Plum/x", "DB": "postgres://u:Plum@db/x"}),
        Server("srv", ("--api-key=Plum", "-e", "ANY=Plum", "--header", "X-Team: Plum", "--header=A: Plum")),
        Server("srv", ('{"apiKey": "Plum"}', "Plum0123456789abcdefgh", "mysql://u:Plum@db/x")),
        Server("sh", ("-c", "cd /home/ann/x && srv --token Plum")),
        Server(url="https://example.com/mcp?key=Plum&read=true", headers={"Authorization": "Bearer Plum"}),
        Server(url="https://example.com/s/Plum0123456789abcdefgh/mcp"),
    ],
)
def test_a_shared_form_has_no_secret_and_gives_the_server_back(server):
    declared = Declarer("/home/ann").declare(server)
    assert "Plum" not in repr(declared) and "/home/ann" not in repr(declared)
    secrets = secrets_of(declared, server, "/home/ann")
    assert filled(declared, secrets, "/home/ann") == server
    assert Declarer("/home/bo", declared).declare(filled(declared, {}, "/home/bo")) == declared
