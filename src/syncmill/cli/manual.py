"""Man pages and completions, made from the commands themselves: `python -m syncmill.cli.manual PREFIX/share`."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from syncmill import __version__
from syncmill.cli.agent_sync import agent_sync_command
from syncmill.cli.completion import completion_script
from syncmill.cli.main import root

_COMPLETIONS = {
    "bash": "bash-completion/completions/{}",
    "zsh": "zsh/site-functions/_{}",
    "fish": "fish/vendor_completions.d/{}.fish",
}
_ROFF_ESCAPES = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti"}
_CLOSING = {
    "EXIT STATUS": "0 done; 1 failed, refused or stale; 2 usage; 130 interrupted.",
    "FILES": "Your settings are in ~/.config/syncmill/config.toml, and a project's in its syncmill.toml. "
    "State is kept in $SYNCMILL_HOME, by default ~/.local/share/syncmill.",
}


def _roff(text: str) -> str:
    """Write a text as one line of roff. Left alone, dashes and quotes would be typeset, and could not be pasted."""
    line = r"\&"
    for character in " ".join(text.split()):
        if character.isascii():
            line += _ROFF_ESCAPES.get(character, character)
        else:
            line += rf"\[u{ord(character):04X}]"
    return line


def _usage(context: click.Context) -> str:
    return _roff(" ".join([context.command_path, *context.command.collect_usage_pieces(context)]))


def _description(context: click.Context) -> list[str]:
    """Write a command's help and its options as lines of roff."""
    lines = []
    for paragraph in inspect.cleandoc(context.command.help or "").split("\n\n"):
        if paragraph.startswith("\b"):  # click's sign for lines that must stay as they are
            kept_lines = [_roff(line) for line in paragraph.split("\n")[1:]]
            lines += [".PP", ".nf", *kept_lines, ".fi"]
        elif paragraph:
            lines += [".PP", _roff(paragraph)]
    for parameter in context.command.params:
        record = parameter.get_help_record(context)
        if record and isinstance(parameter, click.Option):
            flags, explanation = record
            lines += [".TP", rf"\fB{_roff(flags)}\fR", _roff(explanation)]
    return lines


def commands_below(context: click.Context) -> Iterator[click.Context]:
    """Walk a group's commands and theirs, depth first, leaving out the hidden ones."""
    group = context.command
    if not isinstance(group, click.Group):
        return
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if command and not command.hidden:
            inner = click.Context(command, context, name)
            yield inner
            yield from commands_below(inner)


def man_page(program: click.Command, other: click.Command) -> str:
    """Write a program's man page, which refers the reader to the other program's."""
    context = click.Context(program, info_name=program.name)
    lines = [f'.TH {context.command_path.upper()} 1 "" "syncmill {__version__}"', ".nh", ".ad l"]
    lines += [".SH NAME", _roff(f"{program.name} - {program.get_short_help_str(200)}")]
    lines += [".SH SYNOPSIS", _usage(context)]
    lines += [".SH DESCRIPTION", *_description(context)]
    lines.append(".SH COMMANDS")
    for inner in commands_below(context):
        lines += [f".SS {_usage(inner)}", *_description(inner)]
    for title, text in _CLOSING.items():
        lines += [f".SH {title}", _roff(text)]
    lines += [".SH SEE ALSO", _roff(f"{other.name}(1)")]
    return "\n".join(lines) + "\n"


def write_all(share: Path) -> None:
    """Write both programs' man pages and completions under a `share` directory."""
    for program, other in ((root, agent_sync_command), (agent_sync_command, root)):
        texts = {path.format(program.name): completion_script(program, shell) for shell, path in _COMPLETIONS.items()}
        texts[f"man/man1/{program.name}.1"] = man_page(program, other)
        for name, text in texts.items():
            (share / name).parent.mkdir(parents=True, exist_ok=True)
            (share / name).write_text(text)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
