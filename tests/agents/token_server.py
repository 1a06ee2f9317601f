"""Run a shell script beside a token server whose refresh tokens can each be used once. For use inside the rig.

`token_server.py FOLDER SCRIPT` adds a line to FOLDER/renewals for each request: `renewed` or `reused`. The answer to a
renewal waits for as long as FOLDER/hold exists. The CLIs reach the server as their HTTPS proxy; it forwards nothing.
"""

import base64
import json
import os
import re
import ssl
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOSTS = ("platform.claude.com", "auth.openai.com", "auth.kimi.com", "chat.qwen.ai", "oauth2.googleapis.com")
LIFETIME_SECONDS = 864_000


def web_token(expires: float) -> str:
    """An unsigned JSON web token, with the claims that Codex reads."""
    account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}
    parts = ({"alg": "none"}, {"exp": int(expires), "https://api.openai.com/auth": account}, "unsigned")
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


class TokenServer(ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.generation = 0
        self.lock = threading.Lock()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._make_certificate("authority")
        names = ",".join(f"DNS:{host}" for host in HOSTS)
        extensions = ("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")
        self._make_certificate("server", "-CA", "authority.pem", "-CAkey", "authority.key", *extensions)
        self.tls.load_cert_chain(folder / "server.pem", folder / "server.key")

    def _make_certificate(self, name: str, *options: str) -> None:
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def spend(self, generation: int) -> bool:
        """Use up a refresh token. False if that has been done before."""
        with self.lock, (self.folder / "renewals").open("a") as log:
            is_fresh = generation == self.generation
            self.generation += is_fresh
            print("renewed" if is_fresh else "reused", file=log)
        return is_fresh


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: object) -> None:
        pass

    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        with suppress(OSError):
            Handler(self.server.tls.wrap_socket(self.connection, server_side=True), self.client_address, self.server)
        self.close_connection = True

    def do_GET(self) -> None:
        self._answer(404, {})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        offered = re.search(rb"refresh-(\d+)", body)
        if not (offered and self.path.endswith("/token")):
            self._answer(404, {})
        elif self.server.spend(int(offered[1])):
            while (self.server.folder / "hold").exists():
                time.sleep(0.05)
            self._answer(200, _tokens(int(offered[1]) + 1))
        else:
            self._answer(400, {"error": "invalid_grant", "error_description": "The refresh token was already used."})

    def _answer(self, status: int, document: dict[str, object]) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _tokens(generation: int) -> dict[str, object]:
    token = web_token(time.time() + LIFETIME_SECONDS)
    return {
        "access_token": token,
        "id_token": token,
        "refresh_token": f"refresh-{generation}",
        "expires_in": LIFETIME_SECONDS,
        "token_type": "Bearer",
        "scope": "user:inference user:profile",
        "resource_url": os.environ["MODEL_STUB_URL"],
    }


def main(folder: Path, script: str) -> int:
    server = TokenServer(folder)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    variables = {"HTTPS_PROXY": address, "NO_PROXY": "127.0.0.1,localhost", "KIMI_CODE_OAUTH_HOST": address}
    variables["NODE_USE_ENV_PROXY"] = "1"
    variables |= dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(folder / "authority.pem"))
    return subprocess.run(["bash", "-c", script], env=os.environ | variables).returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
