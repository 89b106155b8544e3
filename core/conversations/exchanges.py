"""A conversation that grows one request at a time. Each request repeats the history, and each turn is kept once."""

from collections.abc import Sequence
from decimal import Decimal

from ..chat.pricing import total
from .assembly import Thread
from .keyed_values import SHORTEST_ECHO
from .placeholders import layout_of
from .state import MOST_TRUSTED_SOURCE as SOURCE
from .state import Merger, State
from .validation import MAX_TURNS
from .values import MAIN_STEP, Record, Turn


def is_full(state: State) -> bool:
    return max(state.turn_count, len(state.facts.calls)) >= MAX_TURNS


def add_exchange(state: State, exchange: Record, answered: bool, merger: Merger) -> None:
    """`exchange` is masked and has one call. Its turns are what was sent, and then the answer if `answered`."""
    facts = state.facts
    assert exchange.started_at and exchange.last_at and exchange.calls  # noqa: PT018
    last_at = max(exchange.last_at, facts.last_at or exchange.last_at)
    if exchange.turns:
        _add_turns(state, exchange, answered, merger)
    facts.started_at = min(exchange.started_at, facts.started_at or exchange.started_at)
    facts.last_at = last_at
    if SOURCE not in facts.reporters:
        facts.reporters = sorted([*facts.reporters, SOURCE])

    earlier = facts.calls if facts.calls_from == SOURCE else []
    facts.calls, facts.calls_from = [*earlier, *exchange.calls], SOURCE
    if earlier and (earlier[-1].at or last_at) > exchange.started_at:
        facts.calls.sort(key=lambda call: call.at or last_at)
    if facts.cost_from in (None, SOURCE):
        facts.cost, facts.cost_from = total([facts.cost if earlier else Decimal(0), exchange.cost]), SOURCE


def _add_turns(state: State, exchange: Record, answered: bool, merger: Merger) -> None:
    facts, turns = state.facts, merger.revealed(exchange.turns or [], exchange.id)
    known = state.turns if facts.turns_from == SOURCE else []
    # As with any two sources, the one that saw more is believed.
    if state.turns and not known and len(turns) <= state.turn_count:
        return
    if not known:
        facts.snapshots = []
    for snapshot in exchange.snapshots or ():
        if (stored := merger.stored(snapshot, exchange.id)) not in facts.snapshots:
            facts.snapshots.append(stored)
        if answered:
            turns[-1].snapshot = facts.snapshots.index(stored) or None
    is_late = bool(facts.last_at and exchange.last_at and exchange.last_at < facts.last_at)
    state.set_turns(_followed(known, turns, answered, is_late)[:MAX_TURNS], exchange.last_at, merger.now)
    facts.turns_from = SOURCE


def _followed(known: list[Turn], turns: list[Turn], answered: bool, is_late: bool) -> list[Turn]:
    sent, answer = (turns[:-1], turns[-1:]) if answered else (turns, [])
    if _carries_on(known, sent):
        return [*map(_better, known, sent), *turns[len(known) :]]
    if _holds(known, turns) or (is_late and len(turns) < len(known) and all(map(_alike, known, turns))):
        # It came late, or was asked and answered twice.
        return known
    thread = Thread(known)
    thread.add_exchange("", MAIN_STEP, sent, answer, (answer[0].snapshot or 0) if answer else 0)
    return thread.turns


def _carries_on(known: Sequence[Turn], sent: Sequence[Turn]) -> bool:
    """Whether the history is the known turns, position by position.

    Applications rewrite one side of it: they take retrieved context out of old questions, or keep only a part of
    each answer. The other side then shows it to be the same conversation.
    """
    if len(sent) < len(known):
        return False
    differing = set()
    for old, new in zip(known, sent, strict=False):
        if old.role != new.role:
            return False
        if not _alike(old, new):
            differing.add(old.role)
    return not {"user", "assistant"} <= differing


def _alike(old: Turn, new: Turn) -> bool:
    """The same, but perhaps for a look-alike: a later tool call can show that an earlier number had to be redacted."""
    if (old.role, len(old.text), len(old.tool_calls)) != (new.role, len(new.text), len(new.tool_calls)):
        return False
    return old.text == new.text or (
        len(old.text) >= SHORTEST_ECHO and layout_of(old.text) == layout_of(new.text)
    )


def _better(old: Turn, new: Turn) -> Turn:
    """The newer is redacted with more knowledge. If it was rewritten, the older is what was really said."""
    if not _alike(old, new):
        return old
    new.snapshot = old.snapshot
    return new


def _holds(known: Sequence[Turn], turns: Sequence[Turn]) -> bool:
    def same(old: Turn, new: Turn) -> bool:
        return (old.role, old.text.strip(), old.tool_calls) == (new.role, new.text.strip(), new.tool_calls)

    return any(all(map(same, known[start:], turns)) for start in range(len(known) - len(turns) + 1))
