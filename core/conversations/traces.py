"""From a trace's fragments to the model calls that really took place, each once.

Everything is worked out afresh from all the fragments, so the order in which they came cannot matter.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce

import msgspec

from .decoding import EARLIEST
from .values import MAIN_STEP, Fragment, Kind, Scalar

MAX_ANCESTORS = 200
CONTENT = ("input", "output", "tools", "parameters", "requested_model", "model")

Pieces = dict[tuple[str, str], Fragment]
"""A trace's fragments, by id and part."""


def add_piece(pieces: Pieces, new: Fragment) -> None:
    old = pieces.get((new.id, new.part))
    if old is None or new.version > old.version:
        pieces[new.id, new.part] = new
    elif new.version == old.version:
        pieces[new.id, new.part] = _overlay(old, new)


def _overlay(old: Fragment, new: Fragment) -> Fragment:
    given = {name: value for name, value in msgspec.structs.asdict(new).items() if value not in (None, [])}
    return msgspec.structs.replace(old, **given | {"metadata": old.metadata | new.metadata})


@dataclass
class Share:
    """What one trace has for one conversation."""

    calls: list[Fragment] = field(default_factory=list)
    """Those that are paid for."""
    exchanges: list[Fragment] = field(default_factory=list)
    """Those that show what was said, tools' results among them."""
    metadata: list[tuple[datetime, dict[str, Scalar]]] = field(default_factory=list)
    times: list[datetime] = field(default_factory=list)
    span_ids: set[str] = field(default_factory=set)


def shares_of(pieces: Iterable[Fragment], *, alone: bool = False) -> dict[str, Share]:
    """By conversation id. A trace that names none is a conversation by itself, if a model took part in it."""
    tree = _Tree(pieces)
    if not tree.spans:
        return {}
    named = {} if alone else {span.id: name for span in tree.spans if (name := tree.conversation_of(span))}
    default = next(iter(named.values()), tree.spans[0].trace)
    shares: defaultdict[str, Share] = defaultdict(Share)
    calls, exchanges = tree.calls_and_exchanges()
    for span in calls:
        shares[named.get(span.id, default)].calls.append(span)
    for span in exchanges:
        shares[named.get(span.id, default)].exchanges.append(span)
    for span in tree.spans:
        share = shares[named.get(span.id, default)]
        share.span_ids.add(span.id)
        if span.metadata:
            share.metadata.append((span.ended_at or span.started_at or EARLIEST, span.metadata))
    for share in shares.values():
        # A span that only brings an outcome, days later, is no part of the conversation's own time.
        spoken = (*share.calls, *share.exchanges)
        share.times = [time for span in spoken for time in (span.started_at, span.ended_at) if time]
    # A share without any of these would make no conversation, and nothing would ever come to erase its text.
    return {
        conversation_id: share
        for conversation_id, share in shares.items()
        if share.calls
        or (named and share.metadata)
        or any(span.kind is not Kind.TOOL for span in share.exchanges)
    }


class _Tree:
    def __init__(self, pieces: Iterable[Fragment]) -> None:
        parts = defaultdict(list)
        for piece in pieces:
            parts[piece.id].append(piece)
        self._by_id = {span_id: _whole(own) for span_id, own in parts.items()}
        self._lines = {span.id: list(self._climb(span)) for span in self._by_id.values()}
        self._has_declared = any(span.conversation_declared for span in self._by_id.values())
        counted = (
            s for s in self._by_id.values() if all(a.kind is not Kind.IGNORED for a in self._lines[s.id])
        )
        self.spans = sorted(counted, key=lambda span: (span.started_at or EARLIEST, span.id))

    def _climb(self, span: Fragment) -> Iterator[Fragment]:
        """The span, and then its ancestors as far as they have arrived."""
        seen: set[str] = set()
        at: Fragment | None = span
        while at and at.id not in seen and len(seen) < MAX_ANCESTORS:
            seen.add(at.id)
            yield at
            at = self._by_id.get(at.parent or "")

    def conversation_of(self, span: Fragment) -> str | None:
        """The outermost name wins, so that a sub-agent with an id of its own stays in its caller's conversation."""
        line = (
            at for at in reversed(self._lines[span.id]) if at.conversation_declared or not self._has_declared
        )
        return next((at.conversation for at in line if at.conversation), None)

    def _wrappers(self, span: Fragment) -> Iterator[Fragment]:
        """The ancestors that may be repeating this span. A model call above a tool or a named agent is another call."""
        handed_over = False
        for ancestor in self._lines[span.id][1:]:
            if ancestor.kind is Kind.TOOL or (ancestor.kind is Kind.AGENT and ancestor.step):
                handed_over = True
            if ancestor.kind is Kind.AGENT or (ancestor.kind is Kind.MODEL and not handed_over):
                yield ancestor

    def calls_and_exchanges(self) -> tuple[list[Fragment], list[Fragment]]:
        repeats = {above.id for span in self._by_id.values() if span.usage for above in self._wrappers(span)}
        paid = {
            s.id: s
            for s in self.spans
            if s.usage and s.kind in {Kind.MODEL, Kind.AGENT} and s.id not in repeats
        }
        models = [span for span in self.spans if span.kind is Kind.MODEL]
        wrappers = {above.id for span in models for above in self._wrappers(span)}

        calls = {span.id: self._completed(span) for span in paid.values()}
        self._add_details(calls)
        exchanges = []
        for span in (self._completed(span) for span in models if span.id not in wrappers):
            payer = next((at.id for at in (span, *self._wrappers(span)) if at.id in paid), None)
            if payer:
                calls[payer].model = calls[payer].model or span.model
            elif not span.failed:
                calls[span.id] = span
            exchanges.append(span)
        if not any(span.input or span.output for span in exchanges):
            exchanges += [self._completed(span) for span in self._outermost_with_words()]
        exchanges += [self._completed(span) for span in self.spans if span.kind is Kind.TOOL and span.output]
        return list(calls.values()), exchanges

    def _add_details(self, calls: dict[str, Fragment]) -> None:
        """A framework's span often has the caching, reasoning or cost that the client's span inside it lacks."""
        outer = {
            call.id: [at for at in self._wrappers(call) if at.kind is Kind.MODEL] for call in calls.values()
        }
        calls_under = Counter(at.id for wrappers in outer.values() for at in wrappers)
        for call in calls.values():
            for at in outer[call.id]:
                own, other = call.usage, at.usage
                if calls_under[at.id] == 1 and own and other and own.input == other.input:
                    split = max(own, other, key=lambda u: (u.cached + u.cache_write, u.caching_reported))
                    call.usage = msgspec.structs.replace(split, output=max(own.output, other.output))
                    call.cost = at.cost if call.cost is None else call.cost

    def _outermost_with_words(self) -> Iterator[Fragment]:
        """Some applications log the words on the agent's span alone."""
        for span in self.spans:
            line = self._lines[span.id]
            if [at for at in line if at.kind is Kind.AGENT and (at.input or at.output)] == [span]:
                yield span

    def _completed(self, span: Fragment) -> Fragment:
        """A copy with its step, and with what only an outer span of the same call has logged."""
        named = [at for at in self._lines[span.id] if at.step]
        step = next((at for at in named if at.step_declared), named[0]).step if named else MAIN_STEP
        whole = msgspec.structs.replace(span, step=step)
        for outer in self._wrappers(span) if span.kind is Kind.MODEL else ():
            for name in CONTENT if outer.kind is Kind.MODEL else ():
                setattr(whole, name, getattr(whole, name) or getattr(outer, name))
        whole.model = whole.model or whole.requested_model
        return whole


def _whole(pieces: list[Fragment]) -> Fragment:
    """One span from its parts. If the span itself has messages, events that repeat them add nothing."""
    first, *others = sorted(pieces, key=lambda piece: piece.part)
    if not others:
        return first
    whole = reduce(lambda earlier, later: _overlay(later, earlier), others, first)
    for side in ("input", "output"):
        if first.part or not getattr(first, side):
            setattr(whole, side, [turn for piece in (first, *others) for turn in getattr(piece, side)])
    return whole
