"""A cluster that is set up wrongly, or that speaks another version."""

import asyncio
import json
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cluster.rig import free_port, result_of
from harness import Repo, wait_for
from syncmill.cluster.messages import FORMAT

_OPENSSL, _BUBBLEWRAP = shutil.which("openssl"), shutil.which("bwrap")


class _WantsAPassword(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        yield server.server_address[1]
        server.shutdown()


def test_what_is_missing_is_named_and_no_run_is_begun(cli, repo, cluster, home, tmp_path):
    def error(*command, **variables):
        return cli.error(*(command or ("run", "Work", "--remote")), env=variables)

    cli.agents(solo="touch x")
    closed = f"127.0.0.1:{free_port()}"
    assert error() == "no worker offers solo"
    assert error(SYNCMILL_CLUSTER__ADDRESS=closed) == f"cannot reach Temporal at {closed}: Connection refused"
    assert "typo is not found" in error("worker", TEMPORAL_NAMESPACE="typo")
    assert "does not appear to be a git repository" in error("worker", SYNCMILL_CLUSTER__REMOTE=f"{tmp_path}/none")

    (home / "bin/ask").write_text("#!/bin/sh\ntouch ~/asked; sleep 600\n")
    (home / "bin/ask").chmod(0o755)
    with serving(HTTPServer(("127.0.0.1", 0), _WantsAPassword)) as port:
        cause = error(SYNCMILL_CLUSTER__REMOTE=f"http://127.0.0.1:{port}/x.git", GIT_ASKPASS="ask", SSH_ASKPASS="ask")
    assert cause.startswith("git push failed for the remote") and not (home / "asked").exists()
    assert "hunter2" not in error(SYNCMILL_CLUSTER__REMOTE=f"http://me:hunter2@{closed}/x.git")

    repo.write(".env", "TOKEN=not-ignored\n")
    assert error("run", "Work", "--remote", SYNCMILL_WORKSPACE__INCLUDE='[".env"]').endswith("to the workers: .env")
    assert cli.json("runs", "list") == []


def test_a_remote_over_the_network_must_take_pushes(cli, repo, cluster, tmp_path):
    port = free_port()
    cluster.settings["remote"] = f"git://127.0.0.1:{port}/exchange.git"
    cli.configure(cluster=cluster.settings)
    program = f"{repo.git('--exec-path')}/git-daemon"
    options = ["--listen=127.0.0.1", f"--port={port}", f"--base-path={tmp_path}", "--export-all", "--verbose"]
    with subprocess.Popen([program, *options], stderr=subprocess.PIPE, text=True) as daemon:
        try:
            assert "Ready" in daemon.stderr.readline()
            machine = cluster.machine(solo="touch made")
            assert machine.start().process.wait(60) == 1 and "git push failed for the remote" in machine.said
            cluster.remote.git("config", "daemon.receivepack", "true")
            machine.start().ready()
            assert cli.json("run", "Work", "--remote")["candidates"][0]["files"] == ["made"]
        finally:
            daemon.kill()
    assert cluster.refs() == []


def test_a_newer_format_a_forged_result_and_refs_that_nobody_came_back_for(cli, repo, cluster, tmp_path):
    old, recent = (f"refs/syncmill/{int(time.time()) - days * 86400}-abcd-0/base" for days in (8, 1))
    repo.git("push", "-q", cluster.remote.path, f"HEAD:{old}", f"HEAD:{recent}", "HEAD:refs/heads/theirs")
    script = "touch $SHARED/began; until test -e $SHARED/go; do sleep 0.1; done; touch made"
    [machine] = cluster.workers(1, solo=script)
    wait_for(lambda: cluster.refs() == ["refs/heads/theirs", recent])

    async def submit(client):
        ticket = json.dumps({"format": FORMAT + 1, "takeover_seconds": 20, "max_attempts": 3, "shape": "new"})
        await client.start_workflow("syncmill.job", ticket, id="newer", task_queue="syncmill.agent.solo")

    cluster.temporal(submit)
    wait_for(lambda: f"the job is in format {FORMAT + 1}, and this syncmill reads {FORMAT}" in machine.said)

    # Another result gets there first, and wants a file written outside the run's logs.
    running = cli.background("run", "Work", "--remote", "--json")
    wait_for((cluster.shared / "began").exists, 60)
    [ref] = [name for name in cluster.refs() if name.endswith("/call-1")]
    forger = Repo.create(tmp_path / "forger")
    forger.git("pull", "-q", cluster.remote.path, ref)
    forger.git("rm", "-q", "assignment")
    forger.commit({"result": json.dumps({"worker": "w", "reply": {}, "logs": {"x/../../escaped": "text"}})})
    forger.git("push", "-q", cluster.remote.path, f"HEAD:{ref}")
    (cluster.shared / "go").touch()
    assert result_of(running, 1)["candidates"][0]["failure"]["message"].startswith("a worker's result is invalid")
    assert "is no longer wanted" in machine.said and cluster.refs() == ["refs/heads/theirs", recent]


@pytest.mark.skipif(not _BUBBLEWRAP, reason="bubblewrap is not installed")
def test_a_run_can_require_a_workers_sandbox_and_cannot_lift_it(cli, cluster):
    bare, confined = cluster.machine(bare="true", boxed="true"), cluster.machine()
    confined.configure(agents={"boxed": {"command": ["sh", "-c", f"touch inside {cluster.shared}/outside; true"]}})
    confined.variables["SYNCMILL_SANDBOX__MODE"] = "auto"
    (confined.home / "bin/bwrap").symlink_to(_BUBBLEWRAP)
    confined.start().ready()
    assert cli.json("run", "Work", "--remote", "-a", "boxed")["candidates"][0]["files"] == ["inside"]
    assert not (cluster.shared / "outside").exists()
    assert "cannot loosen" in cli.error("run", "Work", "--remote", "--sandbox", "off")

    bare.variables["SYNCMILL_SANDBOX_BACKEND"] = "bubblewrap"
    bare.start().ready()
    required = ("run", "Work", "--remote", "--sandbox", "require")
    assert cli.error(*required, "-a", "bare") == "no worker offers bare in a sandbox"
    assert cli.json(*required, "-a", "boxed", "--dry-run")["sandbox"] == "each worker's own, required"
    cli.gate("true")
    assert cli.json(*required, "-a", "boxed")["candidates"][0]["verdict"] == "passed"
    assert " for project" not in bare.said


@pytest.mark.skipif(not _BUBBLEWRAP, reason="bubblewrap is not installed")
def test_a_gate_with_no_network_has_none_on_a_worker(cli, cluster):
    machine = cluster.machine()
    machine.configure(agents={"boxed": {"command": ["touch", "new"]}})
    machine.variables["SYNCMILL_SANDBOX__MODE"] = "auto"
    (machine.home / "bin/bwrap").symlink_to(_BUBBLEWRAP)
    machine.start().ready()
    with socket.create_server(("127.0.0.1", 0)) as server:
        cannot_connect = f"import socket; assert socket.socket().connect_ex({server.getsockname()})"
        cli.configure(gate={"commands": [f'python -c "{cannot_connect}"'], "network": False})
        assert cli.json("run", "Work", "--remote", "-a", "boxed")["candidates"][0]["verdict"] == "passed"


@contextmanager
def behind_tls(port, certificate, key):
    """The server's port behind a door that wants a client certificate."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    async def serve():
        async with await asyncio.start_server(relay, sock=door, ssl=context):
            await asyncio.to_thread(over.wait)

    door, over = socket.create_server(("127.0.0.1", 0)), threading.Event()
    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    try:
        yield f"127.0.0.1:{door.getsockname()[1]}"
    finally:
        over.set()


def test_tls_and_the_key_come_from_temporals_own_settings(cli, cluster, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    made = [_OPENSSL, *request.split(), *extensions.split(), "-out", certificate, "-keyout", key]
    subprocess.run(made, check=True, capture_output=True)
    with behind_tls(cluster.server.port, certificate, key) as address:
        variables = {
            "TEMPORAL_ADDRESS": address,
            "TEMPORAL_API_KEY": "a-key",
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(certificate),
            "TEMPORAL_TLS_CLIENT_CERT_PATH": str(certificate),
            "TEMPORAL_TLS_CLIENT_KEY_PATH": str(key),
        }
        del cluster.settings["address"], cli.settings["cluster"]
        cli.configure(cluster=cluster.settings)
        machine = cluster.machine(solo='echo "key: ${TEMPORAL_API_KEY-withheld}"')
        machine.variables |= variables
        machine.start().ready()
        assert cli.json("run", "Work", "--remote", env=variables)["candidates"][0]["reply"] == "key: withheld"
        assert address in cli.error("run", "Work", "--remote", env={"TEMPORAL_ADDRESS": address})
        assert cli.error("run", "Work", "--remote") == "no Temporal server is set"
