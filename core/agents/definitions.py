"""What a configuration is: a prompt on a model, or an endpoint's URL."""

from collections.abc import Iterator
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ..kit.definitions import AnyText, Definition, JsonObject, Mistake, Name, Text, repeats
from .tables import AgentKind, Polarity

MAX_TOOLS = 256
MAX_OUTCOMES = 100
# The engine sets these itself, or cannot read the answer they would bring.
RESERVED_PARAMETERS = {"model", "messages", "tools", "functions", "stream", "stream_options", "n"}


def _checked_tool_name(name: str) -> str:
    if not (name.isascii() and name.replace("_", "a").replace("-", "a").replace(".", "a").isalnum()):
        raise ValueError("a tool's name has only letters, digits, `_`, `-` and `.`")
    return name


ToolName = Annotated[Name, AfterValidator(_checked_tool_name)]


class Tool(Definition):
    name: ToolName
    description: AnyText | None = None
    parameters: JsonObject | None = None
    strict: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, value: Any) -> Any:
        """A tool may be pasted as a Chat Completions request has it."""
        match value:
            case {"type": "function", "function": dict(function)}:
                return function
        return value

    @field_validator("parameters")
    @classmethod
    def _is_object_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema and schema.get("type") != "object":
            raise ValueError("should be a JSON Schema with `type: object`")
        if schema and not isinstance(schema.get("properties", {}), dict):
            raise ValueError("its `properties` should be a mapping of names to schemas")
        required = (schema or {}).get("required", [])
        if not (isinstance(required, list) and all(isinstance(name, str) for name in required)):
            raise ValueError("its `required` should be a list of names")
        return schema

    @property
    def properties(self) -> dict[str, Any]:
        found: Any = (self.parameters or {}).get("properties", {})
        return dict(found)

    @property
    def required(self) -> list[str]:
        found: Any = (self.parameters or {}).get("required", [])
        return list(found)


class Contract(StrEnum):
    CHAT_COMPLETIONS = "chat_completions"
    DUET = "duet"


class AgentEndpoint(Definition):
    url: Text
    contract: Contract = Contract.CHAT_COMPLETIONS
    model: Name | None = None
    concurrency: int | None = Field(default=None, ge=1, le=100)
    timeout_seconds: int | None = Field(default=None, ge=1, le=600)


def _short_form(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


class ConfigurationDefinition(Definition):
    model: Name | None = None
    prompt: Text | None = None
    values: dict[str, AnyText] = Field(default={})
    """Defaults for the prompt's placeholders. A test's own values win."""
    parameters: JsonObject = Field(default={})
    tools: list[Tool] = Field(default=[], max_length=MAX_TOOLS)
    endpoint: Annotated[AgentEndpoint | None, BeforeValidator(_short_form)] = None

    @property
    def kind(self) -> AgentKind:
        return AgentKind.ENDPOINT if self.endpoint else AgentKind.HOSTED

    def mistakes(self) -> Iterator[Mistake]:
        for field in ("model", "prompt"):
            if self.endpoint and getattr(self, field):
                yield Mistake((field,), "belongs to a hosted agent, and this one has an endpoint")
            elif not self.endpoint and not getattr(self, field):
                yield Mistake((field,), "is required, unless the agent has an endpoint")
        if self.parameters and self.endpoint and self.endpoint.contract is Contract.DUET:
            yield Mistake(("parameters",), "are not part of the duet contract, and would never be sent")
        for name in self.parameters:
            if name in RESERVED_PARAMETERS:
                yield Mistake(("parameters", name), "cannot be set as a parameter: replays decide it")
        yield from (mistake.under("tools") for mistake in repeats([tool.name for tool in self.tools], "name"))


class OutcomeDefinition(Definition):
    name: Name
    polarity: Polarity
    primary: bool = False
    value: Decimal | None = Field(default=None, ge=0, max_digits=18, decimal_places=6)

    @field_validator("value")
    @classmethod
    def _plain_zero(cls, value: Decimal | None) -> Decimal | None:
        """Zero passes every limit whatever its exponent, and PostgreSQL would refuse a huge one."""
        return Decimal(0) if value == 0 else value
