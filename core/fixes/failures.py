"""What the patcher is shown of a failed replay. Told what a test expects, it could just write that down."""

from collections.abc import Iterator
from typing import Any

from ..graders.judge import split
from ..replays.definitions import Expectation, TestDefinition
from ..replays.expectations import why_failed
from ..replays.prompts import readable
from ..replays.tables import Replay, ReplayStatus
from ..replays.transcripts import Source, Turn, from_stored, messages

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
    reason = replay.reason or ""
    for rubric in test.rubrics:
        reason = reason.replace(rubric.rstrip(". \n"), "[withheld]")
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
