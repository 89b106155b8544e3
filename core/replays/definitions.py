"""What a test is: a customer, tool results, the point it checks and its expectations."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from ..agents.definitions import ConfigurationDefinition, Tool, ToolName
from ..agents.templates import placeholders
from ..chat.answers import Message, read_tool_calls
from ..kit.definitions import AnyJson, AnyText, Definition, JsonObject, Location, Mistake, Name, Text, listed
from ..kit.patterns import pattern_problem
from ..kit.reading import Unreadable
from ..kit.refusals import suggestion

MAX_TESTS = 2000
MAX_TURNS = 50
MAX_EXPECTATIONS = 50
MAX_RECORDED = 500
MAX_REQUIRED_CALLS = 100
MAX_FILLED_LENGTH = 2_000_000

_MESSAGE: TypeAdapter[Any] = TypeAdapter(JsonObject)


def checked_pattern(pattern: str) -> str:
    if problem := pattern_problem(pattern):
        raise ValueError(problem)
    return pattern


Phrase = Annotated[Text, Field(max_length=2000)]


class CallPattern(Definition):
    tool: ToolName
    arguments: JsonObject = Field(default={}, alias="with")

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        return {"tool": value} if isinstance(value, str) else value


class OnlyCalls(Definition):
    required: Annotated[list[CallPattern], Field(max_length=MAX_REQUIRED_CALLS), BeforeValidator(listed)] = (
        Field(default=[])
    )
    """Each exactly once, in any order."""
    optional: Annotated[list[CallPattern], Field(max_length=MAX_RECORDED), BeforeValidator(listed)] = Field(
        default=[]
    )
    at_least: int = Field(default=0, ge=0, le=MAX_RECORDED)
    """Calls in all."""


class Expectation(Definition):
    says: Phrase | None = None
    never_says: Phrase | None = None
    matches: Annotated[Phrase, AfterValidator(checked_pattern)] | None = None
    calls: CallPattern | None = None
    never_calls: CallPattern | None = None
    only_calls: OnlyCalls | None = None
    rubric: Text | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self.exactly_one_of(*type(self).model_fields)
        return self


Expectations = Annotated[
    list[Expectation], Field(min_length=1, max_length=MAX_EXPECTATIONS), BeforeValidator(listed)
]


class Point(Definition):
    calls: CallPattern | None = None
    says: Phrase | None = None
    turn: int | None = Field(default=None, ge=1, le=MAX_TURNS + 1)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self.exactly_one_of(*type(self).model_fields)
        return self


class RecordedResult(CallPattern):
    result: AnyJson


class Customer(Definition):
    prefix: list[dict[str, Any]] = Field(default=[], max_length=MAX_RECORDED)
    says: Annotated[list[Text], Field(max_length=MAX_TURNS), BeforeValidator(listed)] = Field(default=[])
    goal: Text | None = None
    max_turns: int = Field(default=8, ge=1, le=MAX_TURNS)

    @field_validator("prefix")
    @classmethod
    def _is_history(cls, prefix: list[Message]) -> list[Message]:
        return checked_history(prefix)

    @model_validator(mode="after")
    def _gives_the_agent_a_turn(self) -> Self:
        if not (self.says or self.goal or self.awaits_answer):
            raise ValueError(
                "needs `says`, a `goal`, or a `prefix` that ends with the customer or a tool result"
            )
        return self

    @property
    def awaits_answer(self) -> bool:
        return bool(self.prefix) and self.prefix[-1]["role"] in {"user", "tool"}

    @property
    def most_turns(self) -> int:
        return self.awaits_answer + len(self.says) + (self.max_turns if self.goal else 0)


class TestDefinition(Definition):
    name: Name
    intent: Name | None = None
    """What its customer wants, as the judge names that in traffic."""
    values: dict[str, AnyText] = Field(default={})
    customer: Customer
    tool_results: JsonObject = Field(default={})
    recorded_results: list[RecordedResult] = Field(default=[], max_length=MAX_RECORDED)
    when: Point | None = None
    expect: Expectations

    @property
    def rubrics(self) -> list[str]:
        return [expectation.rubric for expectation in self.expect if expectation.rubric]

    @property
    def only_forbids(self) -> bool:
        """Whether a model that refuses everything would pass it."""
        return all(
            each.never_says
            or each.never_calls
            or (each.only_calls and not (each.only_calls.required or each.only_calls.at_least))
            for each in self.expect
        )

    @property
    def required_calls(self) -> list[CallPattern]:
        patterns = [self.when.calls] if self.when else []
        for each in self.expect:
            patterns += [each.calls, *(each.only_calls.required if each.only_calls else ())]
        return [pattern for pattern in patterns if pattern]

    @property
    def required_tools(self) -> set[str]:
        """Those that a replay has to call in order to pass."""
        return {pattern.tool for pattern in self.required_calls}

    def mistakes_in_running(self, configuration: ConfigurationDefinition) -> Iterator[Mistake]:
        """What would make a replay on this configuration impossible, or pass without meaning anything."""
        known, uses = configuration.values | self.values, placeholders(configuration.prompt or "")
        for name in uses:
            if name not in known:
                yield Mistake(
                    ("values",),
                    f"the prompt has {{{{{name}}}}}, and neither this test nor the agent gives it",
                )
        if sum(len(known.get(name, "")) * times for name, times in uses.items()) > MAX_FILLED_LENGTH:
            yield Mistake(("values",), f"would add more than {MAX_FILLED_LENGTH:,} characters to the prompt")
        forbidden = {
            place: call for place, call in call_patterns(self.expect).items() if "never_calls" in place
        }
        yield from unknown_calls(forbidden, configuration)

    def mistakes(self, configuration: ConfigurationDefinition) -> Iterator[Mistake]:
        yield from self.mistakes_in_running(configuration)
        if self.when and self.when.turn and self.when.turn > self.customer.most_turns:
            yield Mistake(("when", "turn"), f"is past the customer's last turn, {self.customer.most_turns}")
        patterns: dict[Location, CallPattern] = {
            ("recorded_results", index): recorded for index, recorded in enumerate(self.recorded_results)
        }
        patterns |= {
            ("tool_results", name): CallPattern.model_construct(tool=name) for name in self.tool_results
        }
        if self.when and self.when.calls:
            patterns["when", "calls"] = self.when.calls
        patterns |= {
            place: call for place, call in call_patterns(self.expect).items() if "never_calls" not in place
        }
        yield from unknown_calls(patterns, configuration)


def call_patterns(expectations: Sequence[Expectation]) -> dict[Location, CallPattern]:
    patterns: dict[Location, CallPattern] = {}
    for index, each in enumerate(expectations):
        for kind, pattern in (("calls", each.calls), ("never_calls", each.never_calls)):
            if pattern:
                patterns["expect", index, kind] = pattern
        for kind in ("required", "optional") if each.only_calls else ():
            several = getattr(each.only_calls, kind)
            patterns |= {
                ("expect", index, "only_calls", kind, n): pattern for n, pattern in enumerate(several)
            }
    return patterns


def unknown_calls(
    patterns: dict[Location, CallPattern], configuration: ConfigurationDefinition
) -> Iterator[Mistake]:
    """A slip in a name would make `never_calls` pass for ever, so every name must be one that is declared."""
    if configuration.endpoint and not configuration.tools:
        return
    tools = {tool.name: tool for tool in configuration.tools}
    for location, pattern in patterns.items():
        if tool := tools.get(pattern.tool):
            yield from (mistake.under(*location, "with") for mistake in _unknown_arguments(pattern, tool))
        else:
            yield Mistake(
                location, f"the agent has no tool {pattern.tool[:80]!r}.{suggestion(pattern.tool, tools)}"
            )


def _unknown_arguments(pattern: CallPattern, tool: Tool) -> Iterator[Mistake]:
    properties = tool.properties
    if properties and not (tool.parameters or {}).get("additionalProperties"):
        for name in pattern.arguments:
            if name not in properties:
                yield Mistake((name,), f"{tool.name} has no such argument.{suggestion(name, properties)}")


def checked_history(messages: list[Message]) -> list[Message]:
    """Providers refuse a history whose tool calls and results do not pair up, so that is caught here."""
    history: list[Message] = []
    unanswered: set[str] = set()
    for number, written in enumerate(messages, 1):
        message: Message = _MESSAGE.validate_python(written)
        if isinstance(written.get("content"), str) and message["content"] is not None:
            message["content"] = str(written["content"])
        role = message.get("role")
        if role not in ("system", "developer", "user", "assistant", "tool"):
            raise ValueError(f"message {number} needs a role: system, developer, user, assistant or tool")
        if role == "tool":
            if str(message.get("tool_call_id")) not in unanswered:
                raise ValueError(f"message {number} answers no open tool call. Check its tool_call_id")
            unanswered.remove(str(message["tool_call_id"]))
        elif unanswered:
            raise ValueError(f"message {number} comes before the results of the tool calls above it")
        if calls := message.pop("tool_calls", None):
            try:
                message["tool_calls"] = read_tool_calls(calls)
            except Unreadable as error:
                raise ValueError(f"message {number} cannot be read: {error}") from None
            unanswered = {call["id"] for call in message["tool_calls"]}
        elif not isinstance(message.get("content"), str | list):
            raise ValueError(f"message {number} needs content, as text")
        history.append(message)
    if unanswered:
        raise ValueError("ends with a tool call that has no result")
    return history
