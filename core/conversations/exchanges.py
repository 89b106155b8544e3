"""A conversation that grows one request at a time. Each request repeats the history, and each turn is kept once."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from ..chat.pricing import total
from .histories import marks_of, match
from .placeholders import OPEN
from .redaction import Labelled
from .state import MOST_TRUSTED_SOURCE as SOURCE
from .state import Facts, Merger, State, StoredSnapshot
from .validation import MAX_TURNS
from .values import MAIN_STEP, ModelCall, Snapshot, Turn


@dataclass(slots=True)
class Exchange:
    """One request and its answer, masked."""

    conversation_id: str
    started_at: datetime
    ended_at: datetime
    calls: list[ModelCall] = field(default_factory=list)
    cost: Decimal | None = None
    turns: list[Turn] = field(default_factory=list)
    """What was sent, and then the answer if `answered`."""
    answered: bool = False
    marks: list[int] = field(default_factory=list)
    snapshot: Snapshot | None = None
    labelled: Labelled = field(default_factory=dict)


def is_full(state: State) -> bool:
    return max(state.turn_count, len(state.facts.calls)) >= MAX_TURNS


def add_exchange(state: State, exchange: Exchange, merger: Merger) -> bool:
    """It says whether this may have shown that something already stored has to be redacted."""
    facts = state.facts
    last_at = max(exchange.ended_at, facts.last_at or exchange.ended_at)
    shows_more = bool(exchange.turns) and _add_text(state, exchange, merger)
    facts.started_at = min(exchange.started_at, facts.started_at or exchange.started_at)
    facts.last_at = last_at
    if SOURCE not in facts.reporters:
        facts.reporters = sorted([*facts.reporters, SOURCE])

    earlier = facts.calls if facts.calls_from == SOURCE else []
    facts.calls, facts.calls_from = [*earlier, *exchange.calls], SOURCE
    if earlier and (earlier[-1].at or last_at) > exchange.started_at:
        facts.calls.sort(key=lambda call: call.at or last_at)
    # Only a cost that the application gave for the whole conversation outranks ours.
    if facts.cost_from in (None, SOURCE) or facts.cost_from.endswith(":traces"):
        facts.cost, facts.cost_from = total([facts.cost if earlier else Decimal(0), exchange.cost]), SOURCE
    return shows_more


def _add_text(state: State, exchange: Exchange, merger: Merger) -> bool:
    facts, known, turns = state.facts, state.turns, exchange.turns
    is_shared, known_marks = facts.reporters not in ([], [SOURCE]), facts.turn_marks
    has_masks = [_has_mask(turn) for turn in turns] if exchange.labelled and known else []
    marks: list[Collection[int]] = list(zip(exchange.marks))
    if is_shared:
        # Another source's turns are known only as they are stored.
        key = merger.placeholders.key_for(exchange.conversation_id)
        as_stored = marks_of(merger.revealed(turns, exchange.conversation_id), key)
        marks, known_marks = (
            list(zip(exchange.marks, as_stored, strict=True)),
            known_marks or marks_of(known, key),
        )
    is_late = exchange.ended_at < (facts.last_at or exchange.ended_at) or facts.turns_from not in (
        None,
        SOURCE,
    )
    new_from, answer_at, recognised = match(
        known, known_marks, turns, marks, answered=exchange.answered, is_late=is_late
    )
    if known and not recognised and facts.turns_from != SOURCE:
        # The two tell it differently, as a call's transcript and a model's messages do. The fuller is believed.
        known, known_marks, new_from = (
            ([], [], 0) if len(turns) > len(known) else (known, known_marks, len(turns))
        )

    snapshots = len(facts.snapshots)
    number = _number_of(facts, merger.stored(exchange.snapshot or Snapshot(), exchange.conversation_id))
    if answer_at is not None and is_shared:
        known[answer_at].snapshot = known[answer_at].snapshot or number or None
    if new := merger.revealed(turns[new_from:], exchange.conversation_id):
        if exchange.answered:
            new[-1].snapshot = number or None
        state.set_turns([*known, *new][:MAX_TURNS], exchange.ended_at, merger.now)
        facts.turns_from = SOURCE
        facts.turn_marks = [*known_marks, *exchange.marks[new_from:]][: len(state.turns)]
    return any(has_masks[new_from:]) or (bool(has_masks) and len(facts.snapshots) > snapshots)


def _has_mask(turn: Turn) -> bool:
    return OPEN in turn.text or (
        bool(turn.tool_calls) and any(OPEN in call.arguments for call in turn.tool_calls)
    )


def _number_of(facts: Facts, snapshot: StoredSnapshot) -> int:
    match facts.snapshots:
        case [StoredSnapshot(step=step, prompt=None, tools=None)] if step == MAIN_STEP:
            # All that another source knew was the model.
            facts.snapshots = [snapshot]
    if snapshot not in facts.snapshots:
        facts.snapshots.append(snapshot)
    return facts.snapshots.index(snapshot)
