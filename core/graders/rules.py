"""What a grader and a signal are: a rule that holds of a conversation or does not, by code or by the judge."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..agents.definitions import ConfigurationDefinition
from ..chat.answers import text_of
from ..kit.definitions import Definition, Location, Mistake, Name, listed
from ..kit.patterns import compile_pattern
from ..replays.definitions import (
    MAX_EXPECTATIONS,
    CallPattern,
    Expectation,
    Expectations,
    Phrase,
    Point,
    call_patterns,
    checked_pattern,
    unknown_calls,
)
from ..replays.expectations import find_point, why_unmet
from ..replays.matching import says
from .evidence import Evidence

MAX_RULES = 100


@dataclass(frozen=True)
class Ruled:
    holds: bool | None
    """None is no verdict."""
    reason: str | None = None
    parts: int = 0


class Rule(Definition):
    @cached_property
    def digest(self) -> str:
        """What is asked, without what it is called."""
        asked = {
            key: value for key, value in self.stored().items() if key not in ("name", "category", "critical")
        }
        return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:24]

    @property
    def questions(self) -> list[str]:
        """For the judge, who must answer yes to each."""
        raise NotImplementedError

    def in_code(self, evidence: Evidence) -> Ruled | None:
        """None if it is for the judge to decide."""
        raise NotImplementedError


class GraderDefinition(Rule):
    category: Name
    critical: bool = False
    when: Point | None = None
    expect: Expectations

    @property
    def questions(self) -> list[str]:
        return [each.rubric for each in self.expect if each.rubric]

    def in_code(self, evidence: Evidence) -> Ruled | None:
        turns, point = evidence.turns, 0
        if self.when:
            answers = [n + 1 for n, turn in enumerate(turns[:-1]) if turn.message["role"] == "user"]
            if (found := find_point(self.when, turns, answers)) is None:
                return Ruled(
                    True, "It does not apply: the conversation never came to the point that it checks."
                )
            point = found
        if reason := why_unmet(self.expect, turns, point, point):
            return Ruled(False, reason)
        if self.questions and not evidence.has_answer:
            # The production judge passes over such a conversation, which would wait for ever.
            return Ruled(True, "It does not apply: the agent never answered.")
        return None if self.questions else Ruled(True)

    def mistakes(self, configuration: ConfigurationDefinition) -> Iterator[Mistake]:
        patterns = call_patterns(self.expect)
        if self.when and self.when.calls:
            patterns["when", "calls"] = self.when.calls
        return unknown_calls(patterns, configuration)


class Condition(Definition):
    says: Phrase | None = None
    never_says: Phrase | None = None
    matches: Annotated[Phrase, AfterValidator(checked_pattern)] | None = None
    calls: CallPattern | None = None
    never_calls: CallPattern | None = None
    customer_says: Phrase | None = None
    customer_matches: Annotated[Phrase, AfterValidator(checked_pattern)] | None = None
    customer_turns_over: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self.exactly_one_of(*type(self).model_fields)
        return self

    def holds(self, evidence: Evidence) -> bool:
        said = [text_of(turn.message) for turn in evidence.turns if turn.message["role"] == "user"]
        if self.customer_says:
            return any(says(text, self.customer_says) for text in said)
        if self.customer_matches:
            return any(compile_pattern(self.customer_matches).search(text) for text in said)
        if self.customer_turns_over is not None:
            return len(said) > self.customer_turns_over
        return why_unmet([self._of_the_agent], evidence.turns, 0, 0) is None

    @cached_property
    def _of_the_agent(self) -> Expectation:
        return Expectation.model_validate(self.stored())


class SignalDefinition(Rule):
    """A conversation that misses a condition is a no, and the judge is not asked about it."""

    name: Name
    where: Annotated[list[Condition], Field(max_length=MAX_EXPECTATIONS), BeforeValidator(listed)] = Field(
        default=[]
    )
    question: Phrase | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.where or self.question):
            raise ValueError("needs a `question` for the judge, or conditions under `where`")
        return self

    @property
    def questions(self) -> list[str]:
        return [self.question] if self.question else []

    def in_code(self, evidence: Evidence) -> Ruled | None:
        if not all(condition.holds(evidence) for condition in self.where):
            return Ruled(False)
        return None if self.question else Ruled(True)

    def mistakes(self, configuration: ConfigurationDefinition) -> Iterator[Mistake]:
        patterns: dict[Location, CallPattern] = {
            ("where", index): pattern
            for index, each in enumerate(self.where)
            if (pattern := each.calls or each.never_calls)
        }
        return unknown_calls(patterns, configuration)
