"""What a program can be written against, apart from GraphQL, as one line for each thing."""

import inspect

import click

import duet_sdk
from duet_machines.api.app import create_app
from duet_machines.cli.main import duetmachines
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.kit.settings import Settings
from duet_machines.plugins import hooks
from duet_machines.plugins.manager import load_importers

UNUSED = {
    "database_url": "postgresql://unused",
    "redis_url": "redis://unused",
    "public_url": "http://unused",
    "secret_key": "s" * 32,
}


def commands(command=duetmachines, path="duetmachines"):
    yield path
    for parameter in command.params:
        names = parameter.opts + parameter.secondary_opts if isinstance(parameter, click.Option) else []
        yield from (f"{path} {name}" for name in names)
        if isinstance(parameter.type, click.Choice):
            name = names[0] + " " if names else ""
            yield from (f"{path} {name}{choice}" for choice in parameter.type.choices)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def routes():
    for route in create_app(Runtime(Settings.model_validate(UNUSED)), load_importers(), []).routes:
        yield from (f"{method} {route.path_format}" for method in route.methods - {"OPTIONS"})


def sdk():
    for name in duet_sdk.__all__:
        exported = getattr(duet_sdk, name)
        yield from with_parameters(f"duet_sdk.{name}", exported)
        for method, function in inspect.getmembers(exported, inspect.isfunction):
            if not method.startswith("_"):
                yield from with_parameters(f"duet_sdk.{name}.{method}", function)


def with_parameters(name, function):
    yield name
    yield from (f"{name}({each})" for each in inspect.signature(function).parameters if each != "self")


def interface():
    variables = (f"DUET_{name.upper()}" for name in Settings.model_fields)
    hook_names = (name for name in vars(hooks) if name.startswith("duet_"))
    return {*commands(), *routes(), *sdk(), *variables, *hook_names}
