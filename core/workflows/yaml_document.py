"""YAML read with the line of every value and without YAML's guesses about types, and written to be read so."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ..kit.definitions import Bare, Location
from ..kit.refusals import Problem, Refusal, RefusalCode

MAX_CHARACTERS = 8_000_000
MAX_VALUES = 400_000
MAX_DEPTH = 50

CURLY_QUOTES = ("“", "‘", "„"), ("”", "’", "“")
HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\u00a0": "It is indented with no-break spaces, as text copied from a web page can be. Use plain ones.",
}


@dataclass(frozen=True)
class Document:
    value: Any
    lines: dict[Location, int]


def read_yaml(text: str) -> Document:
    if len(text) > MAX_CHARACTERS:
        raise _too_large(f"{MAX_CHARACTERS:,} characters")
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("\u00a0"):
            raise _unreadable(number, HINTS["\u00a0"])
        if line.startswith("```"):
            raise _unreadable(
                number, "This is a Markdown code fence. Delete it, and the one that pairs with it."
            )
    try:
        return _Reader(yaml.parse(text, yaml.CBaseLoader)).read()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text, error) from None
    except yaml.reader.ReaderError as error:
        number = text.encode()[: error.position].count(b"\n") + 1
        raise _unreadable(
            number, f"It has a control character (U+{error.character:04X}). Delete it."
        ) from None
    except UnicodeEncodeError as error:
        raise _unreadable(text.count("\n", 0, error.start) + 1, "It has half of a surrogate pair.") from None


def write_yaml(value: Any) -> str:
    # No line is folded, so that a changed word is one changed line.
    return yaml.dump(value, Dumper=_Writer, sort_keys=False, allow_unicode=True, width=MAX_CHARACTERS)


class _Writer(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        misread = Bare(text).as_json() != text or text.startswith(CURLY_QUOTES[0])
        # Other line breaks survive only as escapes.
        style = '"' if misread or set(text) & set("\r\x85\u2028\u2029") else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Writer.add_representer(str, _Writer.represent_text)


class _Reader:
    """Built on the parser's events, so that a file past a limit is refused before the rest is read."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._lines: dict[Location, int] = {}
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._characters = 0

    def read(self) -> Document:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, ())) is not None:
                if found is not None:
                    raise _unreadable(
                        _line(event), "A second document starts here. Keep one agent to a file."
                    )
                found = value
        return Document(found, self._lines)

    def _value(self, event: Any, location: Location) -> Any:
        self._lines.setdefault(location, _line(event))
        if len(location) > MAX_DEPTH:
            raise _too_large(f"{MAX_DEPTH} levels of nesting")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _unreadable(
                    _line(event), f"No anchor &{event.anchor} comes before this. If it is text, quote it."
                )
            value, values, characters = self._anchors[event.anchor]
            # An alias counts as all that it stands for, or a small file could unfold into a huge one.
            self._count(values, characters)
            return value
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise _unreadable(
                _line(event), "YAML tags are not supported. Put text that starts with ! in quotes."
            )

        values_before, characters_before = self._values, self._characters
        self._count(1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = self._until(yaml.SequenceEndEvent)
            value = [self._value(item, (*location, index)) for index, item in enumerate(items)]
        else:
            value = self._mapping(location)
        if event.anchor:
            self._anchors[event.anchor] = (
                value,
                self._values - values_before,
                self._characters - characters_before,
            )
        return value

    def _mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _unreadable(
                    _line(event), "A field's name should be here. Put text that starts with {{ in quotes."
                )
            key, place = event.value, (*location, event.value)
            if key in own:
                raise _unreadable(
                    _line(event), f"{key[:80]!r} is already given on line {self._lines[place]}."
                )
            self._lines[place] = _line(event)
            self._count(0, len(key))
            value = self._value(next(self._events), place)
            if key != "<<" or event.style:
                own[key] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise _unreadable(_line(event), "Only mappings can be merged with <<.")
                inherited = merged | inherited
        return inherited | own

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES:
            raise _too_large(f"{MAX_VALUES:,} values")
        if self._characters > MAX_CHARACTERS:
            raise _too_large(f"{MAX_CHARACTERS:,} characters")


def _scalar(event: Any) -> str | None:
    text: str = event.value
    if event.style or event.tag:
        return text
    if text.startswith(CURLY_QUOTES[0]) and text.endswith(CURLY_QUOTES[1]):
        # YAML would keep the quotes as part of the text, and `never_says` would then never find it.
        raise _unreadable(
            _line(event), 'This text is in curly quotes. Use straight ones ("), around them if you mean them.'
        )
    return Bare(text) if text else None


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _syntax_error(text: str, error: yaml.MarkedYAMLError) -> Refusal:
    mark = error.problem_mark or error.context_mark
    lines = text.split("\n")
    number = min(mark.line + 1 if mark else 1, len(lines))
    line = lines[number - 1]
    indent = line[: len(line) - len(line.lstrip())]
    hint = next((hint for character, hint in HINTS.items() if character in indent), "")
    # After such a key YAML reads on, and only stumbles on a later line.
    if pasted := next(
        (at for at in range(number, max(0, number - 2), -1) if ":\u00a0" in lines[at - 1]), None
    ):
        return _unreadable(pasted, "A no-break space follows the colon. Use a plain one.")
    if not hint and "mapping values" in str(error.problem):
        hint = "Check the indentation, and put text that has a colon in quotes."
    began = error.context_mark.line + 1 if error.context_mark else number
    context = f", {error.context} that starts on line {began}" if began != number else ""
    return _unreadable(number, f"Not valid YAML: {error.problem}{context}. {hint}".strip())


def _unreadable(line: int, message: str) -> Refusal:
    return Refusal(
        RefusalCode.INVALID_INPUT,
        "The agent file cannot be read.",
        "Nothing was changed. Correct it and try again.",
        problems=[Problem("", message, line)],
    )


def _too_large(limit: str) -> Refusal:
    return Refusal(
        RefusalCode.LIMIT_EXCEEDED,
        f"The agent file has more than {limit}.",
        "Split the agent, or shorten its tests.",
    )
