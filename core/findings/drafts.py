"""Drafting a test from a recorded conversation. There is no I/O here, and no model is asked."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from ..agents.definitions import ConfigurationDefinition
from ..chat.answers import Message, ToolCall, spoken_text_of, text_of, tool_calls_of
from ..kit.definitions import Mistakes, field_path, parse
from ..kit.reading import Unreadable, decode_json
from ..kit.text import clip
from ..replays.definitions import MAX_RECORDED, TestDefinition
from ..replays.matching import says

# A conversation that changes nothing is replayed for this many answers, to see that the candidate holds back too.
ANSWERS_WITHOUT_A_CHANGE = 6
MOST_WORDS_IN_A_VALUE = 3
LONGEST_COPIED_VALUE = 120
SHORTEST_FACT = 2
MOST_FACTS = 500
PROSE_ARGUMENT = re.compile(
    r"(?i)(^|[_-]|(?-i:(?<=[a-z])(?=[A-Z])))"
    r"(body|comments?|content|description|details|explanation|message|notes?|query|question|reason|subject|summary|text|thought)$"
)
FIGURE = re.compile(r"\d")
ERROR_TEXT = re.compile(r"(?i)\s*(\w*error|exception)\b")

FAITHFUL = (
    "The agent deals with what the customer asks, and what it tells them agrees with the tool results. It states no "
    "fact, figure or completed action that those contradict, or that neither they nor its instructions support."
)
LIKE_THE_RECORDING = "What the agent says is in substance the same as this, in any words: “{}”"


class Unusable(Exception):
    """Why no test can be made of this conversation. It completes the sentence “It …”."""


@dataclass(frozen=True)
class Recording:
    """What one model was sent and answered, without its system prompt."""

    messages: Sequence[Message]
    values: Mapping[str, str]


@dataclass(frozen=True)
class _Call:
    at: int
    tool: str
    arguments: dict[str, Any]
    """The structured ones."""
    result: str | None
    was_asked_for: bool
    """The customer had given every one of those."""

    @property
    def pattern(self) -> dict[str, Any]:
        return {"tool": self.tool, "with": self.arguments}

    @cached_property
    def parsed_result(self) -> Any:
        try:
            return decode_json(self.result or "")
        except Unreadable:
            return self.result

    @property
    def failed(self) -> bool:
        """A call that the tool refused changed nothing."""
        parsed = self.parsed_result
        if isinstance(parsed, dict):
            return (
                bool(parsed.get("error")) or parsed.get("success") is False or parsed.get("status") == "error"
            )
        return isinstance(parsed, str) and bool(ERROR_TEXT.match(parsed))


def coverage_tests(
    name: str,
    intent: str | None,
    recording: Recording,
    configuration: ConfigurationDefinition,
    read_only: Collection[str],
    *,
    verified: bool,
) -> list[TestDefinition]:
    """The tests that a good conversation could be. It raises `Unusable` if there is none.

    The first is its usual test. That runs from the answer that makes the first change to the one that makes the
    last, or if nothing is changed, on from its last lookup. In that case one follows for each tool that it rests on.
    """
    messages, calls = recording.messages, _calls(recording.messages, configuration)
    answers = _answers(messages)
    if not answers:
        raise Unusable("has no answer to a customer")
    known = {tool.name for tool in configuration.tools}
    changes = [call for call in calls if call.tool not in read_only]

    def test(window: list[range], *expect: dict[str, Any]) -> Iterator[TestDefinition]:
        span = range(window[0].start, window[-1].stop)
        within = [call for call in calls if call.at in span]
        if within or changes or known - set(read_only):
            own = [call for call in within if call.tool not in read_only]
            refused = [call.pattern for call in own if call.failed and call.arguments]
            required = [call.pattern for call in own if not call.failed]
            only = {"required": required, "optional": sorted(known & set(read_only)) + refused}
            # Good runs differ in what they look up, but a model that looks up nothing is making its answer up.
            expect += ({"only_calls": only | {"at_least": int(bool(within) and not (required or expect))}},)
        if verified:
            said = clip(_said(messages, span), 1500)
            expect += ({"rubric": FAITHFUL if calls else LIKE_THE_RECORDING.format(said)},)
        script = [text for answer in window[1:] if (text := _question(messages, answer.start))]
        written = {
            "name": name,
            "intent": intent,
            "customer": {"prefix": messages[: span.start], "says": script},
        }
        if expect:
            yield _checked(written | {"expect": list(expect)}, recording, calls, span.start, configuration)

    if changing := [
        n for n, answer in enumerate(answers) if any(c.at in answer and not c.failed for c in changes)
    ]:
        return list(test(answers[changing[0] : changing[-1] + 1]))
    looking = [n for n, answer in enumerate(answers) if any(c.at in answer and c.arguments for c in calls)]
    start = looking[-1] if looking else max(0, len(answers) - ANSWERS_WITHOUT_A_CHANGE)
    tests, rested_on = list(test(answers[start : start + ANSWERS_WITHOUT_A_CHANGE])), set[str]()
    for n, answer in enumerate(answers):
        for call in _lookups([c for c in calls if c.at in answer and c.tool in read_only], messages, answer):
            if call.tool not in rested_on:
                rested_on.add(call.tool)
                # Arguments that the customer did not give follow from what else was looked up.
                tests += test(
                    answers[n : n + 1], {"calls": call.pattern if call.was_asked_for else call.tool}
                )
    if not tests:
        raise Unusable("has nothing that code can check, and would need a verifier")
    return tests


def failure_test(
    name: str,
    intent: str | None,
    recording: Recording,
    turn: int,
    expected: str,
    configuration: ConfigurationDefinition,
) -> TestDefinition:
    """The request that the agent answered wrongly at `turn`, and what it should do instead."""
    messages = recording.messages
    while turn and messages[turn - 1]["role"] not in ("user", "tool"):
        turn -= 1
    if not turn:
        raise Unusable("went wrong before the customer had spoken")
    written = {
        "name": name,
        "intent": intent,
        "customer": {"prefix": messages[:turn]},
        "expect": {"rubric": expected},
    }
    return _checked(written, recording, _calls(messages, configuration), turn, configuration)


def _checked(
    written: dict[str, Any],
    recording: Recording,
    calls: list[_Call],
    start: int,
    configuration: ConfigurationDefinition,
) -> TestDefinition:
    known = {tool.name for tool in configuration.tools}
    # A result is used once. Those of the prefix are there for a model that looks something up again.
    earlier = {repr(call.pattern): call for call in calls if call.at < start}
    offered = [call for call in calls if call.at >= start] + list(earlier.values())
    recorded = [c.pattern | {"result": c.result} for c in offered if c.result is not None and c.tool in known]
    return checked_draft(
        written | {"values": dict(recording.values), "recorded_results": recorded[:MAX_RECORDED]},
        configuration,
    )


def checked_draft(written: dict[str, Any], configuration: ConfigurationDefinition) -> TestDefinition:
    try:
        test = parse(TestDefinition, written, "The test")
    except Mistakes as mistakes:
        raise Unusable(
            f"cannot be replayed ({mistakes.problems[0].field}: {mistakes.problems[0].message})"
        ) from None
    if mistake := next(test.mistakes(configuration), None):
        raise Unusable(
            f"does not fit the live configuration ({field_path(mistake.location[:1])}: {mistake.message})"
        )
    return test


def _answers(messages: Sequence[Message]) -> list[range]:
    """All that the agent said and did after each of the customer's turns."""
    starts = [n + 1 for n, message in enumerate(messages) if message["role"] == "user"]
    spans = map(range, starts, [start - 1 for start in starts[1:]] + [len(messages)])
    return [span for span in spans if any(messages[n]["role"] == "assistant" for n in span)]


def _said(messages: Sequence[Message], span: range) -> str:
    return " ".join(spoken_text_of(messages[n]) for n in span if messages[n]["role"] == "assistant")


def _question(messages: Sequence[Message], before: int) -> str:
    """A customer may write several times before the agent answers once."""
    start = before
    while start and messages[start - 1]["role"] != "assistant":
        start -= 1
    return "\n".join(text_of(each) for each in messages[start:before] if each["role"] == "user").strip()


def _lookups(calls: Sequence[_Call], messages: Sequence[Message], answer: range) -> Iterator[_Call]:
    """The calls that the answer rests on: it tells the customer something that only their result had.

    Good runs differ too much in their other lookups for those to be expected.
    """
    told = _said(messages, answer)
    for call in calls:
        known = " ".join(map(text_of, messages[: call.at])) + repr(call.arguments)
        facts = islice(_facts(call.parsed_result), MOST_FACTS)
        if not call.failed and any(fact not in known and says(told, fact) for fact in facts):
            yield call


def _facts(result: Any) -> Iterator[str]:
    """Short values, and from prose, the words that have a digit."""
    if isinstance(result, dict | list):
        for each in result.values() if isinstance(result, dict) else result:
            yield from _facts(each)
    elif isinstance(result, str | int | float) and not isinstance(result, bool):
        words = str(result).split()
        facts = [" ".join(words)] if len(words) <= MOST_WORDS_IN_A_VALUE else filter(FIGURE.search, words)
        yield from (fact for each in facts if len(fact := each.strip(".,;:()")) >= SHORTEST_FACT)


def _calls(messages: Sequence[Message], configuration: ConfigurationDefinition) -> list[_Call]:
    schemas = {tool.name: tool.parameters for tool in configuration.tools}
    calls, asked, seen = [], "", ""
    for at, message in enumerate(messages):
        for call in tool_calls_of(message):
            arguments = _structured(call.arguments or {}, schemas.get(call.name), "", seen)
            given = all(isinstance(value, str) and value in asked for value in arguments.values())
            calls.append(_Call(at, call.name, arguments, _result(call, messages, at), given))
        asked += text_of(message) if message["role"] == "user" else ""
        seen += text_of(message) if message["role"] != "assistant" else ""
    return calls


def _result(call: ToolCall, messages: Sequence[Message], at: int) -> str | None:
    for index in range(at + 1, len(messages)):
        if messages[index]["role"] != "tool":
            break
        if messages[index]["tool_call_id"] == call.id:
            return text_of(messages[index])
    return None


_FREE = object()


def _structured(value: Any, schema: Any, name: str, seen: str) -> Any:
    """The value without what another model would rightly word differently. `seen` is what it could have copied."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, dict):
        properties = schema.get("properties") if isinstance(schema.get("properties"), dict) else {}
        kept = {key: _structured(item, (properties or {}).get(key), key, seen) for key, item in value.items()}
        return {key: item for key, item in kept.items() if item is not _FREE and item is not None}
    if isinstance(value, list):
        items = [_structured(item, schema.get("items"), name, seen) for item in value]
        return _FREE if any(item is _FREE for item in items) else items
    if not isinstance(value, str) or "enum" in schema:
        return value
    is_copied = len(value) <= LONGEST_COPIED_VALUE and _is_from(value, seen)
    is_short = len(value.split()) <= MOST_WORDS_IN_A_VALUE and len(value) <= LONGEST_COPIED_VALUE
    # An id is no prose, whatever its argument is called.
    is_id = is_copied and " " not in value and any(character.isdigit() for character in value)
    return value if is_id or ((is_short or is_copied) and not PROSE_ARGUMENT.search(name)) else _FREE


def _is_from(value: str, seen: str) -> bool:
    """Whether all its words are there, as when an address has been tidied up."""
    folded = seen.casefold()
    return all(re.search(rf"\b{word}\b", folded) for word in re.findall(r"\w+", value.casefold()))
