"""A batch of conversations as a dataset's entries and parts, ready to be stored. There is no I/O here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
import zstandard

from ..agents.tables import Agent
from ..conversations.redaction import Redactor
from ..conversations.rows import turns_of
from ..conversations.state import Facts
from ..conversations.validation import MAX_OUTCOMES
from ..conversations.values import Snapshot
from ..switches.names import Names
from .cautions import seen_in
from .examples import BYTES_A_TOKEN, Example, LeftOut, Reader, Setup, models_of
from .likeness import asked_in, dialogue_digest, digest_of, fingerprints_of
from .lines import encoded
from .selection import Selection
from .tables import Dataset, Omission


@dataclass(frozen=True)
class Recipe:
    """What stays the same from batch to batch."""

    agent: Agent
    step: str
    wanted: Selection
    live: Setup
    questions: set[int]
    """The fingerprints of the tests'."""
    known_outcomes: set[str]
    names: Names
    redactor: Redactor
    redacts_until: datetime | None
    """A conversation that arrived before this may have missed one of the workspace's own rules."""


def omitted(conversation_uid: str, why: LeftOut) -> dict[str, Any]:
    given = {"conversation_uid": conversation_uid, "omission": why.omission.value, "detail": why.detail}
    return given | dict.fromkeys(("split", "tokens", "digest", "questions", "messages", "prompt", "tools"))


@dataclass
class Batch:
    recipe: Recipe
    reader: Reader
    rows: list[dict[str, Any]] = field(default_factory=list)
    parts: dict[str, bytes] = field(default_factory=dict)
    missed: dict[str, list[str]] = field(default_factory=dict)
    """Each conversation's undeclared outcomes that did not happen."""
    calling_blind: set[str] = field(default_factory=set)
    _compressor: zstandard.ZstdCompressor = field(default_factory=lambda: zstandard.ZstdCompressor(level=1))

    def add(self, stored: Any, facts: Facts) -> None:
        recipe, wanted, turns = self.recipe, self.recipe.wanted, turns_of(stored.turns)
        if wanted.model:
            answered = recipe.names.models(models_of(facts, turns, recipe.step))
            if answered != {recipe.names.model(wanted.model)}:
                raise LeftOut(Omission.OTHER_MODEL)
        example = self.reader.example_of(facts, turns)
        questions = fingerprints_of(asked_in(example.messages))
        if not recipe.questions.isdisjoint(questions):
            raise LeftOut(Omission.LIKE_A_TEST)
        digest = dialogue_digest(example.messages)
        if recipe.redacts_until and stored.created_at <= recipe.redacts_until:
            example = redacted(example, recipe.redactor, stored.id)

        messages, setup = encoded(example.messages), example.setup
        prompt = encoded({"role": "system", "content": setup.prompt}) if setup.prompt else b""
        offered = [{"type": "function", "function": tool} for tool in setup.tools or ()]
        tools = encoded(offered) if offered else b""
        if (tokens := (len(messages) + len(prompt) + len(tools)) // BYTES_A_TOKEN) > wanted.max_tokens:
            raise LeftOut(Omission.TOO_LONG, f"It has about {tokens:,} tokens.")
        self.missed[stored.uid] = [
            name
            for name, value in stored.outcomes.items()
            if value is False and name not in recipe.known_outcomes
        ]
        if not tools and any("tool_calls" in message for message in example.messages):
            self.calling_blind.add(stored.uid)
        self.rows.append(
            {
                "conversation_uid": stored.uid,
                "omission": None,
                "detail": None,
                "split": wanted.split_of(stored.id).value,
                "tokens": tokens,
                "digest": digest,
                "questions": questions,
                "messages": self._compressor.compress(messages),
                "prompt": self._part(prompt),
                "tools": self._part(tools),
            }
        )

    def note(self, dataset: Dataset, taken: Sequence[str]) -> None:
        seen = seen_in(dataset)
        seen.calls_without_tools += len(self.calling_blind.intersection(taken))
        missed = Counter(name for uid in taken for name in self.missed[uid]) + Counter(
            seen.undeclared_outcomes
        )
        seen.undeclared_outcomes = dict(missed.most_common(MAX_OUTCOMES))
        dataset.seen = msgspec.to_builtins(seen)

    def _part(self, content: bytes) -> str | None:
        if not content:
            return None
        self.parts.setdefault(digest := digest_of(content), content)
        return digest


def redacted(example: Example, redactor: Redactor, conversation_id: str) -> Example:
    calls = [call["function"] for message in example.messages for call in message.get("tool_calls", ())]
    prompt = {"content": example.setup.prompt}
    places = [(each, "content") for each in (prompt, *example.messages) if each["content"]]
    places += [(call, "arguments") for call in calls]
    masked = redactor.mask_texts([str(holder[key]) for holder, key in places])
    for (holder, key), text in zip(places, masked, strict=True):
        holder[key] = redactor.placeholders.reveal(text, conversation_id)
    redactor.mask_exchange([], offered := Snapshot(tools=example.setup.tools))
    return Example(example.messages, Setup(prompt["content"], offered.tools))
