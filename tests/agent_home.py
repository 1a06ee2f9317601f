"""An invented home with all 18 agents and two projects, unpacked into the test's own."""

import re
import tarfile
from pathlib import Path

from harness import Repo, contents

PASSWORD = "invented-pw-4471"


def slug(path):
    return re.sub(r"[^A-Za-z0-9]", "-", str(path))


class AgentHome(Repo):
    def __init__(self, cli, *, furnished=True):
        super().__init__(cli.home)
        self.cli = cli
        cli.directory = cli.home
        self.ledger, self.blog = (Repo.create(self.path / "code" / name) for name in ("tide-ledger", "fern-blog"))
        self.ledger_memory = f".claude/projects/{slug(self.ledger.path)}/memory"
        if furnished:
            self._unpack()

    def _unpack(self):
        with tarfile.open(Path(__file__).with_name("agent-home.tar.gz")) as archive:
            for member in archive:
                name = member.name.removeprefix("./").removeprefix("home").replace("-home-mara", slug(self.path))
                path = self.path / name.lstrip("/")
                (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
                if member.isfile():
                    path.write_bytes(archive.extractfile(member).read().replace(b"/home/mara", bytes(self.path)))

    def sync(self, *arguments, **options):
        return self.cli("sync", *arguments, **options)

    def append(self, name, text):
        with (self.path / name).open("a", newline="") as file:
            file.write(text)

    def remember(self, name, text, kind="user"):
        """As Claude Code would, while working in tide-ledger."""
        self.write(f"{self.ledger_memory}/{name}.md", f"---\nname: {name}\nmetadata:\n  type: {kind}\n---\n\n{text}\n")

    def files(self, *, with_state=False):
        found = contents(self.path, with_git=True)
        return {name: each for name, each in found.items() if with_state or not name.startswith("state/")}

    def holding(self, text, *, with_state=False):
        """The files that have this text."""
        found = self.files(with_state=with_state).items()
        return {name for name, (_, content) in found if isinstance(content, bytes) and text.encode() in content}

    def block(self, name):
        return self.read(name).partition("syncmill:begin")[2].rpartition("syncmill:end")[0]

    def notes(self, project):
        return [note["text"] for note in self.cli.json("memory", "list", cwd=project.path)]
