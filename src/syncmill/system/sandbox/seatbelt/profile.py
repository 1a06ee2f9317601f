"""Writing a policy as a profile for macOS's sandbox. Of the rules that fit an operation, the last one decides."""

import json
from collections.abc import Iterable
from pathlib import Path

from syncmill.system.sandbox.paths import within
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.system.sandbox.seatbelt.homes import home_rules

_BASE_RULES = (
    "(version 1)",
    "(allow default)",
    # No set-uid program starts in a sandbox, and RVM, Homebrew and many tests call this one.
    '(allow process-exec (with no-sandbox) (literal "/bin/ps"))',
    # The kernel gives out another program's variables while either of these two operations is allowed.
    '(deny sysctl-read (sysctl-name-regex #"procargs"))',
    "(deny process-info-pidinfo)",
    "(allow process-info-pidinfo (target same-sandbox))",
    "(deny signal)",
    "(allow signal (target same-sandbox))",
    # Each of these has a program outside act for the command: `open`, `osascript`, launchd and `defaults write`.
    "(deny lsopen)",
    "(deny appleevent-send)",
    "(deny job-creation)",
    '(deny process-exec (literal "/bin/launchctl"))',
    "(deny user-preference-write)",
    # The clipboard often holds a password.
    '(deny mach-lookup (global-name "com.apple.pasteboard.1"))',
    "(deny file-write*)",
    '(allow file-write* (subpath "/dev"))',
    # The compiler's driver, `mktemp`, Foundation and the system's bash write these whatever TMPDIR says.
    r'(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/(C/|T/(xcrun_db|tmp\.|TemporaryItems))"))',
    r'(allow file-write* (regex #"^/private/(var/)?tmp/sh-(thd|np)"))',
)
BASE_PROFILE = "\n".join(_BASE_RULES)
_OFFLINE_RULES = (
    '(deny network-outbound (remote ip "*:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
    # These services look up names and fetch addresses for whoever asks.
    '(deny mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.nsurlsessiond"))',
)
_NAME_SERVICE = Path("/private/var/run/mDNSResponder")
_KEYCHAINS = "Library/Keychains"


def profile(policy: SandboxPolicy) -> str:
    """Write the profile for one command."""
    # A CLI may keep its login in the Keychain, whose files it opens itself.
    keychains = [Path.home() / _KEYCHAINS] if policy.homes else []
    rules = [BASE_PROFILE, *_write_rules(policy, keychains), *_read_rules(policy, keychains), *_network_rules(policy)]
    return "\n".join(rules)


def _write_rules(policy: SandboxPolicy, keychains: list[Path]) -> list[str]:
    rules = _rules("allow file-write*", policy.caches)
    state: list[Path] = []
    for home in policy.homes:
        rules += home_rules(home)
        state += home.state_paths
    read_only = policy.read_only_exceptions()
    rules += _rules("deny file-write*", read_only)
    rules += _rules("allow file-write*", keychains)
    rules += _rules("allow file-write*", policy.writable)

    roots = [path.resolve() for path in (*policy.caches, *state, *policy.writable)]
    hidden = [path for path in policy.hidden if path not in roots and within(path, roots)]
    for path in hidden:
        rules += _rules("deny file-write*", [path])
        rules += _rules("allow file-write*", [root for root in roots if root.is_relative_to(path)])
    # A link in the place of a root would lead the next command's rule elsewhere. And what is protected would lose its
    # rule if a folder above it were renamed.
    fixed = {root for root in roots if root.is_dir()}
    for path in (*read_only, *hidden):
        fixed.update(folder for folder in path.parents if within(folder, roots))
    return rules + [f"(deny file-write-unlink (literal {_quoted(folder)}))" for folder in sorted(fixed)]


def _read_rules(policy: SandboxPolicy, keychains: list[Path]) -> list[str]:
    """Hide contents, from the outermost path inwards. Names and sizes stay known, so that paths still resolve."""
    homes = [home.directory for home in policy.homes]
    shown = {path.resolve() for path in (*policy.visible, *policy.writable, *policy.caches, *homes, *keychains)}
    shown = {path for path in shown if within(path, policy.hidden)}
    rules = []
    for path in sorted({*policy.hidden, *shown}):
        if path in shown:
            rules += _rules("allow file-read-data", [path])
        else:
            # Git, npm and others do without a file that is missing, and give up at one that is forbidden.
            rules += _rules("deny file-read-data (with errno ENOENT)", [path])
    # Finding the current directory, or a project's root, lists the folders above it.
    on_the_way = {folder for path in shown for folder in path.parents if within(folder, policy.hidden)}
    return rules + [f"(allow file-read-data (literal {_quoted(folder)}))" for folder in sorted(on_the_way)]


def _network_rules(policy: SandboxPolicy) -> list[str]:
    rules = ['(deny network-outbound (remote unix-socket (path-regex #"^/")))']
    sockets = [*policy.sockets, *policy.writable]
    if policy.has_network:
        sockets.append(_NAME_SERVICE)
    else:
        rules += _OFFLINE_RULES
    for path in sockets:
        rules.append(f"(allow network-outbound (remote unix-socket (subpath {_quoted(path.resolve())})))")
    return rules


def _rules(head: str, paths: Iterable[Path]) -> list[str]:
    return [f"({head} (subpath {_quoted(path.resolve())}))" for path in paths]


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)
