"""A real Temporal server on loopback, a bare repository as the remote, and workers in homes of their own."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from temporalio.client import Client

from harness import SYNCMILL, Cli, Repo, wait_for

TEMPORAL = Path(sys.prefix, "temporal/bin/temporal")
_NAMESPACES = [f"test-{number}" for number in range(24)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """Each test has a namespace of its own, so it finds no worker of another's."""

    def __init__(self, directory):
        self.port, self.namespaces = free_port(), iter(_NAMESPACES)
        self.address = f"127.0.0.1:{self.port}"
        options = ["--headless", "--ip=127.0.0.1", f"--port={self.port}", *(f"-n={name}" for name in _NAMESPACES)]
        self._log = directory / "log"
        with self._log.open("w") as output:
            self.process = subprocess.Popen(
                [TEMPORAL, "server", "start-dev", *options], env={"HOME": str(directory)}, stdout=output, stderr=output
            )

    def wait(self):
        wait_for(lambda: f":{self.port}" in self._log.read_text() or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self._log.read_text()
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()


class Machine(Cli):
    """Another computer: it shares nothing with the coordinator but the server and the remote."""

    def __init__(self, home, settings):
        for name in ("bin", "tmp", ".config/syncmill"):
            (home / name).mkdir(parents=True)
        super().__init__(home, home)
        self.configure(cluster=settings)
        self.variables = {}

    def start(self, *arguments):
        ours = os.environ["HOME"]
        environment = {name: value.replace(ours, str(self.home)) for name, value in os.environ.items()}
        with (self.home / "said").open("a") as said:
            self.process = subprocess.Popen(
                [*SYNCMILL, "worker", "--json", *arguments],
                cwd=self.home,
                env=environment | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=said,
                text=True,
            )
        self._background.append(self.process)
        return self

    def ready(self):
        text = ""
        for line in self.process.stdout:
            if (text := text + line).endswith("\n}\n"):
                self.name = json.loads(text)["worker"]
                return self
        raise AssertionError(self.said)

    @property
    def said(self):
        return (self.home / "said").read_text()


class Cluster:
    def __init__(self, server, cli, directory):
        self.server, self.cli, self.directory = server, cli, directory
        self.namespace = next(server.namespaces)
        self.remote = Repo.create(directory / "exchange.git", "--bare")
        self.settings = {"address": server.address, "remote": str(self.remote.path), "takeover_seconds": 20}
        self.machines = []
        self.shared = directory / "shared"
        """Where the scripted agents of every machine leave word for the test."""
        self.shared.mkdir()
        cli.configure(cluster=self.settings)

    def machine(self, **scripts):
        machine = Machine(self.directory / f"machine-{len(self.machines)}", self.settings)
        machine.agents(**{name: script.replace("$SHARED", str(self.shared)) for name, script in scripts.items()})
        self.machines.append(machine)
        return machine

    def workers(self, number, *arguments, **scripts):
        started = [self.machine(**scripts).start(*arguments) for _ in range(number)]
        return [machine.ready() for machine in started]

    def heard(self, name):
        """The lines of a file that agents append to."""
        path = self.shared / name
        return path.read_text().splitlines() if path.exists() else []

    def refs(self):
        return self.remote.git("for-each-ref", "--format=%(refname)").split()

    def temporal(self, use):
        async def connected():
            return await use(await Client.connect(self.server.address, namespace=self.namespace))

        return asyncio.run(connected())

    def history(self):
        """Every byte that the server keeps of this test's workflows."""

        async def fetch(client):
            listed = [each async for each in client.list_workflows()]
            histories = [await client.get_workflow_handle(each.id).fetch_history() for each in listed]
            return b"".join(event.SerializeToString() for history in histories for event in history.events)

        return self.temporal(fetch)

    def stop(self):
        for machine in self.machines:
            machine.end_background()
            assert not (machine.home / "said").exists() or "Traceback" not in machine.said, machine.said


def result_of(process, code=0):
    output, errors = process.communicate(timeout=90)
    assert process.returncode == code and "Traceback" not in errors, errors
    return json.loads(output)
