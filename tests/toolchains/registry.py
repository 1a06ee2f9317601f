"""A registry on loopback for every package manager. Each has a package `one`, which holds the number 1."""

import base64
import hashlib
import io
import json
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class _Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        # As the public registries have it: a package's file never changes, and a listing soon does.
        is_package = self.path.endswith((".whl", ".tgz", ".zip", "/download"))
        self.send_header("Cache-Control", "max-age=31536000, immutable" if is_package else "max-age=0")
        super().end_headers()

    def log_message(self, *arguments):
        pass


def _tarball(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def _zip(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


class Registry:
    def __init__(self, folder, wheels):
        self._folder = folder
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._python(wheels)
        self._npm("one", "module.exports = 1;")
        # Plug'n'Play gives a package with a peer a path of another form.
        self._npm("one-by-peer", "module.exports = require('one');", peerDependencies={"one": "*"})
        self._cargo()
        self._go()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def end(self):
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, name, content):
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def _python(self, wheels):
        shutil.copytree(wheels, self._folder / "wheels")
        files = {
            "one.py": "ONE = 1\n",
            "one-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: one\nVersion: 1.0\n",
            "one-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files["one-1.0.dist-info/RECORD"] = "".join(f"{name},,\n" for name in [*files, "one-1.0.dist-info/RECORD"])
        self._serve("wheels/one-1.0-py3-none-any.whl", _zip(files))
        for wheel in (self._folder / "wheels").iterdir():
            name = wheel.name.partition("-")[0].replace("_", "-").lower()
            digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
            link = f'<a href="/wheels/{wheel.name}#sha256={digest}">{wheel.name}</a>'
            self._serve(f"simple/{name}/index.html", f"<!DOCTYPE html><html><body>{link}</body></html>")

    def _npm(self, name, code, **more):
        manifest = {"name": name, "version": "1.0.0", **more}
        tarball = _tarball({"package/package.json": json.dumps(manifest), "package/index.js": code})
        self._serve(f"tarballs/{name}-1.0.0.tgz", tarball)
        manifest["dist"] = {
            "tarball": f"{self.url}/tarballs/{name}-1.0.0.tgz",
            "shasum": hashlib.sha1(tarball).hexdigest(),
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode(),
        }
        listing = {
            "name": name,
            "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": manifest},
            "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
        }
        self._serve(f"npm/{name}", json.dumps(listing))

    def _cargo(self):
        manifest = '[package]\nname = "one"\nversion = "1.0.0"\n'
        crate = _tarball({"one-1.0.0/Cargo.toml": manifest, "one-1.0.0/src/lib.rs": "pub const ONE: i32 = 1;\n"})
        entry = {"name": "one", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
        self._serve("crates/one/1.0.0/download", crate)
        self._serve("cargo/config.json", json.dumps({"dl": f"{self.url}/crates"}))
        self._serve("cargo/3/o/one", json.dumps(entry))

    def _go(self):
        module = "module example.invalid/one\n\ngo 1.18\n"
        files = {"go.mod": module, "one.go": "package one\n\nconst One = 1\n"}
        archive = _zip({f"example.invalid/one@v1.0.0/{name}": text for name, text in files.items()})
        self._serve("go/example.invalid/one/@v/list", "v1.0.0\n")
        self._serve("go/example.invalid/one/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
        self._serve("go/example.invalid/one/@v/v1.0.0.mod", module)
        self._serve("go/example.invalid/one/@v/v1.0.0.zip", archive)
