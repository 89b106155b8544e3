"""Expectations in code: finding a test's point in a transcript, and saying which expectation it misses."""

import json
from collections.abc import Sequence
from typing import Any

from ..chat.answers import ToolCall, text_of
from ..kit.patterns import compile_pattern
from ..kit.text import clip, count
from .definitions import CallPattern, Expectation, OnlyCalls, Point, TestDefinition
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
    if point is None:
        return why_unmet(test.expect, turns, None, None)
    words_from = point if test.when or not test.customer.goal else 0
    return why_unmet(test.expect, turns, words_from, point if test.when else 0)


def why_unmet(
    expectations: Sequence[Expectation], turns: Sequence[Turn], words_from: int | None, calls_from: int | None
) -> str | None:
    """Required words and calls count from these turns on. With None, only what is forbidden is checked."""
    checked = (
        (None if words_from is None else _omission(each, turns, turns[words_from:], turns[calls_from:]))
        or _trespass(each, turns)
        for each in expectations
    )
    misses = [miss for miss in checked if miss][:MAX_MISSES_TOLD]
    evidence = dict.fromkeys(done for _, done in misses)
    return " ".join([*(expected for expected, _ in misses), *evidence]) or None


def _omission(
    expect: Expectation, whole: Sequence[Turn], for_words: Sequence[Turn], for_calls: Sequence[Turn]
) -> tuple[str, str] | None:
    texts = list(agent_texts(for_words))
    said = f"It said: {_quote(' '.join(texts))}"
    if expect.says and not any(says(text, expect.says) for text in texts):
        return f"The agent did not say {_quote(expect.says)}.", said
    if expect.matches and not any(compile_pattern(expect.matches).search(text) for text in texts):
        return f"Nothing the agent said matches /{clip(expect.matches)}/.", said
    missing, calls = None, list(agent_calls(whole if expect.only_calls else for_calls))
    if expect.calls and not any(is_call(call, expect.calls) for call in calls):
        missing = expect.calls
    if expect.only_calls:
        missing = next(iter(_pair_off(calls, expect.only_calls)[0]), None)
    if expect.only_calls and len(calls) < expect.only_calls.at_least and not missing:
        return (
            f"The agent made {count(len(calls), 'tool call')}, and at least {expect.only_calls.at_least} is expected.",
            said,
        )
    if missing:
        # The near miss says most, and would be lost behind a long run of lookups.
        made = ", ".join(map(_show, [call for call in calls if call.name == missing.tool] or calls))
        enough = " often enough" if any(is_call(call, missing) for call in calls) else ""
        done = f"It called {clip(made)}." if made else said
        return f"The agent did not call {_describe(missing)}{enough}.", done
    return None


def _trespass(expect: Expectation, whole: Sequence[Turn]) -> tuple[str, str] | None:
    if expect.only_calls and (others := _pair_off(list(agent_calls(whole)), expect.only_calls)[1]):
        return "The agent made a call that `only_calls` does not allow.", f"It called {_show(others[0])}."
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


def _pair_off(calls: Sequence[ToolCall], only: OnlyCalls) -> tuple[list[CallPattern], list[ToolCall]]:
    """The required calls that were not made, and the calls that nothing allows.

    A call may fit several patterns, so this is a maximum matching. A call that has a pattern never loses it, which
    is why those that are not optional go first.
    """
    fits = [[n for n, pattern in enumerate(only.required) if is_call(call, pattern)] for call in calls]
    optional = [any(is_call(call, pattern) for pattern in only.optional) for call in calls]
    holders: dict[int, int] = {}

    def place(call: int, tried: set[int]) -> bool:
        for pattern in fits[call]:
            if pattern not in tried:
                tried.add(pattern)
                if pattern not in holders or place(holders[pattern], tried):
                    holders[pattern] = call
                    return True
        return False

    unplaced = [n for n in sorted(range(len(calls)), key=optional.__getitem__) if not place(n, set())]
    missing = [pattern for n, pattern in enumerate(only.required) if n not in holders]
    return missing, [calls[n] for n in unplaced if not optional[n]]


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
