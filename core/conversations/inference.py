"""Inferring a template from prompts that differ in a date, a name or retrieved text.

The latest prompt is always what the template gives with its default values, so a wrong guess about what varies
can never change what is replayed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from ..agents.templates import PLACEHOLDER, match_values

MOST_COMPARED = 40
LONGEST_COMPARED = 1500
"""Tokens. Changed stretches longer than this are one value, since comparing them takes quadratic time."""
FEWEST_FIXED_WORDS = 4
# A date, a time or an address is one token, so that it varies as a whole.
TOKEN = re.compile(rf"{PLACEHOLDER.pattern}|\w+(?:[-:/.@'+]\w+)*|\s+|.", re.DOTALL)
LABEL = re.compile(r"([A-Za-z][A-Za-z_ ]{0,24}?)\W{0,3}[:=>]\W{0,3}\Z")
DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}|\d\d?:\d\d")

Span = tuple[int, int]


@dataclass(frozen=True)
class Template:
    text: str
    values: dict[str, str]


def infer_template(prompts: Sequence[str]) -> Template:
    """`prompts` has one for each conversation, newest first."""
    latest = prompts[0]
    distinct = list(dict.fromkeys(prompts))[1:]
    others = distinct[:: max(1, len(distinct) // MOST_COMPARED)][:MOST_COMPARED]
    changes = {other: spans for other in others if (spans := _changes(latest, other)) is not None}
    spans = _joined(latest, [span for own in changes.values() for span in own])
    return _template(latest, [span for span in spans if not _is_an_edit(latest, span, spans, prompts)])


def _changes(latest: str, other: str) -> list[Span] | None:
    """Where in the latest prompt the other differs, or None if it is another prompt altogether."""
    ours, theirs = latest.splitlines(keepends=True), other.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, ours))]
    spans = []
    for tag, first, last, their_first, their_last in SequenceMatcher(None, ours, theirs).get_opcodes():
        if tag != "equal":
            within = _word_changes("".join(ours[first:last]), "".join(theirs[their_first:their_last]))
            spans += [(starts[first] + start, starts[first] + end) for start, end in within]
    spans = _joined(latest, spans)
    fixed = len(latest) - sum(end - start for start, end in spans)
    return spans if fixed >= min(200, 0.4 * min(len(latest), len(other))) else None


def _word_changes(ours: str, theirs: str) -> list[Span]:
    a, b = ([token[0] for token in TOKEN.finditer(text)] for text in (ours, theirs))
    starts = [0, *accumulate(map(len, a))]
    head = next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    ends = zip(reversed(a[head:]), reversed(b[head:]), strict=False)
    tail = next((n for n, (x, y) in enumerate(ends) if x != y), min(len(a), len(b)) - head)
    a, b = a[head : len(a) - tail], b[head : len(b) - tail]
    if max(len(a), len(b)) > LONGEST_COMPARED:
        return [(starts[head], starts[head + len(a)])]
    opcodes = SequenceMatcher(str.isspace, a, b, autojunk=False).get_opcodes()
    return [
        (starts[head + first], starts[head + last]) for tag, first, last, _, _ in opcodes if tag != "equal"
    ]


def _joined(latest: str, spans: list[Span]) -> list[Span]:
    """A few words that two values share by chance are not part of the template, but a label is."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        between = latest[joined[-1][1] : start] if joined else ""
        words = len(re.findall(r"\w+", between))
        is_fixed = (
            words >= FEWEST_FIXED_WORDS
            or (words and re.search(r"[:=<>]|[.!?]\s+\w+\s+\w", between))
            or "{{" in between
        )
        if joined and not is_fixed:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _is_an_edit(latest: str, span: Span, spans: list[Span], prompts: Sequence[str]) -> bool:
    """Text that changed once, and has stayed so for several conversations, was edited. A date is still a value."""
    if DATE.search(latest, *span):
        return False
    trial = _fill(latest, spans, [f"v{number}" for number in range(len(spans))])
    name = f"v{spans.index(span)}"
    seen = [values[name] for prompt in prompts if (values := match_values(trial, prompt)) is not None]
    return len(seen) > 2 and seen[0] == seen[1] and sum(a != b for a, b in pairwise(seen)) == 1


def _template(latest: str, spans: list[Span]) -> Template:
    taken = set(PLACEHOLDER.findall(latest))
    values = {}
    for start, end in spans:
        label = LABEL.search(latest, max(0, start - 30), start)
        stem = (
            "_".join(label[1].lower().split()[-2:])
            if label
            else "date"
            if DATE.search(latest, start, end)
            else "value"
        )
        name = next(
            n
            for n in (stem, *(f"{stem}_{i}" for i in range(2, len(spans) + len(taken) + 3)))
            if n not in taken
        )
        taken.add(name)
        values[name] = latest[start:end]
    return Template(_fill(latest, spans, list(values)), values)


def _fill(latest: str, spans: list[Span], names: list[str]) -> str:
    parts, position = [], 0
    for (start, end), name in zip(spans, names, strict=True):
        parts += [latest[position:start], f"{{{{{name}}}}}"]
        position = end
    return "".join([*parts, latest[position:]])
