"""`run`: the deploy gate, by way of the same code as the single file."""

import click

from .. import duetmachines


@click.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> int:
    return duetmachines.main(["run", *arguments], program="duetmachines")
