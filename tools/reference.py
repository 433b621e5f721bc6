"""Makes the command reference, the man page and the shells' completions from the program's own description."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Option:
    name: str
    value: str
    help: str

    @property
    def usage(self) -> str:
        return f"{self.name} {self.value}".strip()


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    summary: str
    example: str
    options: list[Option]
    subcommands: list[str]

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def flags(self) -> list[Option]:
        return [option for option in self.options if option.name.startswith("--")]


def flatten(described: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[Command]:
    words, below = (*above, described["name"]), described["commands"]
    options = [Option(**option) for option in described["options"]]
    yield Command(words, described["summary"], described["example"], options, [each["name"] for each in below])
    for each in below:
        yield from flatten(each, words)


def commands_of(*program: str | Path) -> list[Command]:
    return list(flatten(json.loads(subprocess.check_output([*program, "--describe-commands"]))))


def markdown(commands: list[Command]) -> Iterator[str]:
    yield "# Command reference\n"
    yield "`make docs` writes this page from the program's help. [The program](commands.md) says more."
    for command in commands:
        if command.subcommands:
            continue
        yield f"\n## {command.name}\n\n{command.summary}.\n\n```sh\n{command.example}\n```"
        if command.options:
            yield "\n| Argument | Meaning |\n|---|---|"
        for option in command.options:
            yield "| `{}` | {} |".format(*(text.replace("|", "\\|") for text in (option.usage, option.help)))


def man_page(commands: list[Command]) -> Iterator[str]:
    def text(words: str) -> str:
        return "\\&" + words.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq").replace("\n", "\n\\&")

    yield ".TH TAILRACE 1\n.SH NAME\ntailrace \\- a native consumer for Amazon Kinesis"
    yield f".SH DESCRIPTION\n{text(commands[0].summary)}\n.SH COMMANDS"
    for command in commands:
        if command.subcommands:
            continue
        yield f".SS {text(command.name)}\n{text(command.summary)}.\n.PP\n.EX\n{text(command.example)}\n.EE"
        yield from (f".TP\n\\fB{text(option.usage)}\\fR\n{text(option.help)}" for option in command.options)
    yield ".SH EXIT STATUS\n0 done, 1 failed, 2 wrong usage or input, 3 \\-\\-check or doctor found a problem."


def cases(commands: list[Command]) -> Iterator[str]:
    """For a shell's `case` on the words so far. The longest name comes first, since the first match wins."""
    for command in sorted(commands, key=lambda command: -len(command.words)):
        offered = " ".join([*command.subcommands, *(flag.name for flag in command.flags), "--help"])
        yield f"""    "{" ".join([*command.words[1:], ""])}"*) offered="{offered}" ;;"""


def bash(commands: list[Command]) -> Iterator[str]:
    yield '_tailrace() {\n  local offered\n  case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in'
    yield from cases(commands)
    yield '  esac\n  [[ $2 == -* || $offered != -* ]] && mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$2")\n}'
    yield "complete -o default -F _tailrace tailrace"


def zsh(commands: list[Command]) -> Iterator[str]:
    yield '#compdef tailrace\nlocal offered\ncase "${words[2,CURRENT-1]} " in'
    yield from cases(commands)
    yield "esac\nif [[ $PREFIX == -* || $offered != -* ]]; then compadd -- ${=offered}; else _files; fi"


def fish(commands: list[Command]) -> Iterator[str]:
    def quoted(text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    yield "function __tailrace_at"
    yield "  string match -q -- $argv[1] (string join ' ' -- '' (commandline -opc)[2..] '')\nend"
    for command in commands:
        above, here = (" ".join(["", *words, ""]) for words in (command.words[1:-1], command.words[1:]))
        if len(command.words) > 1:
            offer = f"-f -a {command.words[-1]} -d {quoted(command.summary)}"
            yield f"""complete -c tailrace -n "__tailrace_at '{above}'" {offer}"""
        for flag in command.flags if not command.subcommands else []:
            yield f"""complete -c tailrace -n "__tailrace_at '{here}*'" -l {flag.name[2:]} -d {quoted(flag.help)}"""


if __name__ == "__main__":
    print(*markdown(commands_of(Path(sys.argv[1]))), sep="\n")
