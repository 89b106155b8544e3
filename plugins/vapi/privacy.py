"""Keeping a call's phone numbers, links and secrets out of everything but what was said."""

import re
from collections.abc import Iterator
from typing import Any

from .. import Scalar, Snapshot, Turn

PRIVATE_FIELDS = {
    "[phone]": re.compile(r"number|callerId|sipUri|.*PhoneNumber"),
    "[link]": re.compile(r"url|.*Url"),
    "[secret]": re.compile(r"(?i).*(secret|api.?key|-key|token|password|authorization|cookie)"),
}
# Their keys are the application's, or they hold nothing private.
NOT_SEARCHED = {"messages", "messagesOpenAIFormatted", "analysis", "structuredOutputs", "metadata", "costs"}
VARIABLES = {"variableValues", "variables"}
# Replacing anything shorter would damage ordinary words.
SHORTEST = 6

PRIVATE_KEY = re.compile(r"(?i)phone|mobile|secret|token(?!s)|password|api.?key|authorization|credential")
PRIVATE_VALUE = re.compile(r"://|sips?:|\+\d[\d ().-]{6}|(?<![\w.-])\(?(\d[ ().-]{0,2}){9,14}\d(?![\w:-])")


class Mask:
    def __init__(self, call: dict[str, Any]) -> None:
        # Longest first, so that a link goes whole when another is its beginning.
        self._labels = sorted(dict(_private_values(call)).items(), key=lambda entry: -len(entry[0]))

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        """A prompt may have the customer's number filled in, and a transfer tool lists its destinations."""
        snapshot.prompt, snapshot.tools = self._masked(snapshot.prompt), self._masked(snapshot.tools)
        return snapshot

    def turn(self, turn: Turn) -> Turn:
        if turn.role in {"system", "tool"}:
            turn.text = self._masked(turn.text)
        for call in turn.tool_calls:
            call.arguments = self._masked(call.arguments)
        return turn

    def metadata(self, metadata: dict[str, Scalar]) -> dict[str, Scalar]:
        return {key: value for key, value in metadata.items() if not self._is_private(key, value)}

    def _is_private(self, key: str, value: Scalar) -> bool:
        if PRIVATE_VALUE.search(key):
            return True
        if isinstance(value, bool | float):
            return False
        return bool(
            PRIVATE_KEY.search(key) or PRIVATE_VALUE.search(str(value)) or self._masked(value) != value
        )

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        for private, label in self._labels if isinstance(value, str) else ():
            value = value.replace(private, label)
        return value


def _private_values(value: Any, field: str = "", in_variables: bool = False) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in NOT_SEARCHED:
                # Headers may be written as a JSON schema, where a fixed one is a property with a `value`.
                name = field if key in {"value", "default"} else key
                yield from _private_values(item, name, in_variables or key in VARIABLES)
    elif isinstance(value, list):
        for item in value:
            yield from _private_values(item, field, in_variables)
    elif isinstance(value, str) and len(bare := value.removeprefix("Bearer ")) >= SHORTEST:
        label = next((label for label, name in PRIVATE_FIELDS.items() if name.fullmatch(field)), None)
        # A link that the application fills into its prompt is there to be passed on.
        if label and not (in_variables and label == "[link]"):
            yield bare, label
