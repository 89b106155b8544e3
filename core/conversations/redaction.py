"""Masking everything sensitive in an item, before any of it is stored."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from ..kit.patterns import compile_pattern
from .detection import Find, FindMemory, Sensitive, find_sensitive
from .escapes import blanked, unescaped
from .keyed_values import LITERALS, SHORTEST_ECHO, KeyedValues, as_known
from .placeholders import CLOSE, MASK, OPEN, RESERVED, Placeholders
from .values import Fragment, Item, Record, Scalar, Snapshot, Turn

MOST_ECHOES = 200
LABELLED = {Sensitive.SECRET, Sensitive.NUMBER, Sensitive.PHONE}
SHORTEST_LABELLED_ECHO = 7
NOT_MASKED = re.compile(f"[^{CLOSE}]+")
TELLING_NAME = re.compile(
    "(?i)phone|tel|mobile|cell|fax|whatsapp|pass|pwd|pin|cv[vc]|ssn|secret|key|token|acc|routing|sort|aba"
)
EMAIL_OR_PHONE = re.compile(r"@|\+\d|(?i:phone|tel|mobile|whatsapp)")
LOOK_ALIKES = {0xA0: " ", 0x202F: " ", 0x2009: " ", **dict.fromkeys(range(0x2010, 0x2016), "-"), 0xFF20: "@"}
LOOK_ALIKES |= {0xFF10 + digit: str(digit) for digit in range(10)}
ANY_LOOK_ALIKE = re.compile(f"[{''.join(map(chr, LOOK_ALIKES))}]")

Change = Callable[[str], str]
Labelled = dict[str, Find]
"""Values that a label or a key showed to be private, and that are therefore masked wherever they are repeated."""


class Redactor:
    def __init__(
        self,
        placeholders: Placeholders,
        patterns: Sequence[str] = (),
        keys: Sequence[str] = (),
        memory: FindMemory | None = None,
    ) -> None:
        self.placeholders = placeholders
        self._find = memory.find if memory else lambda text: list(find_sensitive(text))
        self._patterns = [compile_pattern(pattern) for pattern in patterns]
        self._keys = {key.lower() for key in keys}
        self._keyed = KeyedValues(keys, self._apply) if keys else None
        self._seen: dict[str, str] = {}
        self._last_json: dict[type, tuple[Any, Any]] = {}
        """The latest tools and the latest parameters, each with its masked self. The next are often the same object."""

    def mask_items(self, items: Sequence[Item]) -> None:
        """In place. A trace is taken as one, so a value found under a key is also found where it was spoken."""
        groups: defaultdict[object, list[Item]] = defaultdict(list)
        for index, item in enumerate(items):
            groups[item.trace if isinstance(item, Fragment) else index].append(item)
        for group in groups.values():
            self._mask_group(group)

    def _mask_group(self, items: list[Item]) -> None:
        keyed: set[str] = set()
        for item in items:
            # A plugin may give several items one dict, which must not be masked twice.
            item.metadata = dict(item.metadata)
        wholes = [
            (named, key, mask)
            for item in items
            for named in _named_values(item)
            for key, value in named.items()
            if (mask := self._mask_by_name(key, value, keyed))
        ]
        texts = list({text: None for item in items for text in _texts(item) if text})
        changed = {
            old: new for old, new in zip(texts, self.mask_texts(texts, keyed), strict=True) if new is not old
        }
        for item in items:
            self._mask_apart(item)
            if changed:
                _change_texts(item, partial(_look_up, changed))
        for named, key, mask in wholes:
            named[key] = mask

    def mask_exchange(self, turns: list[Turn], snapshot: Snapshot) -> Labelled:
        """In place, like `mask_items` for a record with nothing else to mask, and in half the time."""
        calls = [call for turn in turns for call in turn.tool_calls]
        texts = [*[turn.text for turn in turns], *[call.arguments for call in calls], snapshot.prompt or ""]
        labelled: Labelled = {}
        masked = iter(self.mask_texts(texts, labelled=labelled))
        for turn in turns:
            turn.text = next(masked)
        for call in calls:
            call.arguments = next(masked)
        snapshot.prompt = next(masked) or None
        snapshot.tools, snapshot.parameters = (
            self._mask_json(snapshot.tools),
            self._mask_json(snapshot.parameters),
        )
        return labelled

    def mask_echoes(self, text: str, labelled: Labelled) -> str:
        """For text that is redacted already, and whose look-alikes must not be taken for new finds."""
        finds = list(_echoes(searched := _searchable(text), labelled))
        return self._apply(text, finds, searched) if finds else text

    def mask_id(self, conversation_id: str) -> str:
        """Sessions are often named by an email address or a phone number. Such an id gets a lasting stand-in."""
        if not (self._patterns or EMAIL_OR_PHONE.search(conversation_id)):
            return conversation_id
        finds = list(self._own_finds(conversation_id))
        if EMAIL_OR_PHONE.search(conversation_id):
            finds += [
                f for f in find_sensitive(conversation_id) if f.kind in {Sensitive.EMAIL, Sensitive.PHONE}
            ]
        return self.placeholders.stand_in_id(finds[0].kind, conversation_id) if finds else conversation_id

    def mask_texts(
        self,
        texts: Sequence[str],
        keyed: set[str] | None = None,
        *,
        keys: bool = True,
        labelled: Labelled | None = None,
    ) -> list[str]:
        """A text in which nothing was found comes back as the same object. `keyed` values are masked wherever seen.

        So are the `labelled` ones, to which those found here are added.
        """
        clean = [
            RESERVED.sub("\ufffd", text) if "\x00" in text or not text.isascii() else text for text in texts
        ]
        prepared = [unescaped(text) if "\\" in text and "\\u" in text else text for text in clean]
        keyed = set() if keyed is None else keyed
        if keys and self._keyed:
            prepared = [self._keyed.mask(text, keyed) for text in prepared]
        # One search over all the texts costs far less than one for each.
        joined = "\x00".join(prepared)
        searched = _searchable(joined)
        finds = self._find(searched)
        if self._patterns:
            finds += self._own_finds(searched)
        labelled = {} if labelled is None else labelled
        if not (finds or keyed or labelled or OPEN in joined):
            return clean
        # A bare "4155559876" is known for a phone number only once a tool call has given it that name.
        for find in finds:
            if find.kind in LABELLED and find.end - find.start >= SHORTEST_LABELLED_ECHO:
                labelled[searched[find.start : find.end]] = find
        labelled |= dict.fromkeys(keyed, Find(0, 0, Sensitive.VALUE))
        finds += _echoes(searched, labelled)
        if CLOSE in searched:
            finds = [part for find in finds for part in _around_masks(searched, find)]
        results = self._apply(joined, finds, searched).split("\x00")
        return [after if OPEN in after else before for before, after in zip(clean, results, strict=False)]

    def _mask_apart(self, item: Item) -> None:
        """Definitions have `address` as a property's name, with nothing private under it, so keys do not apply."""
        if isinstance(item, Fragment):
            item.conversation = item.conversation and self.mask_id(item.conversation)
        else:
            item.id = self.mask_id(item.id)
        for holder in [item] if isinstance(item, Fragment) else item.snapshots or ():
            holder.tools, holder.parameters = (
                self._mask_json(holder.tools),
                self._mask_json(holder.parameters),
            )

    def _mask_by_name(self, key: str, value: Scalar, keyed: set[str]) -> str | None:
        """A value's name may be all that shows what it is, as with `phone` over ten bare digits."""
        is_keyed = bool(self._keys) and not self._keys.isdisjoint(key.lower().split("."))
        if not (is_keyed or TELLING_NAME.search(key) or (type(value) is int and abs(value) >= 10**12)):
            return None
        text, label = RESERVED.sub("\ufffd", str(value)), f'{key}: "'
        find = Find(0, len(text), Sensitive.VALUE)
        if is_keyed:
            keyed.update([text] if len(text) >= SHORTEST_ECHO and text not in LITERALS else [])
            return self._apply(text, [as_known(text, find)])
        known = next((each for each in find_sensitive(label + text) if each.end > len(label)), None)
        if (
            known
            and known.start == len(label)
            and (known.kind is Sensitive.SECRET or known.end == len(label + text))
        ):
            return self._apply(text, [find._replace(kind=known.kind, kept=known.kept)])
        return None

    def _mask_json(self, value: Any) -> Any:
        """Tools are the same in every conversation, and so are their placeholders, which lets them be stored once."""
        if not value:
            return value
        if self._last_json.get(type(value), (None,))[0] is not value:
            text = msgspec.json.encode(value).decode()
            if text not in self._seen:
                self._seen[text] = self.mask_texts([text], keys=False)[0]
            masked = value if self._seen[text] == text else _change_strings(value, self._redacted)
            self._last_json[type(value)] = (value, masked)
        return self._last_json[type(value)][1]

    def _redacted(self, text: str) -> str:
        return self.placeholders.reveal(self.mask_texts([text], keys=False)[0], "")

    def _own_finds(self, text: str) -> Iterator[Find]:
        for pattern in self._patterns:
            # Text by text, so that `^`, `$` and `.` keep to one message.
            offset = 0
            anchored = "^" in pattern.pattern or "$" in pattern.pattern
            for part in text.split("\x00") if anchored or pattern.search(text) else ():
                for found in pattern.finditer(part):
                    start, end = found.span(1 if pattern.groups else 0)
                    if start < end:
                        yield Find(offset + start, offset + end, Sensitive.VALUE)
                offset += len(part) + 1

    def _apply(self, text: str, finds: Iterable[Find], searched: str = "") -> str:
        """Where finds overlap, they are masked as one."""
        merged: list[Find] = []
        for find in sorted(finds, key=lambda find: (find.start, -find.end)):
            if not merged or find.start >= merged[-1].end:
                merged.append(find)
            elif find.end > merged[-1].end:
                merged[-1] = Find(merged[-1].start, find.end, Sensitive.VALUE)
        parts, position = [], 0
        for start, end, kind, kept in merged:
            value = text[start:end].translate(LOOK_ALIKES)
            parts += [text[position:start], self.placeholders.mask(kind, value, kept, searched[start:end])]
            position = end
        return "".join([*parts, text[position:]])


def _echoes(text: str, known: Labelled) -> Iterator[Find]:
    many = len(known) > MOST_ECHOES
    for value in sorted(known, key=lambda value: (-len(value), value))[:MOST_ECHOES] if many else known:
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
                yield known[value]._replace(start=start, end=end)
            start = text.find(value, end)


def _searchable(text: str) -> str:
    """The same length, with masks and escapes blanked."""
    if OPEN in text:
        text = MASK.sub(lambda mask: CLOSE * len(mask[0]), text)
    if "\\" in text:
        text = blanked(text)
    return text.translate(LOOK_ALIKES) if not text.isascii() and ANY_LOOK_ALIKE.search(text) else text


def _around_masks(searched: str, find: Find) -> list[Find]:
    if CLOSE not in searched[find.start : find.end]:
        return [find]
    return [
        Find(*part.span(), Sensitive.VALUE) for part in NOT_MASKED.finditer(searched, find.start, find.end)
    ]


def _look_up(changed: dict[str, str], text: str) -> str:
    return changed.get(text, text)


def _texts(item: Item) -> Iterator[str | None]:
    for turn in item.input + item.output if isinstance(item, Fragment) else item.turns or ():
        yield turn.text
        for call in turn.tool_calls:
            yield call.arguments
    if isinstance(item, Record):
        yield item.ending
        for snapshot in item.snapshots or ():
            yield snapshot.prompt
    for named in _named_values(item):
        yield from (value for value in named.values() if isinstance(value, str))


def _named_values(item: Item) -> list[dict[str, Any]]:
    named: list[dict[str, Any]] = [item.metadata]
    if isinstance(item, Record):
        named += [snapshot.values for snapshot in item.snapshots or ()]
    return named


def _change_texts(item: Item, change: Change) -> None:
    if isinstance(item, Fragment):
        item.input, item.output = change_turns(item.input, change), change_turns(item.output, change)
    else:
        item.turns = item.turns and change_turns(item.turns, change)
        item.ending = item.ending and change(item.ending)
        for snapshot in item.snapshots or ():
            snapshot.prompt = snapshot.prompt and change(snapshot.prompt)
    for named in _named_values(item):
        named |= {key: change(value) for key, value in named.items() if isinstance(value, str)}


def change_turns(turns: list[Turn], change: Change) -> list[Turn]:
    for turn in turns:
        turn.text = change(turn.text)
        for call in turn.tool_calls:
            call.arguments = change(call.arguments)
    return turns


def _change_strings(value: Any, change: Change) -> Any:
    if isinstance(value, dict):
        return {key: _change_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_change_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
