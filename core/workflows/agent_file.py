"""The agent file: its shape, and every mistake that can be found without asking the database."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from ..agents.definitions import MAX_OUTCOMES, MAX_TOOLS, ConfigurationDefinition, OutcomeDefinition, ToolName
from ..findings.read_only import unknown_tools
from ..graders.rules import MAX_RULES, GraderDefinition, SignalDefinition
from ..kit.definitions import Bare, Location, Mistake, Mistakes, Name, parse, repeats
from ..kit.refusals import invalid
from ..replays.definitions import MAX_TESTS, TestDefinition
from .yaml_document import read_yaml

WHAT = "The agent file"


class AgentFile(ConfigurationDefinition):
    """A section that is absent is left as it is on the server. One that is present is the whole list."""

    name: Name
    external: bool = False
    """The agent runs in its own code. Its file may leave the configuration to adoption."""
    tests: list[TestDefinition] | None = Field(default=None, max_length=MAX_TESTS)
    read_only_tools: list[ToolName] | None = Field(default=None, max_length=MAX_TOOLS)
    graders: list[GraderDefinition] | None = Field(default=None, max_length=MAX_RULES)
    signals: list[SignalDefinition] | None = Field(default=None, max_length=MAX_RULES)
    outcomes: list[OutcomeDefinition] | None = Field(default=None, max_length=MAX_OUTCOMES)

    @property
    def configuration(self) -> ConfigurationDefinition | None:
        if self.external and not self.model_fields_set & set(ConfigurationDefinition.model_fields):
            return None
        return ConfigurationDefinition.model_construct(
            **{field: getattr(self, field) for field in ConfigurationDefinition.model_fields}
        )

    def mistakes(self) -> Iterator[Mistake]:
        if self.external and self.endpoint:
            yield Mistake(("external",), "cannot be true of an endpoint agent")
        if self.configuration:
            # An external agent may really have no system prompt.
            yield from (
                each for each in super().mistakes() if not (self.external and each.location == ("prompt",))
            )
            yield from self.mistakes_against(self.configuration)
        tests, graders, outcomes = self.tests or [], self.graders or [], self.outcomes or []
        for section, key, items in (
            ("tests", "name", tests),
            ("graders", "category", graders),
            ("signals", "name", self.signals or []),
            ("outcomes", "name", outcomes),
        ):
            yield from (
                mistake.under(section) for mistake in repeats([getattr(item, key) for item in items], key)
            )
        for index in [index for index, outcome in enumerate(outcomes) if outcome.primary][1:]:
            yield Mistake(("outcomes", index, "primary"), "only one outcome can be the primary one")

    def mistakes_against(self, configuration: ConfigurationDefinition) -> Iterator[Mistake]:
        yield from unknown_tools(self.read_only_tools or (), configuration)
        for section in ("tests", "graders", "signals"):
            for index, item in enumerate(getattr(self, section) or ()):
                yield from (mistake.under(section, index) for mistake in item.mistakes(configuration))


@dataclass(frozen=True)
class ReadFile:
    content: AgentFile
    lines: dict[Location, int]


def read_agent_file(text: str) -> ReadFile:
    document = read_yaml(text)
    if document.value is None:
        raise invalid("The agent file is empty.", "It needs at least a `name`, a `model` and a `prompt`.")
    _keep_text_arguments(document.value)
    content = parse(AgentFile, document.value, WHAT, document.lines)
    if mistakes := list(content.mistakes()):
        raise Mistakes(WHAT, mistakes, document.lines)
    return ReadFile(content, document.lines)


def _keep_text_arguments(file: Any) -> None:
    """Read `with: {order_id: 1042}` as "1042" where the tool takes a string, or it could never match a call."""
    tools = _mappings(file.get("tools") if isinstance(file, dict) else None)
    schemas = {tool["name"]: tool.get("parameters") for tool in tools if isinstance(tool.get("name"), str)}
    for mapping in _mappings(file):
        if isinstance(mapping.get("tool"), str) and "with" in mapping:
            mapping["with"] = _typed_by(schemas.get(mapping["tool"]), mapping["with"])


def _mappings(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _mappings(child)


def _typed_by(schema: Any, value: Any) -> Any:
    match schema, value:
        case {"type": "string"}, Bare():
            return str(value)
        case ({"type": list(types)}, Bare()) if "string" in types and value.as_json() is not None:
            return value if {"integer", "number", "boolean"} & set(map(str, types)) else str(value)
        case ({"anyOf": [only, {"type": "null"}]}, _) if not (
            isinstance(value, Bare) and value.as_json() is None
        ):
            return _typed_by(only, value)
        case ({"enum": list(options)}, Bare()) if any(
            type(option) is str and option == value for option in options
        ):
            return str(value)
        case {"properties": dict(properties)}, dict():
            return {key: _typed_by(properties.get(key), item) for key, item in value.items()}
        case {"items": items}, list():
            return [_typed_by(items, item) for item in value]
    return value
