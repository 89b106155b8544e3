"""The commands that a step has, read as the command line would read them."""

import re
import shlex
from itertools import takewhile

import click

from duet_machines.cli import duetmachines as gate
from duet_machines.cli.main import duetmachines

INVOCATION = re.compile(r"(?:(?<![\w/.-])|(?<=bin/))duetmachines(\.py)? (.+)")
OPERATOR = re.compile(r"[();<>|&]+")


def invocations(step):
    """Whether each is of the gate's single file, and its arguments. Those in a synopsis's brackets count."""
    for is_gate, rest in INVOCATION.findall(step.text):
        words = shlex.shlex(
            re.sub(r"\[(--[^\]]*)\](\.\.\.)?", r"\1", rest), posix=True, punctuation_chars=True
        )
        words.whitespace_split = True
        yield bool(is_gate), list(takewhile(lambda word: not OPERATOR.fullmatch(word), words))


def parse(arguments, command=duetmachines):
    """With click's parser alone, since converting the values would open files and read secrets."""
    context = click.Context(command)
    given, rest, _ = command.make_parser(context).parse_args(list(arguments))
    if isinstance(command, click.Group):
        name, subcommand, rest = command.resolve_command(context, rest)
        if (command, name) == (duetmachines, "run"):
            return gate._parse([name, *rest], "duetmachines")
        return parse(rest, subcommand)
    for parameter in command.params:
        if parameter.required and not isinstance(given.get(parameter.name), str | list | tuple):
            raise click.MissingParameter(param=parameter)
    if rest:
        raise click.UsageError(f"Too many arguments: {rest}")
    return given
