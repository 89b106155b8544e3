"""The traffic: conversations of five requests, each with a prompt, four tools, and private details to redact."""

import json
import random
from collections import deque
from collections.abc import Iterator
from itertools import count

REQUESTS_A_CONVERSATION = 5
# So many are under way together that a conversation's requests seldom share one of the writer's batches.
CONVERSATIONS_AT_ONCE = 2_500
EVENTS = 50

chance = random.Random(1)
WORDS = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(5000)]


def sentence(words: int) -> str:
    return " ".join(chance.choices(WORDS, k=words))


PROMPT = sentence(400)
# With the role, the finish and the usage, a stream of these has 50 events.
TOKENS = [f" {word}" for word in sentence(EVENTS - 3).split()]
ANSWER = "".join(TOKENS)
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": f"tool_{number}",
            "description": sentence(25),
            "parameters": {
                "type": "object",
                "properties": {
                    name: {"type": "string", "description": sentence(8)} for name in ("id", "note")
                },
                "required": ["id"],
            },
        },
    }
    for number in range(4)
]
_conversations = count()


def _bodies(model: str, streamed: bool) -> list[bytes]:
    """One conversation's requests. `#######` becomes its number, so that no two customers say the same."""
    messages, bodies = [{"role": "system", "content": PROMPT}], []
    for turn in range(REQUESTS_A_CONVERSATION):
        private = " I am user#######@corp.test, on 415-555-0100." if turn == 1 else ""
        messages.append({"role": "user", "content": f"{sentence(20)} order A#######.{private}"})
        body = {"model": model, "messages": messages, "tools": TOOLS, "temperature": 0.2}
        bodies.append(json.dumps(body | ({"stream": True} if streamed else {})).encode())
        messages.append({"role": "assistant", "content": ANSWER})
    return bodies


def requests(path: str, key: str, model: str, streamed: bool) -> Iterator[bytes]:
    """Whole HTTP requests, without end."""
    head = (
        f"POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {key}\r\n"
        "content-type: application/json\r\nduet-conversation-id: c-#######\r\ncontent-length: %d\r\n\r\n"
    ).encode()
    scripts = [
        [(head % len(body) + body).split(b"#######") for body in _bodies(model, streamed)] for _ in range(100)
    ]

    def begin(turn: int) -> tuple[bytes, Iterator[list[bytes]]]:
        number = next(_conversations)
        return b"%07d" % number, iter(scripts[number % len(scripts)][turn:])

    under_way = deque(begin(number % REQUESTS_A_CONVERSATION) for number in range(CONVERSATIONS_AT_ONCE))
    while True:
        number, script = under_way.popleft()
        if pieces := next(script, None):
            under_way.append((number, script))
            yield number.join(pieces)
        else:
            under_way.appendleft(begin(0))
