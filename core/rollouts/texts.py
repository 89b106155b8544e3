"""Reading a record's text: the request's prompt, turns and settings, and the answer."""

from typing import Any

import msgspec

from ..conversations.dialects import (
    PARAMETERS,
    read_message,
    read_parameters,
    read_tools,
    read_turns,
    split_prompt,
)
from ..conversations.validation import turn_problems
from ..conversations.values import Snapshot, Turn
from ..kit.reading import Unreadable, decode_fields, decode_json
from .records import RecordText

SETTINGS = frozenset({"tools", "functions", *PARAMETERS})


class TextReader:
    """For one batch. An agent sends the same tools and parameters each time, so they are read once."""

    def __init__(self) -> None:
        self._settings: dict[tuple[tuple[str, bytes], ...], tuple[Any, Any]] = {}

    def read(self, text: RecordText, model: str) -> tuple[Snapshot, list[Turn]]:
        """Its turns are those that were sent, then the served answer if it has one, and then its own."""
        fields = decode_fields(
            text.request if text.request.isascii() else text.request.decode(errors="replace").encode()
        )
        prompt, turns = split_prompt(read_turns(decode_json(bytes(fields["messages"]))))
        for answer in (text.served_answer, text.answer):
            turns += read_message(msgspec.json.decode(answer)) if answer else ()
        if cause := next(turn_problems(turns), None):
            raise Unreadable(cause)

        written = tuple((name, bytes(value)) for name, value in fields.items() if name in SETTINGS)
        if (settings := self._settings.get(written)) is None:
            given = {name: decode_json(value) for name, value in written}
            tools = read_tools(given.get("tools") or given.get("functions") or [])
            settings = self._settings[written] = (tools, read_parameters(given))
        return Snapshot(model, prompt, {}, *settings), turns
