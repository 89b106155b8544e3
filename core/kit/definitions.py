"""The ground for what people define: strict models whose mistakes come back by field, in plain words."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    JsonValue,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from .refusals import Problem, Refusal, RefusalCode, suggestion
from .text import count, name_problem, tidy

MAX_TEXT_LENGTH = 500_000
MAX_PROBLEMS_SHOWN = 50

Location = tuple[str | int, ...]
D = TypeVar("D", bound=BaseModel)

JSON_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,99})")
JSON_FRACTION = re.compile(
    r"-?(0|[1-9][0-9]{0,99})?(\.[0-9]+)([eE][-+]?[0-9]{1,2}|e[-+][0-9]{3})?|-?[1-9][eE][-+]?[0-9]{1,2}"
)
JSON_WORDS = {"true": True, "false": False, "null": None, "~": None}


class Bare(str):
    """A YAML scalar without quotes. Its field decides what it is, so `says: 30.50` and `says: no` stay text."""

    __slots__ = ()

    def as_json(self) -> JsonValue:
        if JSON_INTEGER.fullmatch(self):
            return int(self)
        if JSON_FRACTION.fullmatch(self) and math.isfinite(float(self)):
            return float(self)
        return JSON_WORDS.get(self.lower(), str(self))


def as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return value.as_json() if isinstance(value, Bare) else value


def _checked_name(name: str) -> str:
    name = tidy(name)
    if problem := name_problem(name):
        raise ValueError(problem)
    return name


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("cannot be empty")
    return text


def listed(value: Any) -> Any:
    """One item may stand for a list of one."""
    return [value] if isinstance(value, str | dict) else value


Name = Annotated[str, AfterValidator(_checked_name)]
AnyText = Annotated[str, StringConstraints(max_length=MAX_TEXT_LENGTH)]
Text = Annotated[AnyText, AfterValidator(_not_blank)]
AnyJson = Annotated[JsonValue, BeforeValidator(as_json)]
JsonObject = Annotated[dict[str, JsonValue], BeforeValidator(as_json)]


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _nothing_is_absent(cls, value: Any) -> Any:
        """A field with nothing after it, or `null`, counts as left out."""
        if not isinstance(value, dict):
            return value
        known = _fields(cls)
        return {
            key: item
            for key, item in value.items()
            if key not in known or not (item is None or (isinstance(item, Bare) and item.as_json() is None))
        }

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def exactly_one_of(self, *fields: str) -> None:
        if sum(getattr(self, field) is not None for field in fields) != 1:
            raise ValueError(f"needs exactly one of {', '.join(fields)}")


@dataclass(frozen=True)
class Mistake:
    location: Location
    message: str

    def under(self, *parent: str | int) -> "Mistake":
        return Mistake((*parent, *self.location), self.message)


class Mistakes(Refusal):
    def __init__(self, what: str, mistakes: list[Mistake], lines: dict[Location, int] | None = None) -> None:
        problems = [
            Problem(field_path(mistake.location), mistake.message, line_of(mistake.location, lines or {}))
            for mistake in mistakes
        ]
        problems.sort(key=lambda problem: problem.line or 0)
        super().__init__(
            RefusalCode.INVALID_INPUT,
            f"{what} has {count(len(mistakes), 'mistake')}.",
            "Nothing was changed. Correct it and try again.",
            problems=problems[:MAX_PROBLEMS_SHOWN],
        )


def parse(model: type[D], value: object, what: str, lines: dict[Location, int] | None = None) -> D:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise Mistakes(what, [_mistake(model, details) for details in error.errors()], lines) from None


def field_path(location: Location) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in location).lstrip(".")


def line_of(location: Location, lines: dict[Location, int]) -> int | None:
    """The line of the field, or of the nearest thing around it when the field is missing."""
    return next(
        (lines[location[:end]] for end in range(len(location), -1, -1) if location[:end] in lines), None
    )


def repeats(names: list[str], *field: str) -> Iterator[Mistake]:
    seen: set[str] = set()
    for index, name in enumerate(names):
        if name in seen:
            yield Mistake((index, *field), f"{name!r} is used twice, and things are matched by it")
        seen.add(name)


def _mistake(model: type[BaseModel], error: ErrorDetails) -> Mistake:
    context = error.get("ctx", {})
    match error["type"]:
        case "missing":
            message = "is required"
        case "extra_forbidden":
            known = _fields_at(model, error["loc"][:-1])
            hint = suggestion(str(error["loc"][-1]), known) or f" The fields here are {', '.join(known)}."
            message = f"is not a known field.{hint}"
        case "value_error":
            message = str(context["error"])
        case "string_type" if isinstance(error["input"], dict | list):
            message = "should be text. Put it in quotes if it has a colon or starts with a bracket"
        case "model_type" | "dict_type":
            message = "should be a mapping of `field: value` pairs"
        case "list_type":
            message = "should be a list"
        case "too_short":
            message = "cannot be empty"
        case "too_long":
            message = f"has more than the {context['max_length']:,} items allowed"
        case _:
            message = error["msg"].removeprefix("Input ")
    return Mistake(error["loc"], message)


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _fields_at(model: type[BaseModel], location: Location) -> list[str]:
    for part in location:
        model = next(_models_in(_fields(model).get(str(part))), model)
    return list(_fields(model))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
