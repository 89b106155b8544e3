"""A conversation as it is stored, and how each source's news changes it. There is no I/O here."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import count
from typing import Any

import msgspec

from .placeholders import OPEN, Placeholders
from .redaction import change_turns
from .validation import MAX_OUTCOMES, within_limits
from .values import MAIN_STEP, ModelCall, Record, Scalar, Snapshot, Turn, Value

REDACTED_PREFIX = "redacted_"
# It sees the very bytes that the provider sent.
MOST_TRUSTED_SOURCE = "gateway"


class StoredSnapshot(Value):
    """`prompt` and `tools` are digests of snapshot parts.

    What was redacted in the prompt is a `{{redacted_…}}` placeholder with its look-alike among the values, so that
    conversations with one prompt share one part.
    """

    step: str = MAIN_STEP
    model: str | None = None
    prompt: str | None = None
    values: dict[str, str] = {}
    tools: str | None = None
    parameters: dict[str, Any] | None = None


class Facts(Value):
    """All of a conversation but its turns."""

    started_at: datetime | None = None
    last_at: datetime | None = None
    ended: bool = False
    ending: str | None = None
    reporters: list[str] = []
    turns_from: str | None = None
    turn_marks: list[int] = []
    """One for each turn, while the turns are the gateway's. See `histories`."""
    calls_from: str | None = None
    cost_from: str | None = None
    calls: list[ModelCall] = []
    snapshots: list[StoredSnapshot] = []
    outcomes: dict[str, bool | str] = {}
    """As they were sent. Those mapped from metadata are worked out from it."""
    kept_outcomes: dict[str, bool | str] = {}
    """Those mapped from metadata that has since been dropped."""
    metadata: dict[str, Scalar] = {}
    cost: Decimal | None = None

    def model_of(self, call: ModelCall) -> str | None:
        if call.model:
            return call.model
        named = [snapshot for snapshot in reversed(self.snapshots) if snapshot.model]
        # A lone snapshot without a step of its own describes the whole agent.
        fitting = (s for s in named if s.step == call.step or (s.step == MAIN_STEP and len(named) == 1))
        return next((snapshot.model for snapshot in fitting), None)

    @property
    def has_begun(self) -> bool:
        """An outcome that came ahead of its turns is not yet a conversation to count."""
        return bool(self.calls or self.turns_from or self.cost is not None)

    @property
    def parts(self) -> set[str]:
        return {
            digest for snapshot in self.snapshots for digest in (snapshot.prompt, snapshot.tools) if digest
        }


@dataclass
class State:
    facts: Facts = field(default_factory=Facts)
    turns: list[Turn] = field(default_factory=list)
    turn_count: int = 0
    text_dropped: bool = False

    def __post_init__(self) -> None:
        self._loaded = (self.turns, self.facts.last_at)

    def set_turns(self, turns: list[Turn], at: datetime | None, now: datetime) -> None:
        """`at` is when the source says that they ended."""
        # A trace that is read again after its text was dropped has only some of its turns, or none.
        is_repeat = (
            at <= (self.facts.last_at or at) and len(turns) < self.turn_count
            if at
            else len(turns) == self.turn_count
        )
        if turns == self.turns or (self.text_dropped and is_repeat and self.turn_count):
            return
        self.turns, self.turn_count, self.text_dropped = turns, len(turns), False
        # A file that holds a conversation's earlier versions ends where it began, and that is no activity.
        loaded_turns, loaded_at = self._loaded
        self.facts.last_at = at or (loaded_at if turns == loaded_turns else now)

    def drop_text(self, outcomes: dict[str, bool | str]) -> None:
        """Outcomes are kept as they stand, since the metadata that some were mapped from goes."""
        facts = self.facts
        for call in facts.calls:
            call.model = facts.model_of(call)
        models = dict.fromkeys((snapshot.step, snapshot.model) for snapshot in facts.snapshots)
        facts.snapshots = [StoredSnapshot(step, model) for step, model in models]
        facts.kept_outcomes = {name: value for name, value in outcomes.items() if name not in facts.outcomes}
        facts.metadata, facts.turn_marks = {}, []
        self.turns, self.text_dropped = [], True


def reporter_of_traces(source: str) -> str:
    return f"{source}:traces"


class Merger:
    """Applies masked records to states, and collects the snapshot parts that they bring."""

    def __init__(self, placeholders: Placeholders, now: datetime) -> None:
        self.placeholders, self.now = placeholders, now
        self._digests: dict[str, str] = {}
        self._last_tools: tuple[object, str | None] = (None, None)

    @property
    def parts(self) -> dict[str, str]:
        return {digest: content for content, digest in self._digests.items()}

    def apply(self, state: State, record: Record, reporter: str) -> None:
        facts = state.facts
        reveal = partial(self.placeholders.reveal, conversation_id=record.id)
        alone = facts.reporters in ([], [reporter])
        facts.reporters = sorted({*facts.reporters, reporter})

        # Of two sources, the one that saw more is believed. A source may always correct itself.
        own_turns = facts.turns_from in (None, reporter)
        takes_turns = record.turns is not None and (own_turns or len(record.turns) > state.turn_count)
        if takes_turns:
            state.set_turns(self.revealed(record.turns or [], record.id), record.last_at, self.now)
            facts.turns_from, facts.turn_marks = reporter if state.turn_count else None, []
        if record.snapshots is not None:
            given = [self.stored(snapshot, record.id) for snapshot in record.snapshots]
            facts.snapshots = _snapshots(facts.snapshots, given, replaces=takes_turns or own_turns)
        if record.calls is not None and _takes_calls(facts, record.calls, reporter):
            facts.calls, facts.calls_from = record.calls, reporter if record.calls else None
        if record.cost is not None and not (
            reporter.endswith(":traces") and facts.cost_from not in (None, reporter)
        ):
            facts.cost, facts.cost_from = record.cost, reporter
        elif facts.cost_from == reporter and reporter.endswith(":traces"):
            facts.cost = facts.cost_from = None

        if record.started_at:
            facts.started_at = (
                record.started_at if alone else min(record.started_at, facts.started_at or record.started_at)
            )
        if record.last_at:
            facts.last_at = record.last_at if alone else max(record.last_at, facts.last_at or record.last_at)
        facts.ended = facts.ended if record.ended is None else record.ended
        facts.ending = reveal(record.ending) if record.ending else facts.ending
        outcomes = {
            name: value for name, value in (facts.outcomes | record.outcomes).items() if value is not None
        }
        facts.outcomes = dict(sorted(outcomes.items())[:MAX_OUTCOMES])
        if alone and reporter.endswith(":traces"):
            # Traces are read whole each time, so a score that is no longer in them has been withdrawn.
            facts.metadata = {}
        if record.metadata:
            revealed = {
                key: reveal(value) if isinstance(value, str) else value
                for key, value in record.metadata.items()
            }
            facts.metadata = within_limits(facts.metadata | revealed)

    def revealed(self, turns: list[Turn], conversation_id: str) -> list[Turn]:
        for turn in turns:
            if turn.tool_calls or OPEN in turn.text:
                change_turns([turn], partial(self.placeholders.reveal, conversation_id=conversation_id))
        return turns

    def stored(self, snapshot: Snapshot, conversation_id: str) -> StoredSnapshot:
        reveal = self.placeholders.reveal
        values = {name: reveal(value, conversation_id) for name, value in snapshot.values.items()}
        names = {value: name for name, value in values.items() if name.startswith(REDACTED_PREFIX)}

        def slot(kind: str, look_alike: str) -> str:
            if look_alike not in names:
                numbered = (f"{REDACTED_PREFIX}{kind}_{number}" for number in count(1))
                names[look_alike] = name = next(name for name in numbered if name not in values)
                values[name] = look_alike
            return f"{{{{{names[look_alike]}}}}}"

        prompt = snapshot.prompt and self._digest(reveal(snapshot.prompt, conversation_id, slot))
        if snapshot.tools is not self._last_tools[0]:
            written = (
                None if snapshot.tools is None else self._digest(msgspec.json.encode(snapshot.tools).decode())
            )
            self._last_tools = (snapshot.tools, written)
        tools = self._last_tools[1]
        return StoredSnapshot(snapshot.step, snapshot.model, prompt, values, tools, snapshot.parameters)

    def _digest(self, content: str) -> str:
        if content not in self._digests:
            self._digests[content] = hashlib.sha256(content.encode()).hexdigest()[:32]
        return self._digests[content]


def _snapshots(
    stored: list[StoredSnapshot], given: list[StoredSnapshot], *, replaces: bool
) -> list[StoredSnapshot]:
    """A conversation with one snapshot may get it in pieces, such as the prompt now and the model later."""
    if len(stored) != 1 or len(given) != 1:
        return given if (replaces and given) or not stored else stored
    lead, other = (given[0], stored[0]) if replaces else (stored[0], given[0])
    values = lead.values if lead.prompt else other.values | lead.values
    return [
        StoredSnapshot(
            lead.step,
            lead.model or other.model,
            lead.prompt or other.prompt,
            values,
            lead.tools or other.tools,
            lead.parameters or other.parameters,
        )
    ]


def _takes_calls(facts: Facts, calls: Sequence[ModelCall], reporter: str) -> bool:
    """Two sources report the same calls, so one list is kept and they are never added."""

    def weight(source: str, reported: Sequence[ModelCall]) -> tuple[bool, int, int]:
        tokens = sum(call.usage.input + call.usage.output for call in reported if call.usage)
        return (source.partition(":")[0] == MOST_TRUSTED_SOURCE, tokens, len(reported))

    holder = facts.calls_from
    return holder is None or holder == reporter or weight(reporter, calls) > weight(holder, facts.calls)
