"""However an application sends its history, each turn is kept once."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from duet_machines.core.conversations.dialects import read_turns
from duet_machines.core.conversations.exchanges import Exchange, add_exchange
from duet_machines.core.conversations.histories import marks_of
from duet_machines.core.conversations.placeholders import Placeholders
from duet_machines.core.conversations.state import Merger, State
from duet_machines.core.conversations.values import ModelCall, Snapshot, Turn
from support.traffic import SAMPLES, needs_samples

NOW = datetime.now(UTC)


def stored_after(requests, late=()):
    """Each request is its turns, which end with the answer. Those numbered in `late` were the first to be sent."""
    state, merger = State(), Merger(Placeholders(b"key"), NOW)
    for number, turns in enumerate(requests):
        at, marks = (
            NOW + timedelta(seconds=-1 if number in late else number),
            marks_of(turns, merger.placeholders.key_for("c")),
        )
        add_exchange(
            state,
            Exchange("c", at, at, [ModelCall("m", None, at)], None, turns, True, marks, Snapshot("m")),
            merger,
        )
    assert len(state.facts.calls) == len(requests)
    return state.turns


def threaded(*requests):
    """A word is a turn: the agent's in capitals, and a tool's in <>. A request that ends in ~ comes late."""

    def turn(word):
        return Turn("assistant" if word.isupper() else "tool" if word[0] == "<" else "user", word)

    late = [number for number, request in enumerate(requests) if request.endswith("~")]
    return " ".join(
        turn.text
        for turn in stored_after([list(map(turn, each.rstrip("~").split())) for each in requests], late)
    )


HISTORIES = {
    "in order": (["a A", "a A b B", "a A b B c C"], "a A b B c C"),
    "latest first": (["a A b B c C", "a A~", "a A b B~"], "a A b B c C"),
    "one late": (["a A", "a A b B c C", "a A b B~"], "a A b B c C"),
    "repeated": (["a A", "a A b B", "a A b B"], "a A b B"),
    "sliding window": (["a A", "a A b B", "b B c C", "c C d D"], "a A b B c C d D"),
    "no history": (["a A", "b B", "c C", "b D"], "a A b B c C b D"),
    "first answer regenerated": (["a A", "a B", "a B c C"], "a A B c C"),
    "regenerated": (["a A", "a A b B", "a A b X", "a A b X c C"], "a A b B X c C"),
    "edited": (["a A", "a A b B", "a A x X", "a A x X c C"], "a A b B x X c C"),
    "retrieved context": (["context+a A", "a A context+b B", "a A b B c C"], "context+a A context+b B c C"),
    "rewritten answers": (["a THOUGHT+A", "a A b THOUGHT+B", "a A b B c C"], "a THOUGHT+A b THOUGHT+B c C"),
    "cleared results": (["a F", "a F <1> G", "F <gone> G <2> A", "G <gone> A b B"], "a F <1> G <2> A b B"),
    "summarised": (["a A", "a A b B", "summary B c C"], "a A b B c C"),
    "same words": (["yes OK", "yes OK yes OK", "yes OK yes OK yes OK"], "yes OK yes OK yes OK"),
    "same words in a window": (
        ["yes A", "yes A no B", "no B yes C", "yes C yes D"],
        "yes A no B yes C yes D",
    ),
    "same length": (["我要退货 A", "查询订单 B x X"], "我要退货 A 查询订单 B x X"),
}


@pytest.mark.parametrize(("requests", "whole"), HISTORIES.values(), ids=HISTORIES)
def test_each_turn_is_kept_once_however_the_history_is_sent(requests, whole):
    assert threaded(*requests) == whole


def from_question(history, latest):
    return [number for number, message in enumerate(history) if message["role"] == "user"][-latest:][0]


def cleared(history):
    old = len(history) - 4
    return [
        m | {"content": "[cleared]"} if m["role"] == "tool" and n < old else m for n, m in enumerate(history)
    ]


def without_old_tools(history):
    old = from_question(history, 1)
    return [m for n, m in enumerate(history) if n >= old or not (m["role"] == "tool" or m.get("tool_calls"))]


SHAPES = {
    "whole": lambda history: history,
    "the last eight": lambda history: history[-8:],
    "the last three questions": lambda history: history[from_question(history, 3) :],
    "old results cleared": cleared,
    "both": lambda history: cleared(history[from_question(history, 3) :]),
    "old tool calls dropped": without_old_tools,
}


@needs_samples
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_recorded_conversations_come_out_whole(shape):
    for run in json.loads((SAMPLES / "conversations/tau-airline-gpt-4o-trial-0.json").read_bytes()):
        messages = run["traj"][1:]
        answers = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
        requests = [read_turns([*shape(messages[:number]), messages[number]]) for number in answers]
        assert stored_after(requests) == read_turns(messages[: answers[-1] + 1]), run["task_id"]
