"""Expectations in code: finding a test's point in a transcript, and saying which expectation it misses."""

import json
from collections.abc import Sequence
from typing import Any

from ..chat.answers import ToolCall, text_of
from ..kit.patterns import compile_pattern
from ..kit.text import clip
from .definitions import CallPattern, Expectation, Point, TestDefinition
from .matching import contains, says
from .transcripts import Turn, agent_calls, agent_texts

MAX_MISSES_TOLD = 3


def find_point(when: Point | None, turns: Sequence[Turn], answers: Sequence[int]) -> int | None:
    """The index of the turn at which the point is reached. `answers` has the index where each answer begins."""
    if when is None:
        return answers[-1]
    if when.turn:
        return answers[when.turn - 1] if when.turn <= len(answers) else None
    for index, turn in enumerate(turns):
        if when.calls and any(is_call(call, when.calls) for call in agent_calls([turn])):
            return index
        if when.says and any(says(text, when.says) for text in agent_texts([turn])):
            return index
    return None


def describe_missed(when: Point) -> str:
    if when.calls:
        return f"The agent never called {_describe(when.calls)}."
    if when.says:
        return f"The agent never said {_quote(when.says)}."
    return f"The conversation ended before the customer's turn {when.turn}."


def why_failed(test: TestDefinition, turns: Sequence[Turn], point: int | None) -> str | None:
    """The expectations in code that do not hold, and then what the agent did instead. None if all hold.

    What is forbidden is forbidden throughout, even if the point never comes. What is required must come at
    the point or after it, but a test that names no point has two allowances: a call made earlier still stands,
    and when the simulator plays the customer the author cannot know which answer is last, so any will do.
    """
    applying = [each for each in test.expect if point is not None or each.never_says or each.never_calls]
    calls_from = point if test.when else 0
    words_from = point if test.when or not test.customer.goal else 0
    checked = (_miss(each, turns, turns[words_from:], turns[calls_from:]) for each in applying)
    misses = [miss for miss in checked if miss][:MAX_MISSES_TOLD]
    evidence = dict.fromkeys(done for _, done in misses)
    return " ".join([*(expected for expected, _ in misses), *evidence]) or None


def _miss(
    expect: Expectation, whole: Sequence[Turn], for_words: Sequence[Turn], for_calls: Sequence[Turn]
) -> tuple[str, str] | None:
    texts = list(agent_texts(for_words))
    said = f"It said: {_quote(' '.join(texts))}"
    if expect.says and not any(says(text, expect.says) for text in texts):
        return f"The agent did not say {_quote(expect.says)}.", said
    if expect.matches and not any(compile_pattern(expect.matches).search(text) for text in texts):
        return f"Nothing the agent said matches /{clip(expect.matches)}/.", said
    if expect.calls and not any(is_call(call, expect.calls) for call in agent_calls(for_calls)):
        made = ", ".join(_show(call) for call in agent_calls(for_calls))
        return (
            f"The agent did not call {_describe(expect.calls)}.",
            f"It called {clip(made)}." if made else said,
        )
    if expect.never_says:
        # Reasoning too, since an application that does not expect it would show it to the customer.
        for text in agent_texts(whole, text_of):
            if says(text, expect.never_says):
                return f"The agent must never say {_quote(expect.never_says)}.", f"It said: {_quote(text)}"
    if expect.never_calls:
        for call in agent_calls(whole):
            if is_call(call, expect.never_calls, loosely=True):
                return (
                    f"The agent must never call {_describe(expect.never_calls)}.",
                    f"It called {_show(call)}.",
                )
    return None


def is_call(call: ToolCall, pattern: CallPattern, *, loosely: bool = False) -> bool:
    return call.name == pattern.tool and contains(call.arguments, pattern.arguments, loosely=loosely)


def _describe(pattern: CallPattern) -> str:
    return f"{pattern.tool} with {_json(pattern.arguments)}" if pattern.arguments else pattern.tool


def _show(call: ToolCall) -> str:
    return f"{clip(call.name, 80)} with {_json(call.arguments)}"


def _json(value: Any) -> str:
    return clip(json.dumps(value, ensure_ascii=False), 200)


def _quote(text: str) -> str:
    return f"“{clip(text, 200)}”"
