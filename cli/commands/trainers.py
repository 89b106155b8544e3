"""`trainers`."""

from typing import Any

import click

from ..duetmachines import REFUSAL, Client
from ..options import json_option
from ..output import show, table

TRAINER = "name description enabled baseModels problem"


@click.group()
def trainers() -> None:
    """Ways of training a model. Each is off until the operator enables it."""


@trainers.command("list")
@json_option
def list_trainers() -> None:
    """List the trainers that plugins offer."""
    found = Client.from_environment().ask(f"{{ trainers {{ {TRAINER} }} }}")
    rows = [
        [
            each["name"],
            "\n".join(each["baseModels"]) or "off",
            " ".join(filter(None, [each["description"], each["problem"]])),
        ]
        for each in found
    ]
    show({"trainers": found}, table(["Name", "Base models", ""], rows))


def _set(name: str, base_models: tuple[str, ...]) -> Any:
    document = f"""mutation($name: String!, $baseModels: [String!]!) {{
      setTrainer(name: $name, baseModels: $baseModels) {{ ... on Trainer {{ {TRAINER} }} {REFUSAL} }} }}"""
    return Client.from_environment().ask(document, {"name": name, "baseModels": base_models})


@trainers.command()
@click.argument("name")
@click.option(
    "--base-model",
    "base_models",
    multiple=True,
    required=True,
    help="A model to train from: for lora, a Hugging Face repository or a folder on the server. May be repeated.",
)
@json_option
def enable(name: str, base_models: tuple[str, ...]) -> None:
    """For the operator: let every workspace train with it, on these base models and no others."""
    enabled = _set(name, base_models)
    show(enabled, f"{name} is enabled, for {', '.join(enabled['baseModels'])}.")


@trainers.command()
@click.argument("name")
@json_option
def disable(name: str) -> None:
    """For the operator: allow no new trainings with it. Those under way go on."""
    show(_set(name, ()), f"{name} is off.")
