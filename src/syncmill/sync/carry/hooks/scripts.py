"""Reading a hook's command and the scripts that it runs, to see what it relies on. Nothing is run."""

import os
import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile

from syncmill.sync.carry.dialect import NotKept
from syncmill.sync.disk import Disk, Unreadable, decode

_UNAWARE = frozenset(
    """: [ [[ afplay aplay canberra-gtk-play case cat cd command date done echo esac exit false fi for git grep jq
    logger mkdir notify-send osascript paplay printf pwd read say sleep terminal-notifier test tmux touch tput
    true }""".split()
)
"""Programs and shell words that know nothing of any agent, so that the command line shows all that they do."""
_LEAD_IN = re.compile(r"\w+=.*|if|then|else|elif|while|do|exec|env|nohup|[!{]", re.DOTALL)
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|python[\d.]*|node|bun|deno|ruby|perl|uv")
_SEPARATOR = re.compile(r"[;|&()\n]+")
_COMMENT = re.compile(r"^\s*(?:#|//).*", re.MULTILINE)
_IMPORT = re.compile(r"^.*\b(?:import|require)\b.*", re.MULTILINE)
_HANDS_OVER = re.compile(r"^\s*exec +(?![\d<>])(.*)", re.MULTILINE)
_SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jq")


def hook_text(disk: Disk, command: str) -> str:
    """Join a command, its scripts, and the scripts beside them that they name. Raises NotKept if any is unreadable."""
    texts = {"": command}
    waiting = list(_scripts(disk, command))
    while waiting:
        path = waiting.pop()
        if path not in texts:
            texts[path] = _read(disk, path)
            helpers = list(_helpers(disk, path, texts[path]))
            if _HANDS_OVER.search(texts[path]) and not helpers:
                raise NotKept(f"{disk.short(path)} hands over to a program that cannot be checked")
            waiting += helpers
    return "\n".join(texts.values())


def _read(disk: Disk, path: str) -> str:
    try:
        content = disk.read(path)
        if content is None:
            raise Unreadable("it is missing")
        return _COMMENT.sub("", decode(content))
    except Unreadable as fault:
        raise NotKept(f"{disk.short(path)} cannot be checked: {fault}") from None


def _helpers(disk: Disk, script: str, text: str) -> Iterator[str]:
    imported = set(re.findall(r"[\w-]+", " ".join(_IMPORT.findall(text))))
    folder = os.path.dirname(os.path.realpath(script))
    for path in (*disk.find(folder, "*"), *disk.find(folder, "*/*"), *disk.find(folder, "../lib/*")):
        name = os.path.basename(path)
        is_named = name in text or os.path.splitext(name)[0] in imported
        if name.endswith(_SCRIPT_SUFFIXES) and is_named and path != os.path.realpath(script):
            yield path


def _simple_commands(command: str) -> Iterator[tuple[str, list[str]]]:
    """Split a command line into the words of each command, with the operator before it."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=";|&()<>\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    operator = ""
    words: list[str] = []
    try:
        for token in [*lexer, ";"]:
            if _SEPARATOR.fullmatch(token):
                yield operator, list(dropwhile(_LEAD_IN.fullmatch, words))
                operator = token
                words = []
            else:
                words.append(token)
    except ValueError:
        raise NotKept("its command cannot be split into words") from None


def _scripts(disk: Disk, command: str) -> Iterator[str]:
    """List the scripts of a command line. Raises NotKept if a program that cannot be read may get the hook's input."""
    is_filtered = False
    for operator, words in _simple_commands(command):
        # What jq has picked out of the input is no longer in any agent's format.
        is_filtered = is_filtered and operator == "|"
        if not words or is_filtered:
            continue
        program = os.path.basename(words[0])
        is_filtered = program == "jq"
        paths = [_in_full(disk, word) for word in words]
        scripts = [path for path in paths if path.startswith("/") and path.endswith(_SCRIPT_SUFFIXES)]
        is_interpreter = _INTERPRETER.fullmatch(program)
        if program in _UNAWARE or (is_interpreter and scripts):
            yield from scripts
        elif is_interpreter and program.endswith("sh") and "-c" in words[1:-1]:
            yield from _scripts(disk, words[words.index("-c") + 1])
        elif is_interpreter and {"-c", "-e"}.intersection(words):
            continue
        elif paths[0].startswith("/") and not is_interpreter:
            yield paths[0]
        else:
            unread = " ".join(words[:2]) if is_interpreter else words[0]
            raise NotKept(f"it runs `{unread}`, and what that expects of an agent cannot be checked")


def _in_full(disk: Disk, word: str) -> str:
    return re.sub(r"\A(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: disk.home, word)
