"""Asking the simulator, the verifier or the judge for an answer of a fixed shape."""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec

from ..chat.answers import Answer, Message, text_of
from ..chat.client import ChatClient
from ..chat.endpoints import Endpoint
from ..chat.failures import CallFailed
from ..kit.text import clip

TRIES = 3
# Only wrapping is removed. Hunting for JSON inside prose could pick up JSON quoted from the conversation.
WRAPPING = re.compile(r"\A(?:<think>.*?</think>\s*)?(?:```(?:json)?)?|```\Z", re.DOTALL)

S = TypeVar("S", bound=msgspec.Struct)


async def ask(
    client: ChatClient,
    endpoint: Endpoint,
    messages: list[Message],
    shape: type[S],
    *,
    check: Callable[[S], None] = lambda _: None,
    heard: Callable[[Answer], None] = lambda _: None,
) -> S:
    """`check` may raise ValueError to have an answer asked for again. `heard` is told of each, usable or not.

    No parameters are sent, since there is none that every model accepts.
    """
    for _ in range(TRIES):
        answer = (await client.complete(endpoint, messages)).value
        heard(answer)
        text = text_of(answer.message)
        try:
            shaped = msgspec.json.decode(WRAPPING.sub("", text.strip()), type=shape)
            check(shaped)
            return shaped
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
