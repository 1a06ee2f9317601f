"""Where HTTP is served and to whom. Every refusal comes before the port is bound."""

import errno
import os
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address
from pathlib import Path

from syncmill.state.project import open_home
from syncmill.system import files
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem

TOKEN_VARIABLE = "SYNCMILL_SERVE_TOKEN"
_TOKEN_MAX_BYTES = 4096
_MAKE_TOKEN = "Make one with `openssl rand -hex 32`"
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_CHOOSE_HOST = "Give `--host` an address of this machine, such as 127.0.0.1."


@dataclass(frozen=True)
class Endpoint:
    """A bound socket, and what a request to it must show."""

    listener: socket.socket
    url: str
    names: Sequence[str]
    """The hosts that a Host or Origin header may name."""
    token: bytes | None = field(repr=False)


def read_token(file: Path | None) -> bytes | None:
    """Read the bearer token from the file, or else from the environment.

    An empty token is refused: it comes of a slip, and must not leave the server open.
    """
    if file:
        try:
            with file.open("rb") as stream:
                token = stream.read(_TOKEN_MAX_BYTES + 1)
        except OSError as error:
            raise Problem(f"cannot read {file}: {error.strerror}", f"{_MAKE_TOKEN}, and save it there.") from None
    elif TOKEN_VARIABLE in os.environ:
        token = os.fsencode(os.environ[TOKEN_VARIABLE])
    else:
        return None
    if len(token) > _TOKEN_MAX_BYTES or not re.fullmatch(rb"[!-~]+", token.strip()):
        raise Problem(
            f"{file or TOKEN_VARIABLE} does not hold a token: one word of ASCII, up to 4 KiB", f"{_MAKE_TOKEN}."
        )
    return token.strip()


def own_token_file() -> Path:
    """Return the file with the token that is used when the user gives none. It is made once, and kept."""
    home = open_home()
    path = home / "gateway-token"
    with Lock.wait(home / "gateway-token.lock"):
        path.touch(0o600)
        path.chmod(0o600)
        if not path.stat().st_size:
            files.replace(path, f"{os.urandom(32).hex()}\n".encode())
    return path


def open_endpoint(host: str, port: int, public_names: Sequence[str], token: bytes | None, *, acts: bool) -> Endpoint:
    """Bind the port. An address that other machines can reach is refused unless the user gave a token.

    There is no TLS, so the token that local clients keep for good must not cross a network.
    """
    name = _as_in_url(host, "--host")
    public = [_as_in_url(public_name, "--allow-host") for public_name in public_names]
    family, address = _resolve(name.strip("[]"))
    if acts and not ip_address(address).is_loopback:
        raise Problem(
            f"{host} is not a loopback address, and only callers on this machine may act",
            "Leave out `--host` or `--allow`.",
        )
    if not (token or ip_address(address).is_loopback):
        raise Problem(
            f"{host} is not a loopback address, so it needs a bearer token",
            f"{_MAKE_TOKEN}, and put it in {TOKEN_VARIABLE} or in a file named by `--token-file`.",
        )
    listener = _listen(family, address, port)
    # A wildcard is no name: some browsers let any page reach this machine as 0.0.0.0.
    own = [] if ip_address(address).is_unspecified else [name]
    names = list(dict.fromkeys([*own, *public, *_LOOPBACK_NAMES]))
    return Endpoint(listener, f"http://{name}:{listener.getsockname()[1]}/mcp", names, token)


def _as_in_url(host: str, option: str) -> str:
    """Write a host as a URL has it: in lower case, and an IPv6 address in brackets."""
    with suppress(ValueError):
        return f"[{IPv6Address(host.removeprefix('[').removesuffix(']'))}]"
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*", host, re.ASCII):
        raise Problem(
            f"{host!r} is not a host name or an address", f"Give `{option}` one with no scheme, port or wildcard."
        )
    return host.lower()


def _resolve(host: str) -> tuple[socket.AddressFamily, str]:
    """Look a host up, preferring IPv4.

    The address that is judged must be the one that is bound, so a name is looked up only once.
    """
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        raise Problem(f"cannot find the host {host}: {error.strerror}", _CHOOSE_HOST) from None
    ipv4 = [entry for entry in found if entry[0] == socket.AF_INET]
    family, *_, address = (ipv4 or found)[0]
    return family, str(address[0])


def _listen(family: socket.AddressFamily, address: str, port: int) -> socket.socket:
    try:
        return socket.create_server((address, port), family=family)
    except OSError as error:
        cause = f"cannot listen on {address}, port {port}: {os.strerror(error.errno or 0)}"
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            raise Problem(cause, "Choose another with `--port`; 0 takes a free one.") from None
        raise Problem(cause, _CHOOSE_HOST) from None
