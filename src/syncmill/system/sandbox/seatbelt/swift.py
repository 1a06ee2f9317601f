"""Switching off the sandbox that Swift's tools start for a package, since macOS refuses one inside ours."""

import shlex
from pathlib import Path

from syncmill.system import files

_TOOLS = ("swift", "xcodebuild")
_SIGNS = ("Package.swift", "*/Package.swift", "*.xcodeproj", "*/*.xcodeproj")
# It runs any command, with the stand-ins first on PATH and with the flag that the command needs.
_STARTER = """#!/bin/sh
export PATH={folder}:"$PATH"
program=$1
shift
case ${{program##*/}}:$1 in
swift:build | swift:test | swift:run | swift:package)
    verb=$1
    shift
    exec "$program" "$verb" --disable-sandbox "$@" ;;
xcodebuild:*)
    exec "$program" "$@" -IDEPackageSupportDisableManifestSandbox=YES \\
        -IDEPackageSupportDisablePluginExecutionSandbox=YES ;;
esac
exec "$program" "$@"
"""
_STAND_IN = """#!/bin/sh
IFS=:
for folder in $PATH; do
    if [ "$folder" != {folder} ] && [ -x "$folder/{tool}" ]; then
        exec {folder}/start "$folder/{tool}" "$@"
    fi
done
echo "{tool}: command not found" >&2
exit 127
"""


def swift_starter(directory: Path, folder: Path) -> list[str]:
    """Return what to put before a command in a Swift project, and else nothing. Its scripts go in `folder`."""
    if not any(any(directory.glob(sign)) for sign in _SIGNS):
        return []
    quoted = shlex.quote(str(files.private_directory(folder)))
    scripts = {tool: _STAND_IN.format(folder=quoted, tool=tool) for tool in _TOOLS}
    scripts["start"] = _STARTER.format(folder=quoted)
    for name, text in scripts.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o700)
    return [str(folder / "start")]
