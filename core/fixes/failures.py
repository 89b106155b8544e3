"""What the patcher is shown of a failed replay. Told what a test expects, it could just write that down."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..graders.judge import split
from ..replays.definitions import Expectation, TestDefinition
from ..replays.expectations import why_failed
from ..replays.prompts import readable
from ..replays.tables import Replay, ReplayStatus
from ..replays.transcripts import Source, Turn, from_stored, messages

WORD = re.compile(r"\w+")
SHORTEST_QUOTE = 4
NOT_REACHED = "The agent never got as far as it should have with this customer."


def describe_failure(test: TestDefinition, replay: Replay, room: int) -> dict[str, Any]:
    """A conversation of more than `room` bytes loses its start."""
    turns = from_stored(replay.transcript or [])
    entries = readable(messages(turn for turn in turns if turn.source is not Source.PROMPT))
    ending = split(None, entries[::-1], room)[0].entries[::-1]
    return {"conversation": ending, "fault": _fault(test, replay, turns)}


def _fault(test: TestDefinition, replay: Replay, turns: list[Turn]) -> str:
    """The stored reason quotes the expectation, unless it is the verifier's or names a loop or a malformed call."""
    if replay.status is ReplayStatus.NOT_REACHED:
        return NOT_REACHED
    missed = [
        kind
        for expectation in test.expect
        if why_failed(test.model_copy(update={"expect": [expectation]}), turns, replay.point)
        for kind in _kinds(expectation)
    ]
    if missed:
        return " ".join(dict.fromkeys(missed))
    return _without_quotes(replay.reason or "", test.rubrics)


def _without_quotes(reason: str, rubrics: Sequence[str]) -> str:
    """A verifier often restates its rubric. Each run of words that the two share is taken out."""
    words, quoted = list(WORD.finditer(reason)), set[int]()
    said = [word[0].casefold() for word in words]
    for rubric in rubrics:
        own = WORD.findall(rubric.casefold())
        length = min(SHORTEST_QUOTE, len(own))
        runs = {tuple(own[start : start + length]) for start in range(len(own) - length + 1)}
        for start in range(len(said)):
            if tuple(said[start : start + length]) in runs:
                quoted.update(range(start, start + length))
    for index in sorted(quoted, reverse=True):
        start = words[index - 1].end() if index - 1 in quoted else words[index].start()
        reason = reason[:start] + "[withheld]" * (index - 1 not in quoted) + reason[words[index].end() :]
    return reason


def _kinds(expectation: Expectation) -> Iterator[str]:
    if expectation.says or expectation.matches:
        yield "The agent left out something that it should have told the customer."
    if expectation.never_says:
        yield "The agent said something that it must not."
    if expectation.calls:
        yield "The agent left out a tool call, or gave one the wrong arguments."
    if expectation.never_calls:
        yield "The agent made a tool call that it must not."
    if expectation.only_calls:
        yield "The agent's tool calls were not the right ones."
