"""One conversation from its traces. Every call repeats the history, and each turn is kept once."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Sequence

import msgspec

from ..chat.pricing import total
from .decoding import EARLIEST
from .dialects import split_prompt
from .traces import Share
from .validation import MAX_TURNS, within_limits
from .values import MAIN_STEP, Fragment, Kind, ModelCall, Record, Snapshot, Turn


def assemble(conversation_id: str, shares: Sequence[Share]) -> Record:
    paid = sorted((span for share in shares for span in share.calls), key=_order)
    thread = _Thread()
    snapshots: list[Snapshot] = []
    for span in sorted((span for share in shares for span in share.exchanges), key=_order):
        step = span.step or MAIN_STEP
        if span.kind is Kind.TOOL:
            thread.add_results(span.output, step)
            continue
        prompt, sent = split_prompt(span.input)
        snapshot = Snapshot(span.requested_model or span.model, prompt, {}, span.tools, span.parameters, step)
        if snapshot not in snapshots:
            snapshots.append(snapshot)
        thread.add_exchange(span.trace, step, sent, span.output, snapshots.index(snapshot))

    times = [time for share in shares for time in share.times]
    metadata = sorted((entry for share in shares for entry in share.metadata), key=lambda entry: entry[0])
    return Record(
        conversation_id,
        started_at=min(times, default=None),
        last_at=max(times, default=None),
        turns=thread.turns[:MAX_TURNS],
        calls=[
            ModelCall(
                span.model, span.usage, span.started_at, span.step or MAIN_STEP, span.kind is Kind.AGENT
            )
            for span in paid
        ],
        snapshots=snapshots,
        metadata=within_limits({key: value for _, entry in metadata for key, value in entry.items()}),
        cost=total(span.cost for span in paid) if paid else None,
    )


def _order(span: Fragment) -> tuple[object, ...]:
    # Where the clock is too coarse to tell, the call with the shorter history came first.
    return (span.started_at or EARLIEST, span.kind is Kind.TOOL, len(span.input), span.id)


def _identity(turn: Turn) -> Hashable:
    """What stays the same when a turn comes back as history. Frameworks re-encode arguments and results."""
    if turn.role == "tool" and turn.tool_call_id:
        return ("tool", turn.tool_call_id)
    if turn.tool_calls:
        return tuple((call.id, call.name) for call in turn.tool_calls)
    return (turn.role, turn.text.strip())


class _Thread:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._places: defaultdict[Hashable, list[int]] = defaultdict(list)
        self._answers: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        """For each step, where its answers end and which trace each came from."""

    def add_exchange(
        self, trace: str, step: str, sent: list[Turn], answer: list[Turn], snapshot: int
    ) -> None:
        """Walk the input along the known turns. What follows the last one recognised is new."""
        position = 0
        if not any(turn.role == "assistant" for turn in sent):
            # With no history, a second "yes" is a new turn if this step answered the first in an earlier trace.
            position = next((end for end, other in reversed(self._answers[step]) if other != trace), 0)
        recognised = 0
        for number, turn in enumerate(sent, 1):
            if turn.tool_calls and _identity(turn) not in self._places:
                self._take_ids(turn, position)
            places = self._places.get(_identity(turn), ())
            if (index := bisect_left(places, position)) < len(places):
                position, recognised = places[index] + 1, number
                if turn.role == "tool":
                    # What the model was shown, which may differ from what the tool's own span logged.
                    self.turns[places[index]].text = turn.text
        for turn in sent[recognised:]:
            if not (turn.role == "tool" and self._has_result(turn)):
                self._add(turn, step)
        for turn in answer:
            self._add(turn, step, snapshot or None)
        if answer:
            self._answers[step].append((len(self.turns), trace))

    def _take_ids(self, history: Turn, position: int) -> None:
        """Some instrumentations log a call under one id as an answer, and under another when it comes back."""
        asked = [(call.name, call.arguments) for call in history.tool_calls]
        known = self.turns[position] if position < len(self.turns) else None
        if (
            known
            and [(call.name, call.arguments) for call in known.tool_calls] == asked
            and not any(("tool", call.id) in self._places for call in known.tool_calls)
        ):
            known.tool_calls = history.tool_calls
            for key in (_identity(known), *(("call", call.id) for call in known.tool_calls)):
                insort(self._places[key], position)

    def add_results(self, results: list[Turn], step: str) -> None:
        """A tool's span matters when no later call shows its result, as at the end of a conversation."""
        for turn in results:
            if ("call", turn.tool_call_id) in self._places and not self._has_result(turn):
                self._add(turn, step)

    def _has_result(self, result: Turn) -> bool:
        """Parallel tools finish in any order. Only the latest calls count, since some providers reuse ids."""
        places = self._places.get(_identity(result))
        return bool(result.tool_call_id and places and places[-1] > self._last_call_of(result.tool_call_id))

    def _last_call_of(self, call_id: str) -> int:
        return (self._places.get(("call", call_id)) or [-1])[-1]

    def _add(self, turn: Turn, step: str, snapshot: int | None = None) -> None:
        for key in (_identity(turn), *(("call", call.id) for call in turn.tool_calls)):
            self._places[key].append(len(self.turns))
        self.turns.append(msgspec.structs.replace(turn, step=step, snapshot=snapshot))
