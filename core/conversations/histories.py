"""Telling what is new in a request that repeats its conversation's history, whole or in part, as it was or rewritten.

Turns are compared by their marks, which are hashes of what was sent. Stored text would not do, since how a turn is
redacted depends on what came with it.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Collection, Sequence
from operator import contains
from typing import NamedTuple

from .values import Turn


class Match(NamedTuple):
    new_from: int
    """The first of the request's turns that the conversation lacks."""
    answer_at: int | None = None
    """Where the conversation has the request's answer already."""
    recognised: bool = False


def marks_of(turns: Sequence[Turn], key: bytes) -> list[int]:
    keyed, marks = hashlib.blake2b(key=key, digest_size=6), []
    for turn in turns:
        # Frameworks write arguments out again with their own spacing, and some give calls new ids.
        calls = (
            "".join(f"\0{call.name}{''.join(call.arguments.split())}" for call in turn.tool_calls)
            if turn.tool_calls
            else ""
        )
        mark = keyed.copy()
        mark.update(f"{turn.role}\0{turn.text.strip()}{calls}".encode())
        marks.append(int.from_bytes(mark.digest()))
    return marks


def match(
    known: Sequence[Turn],
    known_marks: Sequence[int],
    turns: Sequence[Turn],
    marks: Sequence[Collection[int]],
    *,
    answered: bool,
    is_late: bool,
) -> Match:
    """`turns` end with the answer if `answered`. Each may go by several `marks`."""
    sent, position, recognised = len(turns) - answered, 0, 0
    # Usually the history ends where the conversation does, whether it starts at the beginning or not.
    for overlap in range(0 if is_late else min(len(known), sent - 1), 0, -1):
        if all(map(contains, marks, known_marks[-overlap:])):
            return Match(overlap, None, True)

    if not is_late and not any(turn.role == "assistant" for turn in turns[:sent]):
        # With no history, a second "yes" is a new turn. Only the very last question can have been asked again.
        position = _last_question(known)
    places = _Places(known_marks)
    for number in range(sent):
        found = places.find(marks[number], position)
        # A rewritten turn, such as a cleared result, may happen to equal a much later one. Its neighbour shows that.
        if found is not None and (
            found == position
            or number + 1 == sent
            or not _is_nearer(places, marks[number + 1], position, found)
        ):
            position, recognised = found + 1, number + 1

    if answered and (at := places.find(marks[sent], position)) is not None:
        is_next = all(turn.role == "assistant" for turn in known[position:at])
        if is_late or (recognised == sent and is_next):
            return Match(len(turns), at, True)
    # Applications rewrite history: they keep a part of each answer, or clear old tool results. What is stored stands.
    rest = known[position:]
    in_step = (old.role == new.role for old, new in zip(rest, turns[recognised:], strict=False))
    if recognised and recognised + len(rest) < sent and all(in_step):
        recognised += len(rest)
    return Match(recognised, None, recognised > 0)


class _Places:
    def __init__(self, marks: Sequence[int]) -> None:
        self._marks = marks
        self._by_mark: dict[int, list[int]] = {}

    def find(self, marks: Collection[int], start: int) -> int | None:
        """The first place from `start` on that has one of these."""
        if start >= len(self._marks):
            return None
        if self._marks[start] in marks:
            return start
        if not self._by_mark:
            for place, mark in enumerate(self._marks):
                self._by_mark.setdefault(mark, []).append(place)
        lists = (self._by_mark.get(mark, []) for mark in marks)
        return min((each[at] for each in lists if (at := bisect_left(each, start)) < len(each)), default=None)


def _is_nearer(places: _Places, marks: Collection[int], start: int, than: int) -> bool:
    found = places.find(marks, start + 1)
    return found is not None and found < than and places.find(marks, than + 1) is None


def _last_question(known: Sequence[Turn]) -> int:
    start = len(known)
    for is_answer in (True, False):
        while start and (known[start - 1].role == "assistant") is is_answer:
            start -= 1
    return start
