"""Asking the simulator or the verifier for an answer of a fixed shape."""

import re
from typing import TypeVar

import msgspec

from ..chat.answers import Message, text_of
from ..chat.client import ChatClient
from ..chat.endpoints import Endpoint
from ..chat.failures import CallFailed
from ..kit.text import clip

TRIES = 3
# Only wrapping is removed. Hunting for JSON inside prose could pick up JSON quoted from the conversation.
WRAPPING = re.compile(r"\A(?:<think>.*?</think>\s*)?(?:```(?:json)?)?|```\Z", re.DOTALL)

S = TypeVar("S", bound=msgspec.Struct)


async def ask(client: ChatClient, endpoint: Endpoint, messages: list[Message], shape: type[S]) -> S:
    """No parameters are sent, since there is none that every model accepts."""
    for _ in range(TRIES):
        text = text_of((await client.complete(endpoint, messages)).value.message)
        try:
            return msgspec.json.decode(WRAPPING.sub("", text.strip()), type=shape)
        except (ValueError, RecursionError) as error:
            correction = (
                f"That was not the JSON object asked for ({clip(str(error))}). Send only that object."
            )
            messages = [
                *messages[:2],
                {"role": "assistant", "content": text or "(nothing)"},
                {"role": "user", "content": correction},
            ]
    raise CallFailed(
        f"{endpoint.name} did not answer in the form asked for, in {TRIES} tries: {clip(text, 120)}"
    )
