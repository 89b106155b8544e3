"""The shop's team at work: it does everything through GraphQL, as the console and the commands do."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from importlib.resources import files
from typing import Any

from .. import following
from ..duetmachines import REFUSAL, Client
from ..results import read_check


@dataclass(frozen=True)
class Team:
    client: Client
    settle: Callable[[], None] = lambda: None
    """Gets due work done, on a server that has no workers to do it."""

    def read(self, field: str, selection: str, /, **arguments: object) -> Any:
        return self.client.ask(f"{{ {field}{_arguments(arguments)} {{ {selection} }} }}")

    def do(self, field: str, selection: str = "__typename", /, **arguments: object) -> Any:
        return self.client.ask(f"mutation {{ {field}{_arguments(arguments)} {{ {selection} {REFUSAL} }} }}")

    def run(self, kind: str, field: str, /, **arguments: object) -> str:
        """Start a job, and give its uid once it has ended."""
        uid: str = self.do(field, f"... on {kind[0].upper()}{kind[1:]} {{ uid }}", **arguments)["uid"]
        self.settle()
        following.follow(self.client, kind, uid)
        return uid

    def check(self, agent: str, model: str) -> dict[str, Any]:
        check = read_check(self.client, self.run("check", "startCheck", agent=agent, model=model))
        following.require_finished(check, "check")
        return check

    def agents(self) -> list[str]:
        return [agent["name"] for agent in self.read("agents", "nodes { name }", first=200)["nodes"]]


def agent_file(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _arguments(named: dict[str, object]) -> str:
    return f"({_literal(named)[1:-1]})" if named else ""


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_literal(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return value.name if isinstance(value, Enum) else json.dumps(value, ensure_ascii=False)
